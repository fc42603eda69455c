#include "formats/perfetto/packets.h"

#include <inttypes.h>
#include <zstd.h>
#define ZLIB_CONST
#include <zlib.h>

#include "base/wire.h"

#define FIELD_PACKET 1
#define MAX_PACKET_MIB 256 /* as in Perfetto; also for what a packet inflates to */
#define MAX_PACKET_SIZE ((size_t)MAX_PACKET_MIB << 20)
#define MAX_UNPACKED_MIB 1024
#define INFLATE_STEP ((size_t)256 << 10)

void packets_free(struct packets *packets)
{
	arena_free(&packets->arena);
	vec_free(&packets->inflated);
}

static void fail_damaged(struct packets *packets, const char *what)
{
	reading_fail(packets->reading, -EBADMSG,
		     "at offset %" PRIu64 ": %s is damaged; copy or record the trace again",
		     packets->offset, what);
}

static void fail_too_large(struct packets *packets, const char *how, int mib)
{
	reading_fail(packets->reading, -EFBIG,
		     "at offset %" PRIu64 ": a packet %s past the limit of %d MiB; "
		     "the trace is probably damaged",
		     packets->offset, how, mib);
}

static void *allocate(void *context, size_t size)
{
	struct packets *packets = context;
	void *memory;

	packets->too_large = packets->arena.size + size > (size_t)MAX_UNPACKED_MIB << 20;
	if (packets->too_large)
		return NULL;
	memory = arena_alloc(&packets->arena, size);
	if (!memory)
		reading_ok(packets->reading, -ENOMEM);
	return memory;
}

static void keep(UNUSED void *context, UNUSED void *memory)
{
}

const void *packets_unpack(struct packets *packets, const ProtobufCMessageDescriptor *type,
			   ProtobufCBinaryData bytes, const char *what)
{
	ProtobufCAllocator allocator = { allocate, keep, packets };
	const void *message = protobuf_c_message_unpack(type, &allocator, bytes.len, bytes.data);

	if (packets->too_large)
		fail_too_large(packets, "unpacks", MAX_UNPACKED_MIB);
	else if (!message)
		fail_damaged(packets, what);
	return packets->reading->status ? NULL : message;
}

static bool make_room_to_inflate(struct packets *packets)
{
	if (packets->inflated.count > MAX_PACKET_SIZE)
		fail_too_large(packets, "inflates", MAX_PACKET_MIB);
	return reading_ok(packets->reading, vec_reserve(&packets->inflated, INFLATE_STEP));
}

static bool inflate_zlib(struct packets *packets, ProtobufCBinaryData bytes)
{
	z_stream stream = { .next_in = bytes.data, .avail_in = (uInt)bytes.len };
	int status = inflateInit(&stream);

	while (status == Z_OK && make_room_to_inflate(packets)) {
		stream.next_out = packets->inflated.items + packets->inflated.count;
		stream.avail_out = INFLATE_STEP;
		status = inflate(&stream, Z_NO_FLUSH);
		packets->inflated.count += INFLATE_STEP - stream.avail_out;
	}
	inflateEnd(&stream);
	reading_ok(packets->reading, status == Z_MEM_ERROR ? -ENOMEM : 0);
	return status == Z_STREAM_END;
}

static bool inflate_zstd(struct packets *packets, ProtobufCBinaryData bytes)
{
	ZSTD_inBuffer in = { bytes.data, bytes.len, 0 };
	ZSTD_DStream *stream = ZSTD_createDStream();
	size_t wanted = 1;
	bool more = reading_ok(packets->reading, stream ? 0 : -ENOMEM);

	while (more && make_room_to_inflate(packets)) {
		ZSTD_outBuffer out = { packets->inflated.items + packets->inflated.count,
				       INFLATE_STEP, 0 };

		wanted = ZSTD_decompressStream(stream, &out, &in);
		packets->inflated.count += out.pos;
		more = !ZSTD_isError(wanted) &&
		       (in.pos < in.size || (wanted && out.pos == out.size));
	}
	ZSTD_freeDStream(stream);
	return !wanted;
}

static bool is_packet(const struct wire_field *field)
{
	return field->number == FIELD_PACKET && field->type == WIRE_BYTES;
}

static bool next_inflated(struct packets *packets, ProtobufCBinaryData *body)
{
	u8 *data = packets->inflated.items + packets->inflated_at;
	size_t size = packets->inflated.count - packets->inflated_at;
	struct wire_field field;

	if (wire_peek_field(data, size, &field) || !is_packet(&field) ||
	    field.body_size > size - field.header_size) {
		fail_damaged(packets, "the content of a compressed packet");
		return false;
	}
	*body = (ProtobufCBinaryData){ field.body_size, data + field.header_size };
	packets->inflated_at += field.header_size + field.body_size;
	return true;
}

/* Handles a read that came up short. `got` is what that read returned. */
static bool end_input(struct packets *packets, ssize_t got)
{
	struct reading *reading = packets->reading;

	if (got < 0)
		reading->status = (int)got;
	else if (got || input_was_cut(packets->input))
		log_warn(reading->options->log,
			 "%s is cut short; using the whole packets before offset %" PRIu64,
			 reading->name, packets->offset);
	return false;
}

static bool next_stored(struct packets *packets, ProtobufCBinaryData *body)
{
	struct ktally_error *err = packets->reading->err;
	struct wire_field field;
	const u8 *data;
	ssize_t got;
	int status;

	packets->offset = input_offset(packets->input);
	got = input_peek(packets->input, WIRE_HEADER_MAX, &data, err);
	status = got > 0 ? wire_peek_field(data, (size_t)got, &field) : -EAGAIN;
	if (status == -EAGAIN)
		return end_input(packets, got);
	if (status || !is_packet(&field))
		fail_damaged(packets, "the start of a packet");
	else if (field.body_size > MAX_PACKET_SIZE)
		fail_too_large(packets, "is", MAX_PACKET_MIB);
	if (packets->reading->status)
		return false;
	got = input_read(packets->input, field.header_size + field.body_size, &data, err);
	if (got < (ssize_t)(field.header_size + field.body_size))
		return end_input(packets, got);
	*body = (ProtobufCBinaryData){ field.body_size, (u8 *)data + field.header_size };
	return true;
}

const Pfread__Packet *packets_next(struct packets *packets)
{
	while (!packets->reading->status) {
		bool nested = packets->inflated_at < packets->inflated.count;
		const Pfread__Packet *packet;
		ProtobufCBinaryData body;

		arena_free(&packets->arena);
		if (!(nested ? next_inflated(packets, &body) : next_stored(packets, &body)))
			break;
		packet = packets_unpack(packets, &pfread__packet__descriptor, body, "a packet");
		if (!packet || !(packet->has_zlib_packets || packet->has_zstd_packets))
			return packet;
		packets->inflated.count = packets->inflated_at = 0;
		/*
		 * No recorder compresses twice. Refuse it, since each level could multiply the
		 * size.
		 */
		if (nested ||
		    !(packet->has_zlib_packets ? inflate_zlib(packets, packet->zlib_packets)
					       : inflate_zstd(packets, packet->zstd_packets)))
			fail_damaged(packets, "a compressed packet");
	}
	return NULL;
}
