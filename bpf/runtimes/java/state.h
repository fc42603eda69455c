/* The working memory of the walker of HotSpot's frames. */
#pragma once

#include "bpf/runtimes/java/types.h"
#include "bpf/script_types.h"

#define MAX_GUESSES 8
#define HINT_BITS 11
#define KEY_WORDS 64
/* The machine code that is read around a leaf. */
#define CODE_BEFORE 32
#define CODE_AFTER 64

/* A blob of code: a compiled method, a stub, or the interpreter. */
struct java_blob {
	__u64 address, code;
	__u64 owner;	  /* an nmethod's Method, or the name of another blob */
	__u32 frame_size; /* in bytes, with the return address; 0 if it has none or does not say */
	__u32 compile_id;
	bool is_nmethod;
};

/* Where an address was last found. It saves reading the heap's map. */
struct java_hint {
	__u64 pc, blob, id;
};

/* A frame that may be the caller. */
struct java_guess {
	__u64 return_address, sp, fp;
	bool follows_call; /* believe it only if a call comes before that address */
};

/* When a frame's size is in doubt, some guesses are tried, and then the words of the stack. */
struct java_search {
	struct java_guess guesses[MAX_GUESSES], guess;
	__u32 count, next;
	__u64 slot, end;
	bool saves_fp; /* the frame is known to have the caller's frame pointer at its top */
	bool active;
};

struct walker_state {
	struct java_blob blob;
	struct java_search search;
	bool is_exact; /* the cursor's frame has called a Java method, and so has its usual size */
	/* One more than the frames that came before the stretch's first guess; or 0. */
	__u32 sure_depth;
	bool called; /* a call stub has been passed, and has left the next anchor here */
	struct java_anchor anchor;
	struct java_reference reference;
	__u64 word; /* of small reads, which would otherwise use up the program's stack */
	__u64 keys[KEY_WORDS];
	__u32 next_key;
	__u64 map_address; /* of the walk back through a heap's map */
	__u8 map_byte;
	__u8 code[2 * (CODE_BEFORE + CODE_AFTER)];
	__u8 method_bytes[JAVA_METHOD_REACH + 8] __attribute__((aligned(8)));
	__u8 blob_bytes[JAVA_BLOB_REACH + 8];
	struct java_hint hints[1 << HINT_BITS];
};
