/* The working memory of the walker of CPython's frames. */
#pragma once

#include "bpf/runtimes/python/types.h"
#include "bpf/script_types.h"

#define SEARCH_WORDS 64
#define FRAME_WINDOW 1024

struct python_walk {
	__u64 frame;
	/* 3.10 and 3.11: the frame's cframe, the one around that, and the frame that runs there. */
	__u64 cframe, outer_cframe, outer_frame, next_cframe;
	__u64 code_type; /* the address of PyCode_Type, once it has been seen */
	__u64 last_code, last_id;
	__u32 frame_size, code_size;
	__u64 window_start, window_end;
	__u64 strays; /* frames in a row that were far from the window */
	__u8 frame_bytes[FIELD_REACH + 8], code_bytes[FIELD_REACH + 8];
	__u8 window[FRAME_WINDOW + FIELD_REACH];
	/* These two outlast a walk: PyCode_Type in the process whose code ids have this seed. */
	__u64 known_seed, known_type;
};

/* The search for a pointer to a thread's state, among blocks of words. */
struct thread_search {
	__u64 self; /* what pthread_self() gives */
	__u32 block, word, word_count;
	__u64 modules[SEARCH_WORDS], words[SEARCH_WORDS];
};

struct walker_state {
	struct thread_search search;
	struct python_walk python;
};
