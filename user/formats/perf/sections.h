/* Parses the features of the header. If the contents do not fit, the cursor's `overrun` is set. */
#pragma once

#include "formats/perf/cursor.h"
#include "formats/perf/recording.h"

bool feature_is_used(u64 feature);
int feature_parse(struct recording *recording, u64 feature, struct cursor *contents,
		  struct ktally_error *err);

/* The body of one BUILD_ID record. */
int feature_parse_build_id(struct recording *recording, u32 misc, struct cursor *body,
			   struct ktally_error *err);
/*
 * Old perf lists event names apart from the attrs. Each name applies to the attrs with its config.
 */
int feature_parse_event_types(struct recording *recording, struct cursor *types,
			      struct ktally_error *err);
