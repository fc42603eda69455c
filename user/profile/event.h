/*
 * The event stream: what every source produces, in time order, and every streaming sink consumes.
 * Pointers in an event are valid only during the call that passes it. Strings are raw bytes.
 */
#pragma once

#include "base/error.h"

/* The pid of the kernel's own mappings. */
#define KERNEL_PID UINT32_MAX
#define BUILD_ID_MAX 32

struct build_id {
	u8 size; /* 0 if unknown */
	u8 bytes[BUILD_ID_MAX];
};

/* What the weight of a sample measures. */
enum weight_unit {
	WEIGHT_EVENTS,
	WEIGHT_CPU_NS,
	WEIGHT_OFF_CPU_NS,
};

/* One thing that is sampled; in perf's terms, an attr. */
struct sampler {
	const char *name; /* "cpu-clock", "off-cpu", "sched:sched_switch" */
	u32 type;	  /* as in perf_event_attr */
	u64 config;
	u64 frequency; /* samples a second, or 0 */
	u64 period;    /* events a sample; 0 if the kernel adjusts it to the frequency */
	enum weight_unit unit;
};

struct stream_info {
	const struct sampler *samplers;
	size_t sampler_count;
	bool live;	     /* captured on this machine just now, rather than read from a file */
	int clock;	     /* the clockid_t of all times; -1 if unknown */
	s64 realtime_offset; /* a time plus this is wall-clock time; 0 if unknown */
	u64 start_time;	     /* 0 if unknown */
	const char *const *comments;
	size_t comment_count;
	const char *machine; /* as uname -m prints it; NULL if unknown */
	u32 absent_fields;   /* enum sample_field: those that no sample will have, where known */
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

struct comm_event {
	const char *name;
	bool exec;
	/* The exec is only inferred, and may be a renaming: the address ranges stay as they are. */
	bool keeps_mappings;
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
	u64 count;  /* how many equal samples this stands for; 0 adds weight to an earlier one */
	u64 weight; /* of them all */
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
	const struct sample_detail *detail; /* what only perf.data has; may be NULL */
};

struct lost_event {
	u32 sampler;
	u64 count;
	u64 weight; /* an estimate for them all; 0 if the source has none */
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
};

struct event {
	enum event_type type;
	u32 pid, tid, cpu;
	u64 time;
	union {
		struct mmap_event mmap;
		struct comm_event comm;
		struct task_event task;
		struct sample_event sample;
		struct lost_event lost;
		struct cgroup_event cgroup;
		struct ksymbol_event ksymbol;
		const struct trace_event *trace;
	};
};

/* A source calls begin once, event for each, then end. A sink ignores types it has no use for. */
struct event_sink {
	void *context;
	/* `info` stays valid until end returns. */
	int (*begin)(void *context, const struct stream_info *info, struct ktally_error *err);
	int (*event)(void *context, const struct event *event, struct ktally_error *err);
	/* `time` is when recording stopped; 0 if unknown. */
	int (*end)(void *context, u64 time, struct ktally_error *err);
};
