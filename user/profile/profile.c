#include "profile/profile.h"

#include <string.h>

#include "base/intern.h"
#include "base/map.h"
#include "base/text.h"

struct profile {
	struct profile_header header;
	struct intern strings, mappings, functions, lines, frames, stacks, labels, samples;
	VEC(u32) frame_lines; /* by frame: names come after the frame has its id */
	struct map insets;    /* by frame */
	VEC(struct profile_type) types;
	VEC(u32) comments;
	VEC(s64) values;
	bool failed;
};

struct sample_key {
	u32 stack, labels;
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
	intern_free(&profile->samples);
	vec_free(&profile->frame_lines);
	map_free(&profile->insets);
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

u32 profile_add_frame(struct profile *profile, const struct profile_frame *frame)
{
	u32 id;

	if (vec_reserve(&profile->frame_lines, 1)) {
		profile->failed = true;
		return 0;
	}
	id = profile_intern(profile, &profile->frames, frame, sizeof(*frame));
	if (id > profile->frame_lines.count)
		profile->frame_lines.items[profile->frame_lines.count++] = frame->lines;
	return id;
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
	return profile_intern(profile, &profile->stacks, frames, depth * sizeof(*frames));
}

u32 profile_add_labels(struct profile *profile, const struct profile_label *labels, size_t count)
{
	return profile_intern(profile, &profile->labels, labels, count * sizeof(*labels));
}

void profile_add_sample(struct profile *profile, u32 stack, u32 labels, const s64 *values)
{
	struct sample_key key = { stack, labels };
	size_t width = profile->types.count;
	s64 *sums;
	u32 id;

	if (vec_reserve(&profile->values, width)) {
		profile->failed = true;
		return;
	}
	id = profile_intern(profile, &profile->samples, &key, sizeof(key));
	if (!id)
		return;
	sums = profile->values.items + (id - 1) * width;
	if (id * width > profile->values.count) {
		memset(sums, 0, width * sizeof(*sums));
		profile->values.count += width;
	}
	for (size_t i = 0; i < width; i++) {
		if (__builtin_add_overflow(sums[i], values[i], &sums[i]))
			sums[i] = values[i] > 0 ? INT64_MAX : INT64_MIN;
	}
}

void profile_name_frame(struct profile *profile, u32 frame, u32 lines)
{
	if (frame)
		profile->frame_lines.items[frame - 1] = lines;
}

void profile_set_inset(struct profile *profile, u32 frame, u32 inset)
{
	struct map_entry *entry = inset ? map_insert(&profile->insets, frame) : NULL;

	if (entry)
		entry->value = inset;
	else if (inset)
		profile->failed = true;
}

u32 profile_inset(const struct profile *profile, u32 frame)
{
	const struct map_entry *entry = map_find(&profile->insets, frame);

	return entry ? (u32)entry->value : 0;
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
	return intern_count(&profile->samples);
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
	const struct sample_key *key = lookup(&profile->samples, id);

	return (struct profile_sample){
		.stack = key->stack,
		.labels = key->labels,
		.values = profile->values.items + (id - 1) * profile->types.count,
	};
}

static bool starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool path_is_anonymous(const char *path)
{
	return starts_with(path, "//anon") || starts_with(path, "[anon") ||
	       starts_with(path, "/anon_hugepage") || starts_with(path, "/dev/zero") ||
	       starts_with(path, "[heap]") || starts_with(path, "[stack");
}

enum mapping_kind profile_mapping_kind(const struct profile *profile, u32 id)
{
	const struct profile_mapping *mapping = profile_mapping(profile, id);
	const char *path = profile_string(profile, mapping->path);
	const char *suffix = strrchr(path, '.');

	if (starts_with(path, "[kernel") || strcmp(path, "/kernel") == 0 ||
	    (suffix && strcmp(suffix, ".ko") == 0) ||
	    (mapping->start >> 56 == 0xff && !starts_with(path, "[vsyscall]")))
		return MAPPING_KERNEL;
	if (path_is_anonymous(path) || starts_with(path, "/memfd:jit") ||
	    starts_with(path, "/tmp/perf-"))
		return MAPPING_JIT;
	return MAPPING_NATIVE;
}
