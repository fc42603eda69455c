/* The working memory of the walker of V8's frames. */
#pragma once

#include "bpf/runtimes/node/types.h"
#include "bpf/script_types.h"

#define NO_SCRIPT (~0ULL)
#define BLOCK_BYTES 1024
#define MODULE_WORDS 32
#define PLACE_BITS 4
#define START_BITS 12
#define MAP_BITS 7

/* How far the walker can trust that the cursor's pc and frame pointer belong together. */
enum certainty {
	FRAME_SURE,
	FRAME_FIRST,   /* the stretch's innermost code may have no frame of its own */
	FRAME_SEEKING, /* it has none, and the stack is being searched for its return address */
	FRAME_GUESSED, /* the pc comes from that search */
	FRAME_BLIND,   /* the search has failed */
};

/* Where a process's threads have the pointer to their isolate. */
struct isolate_place {
	__u64 seed;
	__u32 module, word;
};

/* The compiled code that was found last. */
struct node_code {
	__u64 object, start, size, deopt;
	enum node_tier tier;
};

struct known_map {
	__u64 map, seed, type;
};

struct walker_state {
	/* Of the thread. */
	__u64 isolate, entry_fp;
	/* An isolate may have a copy of the builtins, and also run those of the first isolate. */
	__u64 own_builtins, shared_builtins;
	/* Of the next stretch. See node_layout. Below exit_sp, all frames are native. */
	__u64 exit_fp, exit_sp, call_fp, call_pc;
	bool running; /* there is a next stretch */

	enum certainty certainty;
	__u64 slot, link; /* where that search goes on */
	__u64 pc;	  /* whose code is being searched for */
	bool found;
	struct node_code code;
	/* The function that was read last. */
	struct node_reference reference;
	__u64 function_data;
	/* The script that this sample has read last. A function's caller often has the same. */
	__u64 script, source;
	__u32 script_id;
	/* The interpreter's registers, until the innermost frame has been added. */
	__u64 leaf_bytecode, leaf_offset;

	__u32 module, next_word, modules_left;
	__u64 modules[MODULE_WORDS];
	__u64 word; /* of small reads, which would otherwise use up the program's stack */
	__u8 object[FIELD_REACH + 8] __attribute__((aligned(8)));
	__u64 block[BLOCK_BYTES / 8];

	/* Hints, which are checked before they are believed. */
	struct isolate_place places[1 << PLACE_BITS];
	__u64 starts[1 << START_BITS]; /* of code, by a hash of an address in it */
	/* The maps of V8's own types are read-only. */
	struct known_map maps[1 << MAP_BITS];
};
