/*
 * The children that the processes of -p had at the start, which are not sampled without
 * --descendants. A server's first process often does nothing but wait for them.
 */
#pragma once

#include <stdio.h>

#include "base/vec.h"
#include "capture/target.h"

/* A process, and the CPU time of all its family: at the start, and the most seen since. */
struct child {
	u32 pid;
	u64 first_ns, last_ns;
};

/* Starts as all zeroes. Whatever cannot be read is left out, since all this is only for a hint. */
struct children {
	const struct target *target;
	VEC(struct child) list;
	struct child own; /* the target's processes themselves */
	u64 next_look_ns;
};

/* Finds none unless the target is -p alone. */
void children_start(struct children *children, const struct target *target);
void children_free(struct children *children);

void children_measure(struct children *children);
/* The same, ever more rarely. It serves for children that will be gone at the end. */
void children_watch(struct children *children, u64 elapsed_ns);

/* Whether they have run for longer than the target has. */
bool children_are_busy(const struct children *children);
/* `words` is the command line from the command's name on, and ends with NULL. */
void children_print_hint(FILE *out, const struct children *children, const char *const *words);
