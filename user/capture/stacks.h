/* The frames behind the stack ids that the kernel counts by. Deferred walks are finished here. */
#pragma once

#include "capture/live.h"
#include "capture/scripts.h"

struct stacks;

struct stack {
	u64 id;
	size_t place;	/* in the list of all */
	u32 generation; /* the last one that needs it */
	u32 depth;
	enum stack_end end; /* STACK_CONTINUES, and no frames, while its walk waits for a table */
	enum script_end script_end;
	struct script_codes *codes; /* in which it holds the code of its script frames; or NULL */
	u64 frames[];
};

struct stacks_parts {
	struct binary_store *store;
	struct live *live;
	struct tables *tables; /* NULL if BPF does not use any */
	struct interpreters *interpreters;
	struct scripts *scripts;
	size_t parking_bytes; /* that waiting walks may take up */
};

struct stacks *stacks_new(const struct stacks_parts *parts);
void stacks_free(struct stacks *stacks);

/* Takes any of the three kinds of stack record. The live view must be at the record's time. */
int stacks_define(struct stacks *stacks, const struct stack_record *record,
		  struct ktally_error *err);

/*
 * Goes on with some of the walks whose tables have come, and cuts those from before `deadline`. It
 * does only a few at a time, so that the rings are read in between.
 */
int stacks_resume(struct stacks *stacks, u64 deadline, struct ktally_error *err);
bool stacks_can_resume(const struct stacks *stacks);
/* The time of the oldest walk that is not finished; UINT64_MAX if there is none. */
u64 stacks_oldest_waiting(const struct stacks *stacks);

/* Keeps the stack until `generation` has expired. NULL if `id` is 0 or unknown. */
const struct stack *stacks_use(struct stacks *stacks, u64 id, u32 generation);

/* Frees the stacks that only generations before this one needed. */
void stacks_expire(struct stacks *stacks, u32 generation);
