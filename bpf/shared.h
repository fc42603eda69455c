/* All that the BPF programs share with user space, besides the unwind tables of rows.h. */
#pragma once

#include "bpf/rows.h"

#define MAX_SAMPLERS 8
#define MAX_KERNEL_FRAMES 127
#define MAX_PIDS (4 << 20) /* the kernel's own limit */
#define MAX_REGIONS 1024   /* sampled mappings of one process */
#define ROW_SEARCH_STEPS 24
#define MAX_ROWS (1 << ROW_SEARCH_STEPS)
#define REMAP_SLOTS 16384
#define STACK_CHUNK 2048 /* divides a page, so that a chunk is readable whole or not at all */
#define MAX_STACK_COPY (256 << 10)

enum task_filter {
	FILTER_MEMBERS, /* the processes in the `members` bitmap */
	FILTER_CGROUP,
	FILTER_NONE,
};

enum unwind_mode {
	UNWIND_TABLES,
	UNWIND_FRAME_POINTERS,
	UNWIND_LEAF_ONLY,
};

enum loss_cause {
	LOSS_MAP_FULL,
	LOSS_RING_FULL,
	LOSS_NESTED, /* the event fired while this CPU was taking another sample */
	LOSS_CAUSE_COUNT,
};

/* Fixed before loading, so that the verifier drops what is not used. */
struct config {
	enum task_filter filter;
	enum unwind_mode unwind;
	bool timeline, cgroups, idle;
	__u32 off_cpu_sampler;
	__u32 command_pid; /* not sampled before its exec */
	__u32 seen_mask;
	__u32 spare_scratch; /* the one that belongs to no CPU */
	__u32 drain_keys;    /* new keys on one CPU that call for an early drain */
	__u64 ring_bytes;
	__u64 min_off_cpu_ns;
	__u64 periods[MAX_SAMPLERS]; /* of tracepoints, whose every hit reaches the program */
};

/* Written by user space. A cache line that every CPU reads, and that changes once a drain. */
struct control {
	__u32 generation; /* its lowest bit selects the buffers; 0 while nothing is sampled */
	__u64 seed;	  /* of all hashes; a new one puts every process in a new epoch */
};

/* What the kernel knows about the profiler itself. */
struct self {
	__u64 pid_namespace;
	__u64 exec_id;
	__u32 pid_level;
	__u32 pid;
};

struct cpu_counters {
	__u64 taken;
	__u64 new_keys;
	__u64 lost[MAX_SAMPLERS][LOSS_CAUSE_COUNT];
};

/* Only its own CPU writes to one of these, and no two share a cache line. */
struct cpu_state {
	__u64 sequence; /* odd while a program runs */
	__u64 busy_ns;	/* the time that samples have taken */
	__u64 hits[MAX_SAMPLERS];
	struct cpu_counters counters[2];
} __attribute__((aligned(64)));

struct count_key {
	__u64 context;			/* tells a thread's incarnations and names apart */
	__u64 user_stack, kernel_stack; /* ids; 0 if there is none */
	__u64 cgroup;
	__u32 pid, tid;
	__u32 sampler;
	__u32 task_state;
};

struct count_value {
	__u64 count, weight;
	__u64 time; /* of the first sample, which decides the mappings for all */
};

/* A thread that is off its CPU. */
struct wait {
	struct count_key key;
	__u64 start;
	__u32 generation;
	__u32 cpu;
};

/*
 * An epoch is a span in which a process's executable mappings stay the same. Its table lists those
 * that samples have touched, and holds for that epoch alone.
 */
struct process_table {
	__u64 epoch;
	__u32 id;		     /* tags its entries in the row cache */
	__u32 regions, region_count; /* sorted, in the pool */
	__u32 unused;
};

/*
 * The pool is an array of these. A table is its rows, its rules and its guide, which has the row
 * that holds at each multiple of 2^shift. That spares a search most of its cache misses.
 */
union pool_slot {
	struct unwind_row rows[2];
	__u32 guide[4];
	struct unwind_rule rule;
	struct {
		__u64 start, end;
	} range; /* a region's first slot */
	struct {
		__u32 offset; /* in the file, of the region's start */
		__u32 rows, row_count;
		__u32 rules;
	} table; /* its second */
	struct {
		__u32 start, count, shift;
	} table_guide; /* and its third */
};

#define POOL_FLAGS (BPF_F_MMAPABLE | BPF_F_INNER_MAP)
#define REGION_SLOTS 3
_Static_assert(sizeof(union pool_slot) == 16, "slots are packed");

enum record_type {
	RECORD_KERNEL_STACK,
	RECORD_USER_STACK,
	RECORD_DEFERRED,
	RECORD_SAMPLE,
	RECORD_DRAIN, /* the count map is filling up */
};

/* Starts every record in the ring. */
struct record_header {
	__u32 type;
	__u32 generation;
	__u64 time;
};

/* Defines a stack id, once a generation. `depth` frames follow, leaf first. */
struct stack_record {
	struct record_header header;
	__u64 id;
	__u64 identity; /* changes with exec and with pid reuse */
	__u64 epoch;
	__u64 cgroup;
	__u32 pid, tid;
	__u32 depth;
	__u32 end; /* enum stack_end */
};

/* Follows the frames of a deferred stack, and is followed by the copy of the stack's rest. */
struct deferred_walk {
	struct unwind_state state;
	__u64 stack_address;
	__u64 stack_size;
};

/* A sample that is not in the count map. */
struct sample_record {
	struct record_header header;
	struct count_key key;
	__u64 weight;
	__u32 cpu;
	__u32 unused;
};
