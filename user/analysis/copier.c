#include "analysis/copier.h"

#include "base/vec.h"

struct copier {
	struct profile *target;
	const struct profile *source;
	bool failed;
	struct views *views; /* NULL while all frames are copied */
	enum frame_view view;
	/* These map ids in the source to ids in the target. An entry is 0 until it is copied. */
	u32 *strings, *mappings, *line_lists, *frames, *stacks;
	/* Scratch space for the item that is being copied. */
	VEC(u32) stack;
	VEC(struct profile_line) lines;
	VEC(struct profile_label) labels;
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
	copier->line_lists = calloc((size_t)profile_lines_count(source) + 1, sizeof(u32));
	copier->frames = calloc((size_t)profile_frame_count(source) + 1, sizeof(u32));
	copier->stacks = calloc((size_t)profile_stack_count(source) + 1, sizeof(u32));
	if (copier->strings && copier->mappings && copier->line_lists && copier->frames &&
	    copier->stacks)
		return copier;
	copier_free(copier);
	return NULL;
}

void copier_free(struct copier *copier)
{
	if (!copier)
		return;
	views_free(copier->views);
	free(copier->strings);
	free(copier->mappings);
	free(copier->line_lists);
	free(copier->frames);
	free(copier->stacks);
	vec_free(&copier->stack);
	vec_free(&copier->lines);
	vec_free(&copier->labels);
	free(copier);
}

int copier_status(const struct copier *copier, struct ktally_error *err)
{
	return copier->failed ? error_no_memory(err) : profile_status(copier->target, err);
}

void copier_set_view(struct copier *copier, enum frame_view view)
{
	if (!frame_view_omits(view))
		return;
	copier->view = view;
	copier->views = views_new(copier->source);
	copier->failed |= !copier->views;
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
		if (profile_mapping_kind(copier->source, id) == MAPPING_INTERPRETER)
			profile_mark_interpreter(copier->target, mapping.path);
	}
	return copier->mappings[id];
}

static u32 copy_lines(struct copier *copier, u32 id)
{
	size_t count;
	const struct profile_line *lines = profile_lines(copier->source, id, &count);

	if (!id || copier->line_lists[id])
		return copier->line_lists[id];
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
	copier->line_lists[id] = profile_add_lines(copier->target, copier->lines.items, count);
	return copier->line_lists[id];
}

static u32 copy_frame(struct copier *copier, u32 id)
{
	if (!copier->frames[id]) {
		struct profile_frame frame = profile_frame(copier->source, id);
		struct time_span when;

		frame.mapping = copier_mapping(copier, frame.mapping);
		frame.lines = copy_lines(copier, frame.lines);
		/*
		 * Dated frames are named before they are copied, so that they can lose their times
		 * and merge here. One that got no name must not get a guessed one later.
		 */
		if (!frame.lines && profile_frame_date(copier->source, id, &when))
			copier->frames[id] =
				profile_add_dated_frame(copier->target, &frame, NO_TIME);
		else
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
	const u32 *frames;

	if (copier->stacks[id])
		return copier->stacks[id];
	frames = copier->views ? views_stack(copier->views, copier->view, id, &depth)
			       : profile_stack(copier->source, id, &depth);
	if (vec_reserve(&copier->stack, depth)) {
		copier->failed = true;
		return 0;
	}
	for (size_t i = 0; i < depth; i++)
		copier->stack.items[i] = copier->frames[frames[i]] ?: copy_frame(copier, frames[i]);
	copier->stacks[id] = profile_add_stack(copier->target, copier->stack.items, depth);
	return copier->stacks[id];
}

u32 copier_labels(struct copier *copier, u32 id, bool (*keep)(void *context, const char *key),
		  void *context)
{
	size_t count;
	const struct profile_label *labels = profile_labels(copier->source, id, &count);

	copier->labels.count = 0;
	for (size_t i = 0; i < count; i++) {
		struct profile_label label = labels[i];
		const char *key = profile_string(copier->source, label.key);

		if (keep && !keep(context, key))
			continue;
		label.key = copier_string(copier, label.key);
		label.text = copier_string(copier, label.text);
		label.unit = copier_string(copier, label.unit);
		if (vec_push(&copier->labels, label))
			copier->failed = true;
	}
	return profile_add_labels(copier->target, copier->labels.items, copier->labels.count);
}
