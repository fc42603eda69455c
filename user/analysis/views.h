/*
 * The three views of a stack that has script frames. "Above" means nearer to the root.
 *
 *   all     every frame
 *   script  without the interpreter's own native frames above a script frame
 *   native  without the script frames
 *
 * Neither of them empties a stack, or takes away its [truncated] mark.
 */
#pragma once

#include "profile/profile.h"

enum frame_view {
	FRAMES_UNSET, /* an output chooses its own default; elsewhere it is the same as all */
	FRAMES_ALL,
	FRAMES_SCRIPT,
	FRAMES_NATIVE,
};

/* Parses the value of --frames. A failure is a usage error. */
int frame_view_parse(const char *text, enum frame_view *view, struct ktally_error *err);
const char *frame_view_name(enum frame_view view);

static inline bool frame_view_omits(enum frame_view view)
{
	return view == FRAMES_SCRIPT || view == FRAMES_NATIVE;
}

/* Applies views to the stacks of one profile. */
struct views;

/* Borrows the profile, which must get no further stacks. NULL when memory has run out. */
struct views *views_new(const struct profile *profile);
/* Accepts NULL. */
void views_free(struct views *views);

/* The frames of a stack that a view shows, leaf first. They are valid until the next call. */
const u32 *views_stack(struct views *views, enum frame_view view, u32 stack, size_t *depth);
/*
 * For each frame of a stack, the view that leaves it out, or FRAMES_ALL if none does. The array is
 * valid until the next call.
 */
const enum frame_view *views_omitting(struct views *views, u32 stack);
