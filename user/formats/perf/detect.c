#include "formats/perf/detect.h"

#include <string.h>

#include "base/wire.h"
#include "formats/perf/cursor.h"
#include "formats/perf/format.h"

#define OLD_MAGIC "PERFFILE"

/* Fields of quipper's Recording, of FileAttr and of Attr. */
enum {
	FIELD_ATTRS = 1
};
enum {
	FIELD_ATTR = 1,
	FIELD_IDS = 2
};
enum {
	FIELD_SIZE = 2,
	FIELD_SAMPLE_TYPE = 6
};

bool perf_data_detect(const u8 *start, size_t size)
{
	return size >= sizeof(u64) &&
	       (load_u64(start, false) == PERF_MAGIC || load_u64(start, true) == PERF_MAGIC ||
		!memcmp(start, OLD_MAGIC, sizeof(u64)));
}

/* Steps over a field's header. False at the end, or if the header is malformed. */
static bool enter_field(const u8 **at, const u8 *end, struct wire_field *field)
{
	if (wire_peek_field(*at, (size_t)(end - *at), field))
		return false;
	*at += field->header_size;
	return true;
}

static bool enter_message(const u8 **at, const u8 *end, u32 number, const u8 **message_end)
{
	struct wire_field field;

	if (!enter_field(at, end, &field) || field.number != number || field.type != WIRE_BYTES)
		return false;
	*message_end = *at + MIN_OF(field.body_size, (u64)(end - *at));
	return true;
}

/* The message begins with an attr, whose fields are all numbers, and then that attr's ids. */
bool perf_proto_detect(const u8 *start, size_t size)
{
	const u8 *at = start, *file_attr_end, *attr_end;
	struct wire_field field;
	bool described = false;

	if (!enter_message(&at, start + size, FIELD_ATTRS, &file_attr_end) ||
	    !enter_message(&at, file_attr_end, FIELD_ATTR, &attr_end))
		return false;
	while (at < attr_end) {
		if (!enter_field(&at, attr_end, &field) || field.type != WIRE_VARINT)
			return false;
		described |= field.number >= FIELD_SIZE && field.number <= FIELD_SAMPLE_TYPE;
	}
	while (enter_field(&at, file_attr_end, &field)) {
		if (field.number != FIELD_IDS)
			return false;
		at += MIN_OF(field.body_size, (u64)(file_attr_end - at));
	}
	return described;
}
