/*
 * What the BPF walker of Perl's frames shares with user space and with the tests. The structures
 * are the starts of Perl's own, and are the same in every version that is read. The tests check
 * them against Perl's headers.
 */
#pragma once

#include "bpf/layout_types.h"

/* Three variables of a threaded build's interpreter. Other builds have them as globals. */
struct perl_place {
	__u64 statement;  /* PL_curcop */
	__u64 values;	  /* PL_curstack */
	__u64 stack_info; /* PL_curstackinfo */
};

/* A PERL_SI. Perl starts a new one for most calls from C. */
struct perl_stack_info {
	__u64 values, contexts, previous, next;
	__s32 top, last, top_sub, type;
};

#define PERL_STACK_SORT 3

/* A PERL_CONTEXT: a block, a loop or a call that is being run. */
struct perl_context {
	__u8 type; /* enum perl_context_type, and flags */
	__u8 unused_1[15];
	__u64 caller_statement;
	__u64 unused_2[3];
	__u64 return_op; /* none if it was called from C */
	__u64 unused_3;
	__u64 required_name; /* of an eval */
	__u64 sub;	     /* of a sub or a format */
	__u64 unused_4[3];
};

enum perl_context_type {
	PERL_CONTEXT_NULL = 0,
	PERL_CONTEXT_BLOCK = 2,
	PERL_CONTEXT_SUB = 9,
	PERL_CONTEXT_FORMAT = 10,
	PERL_CONTEXT_EVAL = 11,
	PERL_CONTEXT_DEFER = 13,
	PERL_CONTEXT_TYPE_MASK = 0xf,
	PERL_EVAL_IS_BLOCK = 0x40,
	PERL_SUB_IS_PATTERN_BLOCK = 0x80,
};

/* A COP. */
struct perl_statement {
	__u64 unused_1[4];
	__u16 op_bits;
	__u16 unused_2;
	__u32 line;
	__u64 unused_3;
	__u64 file; /* a C string in a threaded build, and otherwise a glob named "_<FILE" */
};

/* An OPSLOT. Ops are allocated from slabs, and each sub has slabs of its own. */
struct perl_op_slot {
	__u16 size, offset; /* in words */
	__u64 unused[4];
	__u16 op_bits;
};

#define PERL_OP_IS_IN_SLAB (1 << 10)
#define PERL_SLAB_HEAD 8
#define PERL_SLOT_OP 8

/* The head of any value. */
struct perl_value {
	__u64 body;
	__u32 references, flags;
	__u64 data;
};

#define PERL_HASH_HAS_EXTRAS 0x02000000

/* An XPVCV. */
struct perl_sub_body {
	__u64 unused_1[4];
	__u64 package, first_op, root_op;
	__u64 glob; /* or the name itself, if PERL_SUB_IS_NAMED */
	__u32 unused_2[7];
	__u32 flags;
};

#define PERL_SUB_IS_NAMED 0x8000
#define PERL_SUB_IS_LEXICAL 0x10000

/* An XPVGV. */
struct perl_glob_body {
	__u64 unused[4];
	__u64 name, package;
};

/* A struct xpvhv_aux. */
struct perl_hash_extras {
	__u64 name; /* if there is a count, this points to an array of names */
	__u32 unused[5];
	__s32 name_count;
};

#define PERL_HASH_LAST_BUCKET 24
#define PERL_KEY_LENGTH 4 /* names are keys of hashes */
#define PERL_KEY_TEXT 8

struct perl_layout {
	/* Without threads. */
	struct layout_variable statement, stack_info;
	/* With threads: PL_thr_key, and the offset of the perl_place in an interpreter. */
	struct layout_variable key;
	__u32 interpreter_place;
	/* Where a hash's body has its extras. Up to 5.34 it is 0: they follow the buckets. */
	__u32 hash_extras;
	__u32 slab_slots; /* the place in a slab from which the offsets of its slots count */

	/* For user space: the loops that run ops, and the functions that call subs from C. */
	struct loop_code loops[2], entries[3];
};

/* The kinds of named code. A sub has a scope and a name, and a required file has a name. */
enum perl_code_kind {
	PERL_CODE_SUB,
	PERL_CODE_MAIN,
	PERL_CODE_REQUIRE,
	PERL_CODE_EVAL,
	PERL_CODE_SORT,
	PERL_CODE_PATTERN,
	PERL_CODE_DEFER,
};
