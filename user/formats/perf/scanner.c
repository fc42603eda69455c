#include "formats/perf/scanner.h"

#include <inttypes.h>
#include <zstd.h>

#define HEADER_SIZE sizeof(struct perf_event_header)
/* Room for the longest record of the kernel, wherever it begins. */
#define INFLATED_SIZE ((size_t)256 << 10)

struct scanner {
	struct input *input;
	const struct recording *recording;
	struct data_extent extent;
	bool outer_only;
	bool cut;
	u64 cut_offset;
	u64 trailing; /* bytes that follow the last record without being counted in its size */

	/* One zstd stream runs through all compressed records, and records may straddle them. */
	ZSTD_DCtx *zstd;
	ZSTD_inBuffer packed; /* within the input's buffer */
	u64 packed_offset;
	ZSTD_outBuffer inflated;
	size_t inflated_next;
	bool inflating;

	VEC(u8) pieces;
	u64 pieces_offset;
};

int record_too_short(const struct recording *recording, const struct record *record,
		     struct ktally_error *err)
{
	return recording_damaged(recording, record->offset, err,
				 "the fields of a record of type %" PRIu32
				 " do not fit its %zu bytes",
				 record->type, record->size + HEADER_SIZE);
}

int scanner_new(struct input *input, const struct recording *recording,
		const struct data_extent *extent, bool outer_only, struct scanner **result,
		struct ktally_error *err)
{
	int status = input_seek(input, extent->start, err);
	struct scanner *scanner;

	if (status)
		return status;
	scanner = calloc(1, sizeof(*scanner));
	if (!scanner)
		return error_no_memory(err);
	scanner->input = input;
	scanner->recording = recording;
	scanner->extent = *extent;
	scanner->outer_only = outer_only;
	*result = scanner;
	return 0;
}

void scanner_free(struct scanner *scanner)
{
	if (!scanner)
		return;
	ZSTD_freeDCtx(scanner->zstd);
	free(scanner->inflated.dst);
	vec_free(&scanner->pieces);
	free(scanner);
}

bool scanner_was_cut(const struct scanner *scanner, u64 *offset)
{
	*offset = scanner->cut_offset;
	return scanner->cut;
}

static int stop_at_cut(struct scanner *scanner, u64 offset)
{
	if (!scanner->cut)
		scanner->cut_offset = offset;
	scanner->cut = true;
	return 0;
}

/* Sets all but the body, and returns the size with the header. */
static inline u32 read_header(const struct scanner *scanner, const u8 *data, u64 offset,
			      struct record *record)
{
	struct cursor cursor = cursor_of(data, HEADER_SIZE, scanner->recording->swap);
	u32 size;

	record->offset = offset;
	record->type = cursor_u32(&cursor);
	record->misc = cursor_u16(&cursor);
	size = cursor_u16(&cursor);
	if (record->type >= RECORD_SIMPLEPERF && record->type <= UINT16_MAX) {
		size |= (u32)record->misc << 16;
		record->misc = 0;
	}
	record->size = size - (u32)HEADER_SIZE;
	return size;
}

static int impossible_size(const struct scanner *scanner, u64 offset, u32 size,
			   struct ktally_error *err)
{
	return recording_damaged(scanner->recording, offset, err,
				 "a record has the impossible size %" PRIu32, size);
}

static int past_the_data(const struct scanner *scanner, u64 offset, struct ktally_error *err)
{
	return recording_damaged(scanner->recording, offset, err,
				 "a record runs past the end of the data, at %" PRIu64,
				 scanner->extent.end);
}

static bool is_compressed(const struct record *record)
{
	return record->type == RECORD_COMPRESSED || record->type == RECORD_COMPRESSED2;
}

static int pass_trailing(struct scanner *scanner, struct ktally_error *err)
{
	u64 start = input_offset(scanner->input), end = start + scanner->trailing;
	int status = input_seek(scanner->input, end, err);

	scanner->trailing = 0;
	if (!status && input_offset(scanner->input) < end)
		stop_at_cut(scanner, start);
	return status;
}

static int next_outer(struct scanner *scanner, struct record *record, struct ktally_error *err)
{
	int status = scanner->trailing ? pass_trailing(scanner, err) : 0;
	u64 offset = input_offset(scanner->input), left = scanner->extent.end - offset;
	bool open_ended = scanner->extent.end == UINT64_MAX;
	const u8 *data;
	ssize_t got;
	u32 size;

	if (status || scanner->cut || !left)
		return status;
	got = input_peek(scanner->input, HEADER_SIZE, &data, err);
	if (got < 0)
		return (int)got;
	if ((size_t)got < HEADER_SIZE)
		return got || !open_ended ? stop_at_cut(scanner, offset) : 0;
	size = read_header(scanner, data, offset, record);
	/* After a crash, a file can be longer than what had reached the disk. */
	if (!size && !record->type && open_ended && !scanner->extent.pipe)
		return stop_at_cut(scanner, offset);
	if (size < HEADER_SIZE)
		return impossible_size(scanner, offset, size, err);
	if (size > left)
		return past_the_data(scanner, offset, err);
	got = input_read(scanner->input, size, &data, err);
	if (got < 0)
		return (int)got;
	record->body = data + HEADER_SIZE;
	if (got == size)
		return 1;
	stop_at_cut(scanner, offset);
	/*
	 * The record is cut, but if it is a compressed one, its start may still hold whole records.
	 */
	record->size = (u32)got - (u32)HEADER_SIZE;
	return is_compressed(record) && record->size > sizeof(u64);
}

static int begin_inflating(struct scanner *scanner, const struct record *record,
			   struct ktally_error *err)
{
	struct cursor cursor = record_cursor(scanner->recording, record);
	u64 size = record->type == RECORD_COMPRESSED2 ? cursor_u64(&cursor) : record->size;

	if (scanner->cut)
		size = MIN_OF(size, cursor_left(&cursor));
	scanner->packed = (ZSTD_inBuffer){ .src = cursor_take(&cursor, size, 1), .size = size };
	if (cursor.overrun)
		return record_too_short(scanner->recording, record, err);
	if (!scanner->zstd) {
		scanner->zstd = ZSTD_createDCtx();
		scanner->inflated.dst = malloc(INFLATED_SIZE);
		scanner->inflated.size = INFLATED_SIZE;
	}
	if (!scanner->zstd || !scanner->inflated.dst)
		return error_no_memory(err);
	scanner->packed_offset = record->offset;
	scanner->inflating = true;
	return 0;
}

/* Returns 1 if it has made progress, or 0 if it needs the next compressed record. */
static int inflate_more(struct scanner *scanner, struct ktally_error *err)
{
	ZSTD_outBuffer *out = &scanner->inflated;
	size_t kept = out->pos - scanner->inflated_next, taken = scanner->packed.pos, result;

	memmove(out->dst, (u8 *)out->dst + scanner->inflated_next, kept);
	out->pos = kept;
	scanner->inflated_next = 0;
	result = ZSTD_decompressStream(scanner->zstd, out, &scanner->packed);
	if (ZSTD_isError(result))
		return recording_damaged(scanner->recording, scanner->packed_offset, err,
					 "a compressed record cannot be unpacked (%s)",
					 ZSTD_getErrorName(result));
	return out->pos > kept || scanner->packed.pos > taken;
}

static int next_inner(struct scanner *scanner, struct record *record, struct ktally_error *err)
{
	int status;

	do {
		const u8 *data = (const u8 *)scanner->inflated.dst + scanner->inflated_next;
		size_t left = scanner->inflated.pos - scanner->inflated_next;
		u32 size;

		if (left < HEADER_SIZE)
			continue;
		size = read_header(scanner, data, scanner->packed_offset, record);
		if (size < HEADER_SIZE || size > UINT16_MAX)
			return impossible_size(scanner, record->offset, size, err);
		if (size <= left) {
			record->body = data + HEADER_SIZE;
			scanner->inflated_next += size;
			return 1;
		}
	} while ((status = inflate_more(scanner, err)) > 0);
	scanner->inflating = false;
	return status;
}

static int note_trailing(struct scanner *scanner, const struct record *record,
			 struct ktally_error *err)
{
	struct cursor cursor = record_cursor(scanner->recording, record);

	scanner->trailing =
		record->type == RECORD_AUXTRACE ? cursor_u64(&cursor) : cursor_u32(&cursor);
	if (cursor.overrun)
		return record_too_short(scanner->recording, record, err);
	if (scanner->trailing > scanner->extent.end - input_offset(scanner->input))
		return past_the_data(scanner, record->offset, err);
	return 1;
}

static int add_piece(struct scanner *scanner, const struct record *record, struct ktally_error *err)
{
	if (!scanner->pieces.count)
		scanner->pieces_offset = record->offset;
	if (vec_reserve(&scanner->pieces, record->size))
		return error_no_memory(err);
	memcpy(scanner->pieces.items + scanner->pieces.count, record->body, record->size);
	scanner->pieces.count += record->size;
	return 0;
}

static int join_pieces(struct scanner *scanner, struct record *record, struct ktally_error *err)
{
	size_t size = scanner->pieces.count;

	if (size < HEADER_SIZE || size > UINT32_MAX)
		return recording_damaged(scanner->recording, record->offset, err,
					 "the pieces of a split record come to %zu bytes", size);
	read_header(scanner, scanner->pieces.items, scanner->pieces_offset, record);
	record->body = scanner->pieces.items + HEADER_SIZE;
	record->size = (u32)(size - HEADER_SIZE);
	scanner->pieces.count = 0;
	return 1;
}

/* Returns 1 if `record` is for the caller, or 0 if it only contained others. */
static int unwrap(struct scanner *scanner, struct record *record, struct ktally_error *err)
{
	switch (record->type) {
	case RECORD_COMPRESSED:
	case RECORD_COMPRESSED2:
		return scanner->outer_only ? 0 : begin_inflating(scanner, record, err);
	case RECORD_SPLIT:
		return add_piece(scanner, record, err);
	case RECORD_SPLIT_END:
		return join_pieces(scanner, record, err);
	case RECORD_AUXTRACE:
		return note_trailing(scanner, record, err);
	case RECORD_TRACING_DATA:
		/*
		 * In the file layout this record comes from simpleperf, which puts the data inside
		 * it.
		 */
		return scanner->extent.pipe ? note_trailing(scanner, record, err) : 1;
	default:
		return 1;
	}
}

int scanner_next(struct scanner *scanner, struct record *record, struct ktally_error *err)
{
	int status;

	do {
		status = scanner->inflating ? next_inner(scanner, record, err) : 0;
		if (status)
			return status;
		status = next_outer(scanner, record, err);
		if (!status && scanner->inflated.pos > scanner->inflated_next)
			return stop_at_cut(scanner, scanner->packed_offset);
		if (status <= 0)
			return status;
		status = unwrap(scanner, record, err);
	} while (!status);
	return status;
}
