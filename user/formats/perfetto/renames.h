/* The original names of obfuscated Java classes and methods, which belong to an app's package. */
#pragma once

#include "formats/perfetto/reading.h"

#define RENAME_SIZE 4096

struct renames {
	struct reading *reading;
	struct map uids;     /* by pid */
	struct map packages; /* by uid */
	struct intern keys;
	VEC(struct rename) renames; /* by key */
	VEC(struct original) originals;
};

void renames_free(struct renames *renames);
void renames_add(struct renames *renames, const Pfread__Renames *given);
void renames_add_processes(struct renames *renames, const Pfread__Processes *processes);
void renames_add_packages(struct renames *renames, const Pfread__Packages *packages);

/*
 * These give the original name, written to `buffer`, or NULL if there is none. `path` is the file
 * that process `pid` has the code from.
 */
const char *renames_method(const struct renames *renames, u32 pid, const char *path,
			   const char *name, char buffer[RENAME_SIZE]);
const char *renames_class(const struct renames *renames, u32 pid, const char *path,
			  const char *name, char buffer[RENAME_SIZE]);
