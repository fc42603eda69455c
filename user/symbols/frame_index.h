/* Where functions start and end according to .eh_frame, which stripping leaves in place. */
#pragma once

#include "binaries/elf_file.h"

/* The sorted index of .eh_frame: pairs of a function and its entry, relative to `base`. */
struct frame_index {
	Elf *elf;
	int fd;
	u64 base;
	const s32 *pairs;
	size_t count;
	/* The function of the last inset. The next is often in the same, which saves a read. */
	struct {
		size_t number;
		u64 start;
		u32 size;
	} last;
};

/* The caller sets `elf` and `fd` first, and keeps them open. An unreadable index is left empty. */
bool frame_index_read(struct frame_index *index);

/* Reads the bytes that are linked at `address`. */
bool frame_index_bytes(const struct frame_index *index, u64 address, void *buffer, size_t size);

/* The size of the function that starts at `address`, or 0. */
u32 frame_index_size(const struct frame_index *index, u64 address);

/* How many bytes into its function `address` lies; 0 if it is in none. */
u32 frame_index_inset(struct frame_index *index, u64 address);

/* The first place after `address` where a function starts or ends, or UINT64_MAX. */
u64 frame_index_boundary(const struct frame_index *index, u64 address);
