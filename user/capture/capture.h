/* Live sampling: BPF programs and perf events in, an event stream out. Serves one thread. */
#pragma once

#include "bpf/shared.h"
#include "capture/target.h"
#include "symbols/binary.h"

#define CAPTURE_MAX_SAMPLERS MAX_SAMPLERS

struct capture;

struct capture_options {
	struct target target;
	const struct sampler *samplers; /* from sampler_parse() */
	size_t sampler_count;
	bool frame_pointers;   /* do not unwind by tables */
	bool no_stacks;	       /* the sampled address alone */
	bool timeline;	       /* each sample on its own, with its time and CPU */
	bool cgroups;	       /* samples say which cgroup they were taken in */
	bool idle;	       /* TARGET_MACHINE: sample idle CPUs too */
	bool spare_bystanders; /* events follow the target, and miss its short-lived tasks */
	u64 min_off_cpu_ns;    /* shorter waits are not samples */
	u64 drain_interval_ns; /* how often events reach the sink; 0 for the default */
	size_t table_bytes;    /* kernel memory for unwind tables; 0 for the default */
	size_t ring_bytes;     /* 0 to follow the rate and the number of CPUs */
	u32 map_entries;       /* distinct stacks between two drains; 0 likewise */
	/* For a long run: the default sizes keep to shares of this, and drains are rare. Or 0. */
	u64 memory_budget;
	const struct ktally_log *log;
};

/* Since the start, as of the last drain. taken = recorded + all of lost. */
struct capture_stats {
	u64 taken, recorded;
	u64 lost[LOSS_CAUSE_COUNT];
	u64 ends[STACK_END_COUNT]; /* recorded samples, by how their stack ends */
	u64 deferred;		   /* stacks finished in user space */
	u64 lost_records;	   /* process events that the kernel dropped */
	u64 map_bytes;		   /* kernel memory held */
	/* Spent on samples; or, where the kernel keeps BPF statistics, in all runs of all programs.
	 */
	u64 bpf_ns;
};

/* Names for JSON keys and metric labels, such as "map_full" and "too_deep". */
const char *loss_cause_name(enum loss_cause cause);
const char *stack_end_name(enum stack_end end);

/*
 * Checks the target, events and privileges, and loads everything; samples nothing yet.
 * What `options` points to, and `store`, must outlive the capture.
 */
int capture_new(const struct capture_options *options, struct binary_store *store,
		struct capture **capture, struct ktally_error *err);
/* Leaves nothing in the kernel. Accepts NULL. */
void capture_free(struct capture *capture);

/* Begins the stream, with what is running already, and starts sampling. Times are MONOTONIC. */
int capture_start(struct capture *capture, const struct event_sink *sink, struct ktally_error *err);

/* Becomes readable when capture_service() has work, timed work included. */
int capture_fd(const struct capture *capture);
/* Does that work, which may send events to the sink. Does not wait. */
int capture_service(struct capture *capture, struct ktally_error *err);

/* Sends the sink all samples up to now, and gives that time. Sampling goes on with no gap. */
int capture_flush(struct capture *capture, u64 *time, struct ktally_error *err);

/* Stops sampling, flushes, and ends the stream. */
int capture_stop(struct capture *capture, struct ktally_error *err);

/*
 * Whether all target processes have ended, or the target cgroup has been removed. Call it after
 * each capture_service(): the end of a process keeps capture_fd() readable until then.
 */
bool capture_target_gone(struct capture *capture);

/* Cuts the unwind tables cached in user space down to `budget` bytes. */
void capture_trim(struct capture *capture, size_t budget);

void capture_get_stats(const struct capture *capture, struct capture_stats *stats);
