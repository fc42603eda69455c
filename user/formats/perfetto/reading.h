/*
 * What the parts of the reader share: its strings, its first failure and its count of flaws. A part
 * that fails goes on with harmless values, and the reader stops after that packet.
 */
#pragma once

#include <pftrace_read.pb-c.h>

#include "base/intern.h"
#include "base/map.h"
#include "formats/perfetto/read_options.h"

/* Flaws that make a trace lose some of its data. Each kind is counted in a warning. */
enum flaw {
	FLAW_PACKET_WITHOUT_IDS,
	FLAW_UNKNOWN_STACK,
	FLAW_LOST_SAMPLE,
	FLAW_SKIPPED_SAMPLE,
	FLAW_GAP,
	FLAW_FALLING_COUNTER,
	FLAW_UNFINISHED_DUMP,
	FLAW_NO_CLOCK,
	FLAW_OVERRUN,
	FLAW_CORRUPTION,
	FLAW_REJECTION,
	FLAW_GUARDRAIL,
	FLAW_CLIENT_ERROR,
	FLAW_UNFINISHED_GRAPH,
	FLAW_MISSING_OBJECT,
	FLAW_DEEP_OBJECT,
	FLAW_COUNT,
};

struct reading {
	const struct perfetto_read_options *options;
	const char *name;
	struct ktally_error *err;
	int status;
	struct intern strings;
	u64 flaws[FLAW_COUNT];
	struct extent part; /* in trace time, what the range has chosen; known only at the end */
	struct map_entry spare;
};

void reading_free(struct reading *reading);

/* The message gets the input's name in front. */
PRINTF_LIKE(3, 4) void reading_fail(struct reading *reading, int code, const char *format, ...);
/*
 * Records the result of a call that can fail only for lack of memory. Returns true if nothing has
 * failed so far.
 */
bool reading_ok(struct reading *reading, int result);

/* Zeroed memory, or NULL. */
void *reading_calloc(struct reading *reading, size_t count, size_t size);
/* Like map_insert(), but never returns NULL. */
struct map_entry *reading_slot(struct reading *reading, struct map *map, u64 key);
/* Numbers keys from 1, in order of first appearance. 0 after a failure. */
u32 reading_number(struct reading *reading, struct intern *table, const void *key, size_t size);

/* Equal strings get equal ids, and the empty one 0. */
u32 reading_string(struct reading *reading, ProtobufCBinaryData bytes);
/* The id of a string, or 0 if the trace has none like it. */
u32 reading_find_string(const struct reading *reading, const char *text, size_t size);
const char *reading_text(const struct reading *reading, u32 string);
size_t reading_text_size(const struct reading *reading, u32 string);

bool reading_wants_process(const struct reading *reading, u32 pid);
bool reading_is_in_range(const struct reading *reading, s64 time);
/* Whether a dump is in the range, and among the timestamps. */
bool reading_wants_time(const struct reading *reading, s64 time);

void reading_note(struct reading *reading, enum flaw flaw, u64 count);
void reading_warn_of_flaws(const struct reading *reading);

static inline s64 add_saturating(s64 sum, u64 more)
{
	return __builtin_add_overflow(sum, more, &sum) ? INT64_MAX : sum;
}
