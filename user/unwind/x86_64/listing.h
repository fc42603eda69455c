/* Machine code as a list of instructions, linked by their jumps and calls. Starts as all zeroes. */
#pragma once

#include "unwind/builder.h"
#include "unwind/x86_64/restore.h"

#define NO_NODE UINT32_MAX
/* The most instructions that are analysed together. */
#define MAX_NODES (1U << 20)
/* And the most bytes, apart from the end of the last instruction. */
#define MAX_LISTED_CODE (4U << 20)
#define RECENT_TARGET_BITS 10

struct node {
	struct x86_instruction instruction;
	u32 offset;
	u32 target;		/* the node that it jumps or branches to, or calls */
	struct restore restore; /* how the function returns from here */
	u32 frame : 24;		/* for flow.c; 0 until a path has reached the node */
	u32 falls_through : 1;	/* into the next node */
	u32 is_called : 1;	/* a function starts here */
	u32 is_referenced : 1;	/* some code takes its address */
	u32 is_join : 1;	/* it can be reached from elsewhere than the node before */
	u32 is_padding : 1;	/* filler that the code before it does not run into */
	u32 is_retpoline : 1;	/* a call that only serves as a jump */
	u32 ends_probe : 1;	/* it falls through only if rsp equals `instruction.base` */
};

struct listing {
	VEC(struct node) nodes;		     /* by offset */
	u32 size;			     /* of their code */
	u32 recent[1 << RECENT_TARGET_BITS]; /* the nodes of recent targets, by a hash of the offset
					      */
	bool is_full;
	int status;
};

/*
 * Decodes the code at the file offsets [start, end), which lie beyond all that came before. Gives
 * the offset that it got to, which is less than `end` if the listing has become full.
 */
u32 listing_add(struct listing *listing, const u8 *code, u32 start, u32 end);

/* Links and marks the nodes. `builder` knows the code around, into which this code may jump. */
void listing_link(struct listing *listing, const struct table_builder *builder);

/* The index of the first node at or beyond `offset`. */
u32 listing_find(const struct listing *listing, u32 offset);

/* Where the node jumps or branches to, or NULL. */
static inline struct node *listing_target(const struct listing *listing, const struct node *node)
{
	return node->target == NO_NODE || node->instruction.operation == X86_CALL
		       ? NULL
		       : &listing->nodes.items[node->target];
}

/* The node that runs next unless this one branches, or NULL. */
static inline struct node *listing_next(const struct listing *listing, struct node *node)
{
	if (node->falls_through)
		return node + 1;
	return node->instruction.operation == X86_JUMP || node->is_retpoline
		       ? listing_target(listing, node)
		       : NULL;
}

static inline bool node_is_filler(const struct node *node)
{
	return node->instruction.operation == X86_NOP || node->instruction.operation == X86_TRAP;
}

/* What the way out of a stack probe's loop amounts to: rsp has become equal to the limit. */
static inline struct x86_instruction node_probe_exit(const struct node *node)
{
	return (struct x86_instruction){ .operation = X86_ADDRESS,
					 .reg = DWARF_SP,
					 .base = node->instruction.base,
					 .writes = X86_BIT(DWARF_SP) };
}

/* Whether the code at `node` is "push %rbp; mov %rsp, %rbp". */
bool listing_sets_frame_pointer(const struct listing *listing, struct node *node);
