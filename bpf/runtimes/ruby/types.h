/* What the BPF walker of Ruby's frames shares with user space. */
#pragma once

#include "bpf/layout_types.h"

#define RUBY_MAX_TEXT_SIZE 512 /* longer names and paths are cut */
#define RUBY_MAX_TLS_SIZE 512
#define RUBY_SYMBOL_CANDIDATES 8

/* Where a class keeps its name and, if it is a singleton class, the object that it belongs to. */
enum ruby_class_style {
	RUBY_CLASS_TABLE,  /* 3.1: among its instance variables, in a hash table */
	RUBY_CLASS_SHAPE,  /* 3.2: among its instance variables, in the order of its shape */
	RUBY_CLASS_FIELDS, /* from 3.3: in fields of their own */
};

/* What differs between versions and builds. The other offsets are in the walker. */
struct ruby_layout {
	__u8 class_style;
	__u8 short_strings; /* an embedded string has its length among its flags */
	__u8 tagged_first_line;
	__u8 frame_size;
	__u16 context_machine; /* the extent of the native stack */
	__u16 thread_context;
	__u16 body_lines, body_parent;
	__u16 singleton_flag;
	__u16 class_name, class_attached; /* with RUBY_CLASS_FIELDS */
	__u16 vm_shapes;		  /* with RUBY_CLASS_SHAPE */

	/* The part of the thread-local block that points to the thread's execution context. */
	__u16 tls_size;
	__u32 tls_offset;
	/* The table of symbols has no name in a stripped binary. It is at one of these addresses.
	 */
	__u64 symbols[RUBY_SYMBOL_CANDIDATES];

	struct loop_code loop; /* for user space */
};

enum ruby_part {
	RUBY_LABEL, /* such as "block in price" */
	RUBY_OWNER, /* the name of the method's class or module */
	RUBY_PATH,
	RUBY_PARTS,
};

/*
 * A method or block as BPF sends it: this, and then the text of each part. All of it comes from the
 * target's memory, and may be anything. A frame's position in the code is its line.
 */
struct ruby_code {
	__s32 first_line;
	__u16 sizes[RUBY_PARTS];
	__u8 singleton; /* it is a method of the owner itself, and not of its instances */
	__u8 unused;
};
