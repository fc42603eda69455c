/* The value of the key `events`, as samplers. */
#pragma once

#include "agent/settings.h"
#include "capture/capture.h"

/* Starts as all zeroes. The samplers point into `names`, so a list must not be copied. */
struct event_list {
	char names[CONFIG_TEXT];
	struct sampler samplers[CAPTURE_MAX_SAMPLERS];
	size_t count;
};

int event_list_parse(const char *text, u64 frequency, u64 period, struct event_list *list,
		     struct ktally_error *err);
