/* The maps and globals. User space sets the sizes that are 1 here. */
#pragma once

#include <linux/bpf.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "bpf/shared.h"
#include "vmlinux/kernel.h"

/* Before libbpf 1.6, BPF_CORE_READ() declares a const variable that it fills in afterwards. */
#if __has_warning("-Wdefault-const-init-var-unsafe")
#pragma clang diagnostic ignored "-Wdefault-const-init-var-unsafe"
#endif

#define WINDOW_SIZE SMALLEST_PAGE
#define ROW_CACHE_BITS 10
#define CACHE_ALIGNED __attribute__((aligned(64)))

/* Sections of their own let user space set these two with no knowledge of other variables. */
const volatile struct config config SEC(".rodata.config") = { 0 };
volatile struct control control SEC(".data.control") = { 0 };
/* All objects share these variables, so no walker may add one. */
struct self self = { 0 };
/* An address within __schedule(), learnt at the first switch. */
__u64 scheduler_address = 0;

/* A piece of the user stack: one large read costs far less than a read for each word. */
struct unwind_memory {
	__u64 words[WINDOW_SIZE / 8];
	__u64 base;
};

struct cached_row {
	__u64 start;
	__u32 size;
	__u32 table;
	struct unwind_rule rule;
};

/* The addresses of the Go runtime's structures for one thread. */
struct go_thread {
	__u64 m, g0;
	__u64 goroutine; /* the one that the thread works for, or 0 */
	__u64 running;	 /* the g whose code runs: one of those two, or that of signal handlers */
};

/* The stacks that a thread may be on. Those that it lacks are zeroes. */
struct thread_stacks {
	__u64 main_top, thread_top;
	struct address_range signal, goroutine, system;
	struct go_thread go;
};

/* A system call that changes mappings. The arguments have the names that mremap gives them. */
struct memory_call {
	enum {
		CALL_OTHER,
		CALL_MMAP,
		CALL_MREMAP,
		CALL_MPROTECT
	} name;
	__u64 start, old_size, new_size, flags, new_start;
};

/* A CPU's working memory, which is too large for the BPF stack. */
struct scratch {
	struct count_key key;
	struct process_table table;
	__u64 table_changes; /* as control had them before `table` was fetched */
	struct deferred_walk walk;
	__u64 hash;
	__u32 slot;		 /* its own index */
	__u32 last_depth;	 /* of the last user stack that was walked */
	bool sample_sent;	 /* it has gone through the ring with its stack */
	enum loss_cause refusal; /* why the ring last refused a record */
	struct unwind_memory memory CACHE_ALIGNED;
	union { /* on the stack, these would pass the limit of 512 bytes on Linux 6.1 */
		struct sample_record sample;
		struct wait wait;
		struct count_value first_count;
	};
	/* The ring takes the record and its frames in one piece, and perhaps the sample too. */
	struct stack_record record;
	__u64 frames[MAX_USER_FRAMES];
	/* With a walker: the low half of each frame's stack pointer, and of the next one's. */
	__u32 bottoms[MAX_USER_FRAMES + 2];
	/* Each pair fills a line of the CPU's cache. Its first entry is the one used last. */
	struct cached_row cache[1 << ROW_CACHE_BITS][2] CACHE_ALIGNED;
	struct thread_stacks stacks; /* only for a deferred walk */
	struct address_range hole; /* a part of the native stack that a runtime keeps its data in */
	struct unwind_state trial; /* only for generated code */
};

_Static_assert(__builtin_offsetof(struct scratch, sample) + sizeof(struct sample_record) ==
		       __builtin_offsetof(struct scratch, record),
	       "a RECORD_FIRST_SAMPLE has no gap");

#define ARRAY_MAP(name, value_type, entries, flags)                                                \
	struct {                                                                                   \
		__uint(type, BPF_MAP_TYPE_ARRAY);                                                  \
		__uint(max_entries, entries);                                                      \
		__uint(map_flags, flags);                                                          \
		__type(key, __u32);                                                                \
		__type(value, value_type);                                                         \
	} name SEC(".maps")

#define HASH_MAP(name, key_type, value_type)                                                       \
	struct {                                                                                   \
		__uint(type, BPF_MAP_TYPE_HASH);                                                   \
		__uint(max_entries, 1);                                                            \
		__type(key, key_type);                                                             \
		__type(value, value_type);                                                         \
	} name SEC(".maps")

ARRAY_MAP(cpus, struct cpu_state, 1, BPF_F_MMAPABLE);
/* Nobody maps it: the flag only makes the values start at a page, so that they are aligned. */
ARRAY_MAP(scratches, struct scratch, 1, BPF_F_MMAPABLE);
ARRAY_MAP(members, __u64, 1, BPF_F_MMAPABLE);
/* By pid: the time at which code was last mapped or moved. */
ARRAY_MAP(remaps, __u64, REMAP_SLOTS, BPF_F_MMAPABLE);
/* By pid, for a cgroup: the size of the process's code at its last sample; 0 if unknown. */
ARRAY_MAP(code_sizes, __u64, CODE_SIZE_SLOTS, 0);
/* The ids whose frames user space already has. If one is overwritten, it is just sent again. */
ARRAY_MAP(stack_ids, __u64, 1, 0);
HASH_MAP(tables, __u32, struct process_table);
HASH_MAP(even_counts, struct count_key, struct count_value);
HASH_MAP(odd_counts, struct count_key, struct count_value);
HASH_MAP(waits, __u32, struct wait);
HASH_MAP(choices, union target_key, __u8);

struct pool_map {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__uint(map_flags, POOL_FLAGS);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(union pool_slot));
};

/* User space puts a larger pool here when the tables outgrow one. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
	__uint(max_entries, 1);
	__type(key, __u32);
	__array(values, struct pool_map);
} current_pool SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 1);
} ring SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_CGROUP_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u32);
} target_cgroup SEC(".maps");

/* By CPU: the perf event that owns the side-band ring. */
struct {
	__uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
	__type(key, __u32);
	__type(value, __u32);
} sideband SEC(".maps");

static __always_inline void *array_at(void *map, __u32 index)
{
	return bpf_map_lookup_elem(map, &index);
}

/*
 * `index` modulo a power of two, in a form that the verifier can see. Without the barrier, clang
 * drops the mask where it can prove the bound by itself, or applies it to another copy of the
 * value.
 */
static __always_inline __u64 bounded(__u64 index, __u64 count)
{
	barrier_var(index);
	return index & (count - 1);
}

static __always_inline __u64 hash_add(__u64 hash, __u64 word)
{
	hash = (hash ^ word) * 0x9e3779b97f4a7c15;
	return hash ^ hash >> 29;
}
