/* The working memory of the walker of Ruby's frames. */
#pragma once

#include "bpf/rows.h"
#include "bpf/runtimes/ruby/types.h"
#include "bpf/script_types.h"

#define RUBY_PROCESS_SLOTS 64
#define RUBY_SHAPE_SLOTS 256
#define RUBY_SITE_SLOTS 1024
#define RUBY_FRAME_WINDOW 1024
#define RUBY_SLOT_WORDS 5 /* the smallest object on Ruby's heap */

/* The instance variables in which 3.1 and 3.2 keep what later versions have fields for. */
enum ruby_hidden {
	RUBY_HIDDEN_NAME,     /* __classpath__ */
	RUBY_HIDDEN_ATTACHED, /* __attached__ */
	RUBY_HIDDEN_COUNT,
};

/* What this CPU has found out about a process. What it has yet to find is 0. */
struct ruby_process {
	__u64 seed; /* tells whose it is */
	/* The pointer to a thread's context: the word of the table of modules, and where in that.
	 */
	__u32 module, offset;
	__u64 symbols;			 /* the address of the pointer to the array of names */
	__u32 hidden[RUBY_HIDDEN_COUNT]; /* their serial numbers */
};

/* In 3.2: where classes of one shape have a hidden variable. A shape never changes. */
struct ruby_shape {
	__u64 key;
	__u64 index;
};

/* What has been read for one instruction of one definition of a method. */
struct ruby_site {
	__u64 key;
	__u64 code_hash;
	__u32 line;
};

/* The search for a thread's execution context. */
struct ruby_search {
	__u64 modules;
	__u32 module, word, word_count;
	__u64 words[RUBY_MAX_TLS_SIZE / 8];
};

/* The search for a hidden variable, along a table or up a chain of shapes. */
struct ruby_lookup {
	__u64 at, end, shapes;
	__u32 serial;
	__u64 result;
};

/* The method or block of the frame at hand. A part that it lacks has 0. */
struct ruby_method {
	__u64 strings[RUBY_PARTS], hashes[RUBY_PARTS];
	__u64 owner;   /* the class, whose name is found only when it is needed */
	__u64 name_id; /* of a method in C, whose label is found in the same way */
	__u64 definition;
	__u64 code_hash; /* of all but the owner */
	__s32 first_line;
	bool singleton;
	bool is_file; /* the code is a whole file's */
};

struct walker_state {
	__u64 frame, frames_end, window_start, window_end;
	__u64 tag, thread;
	__u64 pc, iseq; /* of the frame at hand */
	__u32 line;
	__u64 last_iseq;   /* whose body has been read */
	__u32 rescue_line; /* if `in_rescue` */
	bool in_rescue;	   /* the last frame was a rescue or ensure clause of the next */
	__u32 last_group;  /* the depth at which one last ended */

	struct ruby_process process;
	struct unwind_state registers; /* of the thread, where it was interrupted */
	struct ruby_method method;
	struct ruby_search search;
	struct ruby_lookup lookup;
	__u64 object[RUBY_SLOT_WORDS];
	__u64 env[3];
	__u8 bytes[FIELD_REACH + 24], body[FIELD_REACH + 32];
	__u8 window[RUBY_FRAME_WINDOW + 64];

	/* These outlast a walk. */
	struct ruby_process processes[RUBY_PROCESS_SLOTS];
	struct ruby_shape shapes[RUBY_SHAPE_SLOTS];
	struct ruby_site sites[RUBY_SITE_SLOTS];
};
