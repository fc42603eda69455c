/* The inside of the binary store, shared by the kinds of binary. */
#pragma once

#include "base/map.h"
#include "base/vec.h"
#include "profile/profile.h"
#include "store/errands.h"
#include "store/store.h"

/* What a binary is asked to give up. All of it can be had again. */
enum shed {
	SHED_DWARF,
	SHED_TABLES,
	SHED_DESCRIPTORS,
	SHED_UNUSED, /* at each trim: what nobody needs any more */
};

struct binary;

/* An address that needs a name. */
struct question {
	u64 address;
	const struct profile_mapping *mapping;
	struct time_span when; /* ANY_TIME, unless the frame is dated */
};

/* All but `find` may be NULL. The only failure that they report is -ENOMEM. */
struct binary_kind {
	/* These surround each batch of up to MAX_REQUEST_ADDRESSES. `end` follows a failure too. */
	int (*begin)(struct binary *binary, const struct question *questions, size_t count);
	void (*end)(struct binary *binary);
	/* Answers the batch's question at `index`, with strings that last until the next call. */
	int (*find)(struct binary *binary, const struct question *question, size_t index,
		    struct source_lines *lines);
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
	bool build_id_misleads; /* the file has been overwritten, and may have kept its build-id */
	bool identifying;	/* the server has yet to tell its build-id */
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
	KEY_RECORDED_GENERATED,
	KEY_KSYMBOL,
	KEY_SCRIPT,
};

/* With a path, this leads to a binary. */
struct binary_key {
	enum key_type type;
	struct build_id build_id;
	u64 numbers[5];
};

struct binary_store {
	struct binary_store_options options;
	struct map binaries;	     /* by id */
	struct map keys;	     /* by their hash */
	struct map generated;	     /* from a live pid to the id of its generated code */
	struct map process_warnings; /* a set of pids, each with a problem that has been reported */
	struct roots roots;
	struct runtime_host host;
	s64 clock_offset_ns;   /* from a recording's clock to the wall clock; 0 if unknown */
	struct kernel *kernel; /* the running one, once it is needed */
	struct errands errands;
	VEC(u64) postponed; /* binaries whose identity will be asked for once the server has room */
	u64 last_id, clock;
	size_t descriptors; /* kept for binaries, here and in the server */
	size_t table_bytes;
	size_t budget;
	size_t absent; /* binaries of this profile whose files are not here */
};

/* Allocates `size` zeroed bytes that start with a struct binary. `build_id` may be NULL. */
void *store_add(struct binary_store *store, const struct binary_kind *kind, size_t size,
		const char *path, const struct build_id *build_id);
struct binary *store_get(const struct binary_store *store, u64 id);
/* A binary that names nothing, and says nothing about it. */
u64 store_empty_binary(struct binary_store *store, const char *path);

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
/* The same in general: "no WHAT for PATH". */
void binary_warn_of(struct binary *binary, const char *what, const char *path, int problem,
		    const char *cure);
/* Counts those that were too many to list. */
void store_sum_up_warnings(struct binary_store *store);

static inline void binary_touch(struct binary *binary)
{
	binary->last_use = ++binary->store->clock;
}
