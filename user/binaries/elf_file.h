/* What libelf needs around it to read files that nobody vouches for. */
#pragma once

#include <gelf.h>

#include "profile/event.h"

/* Of the segments that are loaded, only the first so many are used. */
#define MAX_SEGMENTS 64

/* A reader that uses pread. NULL unless the file is ELF, with headers of a sane size. */
Elf *elf_file_begin(int fd);

/* Leaves the size 0 if there is none. */
void elf_file_build_id(Elf *elf, struct build_id *id);
/* The same from a descriptor. False if the file is not ELF. */
bool elf_file_identify(int fd, struct build_id *id);
/* The same from bare notes, as sysfs shows them. */
bool build_id_from_notes(const u8 *notes, size_t size, size_t alignment, struct build_id *id);

/* Allows for recordings that add or drop zeroes, or keep 20 bytes. False if either is unknown. */
bool build_id_matches(const struct build_id *wanted, const struct build_id *actual);

const char *elf_file_section_name(Elf *elf, const GElf_Shdr *header);
/* The first section of this name that has contents, or NULL. */
Elf_Scn *elf_file_section(Elf *elf, const char *name, GElf_Shdr *header);
/* The contents of such a section; NULL if they take more than `limit` bytes. */
Elf_Data *elf_file_section_data(Elf *elf, const char *name, size_t limit);

/* The first segment of a type. */
bool elf_file_segment(Elf *elf, u32 type, GElf_Phdr *segment);
/* Where the byte that is linked at `address` lies in the file, and how many follow it there. */
bool elf_file_offset_of(Elf *elf, u64 address, u64 *offset, u64 *available);
