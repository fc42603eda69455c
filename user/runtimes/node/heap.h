/* Reads the objects of V8's heap, which cannot be trusted and may move at any time. */
#pragma once

#include "base/cursor.h"
#include "bpf/runtimes/node/types.h"
#include "runtimes/runtime.h"

#define HEAP_KNOWN_MAPS 16
/* A fetch holds up the drain, so it reads no more than these. A function takes about ten. */
#define HEAP_MAX_OBJECTS 8192

/* It lasts for one fetch. Only the first two fields need to be set. */
struct node_heap {
	const struct runtime_process *process;
	struct node_layout layout;
	struct arena arena; /* holds what has been read */
	u32 objects_read;
	struct {
		u64 map;
		u32 type;
	} maps[HEAP_KNOWN_MAPS];
};

/* The start of an object. */
struct node_object {
	u32 type; /* UINT32_MAX if it cannot be read */
	u64 words[10];
};

/* Some characters of a string. */
struct node_characters {
	u64 address;
	u32 count, width;
};

typedef VEC(struct node_characters) node_string;

/* The offset may come from a layout, which cannot be trusted either. */
static inline u64 object_word(const struct node_object *object, u32 offset)
{
	return offset < sizeof(object->words) ? object->words[offset / 8] : 0;
}

static inline u32 object_u32(const struct node_object *object, u32 offset)
{
	return (u32)(object_word(object, offset) >> offset % 8 * 8);
}

static inline s32 integer_of(u64 word)
{
	return (s32)(word >> V8_INTEGER_SHIFT);
}

struct node_object heap_object(struct node_heap *heap, u64 object);
/* 0 if it cannot be read. */
u64 heap_field(const struct node_heap *heap, u64 object, u64 offset);

/* These give an empty cursor that has failed, if the bytes cannot be read or are too many. */
struct cursor heap_bytes(struct node_heap *heap, u64 address, u64 size);
/* The items of an array, which start at `offset` and have `width` bytes each. */
struct cursor heap_array(struct node_heap *heap, u64 array, u32 offset, u32 width);

/* Appends the pieces of a string, in their order. Gives 0, -EBADMSG or -ENOMEM. */
int heap_string(struct node_heap *heap, u64 string, node_string *pieces);

/*
 * The string that a field points to, as UTF-8, and cut after `limit` characters. It is empty if the
 * field holds something else. NULL if it cannot be read, or has moved meanwhile.
 */
char *heap_text(struct node_heap *heap, u64 object, u64 offset, u32 limit);
