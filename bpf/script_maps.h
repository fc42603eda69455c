/*
 * The maps and working memory that only the programs with a walker have. The runtime has defined
 * `struct walker_state` before it includes this.
 */
#pragma once

#define WITH_SCRIPTS

#include "bpf/compat.h"
#include "bpf/script_types.h"

#define CODE_SLOTS 65536
#define TEXT_REACH 1024
#define MEMO_BITS 8

/* The hash of an object's contents. Frames hold on to their objects, so it holds for one sample. */
struct memo {
	__u64 address, hash;
	__u64 time;   /* of that sample */
	__u64 period; /* of a code object: one more than the period in which user space had this
			 hash */
};

/* The walk of a runtime's frames on the native stack. See stretches.h. */
struct stretch_walk {
	/* The frame that comes next. The pc of a caller is its return address less one. */
	struct unwind_state cursor;
	bool at_leaf;  /* the cursor is where the sample interrupted the thread */
	bool crossing; /* the cursor is within a stretch */
	bool finding;  /* the native walk has stopped short of the root */
	__u32 first;   /* the index of the stretch's first script frame */
};

struct script_scratch {
	struct script_layout layout;
	struct script_process process;
	__u64 bias;    /* add it to an address in the runtime's binary */
	bool has_bias; /* false while a runtime in a library is only guessed at */
	__u64 seed;    /* of the process's code ids */
	__u64 hash;
	__u32 code_bytes; /* that this sample has sent */
	__u32 next_script, next_native, native_depth;
	struct stretch_walk stretch;
	struct walker_state
		walker; /* it outlasts a sample, but the next may be another process's */
	struct memo memos[1 << MEMO_BITS];
	__u8 text[2 * TEXT_REACH] __attribute__((aligned(8)));
	/* The ring takes each record in one piece with what follows it. */
	struct script_record record;
	struct script_frame frames[MAX_SCRIPT_FRAMES];
	struct code_record code;
	__u8 code_body[MAX_SCRIPT_CODE_SIZE];
};

/* As many as there are of `scratches`. */
ARRAY_MAP(script_scratches, struct script_scratch, 1, 0);
ARRAY_MAP(layouts, struct script_layout, LAYOUT_SLOTS, 0);
/* The code ids that user space has. One that is pushed out is merely sent again. */
ARRAY_MAP(code_ids, __u64, CODE_SLOTS, 0);
