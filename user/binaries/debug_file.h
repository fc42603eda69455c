/* Asking for the files that belong to a binary, and checking that each is the right one. */
#pragma once

#include <gelf.h>

#include "binaries/file_query.h"

/* All of these give a new descriptor or a negative code. */

/* A copy of the binary that has this build-id. */
int debug_file_open_binary(const struct file_finder *finder, const struct build_id *build_id);

/*
 * The separate debug file of the binary in `fd`; -ENOENT if that needs none. If the binary cannot
 * be had, `fd` is negative and `build_id` says what to look for.
 */
int debug_file_open(const struct file_finder *finder, int fd, const struct build_id *build_id);

/* The file to which dwz has moved common DWARF. */
int debug_file_open_shared(const struct file_finder *finder, const char *path,
			   const struct build_id *build_id);

/* The symbols in .gnu_debugdata, inflated into a scratch file. -ENOENT if there are none. */
int debug_file_open_embedded(const struct file_finder *finder, Elf *elf, int fd);
