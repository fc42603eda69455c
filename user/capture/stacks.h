/* The frames behind the stack ids that the kernel counts by. Deferred walks are finished here. */
#pragma once

#include "capture/live.h"

struct stacks;

struct stack {
	u32 generation; /* the last one that needs it */
	u32 depth;
	enum stack_end end;
	u64 frames[];
};

/* `tables` is NULL if BPF does not use any. */
struct stacks *stacks_new(struct live *live, struct unwind_cache *cache, struct tables *tables);
void stacks_free(struct stacks *stacks);

/* Takes any of the three kinds of stack record. The live view must be at the record's time. */
int stacks_define(struct stacks *stacks, const struct stack_record *record,
		  struct ktally_error *err);

/* Keeps the stack until `generation` has expired. NULL if `id` is 0 or unknown. */
const struct stack *stacks_use(struct stacks *stacks, u64 id, u32 generation);

/* Frees the stacks that only generations before this one needed. */
void stacks_expire(struct stacks *stacks, u32 generation);
