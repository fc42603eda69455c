/* A function of a Go program, as the reader of Go's tables hands it to a CPU's folder. */
#pragma once

#include "base/util.h"

/* What is special about one of the runtime's functions. */
enum go_role {
	GO_ROLE_NONE,
	GO_ROLE_ROOT,
	GO_ROLE_SIGTRAMP,  /* a root to Go, but its caller is a signal frame */
	GO_ROLE_SIGRETURN, /* that signal frame */
	GO_ROLE_INJECTED,  /* a signal handler has made it look as if it had been called */
	GO_ROLE_FROM_C,	   /* C calls it, and it lays out its frame as C does */
	/* The rest switch to the thread's own stack, which Go calls the system stack. */
	GO_ROLE_NEW_STACK, /* never comes back, and so is a root once it has switched */
	GO_ROLE_SYSTEMSTACK,
	GO_ROLE_MORESTACK,
	GO_ROLE_CALLS_C,
};

/* Within the file offsets [start, end), the frame has this size, less what a call has pushed. */
struct go_span {
	u32 start, end;
	s32 frame_size;
};

struct go_code {
	enum go_role role;
	bool switches_stacks;
	u32 start, end; /* in the file */
	const struct go_span *spans;
	size_t span_count;
};

/* What a CPU's folder remembers from one function of a binary to the next. Starts as zeroes. */
struct go_notes {
	s16 curg_offset; /* where a thread's m keeps the goroutine that it runs, or 0 */
	u32 code_reads;
};
