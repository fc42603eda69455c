/* Script stacks, such as Python's, as BPF and user space both see them. */
#pragma once

#include "bpf/shared.h"

#define MAX_SCRIPT_FRAMES 1024
#define SCRIPT_POSITION_BITS 22
#define MAX_SCRIPT_CODE_SIZE (20 << 10) /* as BPF sends it */
#ifdef BASELINE
#define MAX_INTERPRETERS 4096 /* their memory is taken at the start */
#else
#define MAX_INTERPRETERS 32768 /* processes */
#endif
#define LAYOUT_SLOTS 256 /* different builds of interpreters at one time; slot 0 is not used */
#define LAYOUT_WORDS 64
#define PROCESS_WORDS 32
#define MAX_RUNTIME_KINDS 15
/* A walker cuts a field's offset to this. Its buffers have room for one more word. */
#define FIELD_REACH 256
/* BPF sends a piece of code again after so many generations, so that user space can forget it. */
#define CODE_PERIOD_SHIFT 4

/* In place of a script stack's id, which is odd. 0 means that BPF knew of no interpreter. */
#define SCRIPT_ID_IDLE 2   /* the thread was not running a script */
#define SCRIPT_ID_LOST 4   /* the ring had no room */
#define SCRIPT_ID_UNREAD 6 /* the baseline build cannot read a thread that is blocked */

/* How much of its script stack a sample has. */
enum script_end {
	SCRIPT_WHOLE,
	SCRIPT_UNKNOWN_VERSION, /* none: ktally does not know this build's layout */
	SCRIPT_OLD_KERNEL,	/* none: only the full build of the programs can read them */
	SCRIPT_NOT_READY,	/* none: BPF had not been told of the interpreter yet */
	SCRIPT_BAD_FRAME,	/* none: a frame was half built, paged out or damaged */
	SCRIPT_RING_FULL,	/* none: there was no room to send them */
	SCRIPT_UNNAMED,		/* all frames, but the code of some could not be read or kept */
	SCRIPT_TOO_DEEP,	/* the innermost frames */
	SCRIPT_END_COUNT,
	SCRIPT_ABSENT = SCRIPT_END_COUNT, /* the sample has nothing to do with a script */
};

/* What a walker knows of one build of its runtime. */
struct script_layout {
	__u32 serial;	  /* tells apart the layouts that a slot has had; never 0 */
	bool urgent;	  /* user space must read its code from the process, before that is freed */
	__u64 code_start; /* the address at which the binary's code was linked */
	__u64 words[LAYOUT_WORDS];
};

/* How BPF learns where the runtime's binary has been loaded. */
enum bias_source {
	BIAS_UNKNOWN,
	BIAS_TOLD,
	BIAS_OF_PROGRAM, /* the binary is the process's executable, so the kernel knows */
};

/* What user space has told BPF of a process. */
struct script_process {
	__u8 kind; /* the runtime's row */
	__u8 slot; /* of its layout */
	__u8 bias_source;
	bool prepared; /* the runtime has filled in `words` */
	__u64 bias;
	__u64 words[PROCESS_WORDS];
};

/*
 * Each call of an interpreter's loop runs a *group* of script frames. The loop keeps something
 * among its local variables, the *anchor*, whose address tells which native frame the group belongs
 * to.
 */
struct script_frame {
	__u64 code; /* an id, or 0 if the code is unknown */
	/*
	 * In a group's outermost frame: the index of the native frame if `placed`. Until then, the
	 * low half of the anchor's address, or 0 if the interpreter has no anchors.
	 */
	__u32 place;
	__u32 position : SCRIPT_POSITION_BITS; /* within the code, as its runtime counts */
	__u32 ends_group : 1;
	__u32 placed : 1;
	__u32 replaces : 1; /* the group's native frame only stands for it, and is not shown */
	__u32 native : 1;   /* `code` is no id, but the address of a native frame */
};

/* The place of a group whose native frame is on another stack, such as that of a fiber's caller. */
#define PLACE_OUTSIDE MAX_USER_FRAMES

/* Defines a script stack's id, once a generation. `depth` frames follow, innermost first. */
struct script_record {
	struct record_header header;
	__u64 id;
	__u32 depth;
	__u16 layout; /* the slot of the one that it was read by */
	__u16 end;    /* enum script_end */
};

/* Defines a code id, before the first stack that has it. `size` bytes follow. */
struct code_record {
	struct record_header header;
	__u64 id;
	__u32 size;
	__u32 layout;
	__u32 pid;
	__u32 unused;
};

/*
 * Whether a native frame holds an anchor, given the low halves of its own stack pointer and of its
 * caller's. Where a walk changes stacks, the two are far apart and the frame holds nothing.
 */
static inline bool frame_holds_anchor(__u32 bottom, __u32 top, __u32 anchor)
{
	return anchor - bottom < top - bottom && top - bottom < 1 << 20;
}
