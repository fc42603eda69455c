/* A perf ring that carries what processes do: mmap, exec, fork and exit. */
#pragma once

#include <linux/perf_event.h>

#include "capture/queue.h"

struct sideband_ring {
	struct perf_event_mmap_page *page; /* NULL if not mapped */
	size_t size;
};

/* An event that counts nothing, and writes records in the layout that this module reads. */
struct perf_event_attr sideband_attr(bool processes);

/* Takes less than `bytes` if the limit on locked memory says so. */
int sideband_map(struct sideband_ring *ring, int fd, size_t bytes, struct ktally_error *err);
void sideband_unmap(struct sideband_ring *ring);

/* Empties the ring into `queue`. Records that the kernel dropped become an EVENT_LOST. */
int sideband_read(struct sideband_ring *ring, u32 cpu, struct queue *queue,
		  struct ktally_error *err);
