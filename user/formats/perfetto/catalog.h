/*
 * Each sequence of a trace has its own ids, and may reset them at any time. The catalog holds the
 * distinct stacks, frames and mappings that samples have used, under ids that last. Those start at
 * 1.
 */
#pragma once

#include "formats/perfetto/reading.h"

/* Names are strings of the reading. */
struct catalog_mapping {
	u64 start, end, offset, load_bias;
	u64 is_interpreter; /* as wide as the rest, to keep the struct free of padding */
	u32 path, build_id;
};

struct catalog_frame {
	u64 address; /* the address as linked, not as loaded */
	u32 mapping, name, file, line;
};

struct catalog {
	struct reading *reading;
	struct intern mappings, frames, stacks;
	VEC(u32) scratch;
};

/* Definitions as they were read. They may come in any order. Starts as all zeroes. */
struct id_tables {
	struct map names, build_ids, path_parts, files, mappings, frames, stacks;
	bool one_string_table; /* `names` holds all kinds of string */
	struct arena arena;
};

void id_tables_add_interned(struct id_tables *tables, struct reading *reading,
			    const Pfread__Interned *interned);
void id_tables_add_inline(struct id_tables *tables, struct reading *reading,
			  const Pfread__Heap *heap);
/* Leaves the tables empty and usable. */
void id_tables_free(struct id_tables *tables);

void catalog_free(struct catalog *catalog);
/*
 * Adds the stack that `tables` know as `id`, and returns its id in the catalog. Returns 0 if the
 * stack is empty, or if any part of it is undefined.
 */
u32 catalog_add_stack(struct catalog *catalog, struct id_tables *tables, u64 id);

/* Root first. */
const u32 *catalog_stack(const struct catalog *catalog, u32 id, size_t *depth);
const struct catalog_frame *catalog_frame(const struct catalog *catalog, u32 id);
/* Id 0 gives all zeroes. */
const struct catalog_mapping *catalog_mapping(const struct catalog *catalog, u32 id);
