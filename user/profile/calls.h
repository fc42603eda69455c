/*
 * A profile's frames as people read them: one call for each function of a frame, inlined ones
 * included, each with a name. A frame that has none is called `binary+0xoffset`, by
 * the start of its function where that is known.
 */
#pragma once

#include "profile/profile.h"

/* The name of the one call that stands for an empty stack, and its number. */
#define NO_STACK_NAME "[no stack]"
#define CALLS_NO_STACK 0

struct calls;

struct call {
	u32 name; /* for calls_name(); dense from 0, and equal where the text is equal */
	u32 mapping;
	u32 file, line; /* the file is a string of the profile */
	bool inlined;
};

/* Borrows the profile, which must get no further frames or names. NULL when memory has run out. */
struct calls *calls_new(const struct profile *profile);
void calls_free(struct calls *calls);

/* Takes the calls with a flagged name or mapping out of all frames. */
void calls_hide(struct calls *calls, const bool *by_name, const bool *by_mapping);

/* Innermost first; at least one, unless they were hidden. Frame 0 is the empty stack. */
const struct call *calls_of_frame(const struct calls *calls, u32 frame, size_t *count);
/* Leaf first, and valid until the next such call. The empty stack is one call of "[no stack]". */
const struct call *calls_of_stack(struct calls *calls, u32 stack, size_t *count);

u32 calls_name_count(const struct calls *calls);
const char *calls_name(const struct calls *calls, u32 name);

/* The last part of a mapping's path; "" for no mapping. */
const char *profile_binary_name(const struct profile *profile, u32 mapping);
