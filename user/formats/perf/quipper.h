/* quipper's PerfDataProto: a perf.data as a protocol buffer, already sorted and tidied. */
#pragma once

#include "base/input.h"
#include "formats/perf/recording.h"

int quipper_read(struct recording *recording, struct input *input, const struct event_sink *sink,
		 struct ktally_error *err);
