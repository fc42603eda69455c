/* The working memory of the walker of Perl's frames. */
#pragma once

#include "bpf/named_code_state.h"
#include "bpf/runtimes/perl/types.h"
#include "bpf/script_types.h"

#define CONTEXT_WINDOW 8

struct perl_walk {
	__u64 statement;      /* that the next frame is running */
	__u64 file_statement; /* that of the last file or string that was found being run */
	__u64 skipped_caller; /* the statement that has called the skipped sub, perhaps long ago */
	__u32 unread;	      /* the contexts of this stack that are below the window */
	__u32 in_window;      /* and those in it that are still to come */
	bool in_main;	      /* the last context was a block, as is that of the main program */
	bool skipped;	      /* the innermost sub was not the one that is running */
};

struct walker_state {
	struct perl_walk walk;
	struct perl_place place;
	struct perl_stack_info stack;
	struct perl_context contexts[CONTEXT_WINDOW];
	struct perl_statement statement;
	struct perl_value value;
	struct perl_sub_body sub;
	struct perl_glob_body glob;
	struct perl_hash_extras extras;
	struct perl_op_slot slot;
	struct naming naming;
};
