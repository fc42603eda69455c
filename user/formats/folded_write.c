#include "formats/folded.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "profile/paths.h"

/* Names as they are written. Different names may come out equal, which readers add up. */
static char **spell_names(const struct calls *calls, struct arena *arena)
{
	char **names = arena_alloc(arena, calls_name_count(calls) * sizeof(*names));

	for (u32 id = 0; names && id < calls_name_count(calls); id++) {
		char *text = text_to_printable(calls_name(calls, id));

		names[id] = text ? arena_strdup(arena, text) : NULL;
		free(text);
		if (!names[id])
			return NULL;
		for (char *semicolon = names[id]; (semicolon = strchr(semicolon, ';'));)
			*semicolon = ':';
	}
	return names;
}

static int write_paths(const struct selection *selection, const struct paths *paths,
		       char *const *names, FILE *out, struct ktally_error *err)
{
	for (size_t at = 0; at < paths->list.count; at++) {
		const struct path *path = &paths->list.items[at];

		if (path->cost.value < 0 || path->cost.base < 0)
			return error_set(
				err, -EINVAL,
				"folded stacks cannot hold this profile's negative values; "
				"write pprof or a page instead");
	}
	for (size_t at = 0; at < paths->list.count; at++) {
		const struct path *path = &paths->list.items[at];

		if (!path->cost.value && !path->cost.base)
			continue;
		for (u32 i = 0; i < path->depth; i++) {
			fputs(names[path->steps[i]], out);
			fputc(i + 1 < path->depth ? ';' : ' ', out);
		}
		if (selection->has_base)
			fprintf(out, "%" PRId64 " ", selection_scale(selection, path->cost.base));
		fprintf(out, "%" PRId64 "\n", path->cost.value);
	}
	return 0;
}

int folded_write_selection(const struct profile *profile, const struct selection_options *options,
			   FILE *out, struct ktally_error *err)
{
	struct selection_options counting = *options;
	struct selection *selection;
	struct paths paths = { 0 };
	struct arena arena = { 0 };
	char **names;
	int status;

	counting.prefer_counts = true;
	status = selection_new(profile, &counting, &selection, err);
	if (status)
		return status;
	names = spell_names(selection->calls, &arena);
	if (!names || paths_by_name(selection, &paths))
		status = error_no_memory(err);
	else
		status = write_paths(selection, &paths, names, out, err);
	paths_free(&paths);
	arena_free(&arena);
	selection_free(selection);
	return status;
}

int folded_write(const struct profile *profile, FILE *out, struct ktally_error *err)
{
	return folded_write_selection(profile, &(struct selection_options){ 0 }, out, err);
}
