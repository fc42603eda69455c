/*
 * Expands a profile's frames into the calls that a report shows: one for each function, inlined
 * ones included. A frame without a name is called `binary+0xoffset`. The offset is that of the
 * function's start, if that is known.
 */
#pragma once

#include "analysis/views.h"

/* The name of the one call that stands for an empty stack, and its number. */
#define NO_STACK_NAME "[no stack]"
#define CALLS_NO_STACK 0

struct calls;

struct call {
	/* An id for calls_name(). Ids count up from 0, and equal names have equal ids. */
	u32 name;
	u32 frame, mapping;
	u32 file, line; /* the file is a string of the profile */
	bool inlined;
};

/* Borrows the profile, which must get no further frames or names. NULL when memory has run out. */
struct calls *calls_new(const struct profile *profile);
void calls_free(struct calls *calls);

/* From now on, calls_of_stack() gives only the frames that `view` shows. Returns 0 or -ENOMEM. */
int calls_set_view(struct calls *calls, enum frame_view view);
/* Removes from every frame the calls whose name or mapping is flagged in these arrays. */
void calls_hide(struct calls *calls, const bool *by_name, const bool *by_mapping);

/*
 * Returns the frame's calls, innermost first. There is at least one, unless all are hidden. Frame 0
 * stands for the empty stack.
 */
const struct call *calls_of_frame(const struct calls *calls, u32 frame, size_t *count);
/* Leaf first, and valid until the next such call. The empty stack is one call of "[no stack]". */
const struct call *calls_of_stack(struct calls *calls, u32 stack, size_t *count);

u32 calls_name_count(const struct calls *calls);
const char *calls_name(const struct calls *calls, u32 name);
/* The name without what calls_qualify_name() has added. */
const char *calls_plain_name(const struct calls *calls, u32 name);

/* Makes the name "NAME (QUALIFIER)". Returns 0 or -ENOMEM. */
int calls_qualify_name(struct calls *calls, u32 name, const char *qualifier, u32 *qualified);
/* The calls of all frames, for changing their names. */
struct call *calls_edit(struct calls *calls, size_t *count);

/* The last part of a mapping's path; "" for no mapping. */
const char *profile_binary_name(const struct profile *profile, u32 mapping);
