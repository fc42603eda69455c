#pragma once

#include "profile/event.h"

/*
 * Understands an event's name: perf's software and hardware events, "off-cpu", or GROUP:NAME.
 * With `frequency` and `period` both 0 it gets its default rate. `name` must outlive the sampler.
 */
int sampler_parse(const char *name, u64 frequency, u64 period, struct sampler *sampler,
		  struct ktally_error *err);
