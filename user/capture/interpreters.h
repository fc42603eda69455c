/* Which processes run an interpreter. This follows their mappings, and tells BPF of each layout. */
#pragma once

#include "capture/engine.h"
#include "capture/program.h"
#include "capture/queue.h"
#include "store/script_codes.h"

struct interpreters;

/* What a process runs. All zeroes if it is no interpreter. */
struct interpreter {
	u64 binary;
	u32 slot; /* of its layout in BPF; 0 if BPF cannot be told */
	bool unknown_version;
};

/* The mappings of script frames go to `out`, with their binaries held. */
struct interpreters *interpreters_new(const struct capture_options *options,
				      struct binary_store *store, struct engine *engine,
				      struct queue *out);
void interpreters_free(struct interpreters *interpreters);

/* Takes note of a fork or a mapping, and ignores other events. */
int interpreters_note(struct interpreters *interpreters, const struct event *event,
		      struct ktally_error *err);
/* The process has ended or called exec. */
void interpreters_forget(struct interpreters *interpreters, u32 pid);
/*
 * Goes on with the mappings whose binaries the server has identified since. Those of processes that
 * have ended are given up if they are from before `deadline`.
 */
int interpreters_review(struct interpreters *interpreters, u64 deadline, struct ktally_error *err);

/* Gets BPF ready for a process that is about to run `program`, if that seems to be an interpreter.
 */
void interpreters_expect(struct interpreters *interpreters, u32 pid, struct program program);

struct interpreter interpreters_find(const struct interpreters *interpreters, u32 pid);
/* What a process runs if this is its first interpreter. All zeroes for any other binary. */
struct interpreter interpreters_of_binary(struct interpreters *interpreters, u64 binary);
/* The code objects of the runtime whose layout is in this slot. NULL if it has none. */
struct script_codes *interpreters_codes(const struct interpreters *interpreters, u32 slot);
/*
 * Keeps the code that a record holds or refers to, as script_codes_add() does. Its slot must have
 * code objects.
 */
u64 interpreters_add_code(const struct interpreters *interpreters,
			  const struct code_record *record);
