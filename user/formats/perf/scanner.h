/* Cuts the data of a perf.data into records, undoing compression and splitting. */
#pragma once

#include "base/input.h"
#include "formats/perf/cursor.h"
#include "formats/perf/recording.h"

struct record {
	const u8 *body; /* what follows the header */
	u64 offset;	/* in the input; for a compressed record, that of its container */
	u32 size;	/* of the body */
	u32 type;
	u16 misc;
};

struct data_extent {
	u64 start;
	u64 end;   /* UINT64_MAX if the records go on to the end of the input */
	bool pipe; /* the pipe layout */
};

struct scanner;

/* With `outer_only`, compressed records are skipped. */
int scanner_new(struct input *input, const struct recording *recording,
		const struct data_extent *extent, bool outer_only, struct scanner **scanner,
		struct ktally_error *err);
void scanner_free(struct scanner *scanner);

/* Returns 1 with a record that is valid until the next call, 0 at the end, or a negative code. */
int scanner_next(struct scanner *scanner, struct record *record, struct ktally_error *err);

/* Whether the records ended early, and if so where. */
bool scanner_was_cut(const struct scanner *scanner, u64 *offset);

static inline struct cursor record_cursor(const struct recording *recording,
					  const struct record *record)
{
	return cursor_of(record->body, record->size, recording->swap);
}

/* The error for a record whose fields do not fit it. */
int record_too_short(const struct recording *recording, const struct record *record,
		     struct ktally_error *err);
