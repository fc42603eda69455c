/*
 * The event stream: what every source produces, in time order, and every streaming sink consumes.
 * Pointers in an event are valid only during the call that passes it. Strings are raw bytes.
 */
#pragma once

#include "base/error.h"

/* The pid of the kernel's own mappings. */
#define KERNEL_PID UINT32_MAX
#define BUILD_ID_MAX 32

/*
 * A script frame, such as a Python function, has a made-up address that no CPU can run. It stands
 * among a sample's user frames, and lies in a mapping that is named for its runtime: "[python]".
 */
#define SCRIPT_ADDRESS_BASE (UINT64_C(0x6) << 60)

static inline bool address_is_script(u64 address)
{
	return address >> 60 == SCRIPT_ADDRESS_BASE >> 60;
}

struct build_id {
	u8 size; /* 0 if unknown */
	u8 bytes[BUILD_ID_MAX];
};

/* The times between which some samples were taken, both included. */
struct time_span {
	u64 from, until;
};

#define ANY_TIME ((struct time_span){ 0, UINT64_MAX })
#define NO_TIME ((struct time_span){ UINT64_MAX, 0 })

static inline bool span_is_any_time(struct time_span span)
{
	return !span.from && span.until == UINT64_MAX;
}

/* What the weight of a sample measures. */
enum weight_unit {
	WEIGHT_EVENTS,
	WEIGHT_CPU_NS,
	WEIGHT_OFF_CPU_NS,
	WEIGHT_BYTES, /* allocated on the heap; an estimate, of which the period is the mean */
};

/* The type of a sampler whose events are uprobes. perf has no fixed number for those. */
#define SAMPLER_UPROBE UINT32_MAX

/* One thing that is sampled; in perf's terms, an attr. */
struct sampler {
	const char *name; /* "cpu-clock", "off-cpu", "sched:sched_switch" */
	u32 type;	  /* as in perf_event_attr */
	u64 config;
	u64 frequency; /* samples per second, or 0 */
	u64 period;    /* events per sample; 0 if the kernel adjusts it to the frequency */
	enum weight_unit unit;
};

struct stream_info {
	const struct sampler *samplers;
	size_t sampler_count;
	bool live;	     /* captured on this machine just now, rather than read from a file */
	int clock;	     /* the clockid_t of all times; -1 if unknown */
	s64 realtime_offset; /* add this to a time to get wall-clock time; 0 if unknown */
	u64 start_time;	     /* 0 if unknown */
	const char *const *comments; /* a source may append to these until it calls `end` */
	size_t comment_count;
	const char *machine; /* as uname -m prints it; NULL if unknown */
	u32 absent_fields;   /* enum sample_field: the fields that no sample will have */
};

/* The values of perf's cpumode. */
enum cpu_mode {
	MODE_UNKNOWN,
	MODE_KERNEL,
	MODE_USER,
	MODE_HYPERVISOR,
	MODE_GUEST_KERNEL,
	MODE_GUEST_USER,
};

struct mmap_event {
	u64 start, size, offset;
	const char *path;
	struct build_id build_id;
	u32 major, minor; /* these three are 0 if unknown */
	u64 inode;
	u32 prot, flags; /* PROT_* and MAP_* */
	u64 binary;	 /* its id in the binary store, if the source has opened it; or 0 */
};

/* A call of mremap on code. The capture turns it into mappings, so that no sink sees one. */
struct remap_event {
	u64 old_start, old_size, new_size;
	/* If `fixed`, the new place. Else a mapping that the call made, or a piece that it cut. */
	u64 start, end;
	/* The file that is now at [start, end), if the inode is not 0. */
	u64 inode, offset;
	u32 major, minor;
	bool fixed;
	bool keeps_source; /* MREMAP_DONTUNMAP */
};

struct comm_event {
	const char *name;
	bool exec;
	/* The exec was only inferred and may be a mere renaming, so the mappings must stay. */
	bool keeps_mappings;
	/* It only says that the mappings are no longer known. The same program may go on. */
	bool may_go_on;
};

/* A fork or an exit. A thread's fork has pid == parent_pid. */
struct task_event {
	u32 parent_pid, parent_tid;
};

enum sample_field {
	SAMPLE_HAS_TASK = 1 << 0,
	SAMPLE_HAS_TIME = 1 << 1, /* the time is this sample's own, not the first of several */
	SAMPLE_HAS_CPU = 1 << 2,
	SAMPLE_HAS_CGROUP = 1 << 3,
};

struct sample_event {
	u32 sampler; /* an index into stream_info.samplers */
	u32 fields;  /* enum sample_field */
	enum cpu_mode mode;
	/*
	 * How many equal samples this stands for. With 0, it only adds weight to an earlier sample.
	 */
	u64 count;
	u64 weight;    /* the total for those samples */
	u64 last_time; /* none of them is later than this; 0 if all have the event's time */
	u64 ip;
	/*
	 * Both leaf first. Entry 0 of each is an exact address; the others are return addresses,
	 * which are looked up one byte earlier. If both are empty, the stack is `ip` alone.
	 */
	const u64 *kernel, *user;
	u32 kernel_depth, user_depth;
	bool truncated;	 /* the stack is known not to reach its root */
	char task_state; /* off-CPU: 'S', 'D', 'R' for preempted, and so on; else 0 */
	u64 cgroup;
	u64 block,
		size; /* of an allocation: its number in the process, never 0; and its real bytes */
	const struct sample_detail *detail; /* fields that only perf.data has; may be NULL */
};

struct lost_event {
	u32 sampler;
	u64 count;
	u64 weight; /* their estimated total weight; 0 if the source cannot tell */
};

/* A sampled allocation, or a part of it, has been freed. */
struct free_event {
	u64 block;
	u64 size;	 /* 0 for all of it */
	bool unfollowed; /* it is in use, but its end will not be reported */
};

/* Names a cgroup id, before the first sample that has it. */
struct cgroup_event {
	u64 id;
	const char *path;
};

/* Code that the kernel generated, such as a BPF program. */
struct ksymbol_event {
	u64 start;
	u32 size;
	bool removed;
	const char *name;
};

enum event_type {
	EVENT_MMAP,
	EVENT_COMM,
	EVENT_FORK,
	EVENT_EXIT,
	EVENT_SAMPLE,
	EVENT_LOST,
	EVENT_CGROUP,
	EVENT_KSYMBOL,
	EVENT_TRACE,
	EVENT_REMAP,
	EVENT_FREE,
	EVENT_LOST_FREES,
};

struct event {
	enum event_type type;
	u32 pid, tid, cpu;
	u64 time;
	union {
		struct mmap_event mmap;
		struct remap_event remap;
		struct comm_event comm;
		struct task_event task;
		struct sample_event sample;
		struct lost_event lost;
		struct free_event free;
		struct cgroup_event cgroup;
		struct ksymbol_event ksymbol;
		const struct trace_event *trace;
	};
};

/*
 * A source calls `begin` once, `event` for each event, and then `end`. A sink ignores the types of
 * event that it has no use for.
 */
struct event_sink {
	void *context;
	/* `info` stays valid until end returns. */
	int (*begin)(void *context, const struct stream_info *info, struct ktally_error *err);
	int (*event)(void *context, const struct event *event, struct ktally_error *err);
	/* `time` is when recording stopped; 0 if unknown. */
	int (*end)(void *context, u64 time, struct ktally_error *err);
};
