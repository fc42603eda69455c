/*
 * Like a Perfetto trace, an OTLP message is a list of field 1. What tells it apart is how deep its
 * first entry nests.
 */
#include "formats/otlp/otlp.h"

#include "base/wire.h"

/* Whether fields with these numbers lie one within the other. The data may be cut anywhere. */
static bool has_path(const u8 *data, size_t size, const u8 *path, size_t depth)
{
	while (depth) {
		struct wire_field field;

		/* The only fields that come before these are messages too. */
		if (wire_peek_field(data, size, &field) || field.type != WIRE_BYTES ||
		    field.number > *path)
			return false;
		data += field.header_size;
		size -= field.header_size;
		if (field.number == *path) {
			size = MIN_OF(size, field.body_size);
			path++;
			depth--;
		} else if (field.body_size < size) {
			data += field.body_size;
			size -= field.body_size;
		} else {
			return false;
		}
	}
	return true;
}

bool otlp_sniff(const u8 *data, size_t size)
{
	/* The first key of the resource, or, if it has none, the type of its first profile. */
	static const u8 key[] = { 1, 1, 1, 1 }, type[] = { 1, 2, 2, 1 };

	return has_path(data, size, key, sizeof(key)) || has_path(data, size, type, sizeof(type));
}
