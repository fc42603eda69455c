/* The script stacks and code objects that BPF sends, and their merging into native stacks. */
#pragma once

#include "capture/interpreters.h"
#include "process/tracker.h"

#define MAX_MERGED_FRAMES (MAX_USER_FRAMES + MAX_SCRIPT_FRAMES)

struct scripts;

/* A finished native stack, and what is known of the process that it was taken in. */
struct native_stack {
	const u64 *frames;
	u32 depth;
	bool whole;
	/*
	 * The low half of each frame's stack pointer, and of one more, from `first_walked` on.
	 * Those are the frames that user space has walked. NULL if the walk was by frame pointers.
	 */
	const u32 *bottoms;
	u32 first_walked;
	const struct process *process;
	struct interpreter interpreter;
};

struct merged_stack {
	const u64 *frames; /* valid until the next call */
	u32 depth;
	enum script_end end;
	struct script_codes *codes; /* that its script frames are from; NULL if it has none */
};

/* Code ids may take up `code_bytes`. Frames with further ones have no names. */
struct scripts *scripts_new(struct binary_store *store, const struct interpreters *interpreters,
			    size_t code_bytes);
void scripts_free(struct scripts *scripts);

/* These give 0 or -ENOMEM. */
int scripts_define_code(struct scripts *scripts, const struct code_record *record);
int scripts_define(struct scripts *scripts, const struct script_record *record);

/* Puts the frames of the script stack `id` among the native ones, if that can be done for certain.
 */
struct merged_stack scripts_merge(struct scripts *scripts, u64 id,
				  const struct native_stack *native);

/* Frees what only generations before this one needed. */
void scripts_expire(struct scripts *scripts, u32 generation);
