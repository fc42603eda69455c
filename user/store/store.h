/*
 * The binary store: every file, kernel image and generated code that addresses may point into. A
 * binary is opened early and kept, so that its names outlive the process and the file.
 *
 * The store finds and opens files, and leaves all parsing of them to the binary server.
 *
 * Binaries go by ids, which start at 1 and are never used again. A store serves one thread.
 */
#pragma once

#include "profile/event.h"
#include "unwind/rows.h"

struct answerer;
struct binary_store;

struct binary_store_options {
	const struct ktally_log *log;
	const char *symfs;  /* look for the files of a recording under this folder too */
	bool no_lines;	    /* skip DWARF: no inlined calls, files or lines */
	bool no_debuginfod; /* ignore DEBUGINFOD_URLS */
	const struct answerer *answerer; /* in place of a binary server in this process */
};

/* The options' pointers must outlive the store. */
struct binary_store *binary_store_new(const struct binary_store_options *options);
void binary_store_free(struct binary_store *store);

/* Work that cannot wait, and is done every few milliseconds while the store waits for names. */
struct keep_up {
	/* It may open binaries and ask for tables, but must not ask for names or trim. */
	void (*run)(void *context);
	void *context;
};

/*
 * Gives the server a thread of its own. From then on a build-id or a table comes some time after it
 * has been asked for. Without the thread, every answer comes at once.
 */
int binary_store_start_server(struct binary_store *store, const struct keep_up *keep_up,
			      struct ktally_error *err);
void binary_store_stop_server(struct binary_store *store);
/* Readable when that thread has answers. */
int binary_store_answers_fd(const struct binary_store *store);
/* Takes those answers in. Does not wait. */
void binary_store_take_answers(struct binary_store *store);

/*
 * The binary behind a mapping that process `pid` of this machine has, or had a moment ago.
 * Anonymous memory gives that process's generated code. A file that cannot be had, or is not the
 * one that was mapped, gives a binary without contents. Cheap for a binary seen before. 0 if out of
 * memory.
 */
u64 binary_store_open(struct binary_store *store, u32 pid, const struct mmap_event *mmap);

/*
 * The same, given when the mapping was made, on CLOCK_MONOTONIC. That tells the file from what has
 * been written to its inode since.
 */
u64 binary_store_open_at(struct binary_store *store, u32 pid, const struct mmap_event *mmap,
			 u64 time);

/* Says that `pid` has ended or called exec: whoever has that pid next has generated code of its
 * own. */
void binary_store_forget_process(struct binary_store *store, u32 pid);

/* The binary behind a mapping in a recording. Files are sought when needed, by build-id. */
u64 binary_store_refer(struct binary_store *store, u32 pid, const struct mmap_event *mmap);
/* The same, given when it was mapped. A file that was written later in the recording is refused. */
u64 binary_store_refer_at(struct binary_store *store, u32 pid, const struct mmap_event *mmap,
			  u64 time);
/* Says what to add to such a time to get the wall-clock time. */
void binary_store_set_clock(struct binary_store *store, s64 offset_ns);

/*
 * The same for frames that are known by their address as linked, not by their offset in the file:
 * a frame's address - the mapping's start + the mapping's offset is that address.
 */
u64 binary_store_refer_linked(struct binary_store *store, const char *path,
			      const struct build_id *build_id);

/*
 * Says where and when the recording was made. What it names without a build-id (a file by its
 * inode, the kernel, a perf map) is taken from this machine only if it was made here, since boot.
 * `time_ns` is wall-clock time, no earlier than the recording's start. Call it before symbolizing.
 */
void binary_store_set_recording(struct binary_store *store, const char *hostname,
				const char *kernel_release, s64 time_ns);

/* What a list's addresses are, before its bias is added. */
enum address_rule {
	ADDRESS_ABSOLUTE,    /* the sampled address itself */
	ADDRESS_IN_MAPPING,  /* address - the mapping's start */
	ADDRESS_FILE_OFFSET, /* address - the mapping's start + the mapping's offset */
};

struct listed_symbol {
	u64 start, size;
	const char *name; /* may be mangled */
};

struct symbol_list {
	const char *path;
	struct build_id build_id;
	enum address_rule rule;
	u64 bias; /* wraps */
	const struct listed_symbol *symbols;
	size_t count;
};

/* A new binary from symbols that a recording carries, in any order. Copies them. */
u64 binary_store_add_symbols(struct binary_store *store, const struct symbol_list *list);
/* The same from text in the form of /proc/kallsyms, whose addresses are absolute. */
u64 binary_store_add_kallsyms(struct binary_store *store, const char *path, const char *text,
			      size_t size);

/*
 * Sends the running kernel's image, then its modules, to sink->event, as EVENT_MMAP of KERNEL_PID
 * with their binaries set. The image's binary also names what lies outside all of these mappings:
 * BPF programs, and modules that are loaded later.
 */
int binary_store_describe_kernel(struct binary_store *store, u64 time,
				 const struct event_sink *sink, struct ktally_error *err);

/* The binary that names generated kernel code, whose mapping is [start, start + size). */
u64 binary_store_add_ksymbol(struct binary_store *store, const struct ksymbol_event *ksymbol);

/* Says that generated kernel code which has no mapping, being older than the capture, is gone. */
void binary_store_note_unloaded(struct binary_store *store, const struct ksymbol_event *ksymbol);

/* A binary that is held survives binary_store_trim(). Both accept 0. */
void binary_hold(struct binary_store *store, u64 id);
void binary_release(struct binary_store *store, u64 id);

/*
 * Forgets the binaries that nobody holds, then drops cached contents, least recently used first,
 * down to `budget` bytes. Call it when no profile still waits for its names.
 */
void binary_store_trim(struct binary_store *store, size_t budget);

/* The bytes of cached contents, which a trim holds to its budget. */
size_t binary_store_memory(const struct binary_store *store);

/* These accept any id, and give false or NULL for one that is 0 or forgotten. */
bool binary_exists(const struct binary_store *store, u64 id);
const struct build_id *binary_build_id(struct binary_store *store, u64 id);

/* Lends a descriptor of the binary's file until the next call to the store. Negative if none. */
int binary_descriptor(struct binary_store *store, u64 id);

/* Whether the binary is an interpreter whose script frames ktally shows. Accepts any id. */
bool binary_is_interpreter(struct binary_store *store, u64 id);

/* False while the server has yet to tell the binary's build-id. Accepts any id. */
bool binary_is_identified(const struct binary_store *store, u64 id);

/*
 * Lends the binary's unwind table until the next trim; NULL if it has none, which means frame
 * pointers. Gives 0, or -EAGAIN while the server's thread is compiling it.
 */
int binary_table(struct binary_store *store, u64 id, const struct unwind_table **table);

/*
 * Drops unwind tables, least recently used first, down to `budget` bytes. With `spare_used`, those
 * that were used since the last such call stay, so that a table in use is not compiled again and
 * again.
 */
void binary_store_trim_tables(struct binary_store *store, size_t budget, bool spare_used);

/* Whether a mapping of this name may hold generated code, whose names go by address. */
bool path_holds_generated_code(const char *path);

/*
 * Whether a process maps this file to say that it describes generated code, with the time when each
 * piece was made. The binary of such a mapping is the process's generated code.
 */
bool path_dates_generated_code(const char *path);

/*
 * For such a binary: turns the times of a sample at `address` into those for a dated frame, which
 * as many samples as possible share. Tells whether the binary knows of code there. Accepts any id.
 */
bool binary_settle(struct binary_store *store, u64 id, u64 address, struct time_span *when);
