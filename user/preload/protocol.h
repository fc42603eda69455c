/*
 * What libktally-alloc.so and ktally agree on. A service may keep its library across an upgrade of
 * ktally, so a change here needs new marks, and ktally must go on reading the old ones.
 *
 * The library calls an empty function, the probe, with a message and three numbers. ktally sets a
 * uprobe there. The kernel counts a uprobe in a word of the process's memory, its semaphore, and
 * takes that back when ktally ends, in whatever way. So ktally never writes to a process.
 *
 * The rate is told in the same manner. There is an instruction that never runs for each power of
 * two, and ktally sets a second uprobe on one of them.
 */
#pragma once

#define HEAP_LIBRARY_NAME "libktally-alloc.so"

/* ktally finds these two marks in the file by their bytes. All offsets are from one of them. */
#define HEAP_MARK_SIZE 16
#define HEAP_CODE_MARK "ktally heap 1 go"
#define HEAP_DATA_MARK "ktally heap 1on"

#define HEAP_RATES 31
#define HEAP_PROBE_OFFSET HEAP_MARK_SIZE
#define HEAP_RATE_OFFSET(shift) (2 * HEAP_MARK_SIZE + 4 * (shift))

struct heap_semaphores {
	char mark[HEAP_MARK_SIZE];
	unsigned short listening;
	unsigned short rates[HEAP_RATES]; /* for a sample in every 2^index bytes */
};

/* A process numbers its sampled blocks from 1. */
enum heap_message {
	HEAP_ALLOCATED,	    /* a block's number, its size, and the index of the rate */
	HEAP_FREED,	    /* its number, and how many of its bytes; 0 for all */
	HEAP_OWN_ALLOCATOR, /* the executable's own malloc() comes before the library's */
	HEAP_UNFOLLOWED,    /* the library had no memory to remember the block with this number */
};
