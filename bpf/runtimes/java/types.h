/* What the walker of HotSpot's frames and user space both need to know. */
#pragma once

#include <linux/types.h>
#include <stdbool.h>

#define JAVA_MAX_HEAPS 3
/* No field that is read lies further into a blob of code, or into a ConstMethod. */
#define JAVA_BLOB_REACH 512
#define JAVA_METHOD_REACH 64

/* A part of the code cache. Its map has a byte for each segment, which leads to a blob's start. */
struct java_heap {
	__u64 start, end, map;
};

/* A place within a blob. Some versions keep its address, and others its distance from the blob. */
struct java_place {
	__u16 offset; /* of the field */
	__u16 width;  /* 8 for an address; 0 if this version has no such field */
};

/* One running JVM: the addresses of its parts, and the offsets of fields in its classes. */
struct java_process {
	struct java_heap heaps[JAVA_MAX_HEAPS];
	__u64 interpreter_start, interpreter_end;
	__u64 library_start, library_size; /* of libjvm's code */
	__u64 call_stub_return; /* where the outermost frame of each run of Java frames returns */
	__u64 symbol_mask;	/* all of a Symbol's first word but its use count */
	__u16 segment_shift;

	__u16 block_size, block_used; /* the header that comes before each blob */
	struct {
		__u16 read_size; /* from the block's start, enough for all of these */
		__u16 name, header_size, frame_size;
		struct java_place code;
		/* The rest is only in an nmethod: the code of a compiled method. */
		__u16 nmethod_size;
		__u16 method, compile_id, original_pc, stubs, frame_complete;
		struct java_place deopt_handler, deopt_mh_handler;
	} blob;
	struct {
		__u16 const_method, pool, code_size, name_index, flags, header_size;
		__u16 pool_size, pool_class, class_name;
	} method;
	struct {
		__u16 anchor, stack_base, stack_size;
		__u16 wrapper_anchor; /* in a JavaCallWrapper */
	} thread;
	__u16 major; /* the version */
};

/* A JavaFrameAnchor: the last Java frame of a thread that has called out of Java code. */
struct java_anchor {
	__u64 sp, pc, fp;
};

/*
 * A Method has no serial number, and its memory is used again once its class is unloaded. Names
 * are Symbols, and each Symbol starts with a random number, so this tells two methods apart even
 * if all their addresses are equal.
 */
struct java_method_stamp {
	__u64 const_method, pool;
	__u64 class_symbol, class_head, name_symbol, name_head;
	__u64 first_lines; /* the first bytes of the table of lines */
	__u64 code_size;
};

#define JAVA_HAS_LINES 1   /* in a ConstMethod's flags */
#define JAVA_LONG_STEP 255 /* starts an entry of three or more bytes in a table of lines */

/* Of four bytes from the start of a table of lines, keeps those that surely belong to it. */
static inline __u32 java_first_lines(__u32 bytes)
{
	return (__u8)bytes == JAVA_LONG_STEP ? bytes : (__u16)bytes;
}

enum java_code_kind {
	JAVA_INTERPRETED, /* a frame's position is its bytecode index plus 1, or 0 */
	JAVA_COMPILED,	  /* one instruction of an nmethod */
	JAVA_STUB,	  /* one instruction of any other blob */
};

/* What BPF sends for a piece of code. User space reads the names from the process. */
struct java_reference {
	__u32 kind;
	__u32 compile_id; /* the stamp of an nmethod */
	__u64 address;	  /* of the Method, or of the blob */
	__u64 pc;
	__u64 owner; /* an nmethod's Method, or the name of another blob */
	struct java_method_stamp stamp;
};
