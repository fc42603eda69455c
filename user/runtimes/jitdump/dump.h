/*
 * The index of one jitdump file, which may still be growing. Names and lines stay in the file, so
 * the index takes 32 bytes for each function. It starts as all zeroes.
 */
#pragma once

#include "runtimes/jitdump/history.h"

#define DUMP_MAX_SIZE UINT32_MAX
#define DUMP_MAX_RECORDS (8U << 20)
/* Threads may write other records between a function's lines and its code. */
#define DUMP_WAITING_LINES 16

/*
 * Early versions of perf took the address of a line to count from the start of the ELF file that
 * they made for each function. V8 and LLVM still add the size of that file's header.
 */
#define DUMP_LINE_SHIFT 64

struct dump {
	struct history history;
	u64 consumed; /* bytes of the file; 0 until it has its header */
	u64 fingerprint;
	u64 last_time; /* of the records so far */
	u32 records;
	bool swapped;
	/* Its clock is not CLOCK_MONOTONIC, so each change has its record's offset for a time. */
	bool undated;
	bool is_cut; /* it ends within a record */
	/* The file ends as if the writer had more of it in a buffer. */
	bool lags;
	/* Signs that the writer adds DUMP_LINE_SHIFT, and proof that it does not. */
	bool seems_shifted, is_unshifted;
	int problem; /* why no more can be read */
	struct {
		u64 address;
		u32 record;
	} waiting[DUMP_WAITING_LINES];
	u32 waiting_count;
};

/*
 * Reads what has been added to the file, which has `size` bytes now, or all of it if it has been
 * rewritten. If it fails, all that came before the fault is kept.
 */
int dump_update(struct dump *dump, int fd, u64 size);
void dump_free(struct dump *dump);
