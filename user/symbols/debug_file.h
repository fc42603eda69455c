/* Seeking files by build-id: separate debug files, and copies of binaries. */
#pragma once

#include "symbols/store.h"

struct file_search {
	struct binary_store *store;
	const struct build_id *build_id; /* what the file must have, unless its size is 0 */
	u32 crc;			 /* what it must have then */
	bool debug;			 /* it must have symbols or DWARF */
	int fd;				 /* the file once found; until then -ENOENT or why not */
};

/* Each of these does nothing if the file has been found. */
PRINTF_LIKE(3, 4)
void file_search_try(struct file_search *search, int root, const char *format, ...);
/* Looks in perf's build-id cache, then asks debuginfod. */
void file_search_executable(struct file_search *search);

/* Opens a file of perf's build-id cache, such as "kallsyms". */
int perf_cache_open(const struct build_id *build_id, const char *name);

/*
 * These give a new descriptor or a negative code. `fd` is the binary itself, if it can be had, and
 * `root` is where its path holds.
 */
int debug_file_open(struct binary *binary, int fd, int root);
/* The file that dwz moved common DWARF to. */
int debug_file_open_shared(struct binary *binary, int root, const char *path,
			   const struct build_id *build_id);
/* The symbols in .gnu_debugdata, inflated. -ENOENT if there are none. */
int debug_file_open_embedded(Elf *elf, int fd);
