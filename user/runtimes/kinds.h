/* The table of runtimes. */
#pragma once

#include "base/error.h"
#include "runtimes/runtime.h"

/* The row with this number, counted from 1. NULL if there is none. */
const struct runtime_kind *runtime_kind(u32 number);

/* Asks each runtime whether the binary is its own. Gives 0 even if none says yes, or -ENOMEM. */
int runtime_detect(Elf *elf, int fd, struct runtime_layout *layout);

#define RUNTIMES_LIST_SIZE 128

/* Writes the names of the runtimes that have script frames, and returns them. */
const char *runtimes_list(const char *separator, char names[RUNTIMES_LIST_SIZE]);

/*
 * Reads "auto", "none", or a list of the runtimes whose script frames are wanted. Gives the others,
 * with a bit for each one's row.
 */
int runtimes_parse(const char *text, u32 *skipped, struct ktally_error *err);

/* Whether some runtime knows `path` as a name for its generated code. It may correct the pid. */
bool runtime_claims_path(const char *path, u32 *pid);
/* Whether some runtime knows `path` as a file that describes generated code. */
bool runtime_claims_file(const char *path);
