/* The places where the files that belong to a binary may be. This opens files but reads none. */
#pragma once

#include "binaries/debuginfod.h"
#include "binaries/file_query.h"

struct places {
	const char *path;	       /* of the binary */
	int root;		       /* the folder in which that path holds, or OWN_ROOT */
	const char *symfs;	       /* may be NULL */
	struct debuginfod *debuginfod; /* may be NULL */
};

/* Answers a query, as a file_finder's open_next does. */
int places_open_next(const struct places *places, struct file_query *query);

/* Opens a file in perf's build-id cache, such as "kallsyms". */
int perf_cache_open(const struct build_id *build_id, const char *name);

/* Gives this process's vDSO as a new file. */
int vdso_open(void);
