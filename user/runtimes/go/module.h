/* Finding a Go program's function table, and the runtime's record that points to it. */
#pragma once

#include "binaries/elf_file.h"

#define GO_MAGIC_1_16 0xfffffffa
#define GO_MAGIC_1_18 0xfffffff0
#define GO_MAGIC_1_20 0xfffffff1
#define GO_MODULE_WORDS 48

/* Where the table starts in the file and in memory, and how many bytes it can have at most. */
struct go_table_place {
	u64 offset, address, size;
};

/* Gives 0, -ENOENT or -ENOMEM. */
int go_find_table(Elf *elf, int fd, struct go_table_place *place);

/* The start of runtime.firstmoduledata, which begins with the two given addresses. */
int go_read_module(Elf *elf, int fd, u64 table, u64 names, u64 words[GO_MODULE_WORDS]);
