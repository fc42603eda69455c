/*
 * The seam for language runtimes. A runtime is one row of the table in runtimes/kinds.c, and no
 * code outside its own folder knows its name. It fills in the functions that it needs, and leaves
 * the others NULL.
 */
#pragma once

#include <gelf.h>
#include <unistd.h>

#include "base/arena.h"
#include "base/vec.h"
#include "binaries/roots.h"
#include "bpf/script_types.h"
#include "profile/event.h"
#include "symbols/source_line.h"
#include "unwind/builder.h"
#include "unwind/image.h"

#define RUNTIME_VERSION_SIZE 27
#define RUNTIME_LOOP_CALLERS 3
#define RUNTIME_ELSEWHERE UINT64_MAX /* in place of an offset: not in the runtime's binary */

/* What a runtime has found out about one of its binaries. Plain data. */
struct runtime_layout {
	u32 kind;      /* the runtime's row, counted from 1; or 0 if the binary is no runtime's */
	bool readable; /* false for a version whose frames cannot be walked */
	char version[RUNTIME_VERSION_SIZE]; /* for people, such as "3.13.1 free-threaded"; may be
					       empty */
	/* Its first segment of code: where that is linked, and where it is in the file. */
	u64 code_start, code_offset, code_size;
	u64 words[LAYOUT_WORDS];
};

/* A running process whose frames BPF walks. */
struct runtime_process {
	const struct runtime_layout *layout;
	u64 bias;   /* add it to an address in the runtime's binary */
	int memory; /* a descriptor, for runtime_read() */
};

typedef VEC(u8) runtime_code;

/* Reads the process's memory, which cannot be trusted. False once it has ended or called exec. */
static inline bool runtime_read(const struct runtime_process *process, u64 address, void *buffer,
				size_t size)
{
	return pread(process->memory, buffer, size, (off_t)address) == (ssize_t)size;
}

/* Where a runtime keeps the names of its code, and so where it is attached. */
enum runtime_scope {
	RUNTIME_IN_BINARY,  /* attached to each binary that it has detected, in the binary server */
	RUNTIME_IN_PROCESS, /* attached to each process that has generated code, in the store */
	RUNTIME_IN_KERNEL,  /* the walker in bpf/runtimes/NAME reads its frames in each sample */
};

/* Where the files of a process are to be found. It outlives whatever is attached. */
struct runtime_host {
	struct roots *roots;
	const char *symfs; /* may be NULL */
	s64 started_ns;	   /* the wall-clock time since when ktally has watched */
	s64 recorded_ns;   /* when a recording was made, if on this machine since its boot; or 0 */
};

/* What a runtime is attached to. */
struct runtime_subject {
	bool names_only; /* no files, lines or inlined calls */

	/* RUNTIME_IN_BINARY. The descriptor stays open while attached, but `elf` does not. */
	Elf *elf;
	int fd;
	const struct runtime_layout *layout;

	/* RUNTIME_IN_PROCESS */
	const struct runtime_host *host;
	u32 pid;
	bool recorded; /* the process is known from a recording, and is not running */
};

/* A file that a process has mapped to say that it describes its generated code there. */
struct runtime_file {
	const char *path; /* as the process sees it */
	/* Gives a new descriptor of that very file, or a negative code. */
	int (*open)(const struct runtime_file *file);
};

/* What an attached runtime holds. */
struct runtime_usage {
	size_t memory; /* only what `shed` could free */
	size_t descriptors;
	const char *source; /* the file that its names come from, for messages; may be NULL */
	bool has_names;	    /* some, in spite of a problem */
};

/* What an attached runtime is asked to give up. It takes it back when it next needs it. */
enum runtime_shed {
	RUNTIME_SHED_MEMORY,
	RUNTIME_SHED_DESCRIPTORS,
};

struct runtime_kind {
	const char *name; /* in --runtimes, and in brackets as the mapping of its script frames */
	const char *otlp_frame_type; /* OpenTelemetry's name for those frames */
	enum runtime_scope scope;

	/* Is this binary mine? Fills in the layout, but for its kind, and gives 0; or -ENOENT or
	 * -ENOMEM. */
	int (*detect)(Elf *elf, int fd, struct runtime_layout *layout);
	/* Adds unwind rules that outrank the binary's CFI. False if it has found none. */
	bool (*add_rules)(const struct image *image, struct table_builder *builder);
	u32 function_alignment; /* of the code that those rules are for */

	/*
	 * Learns what only a running process can tell. BPF gets the words, and `fetch_code` the
	 * state, which goes to `free` when the process ends. It is tried again while it gives
	 * -EAGAIN. -ENOTSUP means a version that cannot be read, which it may name in `version`.
	 */
	int (*prepare)(const struct runtime_process *process, u64 words[PROCESS_WORDS],
		       char version[RUNTIME_VERSION_SIZE], void **state);
	/*
	 * For a walker that sends references in place of code: reads the code from the process and
	 * appends it, for `describe_code`. Gives a negative code if its stamp no longer fits.
	 */
	int (*fetch_code)(const struct runtime_process *process, void *state, const void *reference,
			  size_t size, runtime_code *code);
	/* Names a script frame from the code that BPF has sent, which cannot be trusted. */
	int (*describe_code)(const void *code, size_t size, u32 position, struct arena *arena,
			     struct source_lines *lines);
	/*
	 * Is the code at this offset in my binary part of the interpreter's own loop? It places the
	 * groups of frames that have no anchor.
	 */
	bool (*is_anchor)(const struct runtime_layout *layout, u64 offset);
	bool keeps_root; /* no switch of stacks hides the group of the loop's outermost call */
	/*
	 * Does a call of the loop with these callers, nearest first, start no group, but go on with
	 * that of the call before it?
	 */
	bool (*continues_loop)(const struct runtime_layout *layout,
			       const u64 callers[RUNTIME_LOOP_CALLERS]);
	/*
	 * Says how to leave a frame of the anonymous code of my process, if my JIT keeps no frame
	 * pointers. `rules` starts as zeroes, and `table` is that of my binary.
	 */
	void (*generated_rules)(const struct runtime_layout *layout,
				const struct unwind_table *table, struct generated_rules *rules);
	bool generated_is_shared; /* code in private memory is some other JIT's */
	/* The loop jumps into that code, which so takes its place, and tells no lines. */
	bool generated_is_loop;

	/* Is this the name that a recording gives my code? If so, it may correct the pid. */
	bool (*claims_path)(const char *path, u32 *pid);

	/* Makes the state that the functions below take. Gives 0 or a negative code. */
	int (*attach)(const struct runtime_subject *subject, void **state);
	/* Comes before each run of calls to `describe`. Gives 0, or why there are no names. */
	int (*refresh)(void *state);
	/* Fills empty `lines` if the address is mine. Their strings may be put in `arena`. */
	int (*describe)(void *state, u64 address, struct arena *arena, struct source_lines *lines);

	/*
	 * For a runtime that knows when its code was made. It hears of each file that it claims,
	 * and the file outlives the state. `describe_at` takes the place of `describe`, and may
	 * also give FILE_AMBIGUOUS or FILE_UNFINISHED. `settle` replaces the times of a sample by
	 * others that lead to the same name and that many samples share. It tells whether the code
	 * is mine.
	 */
	bool (*claims_file)(const char *path);
	int (*add_file)(void *state, const struct runtime_file *file);
	bool (*settle)(void *state, u64 address, struct time_span *when);
	int (*describe_at)(void *state, u64 address, struct time_span when,
			   struct source_lines *lines);

	/* The process has ended. Its frames may still be asked about. */
	void (*detach)(void *state);
	void (*shed)(void *state, enum runtime_shed what);
	struct runtime_usage (*usage)(const void *state);
	void (*free)(void *state);
};
