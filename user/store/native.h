/* A binary that is an ELF file. The store keeps its descriptor, and the server reads it. */
#pragma once

#include "base/vec.h"
#include "binaries/file.h"
#include "store/registry.h"

struct native;

/* Where a native binary's file comes from. Each function may be NULL. */
struct native_source {
	/* Gives a new descriptor. Without it, the server asks for the file by its build-id. */
	int (*open)(struct native *native);
	/* Lends the root folder in which the binary's path holds. */
	int (*root)(struct native *native);
	/* Another binary that is the same file, and whose names serve; or NULL. */
	struct native *(*stand_in)(struct native *native);
	/* Whether the file that the server has opened was written after it was mapped. */
	bool (*is_too_new)(struct native *native);
	void (*leave_stale_mount)(struct native *native);
	void (*destroy)(struct native *native);
	const char *cure;     /* what a user can do if the file is not found; may be NULL */
	bool learns_build_id; /* from the file, and not from a recording */
};

enum table_state {
	TABLE_ABSENT,
	TABLE_ASKED_FOR,
	TABLE_PRESENT, /* without rows if the binary has none */
};

/* What the server has told of a binary that it has open. */
struct opening {
	bool is_open; /* or has been asked to be */
	bool awaited; /* the answer to that has not come yet */
	bool debug_only;
	int failure; /* of the last attempt */
	u32 number;  /* rises with each closing, so that late answers can be told from current ones
		      */
	struct segment *segments;
	size_t segment_count;
	size_t memory, dwarf_memory, descriptors;
};

struct native {
	struct binary binary;
	const struct native_source *source;
	struct binary_key key; /* what it was asked for by */

	int fd;				/* negative while closed */
	int problem;			/* why the file cannot be had, once that is certain */
	struct file_stamp stamp;	/* what the file must be like */
	struct runtime_layout *runtime; /* NULL unless it is some runtime's */
	bool has_other_build_id;	/* since it was overwritten */
	u64 first_mapped;		/* by a recording's clock; 0 if unknown */
	struct opening opening;
	struct batch *batch; /* while it is being asked for names */

	enum table_state table_state;
	bool table_is_used; /* since the last trim */
	struct unwind_table table;
};

/* Allocates `size` zeroed bytes that start with a struct native, and makes `key` lead to them. */
void *native_new(struct binary_store *store, const struct native_source *source, size_t size,
		 const struct binary_key *key, const char *path);
/* NULL if the binary is of another kind, or NULL itself. */
struct native *native_of(struct binary *binary);

/* Takes over a descriptor of the file, in place of the one that it has. */
void native_adopt(struct native *native, int fd);
/* For a source that vouches for whatever is in `fd` now. Accepts a negative one. */
void native_stamp_afresh(struct native *native, int fd);

/* Asks the server for the build-id and a digest, unless those are known. Does not wait. */
void native_identify(struct native *native);
/* Asks the server for the unwind table. Does not wait. */
void native_ask_for_table(struct native *native);
void native_drop_table(struct native *native);
