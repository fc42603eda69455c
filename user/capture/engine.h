/* The BPF programs and their maps, loaded. The only module that knows the skeleton. */
#pragma once

#include "capture/sizes.h"

struct engine;

enum engine_map {
	MAP_RING,
	MAP_POOL, /* holds the map that is the pool */
	MAP_TABLES,
	MAP_WAITS,
	MAP_EVEN_COUNTS,
	MAP_ODD_COUNTS,
};

/* Attaches all but the samplers' perf events. Nothing is sampled before the first generation. */
int engine_new(const struct capture_options *options, int cgroup_fd, struct engine **engine,
	       struct ktally_error *err);
void engine_free(struct engine *engine);

const struct sizes *engine_sizes(const struct engine *engine);
/* What was asked for, or what the kernel allows. */
enum unwind_mode engine_unwind_mode(const struct engine *engine);
u32 engine_cpu_count(const struct engine *engine);
int engine_map_fd(const struct engine *engine, enum engine_map map);

/* Runs the sampling program on a perf event. Returns a link, which keeps the event open. */
int engine_attach(struct engine *engine, int perf_fd, u32 sampler, struct ktally_error *err);

void engine_add_member(struct engine *engine, u32 pid);
/* Starts a new epoch for one process, or for all. */
void engine_invalidate(struct engine *engine, u32 pid);
void engine_invalidate_all(struct engine *engine);

/* Returns once the programs that are running now have finished. */
void engine_quiesce(const struct engine *engine);
/* 0 stops sampling. On return, nothing writes to the former generation's buffers. */
void engine_set_generation(struct engine *engine, u32 generation);
/* Sums a finished generation's counters over all CPUs, and resets them. */
void engine_take_counters(struct engine *engine, u32 generation, struct cpu_counters *sum);

/* Begins the waits of members' threads that are blocked already. `make_room` empties the ring. */
int engine_find_waiting(struct engine *engine, int (*make_room)(void *context), void *context);

/* Fills in the fields about BPF's own cost. */
void engine_get_stats(const struct engine *engine, struct capture_stats *stats);
