/*
 * A side-band ring: the perf buffer of one CPU. It carries no samples, but what is needed to make
 * sense of them: mmap, exec, fork and exit records, BPF's notices, and news of throttling.
 */
#pragma once

#include <linux/perf_event.h>

#include "capture/engine.h"
#include "capture/queue.h"

/* A sampling event that writes its throttle records to the ring. */
struct sideband_sampler {
	u64 id;
	u64 interval_ns;  /* between two samples; 0 if that is not fixed */
	u64 throttled_at; /* 0 unless it was throttled while a target ran */
};

struct sideband_ring {
	struct perf_event_mmap_page *page; /* NULL if not mapped */
	size_t size;
	u64 complete_until; /* no record from before this time can be missing */
	bool was_full;	    /* at the last read, which has reported that */
	bool overflowed;    /* records may have been dropped since the owner cleared this */
	struct sideband_sampler samplers[MAX_SAMPLERS];
	u64 reported_lost; /* dropped records. A full ring counts as one, until the kernel says more
			    */
	u64 throttled;	   /* samples that the kernel has withheld; an estimate */
};

/* An event that counts nothing, and writes records in the layout that this module reads. */
struct perf_event_attr sideband_attr(const struct engine *engine, bool processes);
/* Makes a sampling event's throttle records readable too. */
void sideband_prepare_sampler(struct perf_event_attr *attr);

/* What read() gives for an event that was opened with sideband_attr(). */
struct sideband_totals {
	u64 count, running_ns;
	u64 lost; /* only with KERNEL_LOST_COUNTS */
};

/* Takes less than `bytes` if the limit on locked memory says so. */
int sideband_map(struct sideband_ring *ring, int fd, size_t bytes, struct ktally_error *err);
void sideband_unmap(struct sideband_ring *ring);

/*
 * Empties the ring into `queue`. An EVENT_LOST says that records are missing from its time on:
 * those of one process, or of any if its pid is 0.
 */
int sideband_read(struct sideband_ring *ring, u32 cpu, const struct engine *engine,
		  struct queue *queue, struct ktally_error *err);
