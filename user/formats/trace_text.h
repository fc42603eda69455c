/* Trace events as text, one a line. */
#pragma once

#include <stdio.h>

#include "profile/event.h"

/* Needs `trace_event.text`. Fails as soon as `out` does, so that a closed pipe ends the trace. */
struct event_sink trace_text_sink(FILE *out);
