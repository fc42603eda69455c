#include "base/input.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#define ZLIB_CONST
#include <zlib.h>

#include "base/vec.h"

#define CHUNK_SIZE ((size_t)128 << 10)

struct input {
	char *name;
	bool name_is_path;

	/* The bytes come from `fd`, or from inflating `packed`. An input in memory has neither. */
	int fd;
	struct input *packed;
	z_stream zlib;
	bool between_members;

	bool seekable, ended, cut, paused;
	s64 modified_ns;
	u64 origin, size; /* of a seekable input within its file */

	/*
	 * window[next..filled) holds the unread bytes, which start at `offset` in the input.
	 * `window` points into `buffer`, or into the caller's memory.
	 */
	const u8 *window;
	size_t next, filled;
	u64 offset;
	VEC(u8) buffer;

	void (*report)(void *context, u64 done, u64 total);
	void *report_context;
};

static struct input *input_new(const char *name)
{
	struct input *input = calloc(1, sizeof(*input));

	if (!input)
		return NULL;
	input->fd = -1;
	input->window = (const u8 *)"";
	input->name = strdup(name);
	if (input->name)
		return input;
	free(input);
	return NULL;
}

static void input_free_layer(struct input *input)
{
	if (input->fd >= 0)
		close(input->fd);
	vec_free(&input->buffer);
	free(input->name);
	free(input);
}

void input_free(struct input *input)
{
	while (input) {
		struct input *packed = input->packed;

		if (packed)
			inflateEnd(&input->zlib);
		input_free_layer(input);
		input = packed;
	}
}

static int input_examine(struct input *input, struct ktally_error *err)
{
	struct stat status;
	off_t origin;

	if (input->fd < 0 || fstat(input->fd, &status))
		return error_errno(err, "cannot open %s", input->name);
	if (S_ISDIR(status.st_mode))
		return error_set(err, -EISDIR, "%s is a folder: name a file", input->name);
	/* Files in /proc have contents but report a size of 0, so they are read like pipes. */
	origin = S_ISREG(status.st_mode) ? lseek(input->fd, 0, SEEK_CUR) : -1;
	if (origin >= 0 && origin < status.st_size) {
		input->seekable = true;
		if (status.st_mtime > 0 && status.st_mtime < INT64_MAX / (s64)NS_PER_SEC)
			input->modified_ns =
				status.st_mtime * (s64)NS_PER_SEC + status.st_mtim.tv_nsec;
		input->origin = (u64)origin;
		input->size = (u64)(status.st_size - origin);
	}
	return 0;
}

int input_open(const char *path, struct input **result, struct ktally_error *err)
{
	bool standard = !strcmp(path, "-");
	struct input *input = input_new(standard ? "standard input" : path);
	int status;

	if (!input)
		return error_no_memory(err);
	input->fd = standard ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
			     : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	input->name_is_path = !standard;
	status = input_examine(input, err);
	if (status) {
		input_free(input);
		return status;
	}
	*result = input;
	return 0;
}

int input_from_memory(const void *data, size_t size, const char *name, struct input **result,
		      struct ktally_error *err)
{
	struct input *input = input_new(name);

	if (!input)
		return error_no_memory(err);
	if (size)
		input->window = data;
	input->size = input->filled = size;
	input->seekable = input->ended = true;
	*result = input;
	return 0;
}

static ssize_t fill_from_file(struct input *input, u8 *to, size_t room, struct ktally_error *err)
{
	u64 at = input->offset + (input->filled - input->next);
	ssize_t got;

	/* Ignore what has been added to the file since it was opened. */
	if (input->seekable && at >= input->size)
		return 0;
	do {
		got = input->seekable ? pread(input->fd, to, MIN_OF(room, input->size - at),
					      (off_t)(input->origin + at))
				      : read(input->fd, to, room);
	} while (got < 0 && errno == EINTR);
	if (got < 0)
		return error_errno(err, "cannot read %s", input->name);
	/* A pipe reports progress even while paused, because its bytes are read only once. */
	if (input->report && !(input->paused && input->seekable))
		input->report(input->report_context, at + (u64)got, input->size);
	return got;
}

typedef ssize_t fill_fn(struct input *input, u8 *to, size_t room, struct ktally_error *err);

static ssize_t peek_with(fill_fn *fill, struct input *input, size_t size, const u8 **data,
			 struct ktally_error *err)
{
	while (input->filled - input->next < size && !input->ended) {
		ssize_t got;

		if (input->next) {
			input->filled -= input->next;
			memmove(input->buffer.items, input->window + input->next, input->filled);
			input->next = 0;
		}
		input->buffer.count = input->filled;
		if (vec_reserve(&input->buffer, CHUNK_SIZE))
			return error_no_memory(err);
		input->window = input->buffer.items;
		got = fill(input, input->buffer.items + input->filled, CHUNK_SIZE, err);
		if (got < 0)
			return got;
		input->filled += (size_t)got;
		input->ended = !got;
	}
	*data = input->window + input->next;
	return (ssize_t)MIN_OF(size, input->filled - input->next);
}

static bool is_gzip(const u8 *data, ssize_t size)
{
	return size >= 3 && data[0] == 0x1f && data[1] == 0x8b && data[2] == Z_DEFLATED;
}

static ssize_t fill_from_gzip(struct input *input, u8 *to, size_t room, struct ktally_error *err)
{
	struct input *packed = input->packed;
	z_stream *zlib = &input->zlib;

	zlib->next_out = to;
	zlib->avail_out = (uInt)room;
	while (zlib->avail_out == room) {
		const u8 *data;
		ssize_t got = peek_with(fill_from_file, packed, 3, &data, err);
		int status;

		if (got < 0)
			return got;
		/* Like gzip, join the members of a stream and ignore any bytes after the last. */
		if (input->between_members && !is_gzip(data, got))
			break;
		zlib->next_in = data;
		zlib->avail_in = (uInt)MIN_OF(packed->filled - packed->next, UINT_MAX);
		status = inflate(zlib, Z_NO_FLUSH);
		input_consume(packed, (size_t)(zlib->next_in - data));
		input->between_members = status == Z_STREAM_END;
		if (status == Z_STREAM_END) {
			inflateReset(zlib);
		} else if (status == Z_BUF_ERROR) {
			input->cut = true;
			break;
		} else if (status == Z_MEM_ERROR) {
			return error_no_memory(err);
		} else if (status != Z_OK) {
			return error_set(err, -EBADMSG,
					 "%s: offset %" PRIu64 ": the gzip data is damaged (%s)",
					 input->name, packed->offset,
					 zlib->msg ?: "no cause given");
		}
	}
	return (ssize_t)(room - zlib->avail_out);
}

ssize_t input_peek(struct input *input, size_t size, const u8 **data, struct ktally_error *err)
{
	if (input->filled - input->next >= size) {
		*data = input->window + input->next;
		return (ssize_t)size;
	}
	return peek_with(input->packed ? fill_from_gzip : fill_from_file, input, size, data, err);
}

void input_consume(struct input *input, size_t size)
{
	input->next += size;
	input->offset += size;
}

ssize_t input_read(struct input *input, size_t size, const u8 **data, struct ktally_error *err)
{
	ssize_t got = input_peek(input, size, data, err);

	if (got > 0)
		input_consume(input, (size_t)got);
	return got;
}

/*
 * Puts one layer in place of another. The caller keeps its pointer to the input, so the two structs
 * exchange their contents.
 */
static void input_swap(struct input *a, struct input *b)
{
	struct input held = *a;
	char *name = b->name;

	*a = *b;
	*b = held;
	a->name = held.name;
	a->name_is_path = held.name_is_path;
	b->name = name;
}

int input_inflate(struct input *input, struct ktally_error *err)
{
	struct input *packed;
	const u8 *data;
	ssize_t got = input_peek(input, 3, &data, err);

	if (got < 0)
		return (int)got;
	if (input->packed || !is_gzip(data, got))
		return 0;
	packed = input_new(input->name);
	if (!packed)
		return error_no_memory(err);
	input_swap(input, packed);
	if (inflateInit2(&input->zlib, MAX_WBITS + 16) != Z_OK) {
		input_swap(input, packed);
		input_free(packed);
		return error_no_memory(err);
	}
	input->packed = packed;
	return 0;
}

int input_seek(struct input *input, u64 offset, struct ktally_error *err)
{
	u64 window_start = input->offset - input->next;
	const u8 *data;

	if (input->seekable) {
		offset = MIN_OF(offset, input->size);
		if (offset >= window_start && offset - window_start <= input->filled) {
			input->next = offset - window_start;
		} else {
			input->next = input->filled = 0;
			input->ended = false;
		}
		input->offset = offset;
		return 0;
	}
	if (offset < input->offset)
		return error_set(err, -ESPIPE,
				 "cannot go back in %s: save it to a plain file first",
				 input->name);
	while (input->offset < offset) {
		ssize_t got =
			input_read(input, MIN_OF(offset - input->offset, CHUNK_SIZE), &data, err);

		if (got <= 0)
			return (int)got;
	}
	return 0;
}

/* Copies the rest of `input` to the same offsets of `fd`. */
static int input_copy(struct input *input, int fd, const char *folder, struct ktally_error *err)
{
	const u8 *data;
	ssize_t got;

	while ((got = input_peek(input, CHUNK_SIZE, &data, err)) > 0) {
		got = pwrite(fd, data, (size_t)got, (off_t)input->offset);
		if (got < 0)
			return error_errno(err, "cannot keep a copy of %s in %s (set TMPDIR)",
					   input->name, folder);
		input_consume(input, (size_t)got);
	}
	return (int)got;
}

int input_make_seekable(struct input *input, struct ktally_error *err)
{
	const char *folder = secure_getenv("TMPDIR") ?: "/tmp";
	struct input *source = input->packed ?: input, *copy;
	u64 start = input->offset;
	int status;

	if (input->seekable)
		return 0;
	copy = input_new(input->name);
	if (!copy)
		return error_no_memory(err);
	copy->fd = open(folder, O_TMPFILE | O_RDWR | O_EXCL | O_CLOEXEC, 0600);
	if (copy->fd < 0)
		status = error_errno(err, "cannot keep a copy of %s in %s (set TMPDIR)",
				     input->name, folder);
	else
		status = input_copy(input, copy->fd, folder, err);
	if (!status) {
		copy->seekable = true;
		copy->size = input->offset;
		copy->offset = start;
		copy->cut = input->cut;
		copy->paused = input->paused;
		copy->modified_ns = source->modified_ns;
		input_on_progress(copy, source->report, source->report_context);
		if (input->packed)
			inflateEnd(&input->zlib);
		input_free(input->packed);
		input->packed = NULL;
		input_swap(input, copy);
	}
	input_free(copy);
	return status;
}

const char *input_name(const struct input *input)
{
	return input->name;
}

const char *input_path(const struct input *input)
{
	return input->name_is_path ? input->name : NULL;
}

u64 input_offset(const struct input *input)
{
	return input->offset;
}

bool input_seekable(const struct input *input)
{
	return input->seekable;
}

u64 input_size(const struct input *input)
{
	return input->size;
}

bool input_was_cut(const struct input *input)
{
	return input->cut;
}

void input_on_progress(struct input *input, void (*report)(void *context, u64 done, u64 total),
		       void *context)
{
	struct input *source = input->packed ?: input;

	source->report = report;
	source->report_context = context;
}

void input_pause_progress(struct input *input, bool paused)
{
	input->paused = paused;
}

void input_report_progress(const struct input *input, u64 done, u64 total)
{
	if (input->report)
		input->report(input->report_context, done, total);
}

s64 input_modified_ns(const struct input *input)
{
	return (input->packed ?: input)->modified_ns;
}
