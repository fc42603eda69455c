/* What the BPF walker of CPython's frames shares with user space. */
#pragma once

#include "bpf/layout_types.h"

/* The walker reads this much of a frame and of a code object, so all offsets lie within. */
#define PYTHON_FRAME_SIZE 112
#define PYTHON_CODE_SIZE 232
/* At most this much of the interpreter's thread-local block is searched. */
#define PYTHON_MAX_TLS_SIZE 512

/* Longer names are cut. A longer line table is left out, and its code has no lines. */
#define PYTHON_MAX_NAME_SIZE 256
#define PYTHON_MAX_FILE_SIZE 512
#define PYTHON_MAX_LINES_SIZE 16384

/* Offsets of fields in one build of CPython. A field that the version lacks has 0. */
struct python_layout {
	__u8 minor;	     /* of the version, 3.x */
	__u8 str_kind_shift; /* the first of three bits in a str's state; "compact" and "ASCII"
				follow */
	/* From 3.15: the part of the thread-local block that points to the thread's state. */
	__u16 tls_size;
	__u32 tls_offset;

	__u16 thread_id;
	__u16 thread_frame;  /* the innermost frame; but 3.11 and 3.12 have it in the cframe */
	__u16 thread_cframe; /* 3.10 to 3.12 */
	__u16 cframe_frame, cframe_previous;

	__u16 frame_previous, frame_code;
	__u16 frame_position; /* f_lasti, prev_instr or instr_ptr */
	__u16 frame_owner;    /* in 3.11: is_entry */
	__u16 frame_tlbc_index;

	__u16 code_first_line, code_version, code_file;
	__u16 code_name; /* co_qualname where there is one */
	__u16 code_lines, code_first_traceable, code_bytecode;
	__u16 code_tlbc; /* each thread's own copy of the bytecode, in free-threaded builds
			    from 3.14 */

	__u16 object_type, type_name;
	__u16 str_length, str_state, str_ascii_data, str_other_data;
	__u16 bytes_size, bytes_data;

	struct loop_code loop; /* the evaluation loop, for user space */
};

/*
 * A code object as BPF sends it: this, then its name, its file and its line table, with no padding.
 * All of it comes from the target's memory, and may be anything.
 *
 * A frame's position in the code is its instruction's index plus one, or 0 before the first. The
 * index counts bytes up to 3.9, and units of two bytes from 3.10.
 */
struct python_code {
	__u32 first_line;
	__u16 name_size, file_size, lines_size; /* in bytes */
	__u8 name_width, file_width;		/* of a character: 1 (Latin-1), 2 or 4 bytes */
	__u8 minor;
	__u8 lines_left_out; /* not the same as an empty table, which is sound up to 3.9 */
	__u8 unused[2];
};
