/* A binary's call frame information, compiled to sorted rows. */
#pragma once

#include "bpf/rows.h"
#include "symbols/binary.h"

struct unwind_table {
	struct unwind_row *rows; /* by offset */
	struct unwind_rule *rules;
	u32 row_count, rule_count;
};

/* Compiles each binary's table once, when it is first asked for. */
struct unwind_cache;

struct unwind_cache *unwind_cache_new(struct binary_store *store, const struct ktally_log *log);
void unwind_cache_free(struct unwind_cache *cache);

/* Valid until the next trim. NULL if the binary has no table, which means frame pointers. */
const struct unwind_table *unwind_cache_get(struct unwind_cache *cache, u64 binary);

/* Drops the tables of forgotten binaries, then the least recently used, down to `budget` bytes. */
void unwind_cache_trim(struct unwind_cache *cache, size_t budget);
