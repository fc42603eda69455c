/*
 * What the binary server is asked, and what it answers. Requests and answers are plain data with no
 * pointers, so that they can cross from one process to another. Two things travel beside a request:
 * a descriptor with REQUEST_OPEN, and an array of addresses with REQUEST_NAMES. An answer is
 * followed by up to three flat arrays, its parts.
 */
#pragma once

#include "binaries/elf_file.h"
#include "binaries/stamp.h"
#include "profile/event.h"
#include "runtimes/runtime.h"

#define MAX_REQUEST_ADDRESSES 16384

enum request_type {
	REQUEST_OPEN,	    /* gives the identity, with PART_SEGMENTS */
	REQUEST_TABLE,	    /* gives PART_ROWS and PART_RULES */
	REQUEST_NAMES,	    /* gives PART_RESULTS, PART_LINES and PART_TEXT */
	REQUEST_DROP_DWARF, /* frees what is largest, and keeps the answers that came from it */
	REQUEST_CLOSE,
};

enum open_flag {
	OPEN_BRIEFLY = 1 << 0,	/* only tell the identity, and keep nothing */
	OPEN_NO_LINES = 1 << 1, /* names will come without inlined calls, files or lines */
	OPEN_VDSO = 1 << 2,
};

struct request {
	u32 type;   /* enum request_type */
	u32 flags;  /* enum open_flag */
	u64 binary; /* the number that the caller has chosen for it */
	/* With a descriptor: what the file was like when it was mapped. It must be so still. */
	struct file_stamp stamp;
	/* Without one: what to ask the caller for. */
	struct build_id build_id;
	u32 address_count; /* addresses as the linker gave them, best in rising order */
};

struct identity {
	struct build_id build_id;
	struct file_stamp stamp; /* with a digest */
	struct runtime_layout runtime;
	bool debug_only; /* the file has no code, so its offsets mean nothing */
};

enum answer_part {
	PART_SEGMENTS = 0, /* struct segment */
	PART_ROWS = 0,	   /* struct unwind_row */
	PART_RULES = 1,	   /* struct unwind_rule */
	PART_RESULTS = 0,  /* struct name_result, one for each address */
	PART_LINES = 1,	   /* struct name_line */
	PART_TEXT = 2,	   /* strings, each ended by a NUL */
	PART_COUNT = 3,
};

struct answer {
	s32 status; /* 0, or a negative code and no parts */
	/* Faults in the file that cost some names, or only the lines. 0 or a code of file.h. */
	s32 names_problem, lines_problem;
	/* What the server holds for this binary now. */
	u32 descriptors;
	u64 memory, dwarf_memory; /* the first includes the second */
	struct identity identity;
	u64 sizes[PART_COUNT]; /* in bytes */
};

/* A part of the file that is loaded into memory. */
struct segment {
	u64 offset, address, size;
	u64 executable;
};

struct name_result {
	u32 first_line, line_count; /* the innermost inlined call comes first */
	u32 inset; /* with no lines: how many bytes into its function the address lies, or 0 */
};

struct name_line {
	u32 system_name, name, file; /* offsets into the text */
	u32 line, start_line;
};
