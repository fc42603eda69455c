/* What the formats that are written from events have in common. */
#pragma once

#include "profile/event.h"

/* An open writer, and the sink that feeds it. */
struct stream_writer {
	struct event_sink sink;
	void *writer;
};
