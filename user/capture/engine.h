/* The BPF programs and their maps, loaded. */
#pragma once

#include "capture/probes.h"
#include "capture/sizes.h"
#include "capture/stats.h"
#include "capture/walkers.h"
#include "symbols/probe_sites.h"

#define MAX_CHOSEN_NAMES 4096

struct engine;

enum engine_map {
	MAP_RING,
	MAP_POOL, /* holds the map that is the pool */
	MAP_WAITS,
	MAP_EVEN_COUNTS,
	MAP_ODD_COUNTS,
	MAP_SIDEBAND,
	MAP_CHOICES,
	MAP_VERDICTS,
	ENGINE_MAP_COUNT,
};

/* Attaches all but the samplers' perf events. Nothing is sampled before the first generation. */
int engine_new(const struct capture_options *options, int cgroup_fd, struct engine **engine,
	       struct ktally_error *err);
void engine_free(struct engine *engine);

const struct sizes *engine_sizes(const struct engine *engine);
/* What was asked for, or what the kernel allows. */
enum unwind_mode engine_unwind_mode(const struct engine *engine);
u32 engine_cpu_count(const struct engine *engine);
bool engine_kernel_has(const struct engine *engine, enum kernel_feature feature);
int engine_map_fd(const struct engine *engine, enum engine_map map);

struct walkers *engine_walkers(const struct engine *engine);

/* Runs the sampling program on a perf event. The descriptor that it returns keeps the event open.
 */
int engine_attach(struct engine *engine, int perf_fd, u32 sampler, struct ktally_error *err);
/* The same at a site in the file `fd`, for one process; or for all if `pid` is 0. */
int engine_attach_uprobe(struct engine *engine, u32 sampler, int fd, const struct probe_site *site,
			 u32 pid, struct bpf_link **link, struct ktally_error *err);

void engine_add_member(struct engine *engine, u32 pid);
/* Whether samples of `pid` are taken. For a cgroup, a name or a user: were or may be. */
bool engine_samples_process(const struct engine *engine, u32 pid);
/* When `pid` last mapped or moved code; or a later time, as processes share these slots. */
u64 engine_remap_time(const struct engine *engine, u32 pid);
/* How often the kernel has skipped the programs that follow forks and mappings. */
u64 engine_missed_changes(const struct engine *engine);
/* Gives BPF the table of a process, or takes it away if `table` is NULL. */
void engine_set_table(struct engine *engine, u32 pid, const struct process_table *table);
/* Starts a new epoch for one process, or for all. */
void engine_invalidate(struct engine *engine, u32 pid);
void engine_invalidate_all(struct engine *engine);

/* Returns once the programs that are running now have finished. */
void engine_quiesce(const struct engine *engine);
/* 0 stops sampling. On return, nothing writes to the former generation's buffers. */
void engine_set_generation(struct engine *engine, u32 generation);
/* While this is set, a deferred sample wakes the reader only if the ring is filling up. */
void engine_set_napping(struct engine *engine, bool napping);
/* Of the events of capture_thread_clock(), only this kind takes samples from now on. */
void engine_choose_clocks(struct engine *engine, enum clock_kind kind);
/* Sums a finished generation's counters over all CPUs, and resets them. */
void engine_take_counters(struct engine *engine, u32 generation, struct cpu_counters *sum);

/* How often the sampler of capture_thread_clock() has fired in the target, since it was loaded. */
u64 engine_thread_clock_ticks(const struct engine *engine);
/* The messages of the allocation sampler for which the ring had no room, since the start. */
u64 engine_lost_frees(const struct engine *engine);

/* Has the members ask for their verdicts. Only for a capture that has a judge. */
int engine_announce_tasks(struct engine *engine, struct ktally_error *err);
/* Begins the waits of members' threads that are blocked already. `make_room` empties the ring. */
int engine_find_waiting(struct engine *engine, int (*make_room)(void *context), void *context);

/* Adds what the programs and maps cost, and the runs that the kernel skipped. */
void engine_get_stats(const struct engine *engine, struct capture_stats *stats);
