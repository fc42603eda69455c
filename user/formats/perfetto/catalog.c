#include "formats/perfetto/catalog.h"

#include <limits.h>
#include <string.h>

/* A mapping, frame or stack that still refers to others by the sequence's ids. */
struct definition {
	bool resolved;
	u32 result; /* its id in the catalog, or 0 if it is unusable */
	size_t count;
	u64 words[];
};

enum {
	MAPPING_BUILD_ID,
	MAPPING_START,
	MAPPING_END,
	MAPPING_OFFSET,
	MAPPING_BIAS,
	MAPPING_IS_INTERPRETER,
	MAPPING_PATH
};
enum {
	FRAME_NAME,
	FRAME_MAPPING,
	FRAME_ADDRESS,
	FRAME_FILE,
	FRAME_LINE
};

/*
 * Stores a definition, made of the words of `head` and then `tail`. An id keeps its first
 * definition.
 */
static void define(struct id_tables *tables, struct reading *reading, struct map *table, u64 id,
		   const u64 *head, size_t head_count, const u64 *tail, size_t tail_count)
{
	struct map_entry *entry = reading_slot(reading, table, id);
	size_t count = head_count + tail_count;
	struct definition *definition;

	if (entry->pointer)
		return;
	definition = arena_alloc(&tables->arena, sizeof(*definition) + count * sizeof(u64));
	if (!definition) {
		reading_ok(reading, -ENOMEM);
		return;
	}
	*definition = (struct definition){ .count = count };
	for (size_t i = 0; i < count; i++)
		definition->words[i] = i < head_count ? head[i] : tail[i - head_count];
	entry->pointer = definition;
}

static void define_texts(struct reading *reading, struct map *table, Pfread__Text *const *texts,
			 size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (!map_find(table, texts[i]->id))
			reading_slot(reading, table, texts[i]->id)->value =
				reading_string(reading, texts[i]->text);
	}
}

void id_tables_add_interned(struct id_tables *tables, struct reading *reading,
			    const Pfread__Interned *interned)
{
	define_texts(reading, &tables->names, interned->names, interned->n_names);
	define_texts(reading, &tables->build_ids, interned->build_ids, interned->n_build_ids);
	define_texts(reading, &tables->path_parts, interned->path_parts, interned->n_path_parts);
	define_texts(reading, &tables->files, interned->files, interned->n_files);
	for (size_t i = 0; i < interned->n_mappings; i++) {
		const Pfread__Mapping *mapping = interned->mappings[i];
		const u64 head[] = { mapping->build_id,	 mapping->start,
				     mapping->end,	 mapping->offset,
				     mapping->load_bias, mapping->interpreter != 0 };

		define(tables, reading, &tables->mappings, mapping->id, head, ARRAY_SIZE(head),
		       mapping->path_parts, mapping->n_path_parts);
	}
	for (size_t i = 0; i < interned->n_frames; i++) {
		const Pfread__Frame *frame = interned->frames[i];
		const u64 head[] = { frame->name, frame->mapping, frame->address, frame->file,
				     frame->line };

		define(tables, reading, &tables->frames, frame->id, head, ARRAY_SIZE(head), NULL,
		       0);
	}
	for (size_t i = 0; i < interned->n_stacks; i++) {
		const Pfread__Stack *stack = interned->stacks[i];

		define(tables, reading, &tables->stacks, stack->id, NULL, 0, stack->frames,
		       stack->n_frames);
	}
}

void id_tables_add_inline(struct id_tables *tables, struct reading *reading,
			  const Pfread__Heap *heap)
{
	const Pfread__Interned interned = {
		.names = heap->strings,
		.n_names = heap->n_strings,
		.mappings = heap->mappings,
		.n_mappings = heap->n_mappings,
		.frames = heap->frames,
		.n_frames = heap->n_frames,
		.stacks = heap->stacks,
		.n_stacks = heap->n_stacks,
	};

	tables->one_string_table = true;
	id_tables_add_interned(tables, reading, &interned);
}

void id_tables_free(struct id_tables *tables)
{
	map_free(&tables->names);
	map_free(&tables->build_ids);
	map_free(&tables->path_parts);
	map_free(&tables->files);
	map_free(&tables->mappings);
	map_free(&tables->frames);
	map_free(&tables->stacks);
	arena_free(&tables->arena);
}

void catalog_free(struct catalog *catalog)
{
	intern_free(&catalog->mappings);
	intern_free(&catalog->frames);
	intern_free(&catalog->stacks);
	vec_free(&catalog->scratch);
}

/* Id 0 needs no definition. */
static bool find_string(const struct id_tables *tables, const struct map *table, u64 id,
			u32 *string)
{
	const struct map_entry *entry =
		map_find(tables->one_string_table ? &tables->names : table, id);

	*string = entry ? (u32)entry->value : 0;
	return entry || !id;
}

/* Joins the parts with a slash before each. The path ends at the first part that is undefined. */
static u32 join_path(struct reading *reading, const struct id_tables *tables, const u64 *parts,
		     size_t count)
{
	u8 path[PATH_MAX];
	size_t size = 0, skipped;
	u32 part;

	for (size_t i = 0; i < count && size < sizeof(path) &&
			   find_string(tables, &tables->path_parts, parts[i], &part);
	     i++) {
		size_t taken = MIN_OF(reading_text_size(reading, part), sizeof(path) - size - 1);

		path[size++] = '/';
		memcpy(path + size, reading_text(reading, part), taken);
		size += taken;
	}
	skipped = size > 1 && path[1] == '/';
	return reading_string(reading, (ProtobufCBinaryData){ size - skipped, path + skipped });
}

typedef u32 resolver(struct catalog *catalog, struct id_tables *tables, const u64 *words,
		     size_t count);

static u32 resolve(struct catalog *catalog, struct id_tables *tables, const struct map *table,
		   u64 id, resolver *make)
{
	struct definition *definition = map_get(table, id);

	if (!definition)
		return 0;
	if (!definition->resolved)
		definition->result = make(catalog, tables, definition->words, definition->count);
	definition->resolved = true;
	return definition->result;
}

static u32 make_mapping(struct catalog *catalog, struct id_tables *tables, const u64 *words,
			size_t count)
{
	struct catalog_mapping mapping = {
		.start = words[MAPPING_START],
		.end = words[MAPPING_END],
		.offset = words[MAPPING_OFFSET],
		.load_bias = words[MAPPING_BIAS],
		.is_interpreter = words[MAPPING_IS_INTERPRETER],
	};

	if (!find_string(tables, &tables->build_ids, words[MAPPING_BUILD_ID], &mapping.build_id))
		return 0;
	mapping.path =
		join_path(catalog->reading, tables, words + MAPPING_PATH, count - MAPPING_PATH);
	return reading_number(catalog->reading, &catalog->mappings, &mapping, sizeof(mapping));
}

static u32 make_frame(struct catalog *catalog, struct id_tables *tables, const u64 *words,
		      UNUSED size_t count)
{
	struct catalog_frame frame = {
		.address = words[FRAME_ADDRESS],
		.mapping = resolve(catalog, tables, &tables->mappings, words[FRAME_MAPPING],
				   make_mapping),
		.line = (u32)words[FRAME_LINE],
	};

	if ((!frame.mapping && words[FRAME_MAPPING]) ||
	    !find_string(tables, &tables->names, words[FRAME_NAME], &frame.name))
		return 0;
	find_string(tables, &tables->files, words[FRAME_FILE], &frame.file);
	return reading_number(catalog->reading, &catalog->frames, &frame, sizeof(frame));
}

static u32 make_stack(struct catalog *catalog, struct id_tables *tables, const u64 *words,
		      size_t count)
{
	if (!count || !reading_ok(catalog->reading, vec_reserve(&catalog->scratch, count)))
		return 0;
	for (size_t i = 0; i < count; i++) {
		catalog->scratch.items[i] =
			resolve(catalog, tables, &tables->frames, words[i], make_frame);
		if (!catalog->scratch.items[i])
			return 0;
	}
	return reading_number(catalog->reading, &catalog->stacks, catalog->scratch.items,
			      count * sizeof(u32));
}

u32 catalog_add_stack(struct catalog *catalog, struct id_tables *tables, u64 id)
{
	return resolve(catalog, tables, &tables->stacks, id, make_stack);
}

const u32 *catalog_stack(const struct catalog *catalog, u32 id, size_t *depth)
{
	*depth = intern_size(&catalog->stacks, id - 1) / sizeof(u32);
	return intern_data(&catalog->stacks, id - 1);
}

const struct catalog_frame *catalog_frame(const struct catalog *catalog, u32 id)
{
	return intern_data(&catalog->frames, id - 1);
}

const struct catalog_mapping *catalog_mapping(const struct catalog *catalog, u32 id)
{
	static const struct catalog_mapping none;

	return id ? intern_data(&catalog->mappings, id - 1) : &none;
}
