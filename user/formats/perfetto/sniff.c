/* A trace has no signature, and pprof and PerfDataProto start with the same byte as it does. */
#include <ctype.h>

#include "base/wire.h"
#include "formats/perf/reader.h"
#include "formats/perfetto/reader.h"

/* That byte is a newline, so folded stacks can start with it too. */
static bool is_text(const u8 *data, size_t size)
{
	for (size_t i = 0; i < size; i++) {
		if (data[i] < ' ' && !isspace(data[i]))
			return false;
	}
	return true;
}

/* Fields 1 and 2 are messages in a packet, and numbers in what pprof starts with. */
static bool starts_packet(const u8 *data, size_t shown, u64 size)
{
	struct wire_field field;

	for (u64 at = 0; at < MIN_OF(shown, size); at += field.header_size + field.body_size) {
		int status = wire_peek_field(data + at, MIN_OF(shown, size) - at, &field);

		if (status)
			return status == -EAGAIN && shown < size && at;
		if (field.body_size > size - at - field.header_size ||
		    (field.number <= 2 && field.type != WIRE_BYTES))
			return false;
	}
	return shown;
}

bool perfetto_sniff(const u8 *start, size_t size)
{
	struct wire_field field;
	size_t at = 0;

	if (is_text(start, size) || perf_proto_detect(start, size))
		return false;
	do {
		if (wire_peek_field(start + at, size - at, &field) || field.number != 1 ||
		    field.type != WIRE_BYTES)
			return false;
		at += field.header_size;
	} while (!field.body_size);
	return starts_packet(start + at, size - at, field.body_size);
}
