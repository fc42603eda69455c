/*
 * A file, pipe or block of memory, read through a buffer. A caller can look at the first bytes to
 * tell the format, without consuming them.
 */
#pragma once

#include <sys/types.h>

#include "base/error.h"

struct input;

/* "-" is standard input. */
int input_open(const char *path, struct input **input, struct ktally_error *err);
/* Borrows `data`. `name` is for messages. */
int input_from_memory(const void *data, size_t size, const char *name, struct input **input,
		      struct ktally_error *err);
void input_free(struct input *input);

/* If the input is gzipped, all later reads, offsets and limits refer to the inflated bytes. */
int input_inflate(struct input *input, struct ktally_error *err);

/*
 * Points `data` at the next `size` bytes without consuming them. They stay valid until the next
 * peek, read or seek. Returns their number, which is less than `size` only at the end, or a
 * negative code. The buffer grows only as bytes really arrive, so `size` may be an untrusted number
 * from the file.
 */
ssize_t input_peek(struct input *input, size_t size, const u8 **data, struct ktally_error *err);
/* Consumes bytes that the last peek showed. */
void input_consume(struct input *input, size_t size);
/* Peeks and consumes. */
ssize_t input_read(struct input *input, size_t size, const u8 **data, struct ktally_error *err);
/* Moves to an offset, or to the end if that comes first. Pipes and gzip can only move forward. */
int input_seek(struct input *input, u64 offset, struct ktally_error *err);
/* Copies the rest of a pipe or gzipped input to a nameless file in TMPDIR, and reads that. */
int input_make_seekable(struct input *input, struct ktally_error *err);

const char *input_name(const struct input *input);
/* What was passed to input_open(); NULL for standard input and for memory. */
const char *input_path(const struct input *input);
u64 input_offset(const struct input *input);
bool input_seekable(const struct input *input);
/* The size of a seekable input. */
u64 input_size(const struct input *input);
/* When the underlying file was last written, in wall-clock time; 0 for a pipe or memory. */
s64 input_modified_ns(const struct input *input);
/* Whether the gzip stream ended early. Such an input simply ends where it was cut. */
bool input_was_cut(const struct input *input);

/* Calls `report` as the underlying file is read. `total` is 0 for a pipe. */
void input_on_progress(struct input *input, void (*report)(void *context, u64 done, u64 total),
		       void *context);
/* Silences those calls while a reader looks ahead in a seekable input. */
void input_pause_progress(struct input *input, bool paused);
/* Calls `report` now, even while paused. This is for a reader that measures its own progress. */
void input_report_progress(const struct input *input, u64 done, u64 total);
