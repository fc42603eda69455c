#include "profile/profile.h"

#include <string.h>

#include "base/intern.h"
#include "base/map.h"
#include "base/text.h"
#include "profile/event.h"

struct sample_key {
	u32 stack, labels;
};

struct first_sample {
	u32 id, labels;
};

struct profile {
	struct profile_header header;
	struct intern strings, mappings, functions, lines, frames, stacks, labels;
	VEC(struct sample_key) samples;
	/* Most stacks have one set of labels, so a stack's first sample is found without a search.
	 */
	VEC(struct first_sample) first_samples; /* by stack */
	struct map other_samples;		/* by stack and labels */
	/*
	 * The lines of each frame. They are kept apart because a frame is named after it has its
	 * id.
	 */
	VEC(u32) frame_lines;
	VEC(u32) insets;	 /* by frame, as far as any has one */
	struct map interpreters; /* a set of paths */
	VEC(struct profile_type) types;
	VEC(u32) comments;
	VEC(s64) values;
	u32 newest_in_stack; /* a stack with a frame above this one must be new */
	bool failed;
};

struct dated_frame {
	struct profile_frame frame;
	struct time_span when;
};

static u32 profile_intern(struct profile *profile, struct intern *table, const void *key,
			  size_t size)
{
	u32 id;

	if (!size || profile->failed)
		return 0;
	if (intern_add(table, key, size, &id) >= 0)
		return id + 1;
	profile->failed = true;
	return 0;
}

/* The same for a key that cannot be in the table yet. */
static u32 profile_append(struct profile *profile, struct intern *table, const void *key,
			  size_t size)
{
	u32 id;

	profile->failed = profile->failed || intern_append(table, key, size, &id);
	return profile->failed ? 0 : id + 1;
}

static const void *lookup(const struct intern *table, u32 id)
{
	static const u64 zeroes[8];

	return id ? intern_data(table, id - 1) : zeroes;
}

static const void *lookup_array(const struct intern *table, u32 id, size_t item_size, size_t *count)
{
	*count = id ? intern_size(table, id - 1) / item_size : 0;
	return lookup(table, id);
}

struct profile *profile_new(void)
{
	return calloc(1, sizeof(struct profile));
}

void profile_free(struct profile *profile)
{
	if (!profile)
		return;
	intern_free(&profile->strings);
	intern_free(&profile->mappings);
	intern_free(&profile->functions);
	intern_free(&profile->lines);
	intern_free(&profile->frames);
	intern_free(&profile->stacks);
	intern_free(&profile->labels);
	vec_free(&profile->samples);
	vec_free(&profile->first_samples);
	map_free(&profile->other_samples);
	vec_free(&profile->frame_lines);
	vec_free(&profile->insets);
	map_free(&profile->interpreters);
	vec_free(&profile->types);
	vec_free(&profile->comments);
	vec_free(&profile->values);
	free(profile);
}

int profile_status(const struct profile *profile, struct ktally_error *err)
{
	return profile->failed ? error_no_memory(err) : 0;
}

struct profile_header *profile_edit_header(struct profile *profile)
{
	return &profile->header;
}

void profile_add_type(struct profile *profile, const char *name, const char *unit)
{
	struct profile_type type;

	type.name = profile_add_string(profile, name);
	type.unit = profile_add_string(profile, unit);
	if (vec_push(&profile->types, type))
		profile->failed = true;
}

void profile_add_comment(struct profile *profile, const char *text)
{
	u32 comment = profile_add_string(profile, text);

	if (vec_push(&profile->comments, comment))
		profile->failed = true;
}

u32 profile_add_string(struct profile *profile, const char *text)
{
	return text ? profile_add_bytes(profile, text, strlen(text)) : 0;
}

u32 profile_add_bytes(struct profile *profile, const void *bytes, size_t size)
{
	char *text;
	u32 id;

	if (!size)
		return 0;
	if (intern_find(&profile->strings, bytes, size, &id))
		return id + 1;
	text = text_to_utf8(bytes, size);
	if (!text) {
		profile->failed = true;
		return 0;
	}
	id = profile_intern(profile, &profile->strings, text, strlen(text));
	free(text);
	return id;
}

u32 profile_add_mapping(struct profile *profile, const struct profile_mapping *mapping)
{
	return profile_intern(profile, &profile->mappings, mapping, sizeof(*mapping));
}

u32 profile_add_function(struct profile *profile, const struct profile_function *function)
{
	return profile_intern(profile, &profile->functions, function, sizeof(*function));
}

u32 profile_add_lines(struct profile *profile, const struct profile_line *lines, size_t count)
{
	return profile_intern(profile, &profile->lines, lines, count * sizeof(*lines));
}

/* The key starts with the frame, and has `size` bytes. */
static u32 add_frame(struct profile *profile, const struct profile_frame *frame, size_t size,
		     bool is_new)
{
	u32 id;

	if (vec_reserve(&profile->frame_lines, 1)) {
		profile->failed = true;
		return 0;
	}
	id = (is_new ? profile_append : profile_intern)(profile, &profile->frames, frame, size);
	if (id > profile->frame_lines.count)
		profile->frame_lines.items[profile->frame_lines.count++] = frame->lines;
	return id;
}

u32 profile_add_frame(struct profile *profile, const struct profile_frame *frame)
{
	return add_frame(profile, frame, sizeof(*frame), false);
}

u32 profile_append_frame(struct profile *profile, const struct profile_frame *frame)
{
	return add_frame(profile, frame, sizeof(*frame), true);
}

u32 profile_add_dated_frame(struct profile *profile, const struct profile_frame *frame,
			    struct time_span when)
{
	struct dated_frame dated = { *frame, when };

	return add_frame(profile, &dated.frame, sizeof(dated), false);
}

u32 profile_add_named_frame(struct profile *profile, const char *name)
{
	u32 text = profile_add_string(profile, name);
	struct profile_function function = { .name = text, .system_name = text };
	struct profile_line line = { .function = profile_add_function(profile, &function) };
	struct profile_frame frame = { .lines = profile_add_lines(profile, &line, 1) };

	return profile_add_frame(profile, &frame);
}

u32 profile_add_stack(struct profile *profile, const u32 *frames, size_t depth)
{
	u32 newest = profile->newest_in_stack;

	for (size_t i = 0; i < depth; i++)
		newest = MAX_OF(newest, frames[i]);
	if (newest == profile->newest_in_stack)
		return profile_intern(profile, &profile->stacks, frames, depth * sizeof(*frames));
	profile->newest_in_stack = newest;
	return profile_append(profile, &profile->stacks, frames, depth * sizeof(*frames));
}

u32 profile_add_labels(struct profile *profile, const struct profile_label *labels, size_t count)
{
	return profile_intern(profile, &profile->labels, labels, count * sizeof(*labels));
}

/* Gives the id of the sample with this key, which is `unused_id` if it is new. 0 on failure. */
static u32 claim_sample(struct profile *profile, struct sample_key key, u32 unused_id)
{
	struct first_sample *first;
	struct map_entry *other;

	while (profile->first_samples.count <= key.stack) {
		if (vec_push(&profile->first_samples, (struct first_sample){ 0 }))
			return 0;
	}
	first = &profile->first_samples.items[key.stack];
	if (!first->id)
		*first = (struct first_sample){ unused_id, key.labels };
	if (first->labels == key.labels)
		return first->id;
	other = map_insert(&profile->other_samples, (u64)key.stack << 32 | key.labels);
	if (other && !other->value)
		other->value = unused_id;
	return other ? (u32)other->value : 0;
}

void profile_add_sample(struct profile *profile, u32 stack, u32 labels, const s64 *values)
{
	size_t width = profile->types.count, count = profile->samples.count;
	struct sample_key key = { stack, labels };
	s64 *sums;
	u32 id = 0;

	if (!profile->failed && count < INT32_MAX && !vec_reserve(&profile->values, width) &&
	    !vec_reserve(&profile->samples, 1))
		id = claim_sample(profile, key, (u32)count + 1);
	if (!id) {
		profile->failed = true;
		return;
	}
	sums = profile->values.items + (id - 1) * width;
	if (id > count) {
		profile->samples.items[profile->samples.count++] = key;
		profile->values.count += width;
		for (size_t i = 0; i < width; i++)
			sums[i] = values[i];
		return;
	}
	for (size_t i = 0; i < width; i++) {
		if (__builtin_add_overflow(sums[i], values[i], &sums[i]))
			sums[i] = values[i] > 0 ? INT64_MAX : INT64_MIN;
	}
}

void profile_clear_type(struct profile *profile, size_t type)
{
	for (size_t i = type; i < profile->values.count; i += profile->types.count)
		profile->values.items[i] = 0;
}

void profile_name_frame(struct profile *profile, u32 frame, u32 lines)
{
	if (frame)
		profile->frame_lines.items[frame - 1] = lines;
}

void profile_set_inset(struct profile *profile, u32 frame, u32 inset)
{
	while (inset && profile->insets.count <= frame && !profile->failed)
		profile->failed = vec_push(&profile->insets, 0);
	if (inset && !profile->failed)
		profile->insets.items[frame] = inset;
}

void profile_put_mapping_first(struct profile *profile, u32 mapping)
{
	struct intern_item *mappings = profile->mappings.keys.items, moved;

	if (mapping <= 1 || mapping > profile_mapping_count(profile))
		return;
	moved = mappings[mapping - 1];
	memmove(mappings + 1, mappings, (mapping - 1) * sizeof(*mappings));
	mappings[0] = moved;
	for (u32 id = 1; id <= profile_frame_count(profile); id++) {
		struct profile_frame *frame = (struct profile_frame *)lookup(&profile->frames, id);

		if (frame->mapping == mapping)
			frame->mapping = 1;
		else if (frame->mapping && frame->mapping < mapping)
			frame->mapping++;
	}
	intern_reindex(&profile->mappings);
	intern_reindex(&profile->frames);
}

/* The index no longer finds the changed mapping, which at worst lets an equal one be added. */
void profile_drop_build_id(struct profile *profile, u32 mapping)
{
	if (mapping)
		((struct profile_mapping *)profile_mapping(profile, mapping))->build_id = 0;
}

void profile_mark_interpreter(struct profile *profile, u32 path)
{
	if (path && !map_insert(&profile->interpreters, path))
		profile->failed = true;
}

u32 profile_inset(const struct profile *profile, u32 frame)
{
	return frame < profile->insets.count ? profile->insets.items[frame] : 0;
}

const struct profile_header *profile_header(const struct profile *profile)
{
	return &profile->header;
}

const struct profile_type *profile_types(const struct profile *profile, size_t *count)
{
	*count = profile->types.count;
	return profile->types.items;
}

s64 profile_end_ns(const struct profile *profile)
{
	const struct profile_header *header = profile_header(profile);

	if (header->end_ns || header->time_ns <= 0)
		return header->end_ns;
	return header->time_ns + MIN_OF(header->duration_ns, INT64_MAX - header->time_ns);
}

size_t profile_default_type(const struct profile *profile)
{
	size_t count = profile->types.count;

	for (size_t i = 0; profile->header.default_type && i < count; i++) {
		if (profile->types.items[i].name == profile->header.default_type)
			return i;
	}
	return count ? count - 1 : 0;
}

const u32 *profile_comments(const struct profile *profile, size_t *count)
{
	*count = profile->comments.count;
	return profile->comments.items;
}

u32 profile_string_count(const struct profile *profile)
{
	return intern_count(&profile->strings);
}

u32 profile_mapping_count(const struct profile *profile)
{
	return intern_count(&profile->mappings);
}

u32 profile_function_count(const struct profile *profile)
{
	return intern_count(&profile->functions);
}

u32 profile_lines_count(const struct profile *profile)
{
	return intern_count(&profile->lines);
}

u32 profile_frame_count(const struct profile *profile)
{
	return intern_count(&profile->frames);
}

u32 profile_stack_count(const struct profile *profile)
{
	return intern_count(&profile->stacks);
}

u32 profile_sample_count(const struct profile *profile)
{
	return (u32)profile->samples.count;
}

const char *profile_string(const struct profile *profile, u32 id)
{
	return lookup(&profile->strings, id);
}

const struct profile_mapping *profile_mapping(const struct profile *profile, u32 id)
{
	return lookup(&profile->mappings, id);
}

const struct profile_function *profile_function(const struct profile *profile, u32 id)
{
	return lookup(&profile->functions, id);
}

const struct profile_line *profile_lines(const struct profile *profile, u32 id, size_t *count)
{
	return lookup_array(&profile->lines, id, sizeof(struct profile_line), count);
}

struct profile_frame profile_frame(const struct profile *profile, u32 id)
{
	struct profile_frame frame = *(const struct profile_frame *)lookup(&profile->frames, id);

	if (id)
		frame.lines = profile->frame_lines.items[id - 1];
	return frame;
}

bool profile_frame_date(const struct profile *profile, u32 id, struct time_span *when)
{
	if (!id || intern_size(&profile->frames, id - 1) != sizeof(struct dated_frame))
		return false;
	*when = ((const struct dated_frame *)lookup(&profile->frames, id))->when;
	return true;
}

const u32 *profile_stack(const struct profile *profile, u32 id, size_t *depth)
{
	return lookup_array(&profile->stacks, id, sizeof(u32), depth);
}

const struct profile_label *profile_labels(const struct profile *profile, u32 id, size_t *count)
{
	return lookup_array(&profile->labels, id, sizeof(struct profile_label), count);
}

struct profile_sample profile_sample(const struct profile *profile, u32 id)
{
	const struct sample_key *key = &profile->samples.items[id - 1];

	return (struct profile_sample){
		.stack = key->stack,
		.labels = key->labels,
		.values = profile->values.items + (id - 1) * profile->types.count,
	};
}

bool profile_frame_is(const struct profile *profile, u32 frame, const char *name)
{
	size_t count;
	const struct profile_line *lines =
		profile_lines(profile, profile_frame(profile, frame).lines, &count);

	return count == 1 &&
	       !strcmp(profile_string(profile, profile_function(profile, lines->function)->name),
		       name);
}

bool path_is_anonymous(const char *path)
{
	return text_starts_with(path, "//anon") || text_starts_with(path, "[anon") ||
	       text_starts_with(path, "/anon_hugepage") || text_starts_with(path, "/dev/zero") ||
	       text_starts_with(path, "[heap]") || text_starts_with(path, "[stack");
}

bool profile_mapping_is_script(const struct profile *profile, u32 id)
{
	const struct profile_mapping *mapping = profile_mapping(profile, id);

	return address_is_script(mapping->start) && *profile_string(profile, mapping->path) == '[';
}

bool profile_has_scripts(const struct profile *profile)
{
	for (u32 id = 1; id <= profile_mapping_count(profile); id++) {
		if (profile_mapping_is_script(profile, id))
			return true;
	}
	return false;
}

enum mapping_kind profile_mapping_kind(const struct profile *profile, u32 id)
{
	const struct profile_mapping *mapping = profile_mapping(profile, id);
	const char *path = profile_string(profile, mapping->path);
	const char *suffix = strrchr(path, '.');

	if (profile_mapping_is_script(profile, id))
		return MAPPING_SCRIPT;
	if (map_find(&profile->interpreters, mapping->path))
		return MAPPING_INTERPRETER;
	if (text_starts_with(path, "[kernel") || strcmp(path, "/kernel") == 0 ||
	    (suffix && strcmp(suffix, ".ko") == 0) ||
	    (mapping->start >> 56 == 0xff && !text_starts_with(path, "[vsyscall]")))
		return MAPPING_KERNEL;
	if (path_is_anonymous(path) || text_starts_with(path, "/memfd:jit") ||
	    text_starts_with(path, "/tmp/perf-"))
		return MAPPING_JIT;
	return MAPPING_NATIVE;
}
