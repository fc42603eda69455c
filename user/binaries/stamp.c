#include "binaries/stamp.h"

#include <libdeflate.h>

#include "base/clock.h"
#include "binaries/elf_file.h"
#include "binaries/file.h"

/* Every mapped binary gets a digest, so one must take no more than a few milliseconds. */
#define MAX_DIGESTED (UINT64_C(8) << 20)
#define HEAD_SIZE 4096
/* File times come from a coarse clock, and some file systems keep whole seconds only. */
#define TIME_STEP_NS (2 * (s64)NS_PER_SEC)

struct file_stamp file_stamp_from(const struct stat *status)
{
	return (struct file_stamp){ .size = (u64)status->st_size,
				    .modified_ns = timespec_ns(status->st_mtim),
				    .changed_ns = timespec_ns(status->st_ctim),
				    .links = (u32)status->st_nlink };
}

static bool digest_range(struct file_stamp *stamp, int fd, u64 offset, u64 size)
{
	u8 buffer[32768];

	for (u64 done = 0; done < size; done += sizeof(buffer)) {
		size_t now = MIN_OF(size - done, sizeof(buffer));

		if (!file_read(fd, buffer, now, offset + done))
			return false;
		stamp->digest = libdeflate_crc32(stamp->digest, buffer, now);
	}
	return true;
}

static bool holds_names(const GElf_Shdr *header)
{
	return header->sh_type == SHT_SYMTAB || header->sh_type == SHT_DYNSYM ||
	       header->sh_type == SHT_STRTAB;
}

/* The build-id stands for the code and the DWARF, which would take too long to read. */
static void add_digest(struct file_stamp *stamp, int fd)
{
	bool whole = digest_range(stamp, fd, 0, MIN_OF(stamp->size, HEAD_SIZE));
	Elf *elf = elf_file_begin(fd);
	struct build_id build_id = { 0 };
	u64 room = MAX_DIGESTED;
	GElf_Shdr header;

	if (elf)
		elf_file_build_id(elf, &build_id);
	stamp->digest = libdeflate_crc32(stamp->digest, build_id.bytes, build_id.size);
	for (Elf_Scn *at = NULL; elf && (at = elf_nextscn(elf, at)) && gelf_getshdr(at, &header);) {
		u64 size = header.sh_size;

		stamp->digest = libdeflate_crc32(stamp->digest, &header, sizeof(header));
		if (!holds_names(&header))
			continue;
		if (size > room) {
			size = MIN_OF(room, HEAD_SIZE);
			whole = false;
		}
		whole &= digest_range(stamp, fd, header.sh_offset, size);
		room -= size;
	}
	elf_end(elf);
	stamp->digest_kind = whole && build_id.size ? DIGEST_CONCLUSIVE : DIGEST_PARTIAL;
}

static bool times_are_equal(const struct file_stamp *a, const struct file_stamp *b)
{
	return a->modified_ns == b->modified_ns && a->changed_ns == b->changed_ns;
}

static bool is_same_file(const struct file_stamp *then, const struct file_stamp *now)
{
	/* With nothing else to go by, only a link that came or went explains a new ctime. */
	if (then->digest_kind == DIGEST_NONE)
		return then->modified_ns == now->modified_ns &&
		       (then->changed_ns == now->changed_ns || then->links != now->links);
	return then->digest == now->digest &&
	       (then->digest_kind == DIGEST_CONCLUSIVE || then->modified_ns == now->modified_ns);
}

bool file_stamp_verify(struct file_stamp *stamp, int fd)
{
	s64 start = (s64)clock_ns(CLOCK_REALTIME);
	struct file_stamp now, after;
	struct stat status;

	if (fstat(fd, &status) || (u64)status.st_size != stamp->size)
		return false;
	now = file_stamp_from(&status);
	if (stamp->settled && times_are_equal(stamp, &now))
		return true;
	add_digest(&now, fd);
	if (fstat(fd, &status) || !is_same_file(stamp, &now))
		return false;
	/* A first digest is worthless if a write overlapped it. */
	after = file_stamp_from(&status);
	if (stamp->digest_kind == DIGEST_NONE && !is_same_file(stamp, &after))
		return false;
	now.settled =
		now.changed_ns < start - TIME_STEP_NS || now.changed_ns > start + TIME_STEP_NS;
	*stamp = now;
	return true;
}
