/* An answer in memory, with its parts; and reading one safely. */
#pragma once

#include "server/protocol.h"
#include "unwind/rows.h"

/* Starts as all zeroes. */
struct reply {
	struct answer answer;
	void *parts[PART_COUNT]; /* from malloc */
};

/* Frees the parts. */
void reply_clear(struct reply *reply);

/*
 * Whether every size, index and code in the reply is within bounds. The server has read files that
 * anyone can write, so its caller checks this before it uses the functions below.
 */
bool reply_is_sound(const struct reply *reply, const struct request *request);

/* Fills `lines` for the address at `index` in the request. Their strings stay the reply's. */
void reply_get_lines(const struct reply *reply, size_t index, struct source_lines *lines);

/* Moves the rows and rules out of the reply. */
struct unwind_table reply_take_table(struct reply *reply);
