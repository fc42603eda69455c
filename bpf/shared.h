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
#define CODE_SIZE_SLOTS 4096
#define STACK_CHUNK 2048 /* divides a page, so that a chunk is readable whole or not at all */
#define MAX_STACK_COPY (256 << 10)
#define MAX_COPY_PIECES 8
#define MAX_BRIDGES 16
#define MAX_SHARED_SLOTS 64   /* see uprobes.h */
#define UPROBE_COOKIE_SHIFT 8 /* the sampler is below; above is the only pid to count, or 0 */
#define MESSAGE_WITH_STACK 0  /* of the allocation sampler */

enum task_filter {
	FILTER_MEMBERS, /* the processes in the `members` bitmap */
	FILTER_THREADS, /* those of their threads whose ids are in `choices` */
	FILTER_NAME,	/* the processes whose names are in `choices` */
	FILTER_USER,
	FILTER_CGROUP,
	FILTER_NONE,
};

/* A key of `choices`. What it does not use is zeroes. */
union target_key {
	char name[16];
	__u32 tid;
	__u64 words[2];
};

/* The controller of cgroup v1 whose cgroups samples carry, beside those of v2. */
enum v1_controller {
	V1_NONE,
	V1_PIDS,
	V1_MEMORY,
	V1_CPUACCT,
};

#define ROOT_CGROUP_ID 1

/* One id for a task's cgroups in both versions. The high half of an id only counts wrap-arounds. */
static inline __u64 cgroup_pair(__u64 v2, __u64 v1)
{
	return (__u32)v2 | (v1 == ROOT_CGROUP_ID ? 0 : v1 << 32);
}

#define MAX_VERDICTS 8192

/* Whether a task is sampled: see screen.h. */
enum screen_verdict {
	VERDICT_DROP,
	VERDICT_UNDECIDED,
	VERDICT_KEEP,
	VERDICT_BY_COMMAND, /* for a cgroup: each command in it has a verdict of its own */
};

#define SKIP_VERDICT_COUNT VERDICT_KEEP

struct screen_key {
	__u64 cgroup;
	__u64 has_command;
	__u64 command[2];
};

enum unwind_mode {
	UNWIND_TABLES,
	UNWIND_FRAME_POINTERS,
	UNWIND_LEAF_ONLY,
};

enum loss_cause {
	LOSS_MAP_FULL,
	LOSS_RING_FULL,
	LOSS_NESTED,	/* the event fired while this CPU was taking another sample */
	LOSS_RING_BUSY, /* the ring's lock was held, and an NMI cannot wait for it */
	LOSS_CAUSE_COUNT,
};

/*
 * The kernel refuses a record in the same way whether the ring is full or its lock is held. It was
 * the lock if the record would have fitted, by the fill levels both before and after the attempt.
 */
static inline enum loss_cause ring_refusal_cause(__u64 ring_bytes, __u64 used_before,
						 __u64 used_after, __u64 record_bytes)
{
	__u64 used = used_before > used_after ? used_before : used_after;

	/* A record has a header of 8 bytes, and the ring always keeps one byte free. */
	return used + record_bytes + 8 < ring_bytes ? LOSS_RING_BUSY : LOSS_RING_FULL;
}

/* Set before loading and then constant, so the verifier removes the code that it rules out. */
struct config {
	enum task_filter filter;
	enum unwind_mode unwind;
	enum v1_controller v1_controller;
	bool screen;
	bool timeline, cgroups, idle;
	bool some_cpus;	    /* see cpu_state.left_out */
	bool inherited;	    /* there are several samplers, and new tasks may inherit their events */
	__u32 uid;	    /* for FILTER_USER */
	__u32 thread_clock; /* the sampler whose ticks are counted in `hits`, or MAX_SAMPLERS */
	__u32 runtime;	    /* the row of the one whose walker these programs have, or 0 */
	__u32 off_cpu_sampler;
	__u32 heap_sampler; /* MAX_SAMPLERS if there is none */
	__u32 cpu_count;
	__u32 command_pid; /* not sampled before its exec */
	__u32 seen_mask;
	__u32 spare_scratch; /* the one that belongs to no CPU */
	__u32 drain_keys;    /* new keys on one CPU that call for an early drain */
	__u64 ring_bytes;
	__u64 page_bytes;
	__u64 min_off_cpu_ns;
	__u64 periods[MAX_SAMPLERS]; /* of tracepoints and uprobes, whose every hit reaches the
					program */
};

/* While the clock moves between threads and CPUs, both have one. Only one kind takes samples. */
enum clock_kind {
	CLOCKS_ANY,
	CLOCKS_OF_THREADS,
	CLOCKS_OF_CPUS,
};

/* User space seldom writes this, and every CPU reads it for each sample. */
struct control {
	__u32 generation;    /* its lowest bit selects the buffers; 0 while nothing is sampled */
	__u32 walkers;	     /* a bit for the row of each runtime whose programs are loaded */
	__u64 seed;	     /* of all hashes; a new one puts every process in a new epoch */
	__u64 table_changes; /* goes up after each change to the map of tables */
	__u64 napping;	     /* the reader will soon wake by itself */
	__u64 clocks;	     /* enum clock_kind */
};

/* The fourth argument of the system call that runs find_self(), by which that finds its registers.
 */
#define SELF_MARK 0x6b74616c6c790a00

/* What the kernel knows about the profiler itself. */
struct self {
	__u64 pid_namespace;
	__u64 exec_id;
	__u64 stack_top; /* baseline build: where user registers end within a kernel stack */
	__u32 pid_level;
	__u32 pid;
};

struct cpu_counters {
	__u64 taken;
	__u64 new_keys;
	__u64 lost[MAX_SAMPLERS][LOSS_CAUSE_COUNT];
};

/* One for each slot: a CPU has the slot of its number. No two share a cache line. */
struct cpu_state {
	__u64 sequence; /* odd while a program runs */
	__u64 busy_ns;	/* the time that samples have taken */
	__u64 hits[MAX_SAMPLERS];
	__u64 lost_frees;		   /* since the start */
	__u64 skipped[SKIP_VERDICT_COUNT]; /* by the screen, since the start */
	bool left_out;			   /* the CPU is not among those to sample */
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
	__u64 cpu_time; /* of the thread, at the start */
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
 * The pool is an array of these slots. A binary's table takes three runs of them: its rows, its
 * rules and its guide. The guide has the index of the row for each offset that is a multiple of
 * 2^shift, so that a search starts near its goal and misses the cache less often.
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

/* A region with no rows has this in `rows` if its `rules` lead to a struct generated_code. */
#define GENERATED_ROWS 0xffffffff

/* A run of slots: a range, and then rules. */
struct generated_code {
	__u64 runtime_start, runtime_end;
	struct generated_rules rules;
};

#define POOL_FLAGS (BPF_F_MMAPABLE | BPF_F_INNER_MAP)
#define REGION_SLOTS 3
_Static_assert(sizeof(union pool_slot) == 16, "slots are packed");

enum record_type {
	RECORD_KERNEL_STACK,
	RECORD_USER_STACK,
	RECORD_DEFERRED,
	RECORD_UNCOPIED, /* the same with no memory: the thread is blocked, so user space reads it
			  */
	RECORD_SAMPLE,
	RECORD_FIRST_SAMPLE, /* the same, followed by the record of its user stack */
	RECORD_SCRIPT,	     /* these two are in script_types.h */
	RECORD_CODE,
	RECORD_HEAP,
	RECORD_QUESTION,
	RECORD_DRAIN, /* the count map is filling up */
};

/* Generations wrap around. */
static inline bool generation_is_before(__u32 generation, __u32 other)
{
	return (__s32)(generation - other) < 0;
}

/* Starts every record in the ring. */
struct record_header {
	__u32 type;
	__u32 generation;
	__u64 time;
};

/* Says what a stack id stands for, once in each generation. `depth` frames follow, leaf first. */
struct stack_record {
	struct record_header header;
	__u64 id;
	__u64 identity; /* changes with exec and with pid reuse */
	__u64 epoch;
	__u64 cgroup;
	__u64 script_id; /* of a user stack: the script stack that belongs to it */
	__u32 pid, tid;
	__u32 depth;
	__u16 end; /* enum stack_end */
	/* The frames up to the first that only stands for a runtime's (stretches.h); or 0. */
	__u16 stretch_depth;
};

struct address_range {
	__u64 start, size;
};

/*
 * Follows the frames of a deferred stack. After it come copies of the pieces of memory that the
 * rest of the walk may need, in their order.
 */
struct deferred_walk {
	struct unwind_state state;
	__u32 piece_count;
	__u32 copy_size; /* of all pieces together */
	struct address_range pieces[MAX_COPY_PIECES];
	__u64 stack_top; /* of a runtime's fiber, or 0: see walk_ends_at_top() */
	__u32 bridge_count;
	__u32 wait_key; /* of a RECORD_UNCOPIED: the thread's id outside any PID namespace */
	struct unwind_bridge bridges[MAX_BRIDGES]; /* innermost first */
};

static inline const struct deferred_walk *deferred_walk_of(const struct stack_record *record)
{
	return (const void *)((const __u64 *)(record + 1) + record->depth);
}

/* In the ring, the baseline programs pad it. */
static inline __u64 deferred_record_size(const struct stack_record *record)
{
	return sizeof(*record) + record->depth * sizeof(__u64) + sizeof(struct deferred_walk) +
	       deferred_walk_of(record)->copy_size;
}

enum notice_type {
	NOTICE_REMAP,  /* mremap has moved or grown executable memory */
	NOTICE_UNSEEN, /* a thread outside the target cgroup has changed the mappings */
};

/* Tells of a change for which perf has no record. It travels in perf's side-band ring. */
struct notice {
	__u32 type;
	__u32 pid, tid;
	__u16 fixed, keeps_source; /* from here on for NOTICE_REMAP: see struct remap_event */
	__u64 old_start, old_size, new_size;
	__u64 start, end;
	__u64 inode, offset;
	__u32 major, minor;
};

/* A sample that goes through the ring, because the count map is full or its time is needed. */
struct sample_record {
	struct record_header header;
	struct count_key key;
	__u64 weight;
	__u32 cpu;
	__u32 rate; /* of an allocation, whose size is the weight; see user/preload/protocol.h */
	__u64 block;
};

/* Asks for the verdict on a task. */
struct screen_question {
	struct record_header header;
	struct screen_key key;
	__u64 start_time; /* of its process */
	__u32 pid, tid;
};

/* Any other message of the allocation sampler. */
struct heap_record {
	struct record_header header;
	__u32 pid, message;
	__u64 block, size;
};
