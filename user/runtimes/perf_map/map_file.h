/*
 * The list of generated code that runtimes write to /tmp/perf-PID.map: "START SIZE NAME" on each
 * line, in hex. Where lines overlap, the later one holds. Starts as all zeroes.
 */
#pragma once

#include "symbols/symtab.h"

#define MAX_PERF_MAP_SIZE (UINT64_C(1) << 30)

struct perf_map {
	struct symtab table; /* no two overlap */
	u64 consumed;	     /* bytes of the file */
	u64 fingerprint;     /* of their first and last few */
	size_t bad_lines;
};

/*
 * Reads what has been added to the file, which has `size` bytes now, or all of it if it has been
 * rewritten. Unless the file is `complete`, a last line without a newline is left for later.
 */
int perf_map_update(struct perf_map *map, int fd, u64 size, bool complete);
void perf_map_free(struct perf_map *map);
