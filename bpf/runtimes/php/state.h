/* The working memory of the walker of PHP's frames. */
#pragma once

#include "bpf/named_code_state.h"
#include "bpf/runtimes/php/types.h"
#include "bpf/script_types.h"

struct php_walk {
	__u64 globals;
	__u64 next;	   /* the frame that comes next */
	__u64 register_op; /* what may be the innermost frame's op; 0 after that frame */
	bool entered;	   /* the last frame was entered from C, so its group is about to end */
	bool outside;	   /* the walk has left the running fiber, and so the native stack */
	__u32 scripted;	   /* the number of frames up to the last one that is not built in */

	/* While the generators that delegate to the running one are listed, and then added. */
	__u64 generator;
	__u32 listed, unadded;

	__u64 function_address, function_id; /* of the one in `function` */
};

struct walker_state {
	struct php_walk walk;
	struct php_frame frame;
	__u8 function[FIELD_REACH + 8];
	__u64 delegators[MAX_SCRIPT_FRAMES]; /* their frames; the innermost, if there are more */
	struct naming naming;
};
