#include "symbols/frame_index.h"

#include <string.h>

#include "base/search.h"
#include "binaries/file.h"
#include "symbols/symtab.h"

#define MAX_INDEX_SIZE (16 << 20)

bool frame_index_read(struct frame_index *index)
{
	/* Version 1, with 32-bit fields: the one form that linkers write. */
	static const u8 usual_form[] = { 1, 0x1b, 0x03, 0x3b };
	const size_t header_size = 12;
	GElf_Phdr segment;
	Elf_Data *data;

	if (!elf_file_segment(index->elf, PT_GNU_EH_FRAME, &segment) ||
	    segment.p_filesz < header_size || segment.p_filesz > MAX_INDEX_SIZE)
		return false;
	data = elf_getdata_rawchunk(index->elf, (s64)segment.p_offset, segment.p_filesz,
				    ELF_T_WORD);
	if (!data || memcmp(data->d_buf, usual_form, sizeof(usual_form)) != 0)
		return false;
	index->base = segment.p_vaddr;
	index->pairs = (const s32 *)data->d_buf + header_size / sizeof(s32);
	index->count = (data->d_size - header_size) / (2 * sizeof(s32));
	return true;
}

bool frame_index_bytes(const struct frame_index *index, u64 address, void *buffer, size_t size)
{
	u64 offset, available;

	return elf_file_offset_of(index->elf, address, &offset, &available) &&
	       file_read(index->fd, buffer, size, offset);
}

/* How many functions start at or before `address`. */
static size_t count_up_to(const struct frame_index *index, u64 address)
{
	return search_first_not(i, 0, index->count,
				index->pairs[2 * i] <= (s64)(address - index->base));
}

/* The size of the last function that starts at or before `address`, or 0 if there is none. */
static u32 find_before(const struct frame_index *index, u64 address, u64 *start)
{
	size_t low = count_up_to(index, address);
	struct {
		u32 length, common;
		s32 start;
		u32 size;
	} entry;
	u64 at;

	*start = low ? index->base + (u64)index->pairs[2 * low - 2] : address;
	if (!low)
		return 0;
	at = index->base + (u64)index->pairs[2 * low - 1];
	if (!frame_index_bytes(index, at, &entry, sizeof(entry)) ||
	    at + 8 + (u64)entry.start != *start)
		return 0;
	return MIN_OF(entry.size, MAX_SYMBOL_SIZE);
}

u32 frame_index_size(const struct frame_index *index, u64 address)
{
	u64 start;
	u32 size = find_before(index, address, &start);

	return start == address ? size : 0;
}

u32 frame_index_inset(struct frame_index *index, u64 address)
{
	size_t number = count_up_to(index, address);
	__auto_type last = &index->last;

	if (number != last->number)
		last->size = find_before(index, address, &last->start);
	last->number = number;
	return address - last->start < last->size ? (u32)(address - last->start) : 0;
}

u64 frame_index_boundary(const struct frame_index *index, u64 address)
{
	size_t next = count_up_to(index, address);
	u64 start;
	u32 size = find_before(index, address, &start);

	if (address - start < size)
		return start + size;
	return next < index->count ? index->base + (u64)index->pairs[2 * next] : UINT64_MAX;
}
