#include "runtimes/jitdump/dump.h"

#include "base/hash.h"
#include "binaries/file.h"
#include "runtimes/jitdump/format.h"
#include "symbols/symtab.h"

#define WINDOW_SIZE 32768
/* Only the start of each record is needed. */
#define PEEK_SIZE 64
/* The C library writes out a full buffer in multiples of this. */
#define BUFFER_UNIT 4096
#define V8_PADDING 0xdeadbeef
/* No machine is up for this long, so such a time is from the wall clock. */
#define IMPOSSIBLE_UPTIME (UINT64_C(1) << 60)

struct window {
	int fd;
	u64 file_size, start, size;
	u8 bytes[WINDOW_SIZE];
};

/* Gives PEEK_SIZE bytes, or all that are left. NULL if the file has shrunk. */
static const u8 *window_peek(struct window *window, u64 offset)
{
	u64 left = window->file_size - offset;

	if (offset + MIN_OF(left, PEEK_SIZE) > window->start + window->size) {
		window->start = offset;
		window->size = MIN_OF(left, WINDOW_SIZE);
		if (!file_read(window->fd, window->bytes, window->size, offset))
			return NULL;
	}
	return window->bytes + (offset - window->start);
}

/* The header has a pid and a time, so another run's differs. */
static u64 fingerprint(int fd)
{
	u8 header[HEADER_SIZE];

	return file_read(fd, header, sizeof(header), 0) ? hash_bytes(1, header, sizeof(header)) : 0;
}

static int read_header(struct dump *dump, struct window *window)
{
	const u8 *header = window_peek(window, 0);
	u32 size;

	if (!header)
		return FILE_CHANGED;
	dump->swapped = field_u32(header, false) != JITDUMP_MAGIC;
	size = field_u32(header + HEADER_OWN_SIZE, dump->swapped);
	dump->fingerprint = hash_bytes(1, header, HEADER_SIZE);
	dump->consumed = HEADER_SIZE;
	if (field_u32(header, dump->swapped) != JITDUMP_MAGIC || size < HEADER_SIZE)
		return FILE_DAMAGED;
	if (field_u32(header + HEADER_VERSION, dump->swapped) > 2)
		return FILE_UNKNOWN_VERSION;
	dump->undated = field_u64(header + HEADER_FLAGS, dump->swapped) & JITDUMP_ARCH_TIMESTAMP;
	dump->seems_shifted = field_u32(header + HEADER_PADDING, dump->swapped) == V8_PADDING;
	dump->consumed = size <= window->file_size ? size : 0;
	return 0;
}

/*
 * A thread may take its time a moment before another, and write its record a moment after. No code
 * runs before its record is written, so the later time is true of both.
 */
static u64 time_of(struct dump *dump, const u8 *record)
{
	u64 time = field_u64(record + RECORD_TIME, dump->swapped);

	if (!dump->history.changes.count && (!time || time >= IMPOSSIBLE_UPTIME))
		dump->undated = true;
	dump->last_time = dump->undated ? dump->consumed : MAX_OF(dump->last_time, time);
	return dump->last_time;
}

/* Empty functions are allowed, and an impossible range is ignored like them. */
static int add_change(struct dump *dump, const u8 *record, enum change_kind kind, u64 start,
		      u64 size, u32 lines)
{
	if (!start || !size || size > MAX_SYMBOL_SIZE || start + size < start)
		return 0;
	return history_add(&dump->history, (struct change){ .start = start,
							    .time = time_of(dump, record),
							    .size = (u32)size,
							    .kind = kind,
							    .record = (u32)dump->consumed,
							    .lines = lines });
}

/* Gives the offset of the lines that wait for the code at `address`, or 0. */
static u32 take_lines(struct dump *dump, u64 address)
{
	for (u32 i = 0; i < DUMP_WAITING_LINES; i++) {
		if (dump->waiting[i].address == address) {
			dump->waiting[i].address = 0;
			return dump->waiting[i].record;
		}
	}
	return 0;
}

static void note_lines(struct dump *dump, const u8 *record)
{
	u64 address = field_u64(record + LINES_ADDRESS, dump->swapped);
	u64 first = field_u64(record + LINES_SIZE + ROW_ADDRESS, dump->swapped) - address;
	u32 slot = dump->waiting_count++ % DUMP_WAITING_LINES;

	take_lines(dump, address);
	dump->waiting[slot].address = address;
	dump->waiting[slot].record = (u32)dump->consumed;
	dump->seems_shifted |= first == DUMP_LINE_SHIFT;
	dump->is_unshifted |= first < DUMP_LINE_SHIFT;
}

static int add_load(struct dump *dump, const u8 *record)
{
	u64 address = field_u64(record + LOAD_ADDRESS, dump->swapped);

	return add_change(dump, record, CHANGE_LOADED, address,
			  field_u64(record + LOAD_CODE_SIZE, dump->swapped),
			  take_lines(dump, address));
}

static int add_move(struct dump *dump, const u8 *record)
{
	u64 from = field_u64(record + MOVE_OLD_ADDRESS, dump->swapped);
	u64 to = field_u64(record + MOVE_NEW_ADDRESS, dump->swapped);
	u64 size = field_u64(record + MOVE_CODE_SIZE, dump->swapped);

	return add_change(dump, record, CHANGE_MOVED_OUT, from, size, 0)
		       ?: add_change(dump, record, CHANGE_MOVED_IN, to, size, 0);
}

static int add_record(struct dump *dump, const u8 *record, u32 size)
{
	switch (field_u32(record + RECORD_TYPE, dump->swapped)) {
	case TYPE_LOAD:
		return size > LOAD_SIZE ? add_load(dump, record) : FILE_DAMAGED;
	case TYPE_MOVE:
		return size >= MOVE_SIZE ? add_move(dump, record) : FILE_DAMAGED;
	case TYPE_LINES:
		if (size > LINES_SIZE + ROW_SIZE)
			note_lines(dump, record);
		return 0;
	default:
		return 0;
	}
}

/* Stops at a record that is not all there yet. */
static int read_records(struct dump *dump, struct window *window)
{
	while (window->file_size - dump->consumed >= RECORD_SIZE) {
		const u8 *record = window_peek(window, dump->consumed);
		int status;
		u32 size;

		if (!record)
			return FILE_CHANGED;
		size = field_u32(record + RECORD_OWN_SIZE, dump->swapped);
		if (size < RECORD_SIZE)
			return FILE_DAMAGED;
		if (size > window->file_size - dump->consumed)
			break;
		if (dump->consumed + size > DUMP_MAX_SIZE || ++dump->records > DUMP_MAX_RECORDS)
			return FILE_TOO_LARGE;
		status = add_record(dump, record, size);
		if (status)
			return status;
		dump->consumed += size;
	}
	return 0;
}

static int read_more(struct dump *dump, int fd, u64 size)
{
	struct window *window = malloc(sizeof(*window));
	int status = 0;

	if (!window)
		return -ENOMEM;
	window->fd = fd;
	window->file_size = size;
	window->start = window->size = 0;
	if (!dump->consumed)
		status = read_header(dump, window);
	if (!status && dump->consumed)
		status = read_records(dump, window);
	free(window);
	return status;
}

int dump_update(struct dump *dump, int fd, u64 size)
{
	if (dump->consumed && (size < dump->consumed || fingerprint(fd) != dump->fingerprint))
		dump_free(dump);
	if (!dump->problem && size >= HEADER_SIZE && size > dump->consumed)
		dump->problem = read_more(dump, fd, size);
	if (dump->problem == -ENOMEM || history_index(&dump->history)) {
		dump_free(dump);
		return -ENOMEM;
	}
	dump->is_cut = !size || size != dump->consumed;
	dump->lags = dump->is_cut || size % BUFFER_UNIT == 0;
	return dump->problem;
}

void dump_free(struct dump *dump)
{
	history_free(&dump->history);
	*dump = (struct dump){ 0 };
}
