/* A trace has no signature, and pprof and PerfDataProto start with the same byte as it does. */
#include "base/wire.h"
#include "formats/lines.h"
#include "formats/perf/detect.h"
#include "formats/perfetto/reader.h"

/* In a packet, fields 1 and 2 are messages. In the first entry of a pprof file they are numbers. */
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

	/* That first byte is a newline, so a text can start with it too. */
	if (bytes_are_text(start, size) || perf_proto_detect(start, size))
		return false;
	do {
		if (wire_peek_field(start + at, size - at, &field) || field.number != 1 ||
		    field.type != WIRE_BYTES)
			return false;
		at += field.header_size;
	} while (!field.body_size);
	return starts_packet(start + at, size - at, field.body_size);
}
