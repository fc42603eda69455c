/* The maps and globals. User space sets the sizes that are 1 here. */
#pragma once

#include <linux/bpf.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "bpf/shared.h"
#include "vmlinux/kernel.h"

#define WINDOW_SIZE 1024
#define ROW_CACHE_BITS 11

const volatile struct config config = { 0 };
volatile struct control control = { 0 };
struct self self = { 0 };
/* An address within __schedule(), learnt at the first switch. */
__u64 scheduler_address = 0;

/* A piece of the user stack: one large read costs far less than a read for each word. */
struct unwind_memory {
	__u64 base;
	__u64 words[WINDOW_SIZE / 8];
};

struct cached_row {
	__u64 start;
	__u32 size;
	__u32 table;
	struct unwind_rule rule;
};

/* A CPU's working memory, which is too large for the BPF stack. */
struct scratch {
	struct count_key key;
	struct process_table table;
	struct deferred_walk walk;
	__u64 hash;
	bool new_stack; /* then the key is new too, most likely */
	struct unwind_memory memory;
	/* The ring takes the record and its frames in one piece. */
	struct stack_record record;
	__u64 frames[MAX_USER_FRAMES];
	struct cached_row cache[1 << ROW_CACHE_BITS];
};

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
ARRAY_MAP(scratches, struct scratch, 1, 0);
ARRAY_MAP(members, __u64, MAX_PIDS / 64, BPF_F_MMAPABLE);
/* By pid: counts the changes of mappings that leave their total size as it was. */
ARRAY_MAP(remaps, __u64, REMAP_SLOTS, BPF_F_MMAPABLE);
/* The ids whose frames user space has. One that is pushed out is merely sent again. */
ARRAY_MAP(stack_ids, __u64, 1, 0);
HASH_MAP(tables, __u32, struct process_table);
HASH_MAP(even_counts, struct count_key, struct count_value);
HASH_MAP(odd_counts, struct count_key, struct count_value);
HASH_MAP(waits, __u32, struct wait);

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

static __always_inline void *array_at(void *map, __u32 index)
{
	return bpf_map_lookup_elem(map, &index);
}

static __always_inline __u64 hash_add(__u64 hash, __u64 word)
{
	hash = (hash ^ word) * 0x9e3779b97f4a7c15;
	return hash ^ hash >> 29;
}
