/*
 * Parses a long JSON text one object at a time, as its bytes arrive. Memory use then follows the
 * size of one object, and a limit holds for that.
 */
#pragma once

#include <jansson.h>

#include "base/vec.h"

#define JSON_STREAM_LIMIT (512 << 10)

/* The owner sets the first four members and zeroes the rest. */
struct json_stream {
	/* The *items* are the objects in the arrays at this depth; with 0, those at the top. */
	u64 item_depth;
	/* An object or array under one of these keys is not kept. Ends with NULL. */
	const char *const *pruned_keys;
	/* `item` is NULL if it is too large or malformed. A result other than 0 ends the stream. */
	int (*visit)(void *context, const json_t *item);
	void *context;

	u64 depth;
	u64 pruned_depth; /* of the value that is being left out, or 0 */
	bool in_string, escaped, in_list, in_item, too_large;
	VEC(char) item, envelope;
};

/* Gives 0, what `visit` gave, or -EBADMSG. */
int json_stream_feed(struct json_stream *stream, const char *bytes, size_t size);
/* The whole text without its items, which the caller frees. NULL if it is unfinished or malformed.
 */
json_t *json_stream_envelope(const struct json_stream *stream);
void json_stream_free(struct json_stream *stream);

/* The string under a key. It is empty if `object` is NULL, or has no string there. */
static inline const char *json_text(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key)) ?: "";
}
