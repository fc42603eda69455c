/*
 * A profile holds each distinct string, mapping, frame, stack and set of labels once, and sums its
 * values for each pair of stack and labels. So its size depends on the number of distinct stacks,
 * not on the number of samples.
 *
 * Ids start at 1 and count up in order of first appearance. Id 0 means "none": the empty string,
 * the empty stack or no labels.
 *
 * The functions that add something return no error. When memory runs out they return id 0 and mark
 * the profile, so call profile_status() once after a batch of additions.
 */
#pragma once

#include "base/error.h"
#include "profile/event.h"

/* The names of marker frames. */
#define TRUNCATED_NAME "[truncated]"
#define LOST_NAME "[lost]"

struct profile;

enum mapping_kind {
	MAPPING_NATIVE,
	MAPPING_KERNEL,
	MAPPING_JIT,
	MAPPING_SCRIPT,	     /* the functions of a script, in a mapping named for its runtime */
	MAPPING_INTERPRETER, /* the runtime's own native code */
};

struct profile_mapping {
	u64 start, limit, offset;
	u64 binary;	    /* its id in the binary store, or 0 */
	u32 path, build_id; /* strings; the build-id in lower-case hex */
};

struct profile_function {
	u32 name, system_name, file; /* strings; the name is demangled */
	u32 start_line;
};

struct profile_line {
	u32 function, line;
};

struct profile_frame {
	/*
	 * A return address has been moved back already, so this lies within the call instruction.
	 */
	u64 address;
	u32 mapping;
	u32 lines; /* an id for profile_lines(); 0 while the frame has no name */
};

/* Holds a string if `text` is not 0, else a number. */
struct profile_label {
	s64 number;
	u32 key, text, unit; /* strings */
	u32 zero;	     /* keeps the struct free of padding */
};

struct profile_type {
	u32 name, unit; /* strings */
};

struct profile_sample {
	u32 stack, labels;
	const s64 *values; /* one for each type; valid until the next sample is added */
};

struct profile_header {
	s64 time_ns, duration_ns; /* wall clock; 0 if unknown */
	s64 end_ns; /* only of merged profiles, whose parts may overlap or leave gaps */
	/* The start on the clock of the timestamp_ns labels; 0 if that is the earliest of them. */
	u64 start_timestamp;
	u64 time_step; /* if not 0, those labels are rounded to it; no file format stores it */
	s64 period;
	struct profile_type period_type;
	u32 default_type; /* a string: the name of a type, or 0 for the last one */
};

struct profile *profile_new(void);
void profile_free(struct profile *profile);
/* 0, or -ENOMEM if any addition has failed. */
int profile_status(const struct profile *profile, struct ktally_error *err);

struct profile_header *profile_edit_header(struct profile *profile);
/* All types must be added before the first sample. */
void profile_add_type(struct profile *profile, const char *name, const char *unit);
void profile_add_comment(struct profile *profile, const char *text);

/* Strings are stored as valid UTF-8, whatever is passed. NULL is the empty string. */
u32 profile_add_string(struct profile *profile, const char *text);
u32 profile_add_bytes(struct profile *profile, const void *bytes, size_t size);
u32 profile_add_mapping(struct profile *profile, const struct profile_mapping *mapping);
u32 profile_add_function(struct profile *profile, const struct profile_function *function);
/* Innermost first: all but the last are inlined. */
u32 profile_add_lines(struct profile *profile, const struct profile_line *lines, size_t count);
u32 profile_add_frame(struct profile *profile, const struct profile_frame *frame);
/* Quicker, for a caller who knows that the profile has no such frame yet. */
u32 profile_append_frame(struct profile *profile, const struct profile_frame *frame);
/*
 * A frame whose name depends on when it was sampled, because other code had its address at other
 * times. Frames with different times stay apart. No file format stores the time.
 */
u32 profile_add_dated_frame(struct profile *profile, const struct profile_frame *frame,
			    struct time_span when);
/* A frame that is nothing but a name, such as a marker. */
u32 profile_add_named_frame(struct profile *profile, const char *name);
/* Leaf first. */
u32 profile_add_stack(struct profile *profile, const u32 *frames, size_t depth);
/* The same labels in another order get another id, so always pass them in the same order. */
u32 profile_add_labels(struct profile *profile, const struct profile_label *labels, size_t count);
/* Adds one value for each type to the sample with this stack and these labels. Sums saturate. */
void profile_add_sample(struct profile *profile, u32 stack, u32 labels, const s64 *values);
/* Sets the values of one type to 0 in all samples. */
void profile_clear_type(struct profile *profile, size_t type);
/* Names a frame that was added without lines. It keeps its id. */
void profile_name_frame(struct profile *profile, u32 frame, u32 lines);
/*
 * For a frame without a name, records how many bytes it lies past the start of its function. This
 * lets a report give the function one row. No file format stores it.
 */
void profile_set_inset(struct profile *profile, u32 frame, u32 inset);
/* Gives this mapping the id 1. The ids of those that were before it grow by one. */
void profile_put_mapping_first(struct profile *profile, u32 mapping);
/* Takes away a mapping's build-id, so that no later reader looks for names by it. */
void profile_drop_build_id(struct profile *profile, u32 mapping);
/* Says that the mappings with this path, a string, are the own code of a runtime. */
void profile_mark_interpreter(struct profile *profile, u32 path);

const struct profile_header *profile_header(const struct profile *profile);
const struct profile_type *profile_types(const struct profile *profile, size_t *count);
/* When the profile ends by the wall clock; 0 if unknown. */
s64 profile_end_ns(const struct profile *profile);
/* The index of the type that readers should show first. */
size_t profile_default_type(const struct profile *profile);
const u32 *profile_comments(const struct profile *profile, size_t *count);

/* Since ids start at 1, each count is also the greatest id. */
u32 profile_string_count(const struct profile *profile);
u32 profile_mapping_count(const struct profile *profile);
u32 profile_function_count(const struct profile *profile);
u32 profile_lines_count(const struct profile *profile);
u32 profile_frame_count(const struct profile *profile);
u32 profile_stack_count(const struct profile *profile);
u32 profile_sample_count(const struct profile *profile);

/* Pointers stay valid until the profile is freed. Id 0 gives "", all zeroes or an empty array. */
const char *profile_string(const struct profile *profile, u32 id);
const struct profile_mapping *profile_mapping(const struct profile *profile, u32 id);
const struct profile_function *profile_function(const struct profile *profile, u32 id);
const struct profile_line *profile_lines(const struct profile *profile, u32 id, size_t *count);
struct profile_frame profile_frame(const struct profile *profile, u32 id);
/* False, leaving `when` as it is, for a frame that is not dated. */
bool profile_frame_date(const struct profile *profile, u32 id, struct time_span *when);
u32 profile_inset(const struct profile *profile, u32 frame);
const u32 *profile_stack(const struct profile *profile, u32 id, size_t *depth);
const struct profile_label *profile_labels(const struct profile *profile, u32 id, size_t *count);
struct profile_sample profile_sample(const struct profile *profile, u32 id);

/* Whether the frame is one call of a function with this name, such as a marker. */
bool profile_frame_is(const struct profile *profile, u32 frame, const char *name);

/*
 * Uses only the mapping's path, its address and the marks of interpreters. So the answer is the
 * same after the profile has been written to a file and read back.
 */
enum mapping_kind profile_mapping_kind(const struct profile *profile, u32 id);
/* A quicker way to ask for MAPPING_SCRIPT. */
bool profile_mapping_is_script(const struct profile *profile, u32 id);
/* Whether any mapping is of that kind. */
bool profile_has_scripts(const struct profile *profile);
/* Whether a mapping with this path holds generated code, rather than code from a file. */
bool path_is_anonymous(const char *path);
