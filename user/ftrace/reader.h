/* Reads the raw pipes of all CPUs, and merges their records by time. */
#pragma once

#include "ftrace/tracefs.h"

struct trace_reader;

struct raw_record {
	u64 time;
	u32 cpu;
	const u8 *data; /* valid until the next call to the reader */
	size_t size;
	bool follows_gap; /* the CPU's buffer overran just before */
	u64 lost;	  /* in that gap; 0 if unknown */
};

int trace_reader_new(struct ktally_ftrace *ftrace, struct trace_reader **reader,
		     struct ktally_error *err);
/* Accepts NULL. */
void trace_reader_free(struct trace_reader *reader);

/*
 * Reads all that the kernel recorded up to `until`. Without that bound it might never finish, since
 * the reader's own system calls may be traced and add new records.
 */
int trace_reader_fill(struct trace_reader *reader, u64 until, struct ktally_error *err);

/* Gives the oldest record taken so far, unless it is later than `until`. */
bool trace_reader_next(struct trace_reader *reader, u64 until, struct raw_record *record);
