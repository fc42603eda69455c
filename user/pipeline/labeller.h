/* The values of a sample's labels. */
#pragma once

#include "pipeline/builder.h"

/* The id in `profile` of the labels that `options` asks for, of a sample or lost event. */
u32 labels_of_event(const struct builder_options *options, const struct tracker *tracker,
		    const struct event *event, struct profile *profile);
