#include "analysis/calls.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/intern.h"
#include "base/map.h"

struct calls {
	const struct profile *profile;
	struct views *views; /* NULL while all frames are shown */
	enum frame_view view;
	struct intern names;
	struct map plain_names; /* by qualified name */
	/* The name's id for each string of the profile; 0 until the string has been seen. */
	u32 *string_names;
	/*
	 * The calls of all frames, in the order of the frames. Frame 0 stands for the empty stack.
	 */
	VEC(struct call) all;
	size_t *first;		/* where each frame starts in `all` */
	VEC(struct call) stack; /* has room for the deepest stack */
};

const char *profile_binary_name(const struct profile *profile, u32 mapping)
{
	const char *path = profile_string(profile, profile_mapping(profile, mapping)->path);
	const char *slash = strrchr(path, '/');

	if (strcmp(path, "//anon") == 0)
		return "[anon]";
	/* perf adds the name of the symbol at which the mapping starts. */
	if (strncmp(path, "[kernel.kallsyms]", strlen("[kernel.kallsyms]")) == 0)
		return "[kernel]";
	return slash && slash[1] && path[0] != '[' ? slash + 1 : path;
}

static int add_call(struct calls *calls, struct call call, const char *name)
{
	if (intern_add(&calls->names, name, strlen(name), &call.name) < 0)
		return -ENOMEM;
	return vec_push(&calls->all, call);
}

static int add_named(struct calls *calls, struct call call, u32 string)
{
	const char *name = profile_string(calls->profile, string);
	u32 *known = &calls->string_names[string];

	if (!*known && intern_add(&calls->names, name, strlen(name), known) < 0)
		return -ENOMEM;
	call.name = *known;
	return vec_push(&calls->all, call);
}

static int add_unnamed(struct calls *calls, struct call call, u64 address)
{
	const struct profile_mapping *mapping = profile_mapping(calls->profile, call.mapping);
	const char *binary = profile_binary_name(calls->profile, call.mapping);
	char *name;
	int status;

	if (*binary && address >= mapping->start)
		address += mapping->offset - mapping->start;
	if (asprintf(&name, "%s%s0x%" PRIx64, binary, *binary ? "+" : "", address) < 0)
		return -ENOMEM;
	status = add_call(calls, call, name);
	free(name);
	return status;
}

static int add_frame(struct calls *calls, u32 id)
{
	const struct profile *profile = calls->profile;
	struct profile_frame frame = profile_frame(profile, id);
	struct call call = { .frame = id, .mapping = frame.mapping };
	size_t count;
	const struct profile_line *lines = profile_lines(profile, frame.lines, &count);
	int status =
		count ? 0 : add_unnamed(calls, call, frame.address - profile_inset(profile, id));

	for (size_t i = 0; i < count && !status; i++) {
		const struct profile_function *function =
			profile_function(profile, lines[i].function);
		u32 name = function->name ? function->name : function->system_name;

		call.file = function->file;
		call.line = lines[i].line;
		call.inlined = i + 1 < count;
		status = name ? add_named(calls, call, name)
			      : add_unnamed(calls, call, frame.address);
	}
	return status;
}

static size_t deepest_stack(const struct calls *calls)
{
	size_t deepest = 1;

	for (u32 id = 1; id <= profile_stack_count(calls->profile); id++) {
		size_t depth, count = 0;
		const u32 *frames = profile_stack(calls->profile, id, &depth);

		for (size_t i = 0; i < depth; i++)
			count += calls->first[frames[i] + 1] - calls->first[frames[i]];
		deepest = MAX_OF(deepest, count);
	}
	return deepest;
}

struct calls *calls_new(const struct profile *profile)
{
	u32 frames = profile_frame_count(profile);
	struct calls *calls = calloc(1, sizeof(*calls));

	if (!calls)
		return NULL;
	calls->profile = profile;
	calls->first = calloc((size_t)frames + 2, sizeof(*calls->first));
	calls->string_names = calloc((size_t)profile_string_count(profile) + 1, sizeof(u32));
	if (!calls->first || !calls->string_names ||
	    add_call(calls, (struct call){ 0 }, NO_STACK_NAME))
		goto fail;
	calls->first[1] = calls->all.count;
	for (u32 id = 1; id <= frames; id++) {
		if (add_frame(calls, id))
			goto fail;
		calls->first[id + 1] = calls->all.count;
	}
	if (!vec_reserve(&calls->stack, deepest_stack(calls)))
		return calls;
fail:
	calls_free(calls);
	return NULL;
}

void calls_free(struct calls *calls)
{
	if (!calls)
		return;
	views_free(calls->views);
	intern_free(&calls->names);
	map_free(&calls->plain_names);
	vec_free(&calls->all);
	vec_free(&calls->stack);
	free(calls->first);
	free(calls->string_names);
	free(calls);
}

int calls_set_view(struct calls *calls, enum frame_view view)
{
	if (!frame_view_omits(view))
		return 0;
	calls->view = view;
	calls->views = calls->views ?: views_new(calls->profile);
	return calls->views ? 0 : -ENOMEM;
}

void calls_hide(struct calls *calls, const bool *by_name, const bool *by_mapping)
{
	size_t at = calls->first[1], kept = at;

	for (u32 id = 1; id <= profile_frame_count(calls->profile); id++) {
		for (; at < calls->first[id + 1]; at++) {
			struct call call = calls->all.items[at];

			if (!by_name[call.name] && !by_mapping[call.mapping])
				calls->all.items[kept++] = call;
		}
		calls->first[id + 1] = kept;
	}
}

const struct call *calls_of_frame(const struct calls *calls, u32 frame, size_t *count)
{
	*count = calls->first[frame + 1] - calls->first[frame];
	return calls->all.items + calls->first[frame];
}

const struct call *calls_of_stack(struct calls *calls, u32 stack, size_t *count)
{
	size_t depth;
	const u32 *frames = calls->views ? views_stack(calls->views, calls->view, stack, &depth)
					 : profile_stack(calls->profile, stack, &depth);

	*count = 0;
	for (size_t i = 0; i < depth; i++) {
		for (size_t at = calls->first[frames[i]]; at < calls->first[frames[i] + 1]; at++)
			calls->stack.items[(*count)++] = calls->all.items[at];
	}
	return *count ? calls->stack.items : calls_of_frame(calls, 0, count);
}

u32 calls_name_count(const struct calls *calls)
{
	return intern_count(&calls->names);
}

const char *calls_name(const struct calls *calls, u32 name)
{
	return intern_data(&calls->names, name);
}

const char *calls_plain_name(const struct calls *calls, u32 name)
{
	const struct map_entry *plain = map_find(&calls->plain_names, name);

	return calls_name(calls, plain ? (u32)plain->value : name);
}

int calls_qualify_name(struct calls *calls, u32 name, const char *qualifier, u32 *qualified)
{
	struct map_entry *plain = NULL;
	char *text;

	if (asprintf(&text, "%s (%s)", calls_name(calls, name), qualifier) < 0)
		return -ENOMEM;
	if (intern_add(&calls->names, text, strlen(text), qualified) >= 0)
		plain = map_insert(&calls->plain_names, *qualified);
	free(text);
	if (plain)
		plain->value = name;
	return plain ? 0 : -ENOMEM;
}

struct call *calls_edit(struct calls *calls, size_t *count)
{
	*count = calls->first[profile_frame_count(calls->profile) + 1];
	return calls->all.items;
}
