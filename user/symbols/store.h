/* The inside of the binary store, shared by the kinds of binary. */
#pragma once

#include "base/map.h"
#include "profile/profile.h"
#include "symbols/binary.h"
#include "symbols/debuginfod.h"
#include "symbols/roots.h"
#include "symbols/source_line.h"

/* What a binary is asked to give up. All of it can be had again. */
enum shed {
	SHED_DWARF,
	SHED_TABLES,
	SHED_DESCRIPTORS,
	SHED_STALE_MOUNTS,
};

struct binary;

/* All but `find` may be NULL. The only failure that they report is -ENOMEM. */
struct binary_kind {
	/* These surround each run of calls to `find`. `end` tells whether its answers stand. */
	int (*begin)(struct binary *binary);
	bool (*end)(struct binary *binary);
	/* Fills empty `lines`, with strings that last until the next call. */
	int (*find)(struct binary *binary, const struct profile_mapping *mapping, u64 address,
		    struct source_lines *lines);
	/* A borrowed descriptor of the ELF file, or of its debug file; negative if there is none.
	 */
	int (*file)(struct binary *binary, bool debug);
	/* The bytes that shedding would free. */
	size_t (*memory)(const struct binary *binary);
	void (*shed)(struct binary *binary, enum shed what);
	/* Whether it keeps a descriptor that could not be opened again. */
	bool (*is_irreplaceable)(const struct binary *binary);
	void (*destroy)(struct binary *binary);
};

/* The first member of each kind's own struct. */
struct binary {
	const struct binary_kind *kind;
	struct binary_store *store;
	u64 id, last_use;
	char *path;
	struct build_id build_id;
	u32 holds;
	bool warned;
};

enum key_type {
	KEY_FILE,     /* a file that was opened */
	KEY_MAPPED,   /* what the kernel says of a mapped file */
	KEY_RECORDED, /* what a recording says of one */
	KEY_LINKED,
	KEY_VDSO,
	KEY_EMPTY,
	KEY_KERNEL,
	KEY_RECORDED_KERNEL,
	KEY_KERNEL_IMAGE, /* vmlinux, whose mapping starts at _text */
	KEY_RECORDED_JIT,
	KEY_KSYMBOL,
};

/* With a path, this leads to a binary. */
struct binary_key {
	enum key_type type;
	struct build_id build_id;
	u64 numbers[5];
};

struct binary_store {
	struct binary_store_options options;
	struct map binaries;	 /* by id */
	struct map keys;	 /* by their hash */
	struct map jit_maps;	 /* from a live pid to an id */
	struct map jit_warnings; /* a set of pids, each with its map's problem */
	struct roots roots;
	struct kernel *kernel; /* the running one, once it is needed */
	struct debuginfod debuginfod;
	u64 last_id, clock;
	size_t descriptors; /* kept by binaries */
	size_t budget;
	size_t absent; /* binaries of this profile whose files are not here */
	s64 created_ns;
	s64 recorded_ns; /* when the recording was made, if on this machine since its boot; or 0 */
};

/* Allocates `size` zeroed bytes that start with a struct binary. `build_id` may be NULL. */
void *store_add(struct binary_store *store, const struct binary_kind *kind, size_t size,
		const char *path, const struct build_id *build_id);
struct binary *store_get(const struct binary_store *store, u64 id);
/* A binary that names nothing, and says nothing about it. */
u64 store_empty_binary(struct binary_store *store, const char *path);

/* Whether an event has announced this generated kernel code. */
bool store_has_ksymbol(struct binary_store *store, const char *name, u64 start, u64 size);

void *store_find(struct binary_store *store, const struct binary_key *key, const char *path);
/* Makes the key and the binary's path lead to it. Gives its id, or 0 for NULL or lack of memory. */
u64 store_index(struct binary *binary, const struct binary_key *key);

/* Every descriptor that a binary keeps passes through these two. Both accept negative ones. */
int store_keep(struct binary_store *store, int fd);
void store_close(struct binary_store *store, int *fd);
/* Closes descriptors if the store has its share of them or, with `probe`, if few are left. */
void store_make_room(struct binary_store *store, bool probe);
/* Drops cached contents down to the last budget. */
void store_shrink(struct binary_store *store);

size_t binary_memory(const struct binary *binary);

/* Says, once for each binary, why it has no names. `cure` may be NULL. */
void binary_warn(struct binary *binary, int problem, const char *cure);
/* The same for a binary that may lack no more than `what`. */
void binary_warn_of(struct binary *binary, const char *what, int problem, const char *cure);
/* Counts those that were too many to list. */
void store_sum_up_warnings(struct binary_store *store);

static inline void binary_touch(struct binary *binary)
{
	binary->last_use = ++binary->store->clock;
}

u64 hash_bytes(u64 hash, const void *data, size_t size);

/* The wall-clock time of this machine's boot. */
s64 boot_time_ns(void);
