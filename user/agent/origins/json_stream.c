#include "agent/origins/json_stream.h"

#include <string.h>

#define PARSE_FLAGS (JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL)

static int stream_keep(struct json_stream *stream, char c)
{
	if (stream->pruned_depth)
		return 0;
	if (stream->in_item) {
		stream->too_large = stream->too_large || stream->item.count >= JSON_STREAM_LIMIT ||
				    vec_push(&stream->item, c);
		return 0;
	}
	if (!stream->item_depth || stream->envelope.count >= JSON_STREAM_LIMIT)
		return -EBADMSG;
	return vec_push(&stream->envelope, c);
}

/* Whether the item so far ends in a pruned key, its colon and a bracket. */
static bool stream_is_at_pruned_value(const struct json_stream *stream)
{
	const char *end = stream->item.items + stream->item.count;

	for (const char *const *key = stream->pruned_keys; key && *key; key++) {
		size_t length = strlen(*key);

		if (stream->item.count > length + 4 && *(end - length - 4) == '"' &&
		    !memcmp(end - length - 3, *key, length) && !memcmp(end - 3, "\":", 2))
			return true;
	}
	return false;
}

static int stream_open(struct json_stream *stream, char bracket)
{
	int ret;

	if (!stream->in_item && bracket == '{' && stream->depth == stream->item_depth)
		stream->in_item = !stream->depth || stream->in_list;
	ret = stream_keep(stream, bracket);
	stream->depth++;
	if (stream->depth == stream->item_depth)
		stream->in_list = bracket == '[';
	if (stream->in_item && !stream->too_large && !stream->pruned_depth &&
	    stream_is_at_pruned_value(stream))
		stream->pruned_depth = stream->depth;
	return ret;
}

static int stream_close(struct json_stream *stream, char bracket)
{
	json_t *item;
	int ret;

	if (!stream->depth)
		return -EBADMSG;
	if (stream->depth-- == stream->pruned_depth)
		stream->pruned_depth = 0;
	ret = stream_keep(stream, bracket);
	if (!stream->in_item || stream->depth != stream->item_depth)
		return ret;
	item = stream->too_large
		       ? NULL
		       : json_loadb(stream->item.items, stream->item.count, PARSE_FLAGS, NULL);
	stream->in_item = stream->too_large = false;
	vec_free(&stream->item);
	ret = stream->visit(stream->context, item);
	json_decref(item);
	return ret;
}

static int stream_take(struct json_stream *stream, char c)
{
	if (stream->in_string) {
		stream->in_string = stream->escaped || c != '"';
		stream->escaped = !stream->escaped && c == '\\';
		return stream_keep(stream, c);
	}
	if (c == '{' || c == '[')
		return stream_open(stream, c);
	if (c == '}' || c == ']')
		return stream_close(stream, c);
	if (c == ' ' || c == '\n' || c == '\r' || c == '\t' ||
	    (c == ',' && stream->in_list && stream->depth == stream->item_depth))
		return 0;
	stream->in_string = c == '"';
	return stream_keep(stream, c);
}

int json_stream_feed(struct json_stream *stream, const char *bytes, size_t size)
{
	int ret = 0;

	for (size_t i = 0; !ret && i < size; i++)
		ret = stream_take(stream, bytes[i]);
	return ret;
}

json_t *json_stream_envelope(const struct json_stream *stream)
{
	return json_loadb(stream->envelope.items, stream->envelope.count, PARSE_FLAGS, NULL);
}

void json_stream_free(struct json_stream *stream)
{
	vec_free(&stream->item);
	vec_free(&stream->envelope);
}
