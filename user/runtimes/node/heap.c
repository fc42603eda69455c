#include "runtimes/node/heap.h"

#include <unistr.h>

#include "base/map.h"

#define MAX_ARRAY_BYTES (4 << 20)
#define MAX_FETCH_BYTES (32 << 20)
#define MAX_STRING_PARTS 256
#define REPLACEMENT 0xfffd

/* A string's type is made of these bits. */
#define FIRST_OTHER_TYPE 128
#define STRING_SHAPE 7
#define STRING_ONE_BYTE 8
#define STRING_UNCACHED 16

enum string_shape {
	STRING_FLAT = 0,
	STRING_JOINED = 1,
	STRING_EXTERNAL = 2,
	STRING_SLICE = 3,
	STRING_ALIAS = 5,
};

/* The characters, or what they are made from. */
#define STRING_FIRST 16
#define STRING_SECOND 24

u64 heap_field(const struct node_heap *heap, u64 object, u64 offset)
{
	u64 word;

	return runtime_read(heap->process, object - V8_TAG + offset, &word, sizeof(word)) ? word
											  : 0;
}

static u32 type_of_map(struct node_heap *heap, u64 map)
{
	size_t slot = cache_slot(map, __builtin_ctz(HEAP_KNOWN_MAPS));
	u16 type;

	if (heap->maps[slot].map == map)
		return heap->maps[slot].type;
	if (!runtime_read(heap->process, map - V8_TAG + V8_MAP_TYPE, &type, sizeof(type)))
		return UINT32_MAX;
	heap->maps[slot].map = map;
	return heap->maps[slot].type = type;
}

struct node_object heap_object(struct node_heap *heap, u64 object)
{
	struct node_object read = { UINT32_MAX, { 0 } };
	u64 map;

	if (heap->objects_read++ >= HEAP_MAX_OBJECTS)
		return read;
	/* A small object may be the last thing before a hole, so a short read will do. */
	if (object % 8 != V8_TAG || pread(heap->process->memory, read.words, sizeof(read.words),
					  (off_t)(object - V8_TAG)) < V8_ARRAY_ITEMS)
		return read;
	/* The collector leaves a moved object whole, with its new address in place of its map. */
	map = read.words[0] & V8_TAG ? read.words[0] : heap_field(heap, read.words[0], V8_TAG);
	if (map % 8 == V8_TAG)
		read.type = type_of_map(heap, map);
	return read;
}

struct cursor heap_bytes(struct node_heap *heap, u64 address, u64 size)
{
	static const u8 nothing;
	u8 *bytes = size <= MAX_ARRAY_BYTES && heap->arena.size <= MAX_FETCH_BYTES
			    ? arena_alloc(&heap->arena, size + 1)
			    : NULL;

	if (!bytes || !runtime_read(heap->process, address, bytes, size))
		return (struct cursor){ &nothing, &nothing, true };
	return (struct cursor){ bytes, bytes + size, false };
}

struct cursor heap_array(struct node_heap *heap, u64 array, u32 offset, u32 width)
{
	u64 length = array % 8 == V8_TAG ? heap_field(heap, array, V8_ARRAY_LENGTH) : 1;

	/* What is no array has no integer here. */
	return heap_bytes(heap, array - V8_TAG + offset,
			  (u32)length ? UINT64_MAX : (length >> V8_INTEGER_SHIFT) * width);
}

/* Fills in where the characters of a string are, if they are in one piece. */
static bool find_characters(const struct node_object *string, u64 address,
			    struct node_characters *piece)
{
	u32 shape = string->type & STRING_SHAPE;

	*piece = (struct node_characters){ address - V8_TAG + STRING_FIRST,
					   object_u32(string, V8_STRING_LENGTH),
					   string->type & STRING_ONE_BYTE ? 1 : 2 };
	if (shape == STRING_EXTERNAL)
		piece->address = object_word(string, STRING_SECOND);
	return string->type < FIRST_OTHER_TYPE &&
	       (shape == STRING_FLAT ||
		(shape == STRING_EXTERNAL && !(string->type & STRING_UNCACHED)));
}

static bool find_slice(struct node_heap *heap, const struct node_object *slice,
		       struct node_characters *piece)
{
	u64 address = object_word(slice, STRING_FIRST);
	struct node_object parent = heap_object(heap, address);
	u64 start = (u32)integer_of(object_word(slice, STRING_SECOND));
	u32 count = object_u32(slice, V8_STRING_LENGTH);

	if (parent.type < FIRST_OTHER_TYPE && (parent.type & STRING_SHAPE) == STRING_ALIAS) {
		address = object_word(&parent, STRING_FIRST);
		parent = heap_object(heap, address);
	}
	if (!find_characters(&parent, address, piece) || start + count > piece->count)
		return false;
	piece->address += start * piece->width;
	piece->count = count;
	return true;
}

int heap_string(struct node_heap *heap, u64 string, node_string *pieces)
{
	u64 waiting[MAX_STRING_PARTS + 1] = { string };
	size_t count = 1;

	for (u32 i = 0; count && i < MAX_STRING_PARTS; i++) {
		u64 address = waiting[--count];
		struct node_object part = heap_object(heap, address);
		u32 shape = part.type & STRING_SHAPE;
		struct node_characters piece;

		if (part.type >= FIRST_OTHER_TYPE)
			return -EBADMSG;
		if (shape == STRING_JOINED)
			waiting[count++] = object_word(&part, STRING_SECOND);
		if (shape == STRING_JOINED || shape == STRING_ALIAS)
			waiting[count++] = object_word(&part, STRING_FIRST);
		else if (shape == STRING_SLICE ? !find_slice(heap, &part, &piece)
					       : !find_characters(&part, address, &piece))
			return -EBADMSG;
		else if (piece.count && vec_push(pieces, piece))
			return -ENOMEM;
	}
	return count ? -EBADMSG : 0;
}

/* A lone surrogate and NUL are replaced. */
static char *to_utf8(struct node_heap *heap, const u16 *units, size_t count)
{
	u8 *text = arena_alloc(&heap->arena, 3 * count + 1), *out = text;

	if (!text)
		return NULL;
	for (size_t at = 0; at < count;) {
		ucs4_t character;

		at += (size_t)u16_mbtouc(&character, units + at, count - at);
		out += u8_uctomb(out, character ?: REPLACEMENT, 4);
	}
	*out = '\0';
	return (char *)text;
}

char *heap_text(struct node_heap *heap, u64 object, u64 offset, u32 limit)
{
	u64 string = heap_field(heap, object, offset);
	u16 *units = arena_alloc(&heap->arena, limit * sizeof(*units));
	u32 type = string & V8_TAG ? heap_object(heap, string).type : FIRST_OTHER_TYPE;
	bool failed = !units || type == UINT32_MAX;
	node_string pieces = { 0 };
	size_t count = 0;

	if (!failed && type < FIRST_OTHER_TYPE)
		failed = heap_string(heap, string, &pieces);
	for (size_t i = 0; !failed && i < pieces.count && count < limit; i++) {
		const struct node_characters *piece = &pieces.items[i];
		struct cursor bytes = heap_bytes(
			heap, piece->address, MIN_OF(piece->count, limit - count) * piece->width);

		failed = bytes.failed;
		while (!cursor_done(&bytes))
			units[count++] = (u16)cursor_unsigned(&bytes, piece->width);
	}
	vec_free(&pieces);
	return failed || heap_field(heap, object, offset) != string ? NULL
								    : to_utf8(heap, units, count);
}
