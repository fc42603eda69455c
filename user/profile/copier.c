#include "profile/copier.h"

#include "base/vec.h"

struct copier {
	struct profile *target;
	const struct profile *source;
	bool failed;
	/* Ids in the target by ids in the source; 0 until copied. */
	u32 *strings, *mappings, *frames, *stacks;
	/* Room for the item at hand. */
	VEC(u32) stack;
	VEC(struct profile_line) lines;
};

struct copier *copier_new(struct profile *target, const struct profile *source)
{
	struct copier *copier = calloc(1, sizeof(*copier));

	if (!copier)
		return NULL;
	copier->target = target;
	copier->source = source;
	copier->strings = calloc((size_t)profile_string_count(source) + 1, sizeof(u32));
	copier->mappings = calloc((size_t)profile_mapping_count(source) + 1, sizeof(u32));
	copier->frames = calloc((size_t)profile_frame_count(source) + 1, sizeof(u32));
	copier->stacks = calloc((size_t)profile_stack_count(source) + 1, sizeof(u32));
	if (copier->strings && copier->mappings && copier->frames && copier->stacks)
		return copier;
	copier_free(copier);
	return NULL;
}

void copier_free(struct copier *copier)
{
	if (!copier)
		return;
	free(copier->strings);
	free(copier->mappings);
	free(copier->frames);
	free(copier->stacks);
	vec_free(&copier->stack);
	vec_free(&copier->lines);
	free(copier);
}

int copier_status(const struct copier *copier, struct ktally_error *err)
{
	return copier->failed ? error_no_memory(err) : profile_status(copier->target, err);
}

u32 copier_string(struct copier *copier, u32 id)
{
	if (!copier->strings[id])
		copier->strings[id] =
			profile_add_string(copier->target, profile_string(copier->source, id));
	return copier->strings[id];
}

u32 copier_mapping(struct copier *copier, u32 id)
{
	if (id && !copier->mappings[id]) {
		struct profile_mapping mapping = *profile_mapping(copier->source, id);

		mapping.path = copier_string(copier, mapping.path);
		mapping.build_id = copier_string(copier, mapping.build_id);
		copier->mappings[id] = profile_add_mapping(copier->target, &mapping);
	}
	return copier->mappings[id];
}

static u32 copy_lines(struct copier *copier, u32 id)
{
	size_t count;
	const struct profile_line *lines = profile_lines(copier->source, id, &count);

	if (vec_reserve(&copier->lines, count)) {
		copier->failed = true;
		return 0;
	}
	for (size_t i = 0; i < count; i++) {
		struct profile_function function =
			*profile_function(copier->source, lines[i].function);

		function.name = copier_string(copier, function.name);
		function.system_name = copier_string(copier, function.system_name);
		function.file = copier_string(copier, function.file);
		copier->lines.items[i].function = profile_add_function(copier->target, &function);
		copier->lines.items[i].line = lines[i].line;
	}
	return profile_add_lines(copier->target, copier->lines.items, count);
}

static u32 copy_frame(struct copier *copier, u32 id)
{
	if (!copier->frames[id]) {
		struct profile_frame frame = profile_frame(copier->source, id);

		frame.mapping = copier_mapping(copier, frame.mapping);
		frame.lines = copy_lines(copier, frame.lines);
		copier->frames[id] = profile_add_frame(copier->target, &frame);
		if (!frame.lines)
			profile_set_inset(copier->target, copier->frames[id],
					  profile_inset(copier->source, id));
	}
	return copier->frames[id];
}

u32 copier_stack(struct copier *copier, u32 id)
{
	size_t depth;
	const u32 *frames = profile_stack(copier->source, id, &depth);

	if (copier->stacks[id])
		return copier->stacks[id];
	if (vec_reserve(&copier->stack, depth)) {
		copier->failed = true;
		return 0;
	}
	for (size_t i = 0; i < depth; i++)
		copier->stack.items[i] = copy_frame(copier, frames[i]);
	copier->stacks[id] = profile_add_stack(copier->target, copier->stack.items, depth);
	return copier->stacks[id];
}
