/* Made-up events for a sink, each of which must be accepted. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "profile/event.h"
#include "profile/profile.h"

/* Time goes on by one with each event. */
struct feed {
	struct event_sink sink;
	u64 time;
};

#define CHAIN(...) ((const u64[]){ __VA_ARGS__ })
#define CHAIN_DEPTH(...) (sizeof(CHAIN(__VA_ARGS__)) / sizeof(u64))
/* Initializers of a struct sample_event. */
#define USER_STACK(...) .user = CHAIN(__VA_ARGS__), .user_depth = CHAIN_DEPTH(__VA_ARGS__)
#define KERNEL_STACK(...) .kernel = CHAIN(__VA_ARGS__), .kernel_depth = CHAIN_DEPTH(__VA_ARGS__)

void feed_begin(struct feed *feed, const struct stream_info *info);
void feed_event(struct feed *feed, u32 pid, u32 tid, struct event event);
void feed_end(struct feed *feed);

void feed_mmap(struct feed *feed, u32 pid, u64 start, u64 size, u64 offset, const char *path);
void feed_comm(struct feed *feed, u32 pid, u32 tid, const char *name);
void feed_exec(struct feed *feed, u32 pid, const char *name);
void feed_fork(struct feed *feed, u32 parent_pid, u32 parent_tid, u32 pid, u32 tid);
void feed_exit(struct feed *feed, u32 pid, u32 tid);
/* One sample of the main thread, with its task and time; in user mode unless it has a mode. */
void feed_sample(struct feed *feed, u32 pid, struct sample_event sample);

/*
 * Checks all samples, written one a line as "leaf caller {key=value} value value". A frame is its
 * name, PATH+OFFSET in hex, or "?".
 */
void assert_samples(const struct profile *profile, const char *expected);
/* Checks the types, written as "name/unit name/unit*" with the default marked. */
void assert_types(const struct profile *profile, const char *expected);
