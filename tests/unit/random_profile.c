#include "random_profile.h"

#include <stdio.h>
#include <stdlib.h>

static u32 below(unsigned *seed, u32 limit)
{
	return (u32)rand_r(seed) % limit;
}

static u32 random_string(struct profile *profile, unsigned *seed, const char *prefix, u32 choices)
{
	char text[32];

	snprintf(text, sizeof(text), "%s%u", prefix, below(seed, choices));
	return profile_add_string(profile, text);
}

static u32 random_frame(struct profile *profile, unsigned *seed)
{
	struct profile_mapping mapping = { .start = 0x1000, .limit = UINT64_MAX, .offset = 0x40 };
	struct profile_frame frame = { .address = 0x1000 + below(seed, 4) };
	struct profile_line lines[3];
	u32 count = below(seed, 4);

	mapping.path = random_string(profile, seed, "/lib/l", 3);
	mapping.build_id = random_string(profile, seed, "abc", 2);
	for (u32 i = 0; i < count; i++) {
		struct profile_function function = { .start_line = below(seed, 2) };

		function.name = random_string(profile, seed, "f", 12);
		function.system_name = random_string(profile, seed, "_Z", 2);
		function.file = random_string(profile, seed, "file", 2);
		lines[i].function = profile_add_function(profile, &function);
		lines[i].line = below(seed, 3);
	}
	frame.mapping = below(seed, 5) ? profile_add_mapping(profile, &mapping) : 0;
	frame.lines = profile_add_lines(profile, lines, count);
	return profile_add_frame(profile, &frame);
}

struct profile *random_profile(unsigned seed)
{
	struct profile *profile = profile_new();
	u32 pool[10];

	profile_add_type(profile, "samples", "count");
	profile_add_type(profile, "cpu", "nanoseconds");
	profile_add_comment(profile, "a comment");
	profile_edit_header(profile)->time_ns = 1000 + seed;
	profile_edit_header(profile)->duration_ns = 50;
	for (size_t i = 0; i < ARRAY_SIZE(pool); i++)
		pool[i] = random_frame(profile, &seed);
	for (int sample = 0; sample < 60; sample++) {
		struct profile_label labels[2] = { { .number = (s64)below(&seed, 3) - 1 } };
		s64 values[] = { 1 + below(&seed, 9), below(&seed, 1000000) };
		u32 frames[6], depth = below(&seed, 7);

		labels[0].key = profile_add_string(profile, "n");
		labels[1].key = profile_add_string(profile, "t");
		labels[1].text = random_string(profile, &seed, "text", 2);
		for (u32 i = 0; i < depth; i++)
			frames[i] = pool[below(&seed, ARRAY_SIZE(pool))];
		profile_add_sample(profile, profile_add_stack(profile, frames, depth),
				   profile_add_labels(profile, labels, below(&seed, 3)), values);
	}
	return profile;
}

static void mix(u64 *hash, u64 number)
{
	*hash = (*hash ^ *hash >> 29 ^ number) * UINT64_C(0x9e3779b97f4a7c15) + 1;
}

static void mix_string(u64 *hash, const struct profile *profile, u32 id)
{
	for (const char *text = profile_string(profile, id); *text; text++)
		mix(hash, (u8)*text);
	mix(hash, 0);
}

static void mix_frame(u64 *hash, const struct profile *profile, struct profile_frame frame)
{
	const struct profile_mapping *mapping = profile_mapping(profile, frame.mapping);
	size_t count;
	const struct profile_line *lines = profile_lines(profile, frame.lines, &count);

	mix(hash, frame.address);
	mix(hash, mapping->start);
	mix(hash, mapping->limit);
	mix(hash, mapping->offset);
	mix_string(hash, profile, mapping->path);
	mix_string(hash, profile, mapping->build_id);
	for (size_t i = 0; i < count; i++) {
		const struct profile_function *function =
			profile_function(profile, lines[i].function);

		mix(hash, lines[i].line);
		mix(hash, function->start_line);
		mix_string(hash, profile, function->name);
		mix_string(hash, profile, function->system_name);
		mix_string(hash, profile, function->file);
	}
}

u64 profile_digest(const struct profile *profile, size_t type)
{
	u64 digest = 0;

	for (u32 id = 1; id <= profile_sample_count(profile); id++) {
		struct profile_sample sample = profile_sample(profile, id);
		size_t depth, count;
		const u32 *frames = profile_stack(profile, sample.stack, &depth);
		const struct profile_label *labels = profile_labels(profile, sample.labels, &count);
		u64 hash = 1;

		for (size_t i = 0; i < depth; i++)
			mix_frame(&hash, profile, profile_frame(profile, frames[i]));
		for (size_t i = 0; i < count; i++) {
			mix(&hash, (u64)labels[i].number);
			mix_string(&hash, profile, labels[i].key);
			mix_string(&hash, profile, labels[i].text);
		}
		digest += hash * (u64)sample.values[type];
	}
	return digest;
}
