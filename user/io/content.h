/* Tells the format of an input from its first bytes. */
#pragma once

#include "base/input.h"

enum content {
	CONTENT_RECORDING, /* perf.data or a PerfDataProto */
	CONTENT_TRACE,
	CONTENT_PPROF,
	CONTENT_OTLP,
	CONTENT_PERFPROFD,
	CONTENT_SCRIPT,
	CONTENT_FOLDED,
};

/*
 * Starts to inflate a gzipped input, and consumes nothing. -EBADMSG if ktally cannot read the
 * format; the message then names it, if it is a known one.
 */
int content_detect(struct input *input, enum content *content, struct ktally_error *err);
