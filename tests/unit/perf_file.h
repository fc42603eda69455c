/* Builds perf.data byte by byte, in either byte order, and tells what the reader makes of it. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>

#include "formats/perf/bytes.h"
#include "formats/perf/format.h"
#include "formats/perf/reader.h"

#include <cmocka.h>

#define USUAL_FIELDS                                                                               \
	(PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |            \
	 PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN)
#define IN_KERNEL PERF_RECORD_MISC_KERNEL
#define IN_USER PERF_RECORD_MISC_USER
#define CODE (PROT_READ | PROT_EXEC)

/* Set the first members, and leave the rest as zeroes. The attrs have the ids 1, 2, 3... */
struct perf_file {
	bool big_endian, narrow_longs, pipe, unfinished;
	u32 attr_size; /* 0 for that of our headers */

	struct bytes attrs, data, features[FEATURE_LIMIT];
	size_t attr_count, record_start;
	struct bytes *target; /* where the put_* calls write */
	struct bytes whole;
};

void put_words(struct perf_file *file, const u64 *words, size_t count);
#define PUT(file, ...)                                                                             \
	put_words(file, (const u64[]){ __VA_ARGS__ }, ARRAY_SIZE(((const u64[]){ __VA_ARGS__ })))
void put_u32(struct perf_file *file, u32 value);
void put_pair(struct perf_file *file, u32 first, u32 second);
/* With its NUL, but without padding. */
void put_bare_text(struct perf_file *file, const char *text);
/* As features have it: a length, then padded text. */
void put_string(struct perf_file *file, const char *text);

void begin_feature(struct perf_file *file, u32 feature);
void begin_record(struct perf_file *file, u32 type, u32 misc);
void end_record(struct perf_file *file);
/* Appends the trailer of USUAL_FIELDS first. */
void end_record_at(struct perf_file *file, u64 time, u32 pid, u64 id);

void add_attr(struct perf_file *file, struct perf_event_attr attr);
/* cpu-clock at 1000 Hz, with USUAL_FIELDS and flagged execs. */
struct perf_event_attr usual_attr(void);

/* These write records of USUAL_FIELDS, for the first attr. */
void add_mmap(struct perf_file *file, u64 time, u32 pid, struct mmap_event mmap);
void add_comm(struct perf_file *file, u64 time, u32 pid, const char *name, u32 misc);
void add_fork(struct perf_file *file, u64 time, u32 pid, u32 parent, u32 misc);
void add_round(struct perf_file *file);
/* A sample of process 7 with period 100, up to its chain. */
void begin_sample(struct perf_file *file, u64 id, u64 time, u32 misc, u64 ip);
/* The same, whole and in user mode, with an empty chain. */
void add_sample(struct perf_file *file, u64 time, u64 ip);
/* To the list in the header; or in a pipe, as a record. */
void add_build_id(struct perf_file *file, u32 misc, const char *path, const char *id);

/* Puts the file together in `whole`, and frees its parts. Returns where the data begins. */
size_t finish_file(struct perf_file *file);

/* A line for each event, comment and warning; after a failure, the last line is the error. */
struct transcript {
	const struct perf_read_options *options; /* may be NULL */
	bool from_pipe;				 /* read through an input that cannot seek */
	bool with_header;			 /* list samplers and comments too */

	int status;
	size_t samples;
	char *text;
	FILE *out;
};

/* With $PERF_FILE_COPIES naming a folder, leaves a copy of the input there, for fuzzing. */
void leave_copy(const void *data, size_t size);

void transcribe(const void *data, size_t size, struct transcript *transcript);

/* Finishes, reads and frees the file, and compares. `transcript` may be NULL. */
void expect_events(struct perf_file *file, struct transcript *transcript, const char *expected);
