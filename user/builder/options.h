/* What a builder is asked to make. */
#pragma once

#include "process/tracker.h"
#include "profile/labels.h"
#include "profile/profile.h"

struct builder_options {
	u32 labels;	   /* LABEL_BIT()s. Off-CPU samples have `state` regardless. */
	bool rounds_times; /* timestamp_ns serves only the page; see profile/steps.h */
	bool split;	   /* one profile for each process, and a new one at each exec */
	bool fail_on_main_mapping_mismatch; /* with `split`; otherwise it is a warning */
	bool data_address_frames;	    /* the address of the data is the leaf */
	bool drop_lost;
	bool no_symbolize; /* do not name generated code, which otherwise cannot wait */
	/*
	 * If set, this gives each sample or loss a key, and there is one profile for each key. It
	 * returns false to leave the event out.
	 */
	bool (*group)(void *context, const struct tracker *tracker, const struct event *event,
		      u64 *key);
	/* If set, gives the value of the thread_type label, or NULL. */
	const char *(*thread_type)(void *context, u32 tid);
	/*
	 * If set, this is called with each sample and its stack in the profile that is being built.
	 */
	int (*on_sample)(void *context, const struct event *event, struct profile *profile,
			 u32 stack, struct ktally_error *err);
	/* If set, this is called whenever the heap bytes that a process has in use change. */
	void (*on_heap_change)(void *context, const struct event *event, u64 bytes);
	size_t max_blocks; /* sampled allocations that are followed at once; 0 for the default */
	void *context;
	const struct ktally_log *log;
};
