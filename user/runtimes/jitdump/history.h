/*
 * Which code lay at an address at a given time. A compiler says when it puts code somewhere, but
 * not when it frees it, so code stays until other code covers it. A history starts as all zeroes.
 */
#pragma once

#include "base/vec.h"
#include "profile/event.h"

#define HISTORY_MAX_CHANGES (1U << 20)

enum change_kind {
	CHANGE_LOADED,
	CHANGE_MOVED_OUT,
	CHANGE_MOVED_IN,
};

/* Something that happened to a range of addresses. */
struct change {
	u64 start, time;
	u32 size; /* not 0, and the range does not wrap */
	u32 kind;
	/* Offsets in the file: of its record, and of the record with the code's lines or 0. */
	u32 record, lines;
};

struct history {
	VEC(struct change) changes;
	size_t indexed; /* how many of them can be found */
	VEC(struct history_block) blocks;
	u32 levels; /* a bit for each power of two to which some size rounds down */
	struct history_memo *memos;
	bool has_reuse;
	size_t without_reuse; /* how many changes there were when none was found */
};

enum verdict {
	VERDICT_NONE, /* no code is known to have been there */
	VERDICT_FOUND,
	VERDICT_UNSURE, /* the code was replaced during the span */
};

/*
 * Changes must come in the order of their records, and their times must not decrease. They can be
 * found after history_index(). Both give 0 or a negative code.
 */
int history_add(struct history *history, struct change change);
int history_index(struct history *history);

/* `found` is valid until the next change is added. */
enum verdict history_find(struct history *history, u64 address, struct time_span when,
			  const struct change **found);
/* The last change at `address` whose record comes before that of `later`, or NULL. */
const struct change *history_before(const struct history *history, u64 address,
				    const struct change *later);
/* Whether some code starts where other code was. */
bool history_has_reuse(struct history *history);

size_t history_memory(const struct history *history);
void history_free(struct history *history);
