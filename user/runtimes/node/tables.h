/* Decodes V8's tables that lead from an offset in some code back to the source. */
#pragma once

#include "base/cursor.h"
#include "bpf/runtimes/node/types.h"

#define NODE_MAX_FRAMES 32

/* A place in the source, as V8 packs it. */
struct node_position {
	s32 offset;   /* in characters, or -1 */
	s32 inlining; /* the index of the inlined call that it is in, or -1 */
};

struct node_position node_position_unpack(u64 packed);

/* Goes through a table of positions. It starts as node_positions_begin() makes it. */
struct node_positions {
	struct cursor table;
	u32 flag_bits;
	s64 code_offset;
	u64 packed;
};

struct node_positions node_positions_begin(struct cursor table, const struct node_layout *layout);
/* Moves to the next entry. False at the end. */
bool node_positions_next(struct node_positions *positions);
/* The offset in the source of this offset in the code, or -1. */
s32 node_positions_find(struct node_positions positions, s64 code_offset);

/*
 * The size of the next bytecode, which is passed over; or 0. `sizes` has a row of `count` for each
 * width of operands.
 */
u32 node_bytecode_skip(struct cursor *bytecodes, const u8 *sizes, u32 count);

/* A call in Maglev's code. */
struct node_call {
	u32 return_offset;
	u32 exit_offset; /* where it returns to instead, once the code has been given up */
	s32 deopt_index; /* or -1 */
};

/* Goes through Maglev's table of calls. */
struct node_calls {
	struct cursor entries;
	u32 count, pc_size, index_size, registers_size;
};

struct node_calls node_calls_begin(struct cursor table);
bool node_calls_next(struct node_calls *calls, struct node_call *call);

/* A frame of the interpreter that optimised code stands for. */
struct node_frame {
	s32 bytecode_offset;
	u32 literal; /* the index of its shared object */
};

/*
 * Lists the frames, outermost first, that V8 13.6 or 14.6 would make by the translation at `start`.
 * Gives their number, or 0 if it is damaged.
 */
u32 node_translation_frames(struct cursor translations, u32 start,
			    struct node_frame frames[NODE_MAX_FRAMES]);
