/*
 * The profile: interned strings, mappings, frames, stacks and labels, and values by (stack,
 * labels). Its size follows distinct stacks, not samples.
 *
 * Ids are dense and start at 1, in order of first appearance; 0 is "none", the empty string, the
 * empty stack or no labels. Adding never fails visibly: when memory runs out the id is 0 and the
 * profile is marked, so check profile_status() once after a batch of additions.
 */
#pragma once

#include "base/error.h"

/* The names of marker frames. */
#define TRUNCATED_NAME "[truncated]"
#define LOST_NAME "[lost]"

struct profile;

enum mapping_kind {
	MAPPING_NATIVE,
	MAPPING_KERNEL,
	MAPPING_JIT,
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
	u64 address; /* within the instruction: a return address has been moved back already */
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
	s64 period;
	struct profile_type period_type;
	u32 default_type; /* a string: the name of a type, or 0 for the last one */
};

struct profile *profile_new(void);
void profile_free(struct profile *profile);
/* 0, or -ENOMEM if any addition has failed. */
int profile_status(const struct profile *profile, struct ktally_error *err);

struct profile_header *profile_edit_header(struct profile *profile);
/* All types come before the first sample. */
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
/* A frame that is nothing but a name, such as a marker. */
u32 profile_add_named_frame(struct profile *profile, const char *name);
/* Leaf first. */
u32 profile_add_stack(struct profile *profile, const u32 *frames, size_t depth);
/* The order counts: equal sets must come in equal order. */
u32 profile_add_labels(struct profile *profile, const struct profile_label *labels, size_t count);
/* Adds one value for each type to the sample with this stack and these labels. Sums saturate. */
void profile_add_sample(struct profile *profile, u32 stack, u32 labels, const s64 *values);
/* Names a frame that was added without lines. It keeps its id. */
void profile_name_frame(struct profile *profile, u32 frame, u32 lines);
/* Says how many bytes into its function a frame with no name lies. No format stores this. */
void profile_set_inset(struct profile *profile, u32 frame, u32 inset);

const struct profile_header *profile_header(const struct profile *profile);
const struct profile_type *profile_types(const struct profile *profile, size_t *count);
/* The index of the type that readers should show first. */
size_t profile_default_type(const struct profile *profile);
const u32 *profile_comments(const struct profile *profile, size_t *count);

/* Each count is also the greatest id. */
u32 profile_string_count(const struct profile *profile);
u32 profile_mapping_count(const struct profile *profile);
u32 profile_function_count(const struct profile *profile);
u32 profile_frame_count(const struct profile *profile);
u32 profile_stack_count(const struct profile *profile);
u32 profile_sample_count(const struct profile *profile);

/* Pointers stay valid until the profile is freed. Id 0 gives "", all zeroes or an empty array. */
const char *profile_string(const struct profile *profile, u32 id);
const struct profile_mapping *profile_mapping(const struct profile *profile, u32 id);
const struct profile_function *profile_function(const struct profile *profile, u32 id);
const struct profile_line *profile_lines(const struct profile *profile, u32 id, size_t *count);
struct profile_frame profile_frame(const struct profile *profile, u32 id);
u32 profile_inset(const struct profile *profile, u32 frame);
const u32 *profile_stack(const struct profile *profile, u32 id, size_t *depth);
const struct profile_label *profile_labels(const struct profile *profile, u32 id, size_t *count);
struct profile_sample profile_sample(const struct profile *profile, u32 id);

/* Told from the path and address alone, so that it survives a trip through any format. */
enum mapping_kind profile_mapping_kind(const struct profile *profile, u32 id);
/* Whether a mapping of this name holds generated code, rather than a file's. */
bool path_is_anonymous(const char *path);
