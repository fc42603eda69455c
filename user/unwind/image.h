/* An ELF file as the loader sees it. Unwind tables go by file offsets, CFI by addresses. */
#pragma once

#include <gelf.h>

#include "binaries/elf_file.h"

/* No section or segment that is larger is read. */
#define IMAGE_MAX_READ (UINT64_C(256) << 20)

struct image_segment {
	u64 address;
	u32 offset, size;
	bool executable;
};

struct image {
	int fd;
	Elf *elf;
	GElf_Ehdr header;
	struct image_segment segments[MAX_SEGMENTS];
	u32 segment_count;
	u64 eh_frame_hdr; /* its address, or 0 */
	bool has_interpreter;
	struct image_window *window; /* see image_copy() */
};

/* Bytes of the file, valid until it is closed. */
struct image_bytes {
	const u8 *data;
	size_t size;
	u64 address;
};

/* Borrows `fd`. False unless it is ELF with code in its first 4 GB. Close it either way. */
bool image_open(struct image *image, int fd);
void image_close(struct image *image);

static inline bool image_is_program(const struct image *image)
{
	return image->header.e_type == ET_EXEC || image->has_interpreter;
}

/* The segment whose bytes in the file hold `address`, or NULL. */
const struct image_segment *image_segment_at(const struct image *image, u64 address);

/* Finds code in the file. `size` is cut to the segment's end. */
bool image_locate_code(const struct image *image, u64 address, u64 size, u32 *start, u32 *end);

/* False if the file does not have these bytes. */
bool image_copy(const struct image *image, u32 offset, u32 size, u8 *buffer);

/* Reads up to `size` bytes: fewer where the segment ends. */
bool image_read_address(const struct image *image, u64 address, u64 size,
			struct image_bytes *bytes);

/* `elf` is the image's own, or its debug file. Inflates the section if need be. */
bool image_read_section(const struct image *image, Elf *elf, const char *name,
			struct image_bytes *bytes);
