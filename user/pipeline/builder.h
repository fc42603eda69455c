/* The sink that turns an event stream into profiles, whose frames have no names yet. */
#pragma once

#include "pipeline/labels.h"
#include "process/tracker.h"
#include "profile/list.h"

struct builder;

struct builder_options {
	u32 labels; /* LABEL_BIT()s. Off-CPU samples have `state` regardless. */
	bool split; /* one profile for each process incarnation */
	bool fail_on_main_mapping_mismatch; /* with `split`; otherwise it is a warning */
	bool data_address_frames;	    /* the address of the data is the leaf */
	bool drop_lost;
	/*
	 * If set, there is one profile for each key that this gives to a sample or lost event.
	 * Returning false leaves the event out.
	 */
	bool (*group)(void *context, const struct tracker *tracker, const struct event *event,
		      u64 *key);
	/* If set, gives the value of the thread_type label, or NULL. */
	const char *(*thread_type)(void *context, u32 tid);
	/* If set, is told each sample's stack, in the profile that is being built. */
	int (*on_sample)(void *context, const struct event *event, struct profile *profile,
			 u32 stack, struct ktally_error *err);
	void *context;
	const struct ktally_log *log;
};

/* `store` and what `options` points to must outlive the builder. NULL if out of memory. */
struct builder *builder_new(const struct builder_options *options, struct binary_store *store);
void builder_free(struct builder *builder);

/* Takes one stream. */
struct event_sink builder_sink(struct builder *builder);

/* The processes as of the last event; for tracker_replay(), say. */
const struct tracker *builder_tracker(const struct builder *builder);

/*
 * Appends to `list` the profiles of the samples since the stream began or the last take, in order
 * of their first sample. Unless they are split or grouped there is exactly one, even with no
 * samples. They end at `time`; 0 means where the stream ended. The stream may go on afterwards.
 */
int builder_take(struct builder *builder, u64 time, struct profile_list *list,
		 struct ktally_error *err);
