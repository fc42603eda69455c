#include "analysis/views.h"

#include <stdlib.h>
#include <strings.h>

#include "base/util.h"

struct views {
	const struct profile *profile;
	u8 *kinds; /* by frame: enum mapping_kind */
	/* Both have room for the deepest stack. */
	enum frame_view *omitting;
	u32 *shown;
};

static const char *const view_names[] = {
	[FRAMES_UNSET] = "all",
	[FRAMES_ALL] = "all",
	[FRAMES_SCRIPT] = "script",
	[FRAMES_NATIVE] = "native",
};

int frame_view_parse(const char *text, enum frame_view *view, struct ktally_error *err)
{
	for (enum frame_view known = FRAMES_ALL; known <= FRAMES_NATIVE; known++) {
		if (strcasecmp(text, view_names[known]) == 0) {
			*view = known;
			return 0;
		}
	}
	return error_set(err, -EINVAL, "--frames is all, script or native, not '%s'", text);
}

const char *frame_view_name(enum frame_view view)
{
	return view_names[view];
}

/* Generated code that nothing has named is taken for the runtime's own. */
static enum mapping_kind kind_of_frame(const struct profile *profile, struct profile_frame frame)
{
	enum mapping_kind kind = profile_mapping_kind(profile, frame.mapping);

	return kind == MAPPING_JIT && !frame.lines ? MAPPING_INTERPRETER : kind;
}

struct views *views_new(const struct profile *profile)
{
	struct views *views = calloc(1, sizeof(*views));
	size_t deepest = 1, depth;

	if (!views)
		return NULL;
	for (u32 id = 1; id <= profile_stack_count(profile); id++) {
		profile_stack(profile, id, &depth);
		deepest = MAX_OF(deepest, depth);
	}
	views->profile = profile;
	views->kinds = calloc((size_t)profile_frame_count(profile) + 1, sizeof(*views->kinds));
	views->omitting = calloc(deepest, sizeof(*views->omitting));
	views->shown = calloc(deepest, sizeof(*views->shown));
	if (!views->kinds || !views->omitting || !views->shown) {
		views_free(views);
		return NULL;
	}
	for (u32 id = 1; id <= profile_frame_count(profile); id++)
		views->kinds[id] = kind_of_frame(profile, profile_frame(profile, id));
	return views;
}

void views_free(struct views *views)
{
	if (!views)
		return;
	free(views->kinds);
	free(views->omitting);
	free(views->shown);
	free(views);
}

static bool has_native_frame(const struct views *views, const u32 *frames, size_t depth)
{
	for (size_t i = 0; i < depth; i++) {
		if (views->kinds[frames[i]] != MAPPING_SCRIPT)
			return i + 1 < depth ||
			       !profile_frame_is(views->profile, frames[i], TRUNCATED_NAME);
	}
	return false;
}

const enum frame_view *views_omitting(struct views *views, u32 stack)
{
	size_t depth;
	const u32 *frames = profile_stack(views->profile, stack, &depth);
	bool has_native = has_native_frame(views, frames, depth), above_script = false;

	for (size_t i = 0; i < depth; i++) {
		enum mapping_kind kind = views->kinds[frames[i]];

		if (kind == MAPPING_SCRIPT && has_native)
			views->omitting[i] = FRAMES_NATIVE;
		else if (kind == MAPPING_INTERPRETER && above_script)
			views->omitting[i] = FRAMES_SCRIPT;
		else
			views->omitting[i] = FRAMES_ALL;
		above_script |= kind == MAPPING_SCRIPT;
	}
	return views->omitting;
}

const u32 *views_stack(struct views *views, enum frame_view view, u32 stack, size_t *depth)
{
	const u32 *frames = profile_stack(views->profile, stack, depth);
	const enum frame_view *omitting;
	size_t count = 0;

	if (!frame_view_omits(view))
		return frames;
	omitting = views_omitting(views, stack);
	for (size_t i = 0; i < *depth; i++) {
		if (omitting[i] != view)
			views->shown[count++] = frames[i];
	}
	*depth = count;
	return views->shown;
}
