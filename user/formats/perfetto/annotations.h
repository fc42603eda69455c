/* Tags that tell how Android's runtime ran a frame, and which frames are the runtime's own. */
#pragma once

#include "base/util.h"

/* The role of a frame, judged without looking at its callers. */
enum frame_role {
	ROLE_NATIVE,
	ROLE_TRAMPOLINE,
	ROLE_JIT,
	ROLE_INTERPRETED,
	ROLE_AOT,
	ROLE_RUNTIME,
	ROLE_INTERPRETER,
};

/* What is known from the frames nearer the root. Starts as all zeroes. */
struct annotator {
	bool managed, after_trampoline;
};

/* `name` is as stored, not demangled. */
enum frame_role annotation_role(const char *path, const char *name);
/*
 * Call this for each frame of a stack, from the root. Returns the role to show, or ROLE_NATIVE for
 * none.
 */
enum frame_role annotator_step(struct annotator *annotator, enum frame_role role);
/* The tag that is appended to the frame's name. */
const char *annotation_suffix(enum frame_role role);
