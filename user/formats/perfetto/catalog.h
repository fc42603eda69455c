/*
 * From the ids of a sequence, which come and go, to the catalog: the distinct stacks, frames and
 * mappings that samples have used. Its ids start at 1.
 */
#pragma once

#include "formats/perfetto/reading.h"

/* Names are strings of the reading. */
struct catalog_mapping {
	u64 start, end, offset, load_bias;
	u32 path, build_id;
};

struct catalog_frame {
	u64 address; /* as linked */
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
	bool one_string_table; /* `names` serves for all */
	struct arena arena;
};

void id_tables_add_interned(struct id_tables *tables, struct reading *reading,
			    const Pfread__Interned *interned);
void id_tables_add_inline(struct id_tables *tables, struct reading *reading,
			  const Pfread__Heap *heap);
/* Leaves the tables empty and usable. */
void id_tables_free(struct id_tables *tables);

void catalog_free(struct catalog *catalog);
/* The stack that `tables` know as `id`, or 0 if it is empty or any of it is undefined. */
u32 catalog_add_stack(struct catalog *catalog, struct id_tables *tables, u64 id);

/* Root first. */
const u32 *catalog_stack(const struct catalog *catalog, u32 id, size_t *depth);
const struct catalog_frame *catalog_frame(const struct catalog *catalog, u32 id);
/* Id 0 gives all zeroes. */
const struct catalog_mapping *catalog_mapping(const struct catalog *catalog, u32 id);
