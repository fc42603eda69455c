#include "base/wire.h"

#include <errno.h>
#include <string.h>

#define MAX_FIELD_NUMBER ((1U << 29) - 1)

static int read_varint(const u8 *data, size_t size, size_t *at, u64 *value)
{
	*value = 0;
	for (unsigned shift = 0; shift < 64; shift += 7) {
		if (*at == size)
			return -EAGAIN;
		*value |= (u64)(data[*at] & 0x7f) << shift;
		if (!(data[(*at)++] & 0x80))
			return 0;
	}
	return -EBADMSG;
}

int wire_peek_field(const u8 *data, size_t size, struct wire_field *field)
{
	u64 tag, ignored;
	int status;

	*field = (struct wire_field){ 0 };
	status = read_varint(data, size, &field->header_size, &tag);
	if (status)
		return status;
	if (!(tag >> 3) || tag >> 3 > MAX_FIELD_NUMBER)
		return -EBADMSG;
	field->number = (u32)(tag >> 3);
	field->type = (enum wire_type)(tag & 7);
	switch (field->type) {
	case WIRE_VARINT:
		return read_varint(data, size, &field->header_size, &ignored);
	case WIRE_BYTES:
		return read_varint(data, size, &field->header_size, &field->body_size);
	case WIRE_FIXED64:
		field->body_size = sizeof(u64);
		return 0;
	case WIRE_FIXED32:
		field->body_size = sizeof(u32);
		return 0;
	}
	return -EBADMSG;
}

u8 *wire_close(u8 *body, u8 *end)
{
	size_t size = (size_t)(end - body), extra = 0;

	for (size_t rest = size >> 7; rest; rest >>= 7)
		extra++;
	if (extra)
		memmove(body + extra, body, size);
	wire_put_varint(body - 1, size);
	return end + extra;
}
