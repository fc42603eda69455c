/* The sink that turns an event stream into profiles, whose native frames have no names yet. */
#pragma once

#include "builder/options.h"
#include "profile/list.h"

struct builder;

/* `store` and what `options` points to must outlive the builder. NULL if out of memory. */
struct builder *builder_new(const struct builder_options *options, struct binary_store *store);
void builder_free(struct builder *builder);

/* The sink accepts a single stream. */
struct event_sink builder_sink(struct builder *builder);

/* The state of the processes after the last event, for example for tracker_replay(). */
const struct tracker *builder_tracker(const struct builder *builder);

/*
 * Appends to `list` the profiles built since the stream began or since the last call, in the order
 * of their first samples. Unless they are split or grouped there is exactly one, even without
 * samples. They end at `time`, or where the stream ended if that is 0. The stream may go on
 * afterwards.
 */
int builder_take(struct builder *builder, u64 time, struct profile_list *list,
		 struct ktally_error *err);
