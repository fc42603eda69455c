/* What BPF and user space both know of V8, the engine of Node.js. */
#pragma once

#include <linux/types.h>

/* A pointer to an object has its lowest bit set. A small integer is in a word's upper half. */
#define V8_TAG 1
#define V8_INTEGER_SHIFT 32

/* The offsets that all known versions share. An object starts with a pointer to its map. */
#define V8_MAP_TYPE 12
#define V8_ARRAY_LENGTH 8
#define V8_ARRAY_ITEMS 16
#define V8_STRING_LENGTH 12
#define V8_SHARED_DATA 8 /* the function's bytecode, or Sparkplug's code */
#define V8_WRAPPER_SHARED 8
#define V8_SCRIPT_SOURCE 8
#define V8_SCRIPT_KIND 48
#define V8_SCRIPT_ID 64
#define V8_DEBUG_SCRIPT 24
#define V8_STREAM_CODE 8
#define V8_CODE_START 40

#define V8_CODE_KIND_MASK 15
#define V8_WASM_SCRIPT 3

#define NODE_MAX_TLS_SIZE 1024
#define NODE_WIDTHS 3 /* of the operands of a bytecode */
#define NODE_MAX_BYTECODES 256

/* The kinds of compiled JavaScript, counted from Sparkplug's. */
enum node_tier {
	NODE_SPARKPLUG,
	NODE_MAGLEV,
	NODE_TURBOFAN,
	NODE_OTHER_CODE,
};

/*
 * One build of V8. All closures of a function have one *shared* object, with its name, script and
 * bytecode. Machine code is in a *stream*, and is described by a *code* object. Optimised code has
 * an array of what is needed to undo the optimisation, its *deopt* data.
 */
struct node_layout {
	/* These addresses are as linked. */
	__u64 builtins, builtins_size; /* the machine code that is part of V8 itself */
	__u64 text_size;
	__u64 bytecode_sizes; /* a row for each width of operands; or 0 */
	__u32 bytecode_count;
	__u32 tls_offset, tls_size; /* where the pointer to the thread's isolate is looked for */
	__u32 major;		    /* of Node.js */
	struct {
		__u16 shared, script, scope, bytecode, code, stream;
	} types;
	__u8 sparkplug_kind, wasm_frame;

	struct {
		__u16 self;		/* points to the isolate */
		__u16 builtins;		/* the first one, in the isolate's own copy if it has one */
		__u16 entry_fp;		/* the outermost frame, or 0 while no JavaScript runs */
		__u16 exit_fp;		/* the frame that has called V8's C++, or 0 */
		__u16 call_fp, call_pc; /* the frame that has called a plain C function, or 0 */
		__u16 entry_saves_call;
	} isolate;
	__u8 closure_shared;
	struct {
		__u8 scope, script, number;
	} shared;
	struct {
		__u8 positions, start;
	} bytecode;
	struct {
		__u8 data, positions, kind, size;
	} code;
	__u8 stream_start;
	/* Indexes. */
	struct {
		__u8 literals, serial, shared, inlinings;
		__u8 wraps_shared;
	} deopt;
	__u8 scope_has_header; /* its flags are no integer, and its place in the source follows */
	__u8 position_flag_bits;
};

/* Tells one function from all others that may come to have its address. */
struct node_stamp {
	__u32 script_id; /* counts up in each isolate */
	__u32 number;	 /* within the script */
	__u32 source_length;
	__u32 thread; /* each has an isolate of its own */
};

enum node_reference_kind {
	NODE_BYTECODE,
	NODE_BASELINE,
	NODE_OPTIMISED,
};

/*
 * What BPF sends in place of code. A frame's position is one more than its offset in the bytecode
 * or in the machine code, or 0 if that is not known.
 */
struct node_reference {
	__u64 shared;
	__u64 code;   /* only for NODE_OPTIMISED */
	__u32 serial; /* likewise: it counts an isolate's optimisations */
	__u32 kind;
	struct node_stamp stamp;
};
