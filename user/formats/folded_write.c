#include "formats/folded.h"

#include <string.h>

#include "analysis/fraction.h"
#include "analysis/paths.h"
#include "base/text.h"
#include "formats/folded_count.h"

/*
 * The names as they are written, in byte order. The numbers of calls_name() would not do for
 * sorting, because they depend on how the profile was read.
 */
struct alphabet {
	struct arena arena;
	char **names; /* by rank */
	u32 *ranks;   /* by the number of calls_name(); names that are spelled alike share one */
};

/* Makes a name safe for the format. */
static char *spell_name(const char *name, struct arena *arena)
{
	char *printable = text_to_printable(name);
	char *text = printable ? arena_strdup(arena, printable) : NULL;

	free(printable);
	for (char *semicolon = text; semicolon && (semicolon = strchr(semicolon, ';'));)
		*semicolon = ':';
	return text;
}

static int compare_spellings(const void *left, const void *right, void *context)
{
	char *const *spellings = context;

	return strcmp(spellings[*(const u32 *)left], spellings[*(const u32 *)right]);
}

static int alphabet_fill(struct alphabet *alphabet, const struct calls *calls)
{
	u32 count = calls_name_count(calls), distinct = 0;
	char **spellings = arena_alloc(&alphabet->arena, count * sizeof(*spellings));
	u32 *order = arena_alloc(&alphabet->arena, count * sizeof(*order));

	alphabet->names = arena_alloc(&alphabet->arena, count * sizeof(*alphabet->names));
	alphabet->ranks = arena_alloc(&alphabet->arena, count * sizeof(*alphabet->ranks));
	if (!spellings || !order || !alphabet->names || !alphabet->ranks)
		return -ENOMEM;
	for (u32 id = 0; id < count; id++) {
		order[id] = id;
		spellings[id] = spell_name(calls_name(calls, id), &alphabet->arena);
		if (!spellings[id])
			return -ENOMEM;
	}
	qsort_r(order, count, sizeof(*order), compare_spellings, spellings);
	for (u32 at = 0; at < count; at++) {
		if (!at || compare_spellings(&order[at - 1], &order[at], spellings))
			alphabet->names[distinct++] = spellings[order[at]];
		alphabet->ranks[order[at]] = distinct - 1;
	}
	return 0;
}

static bool ends_in_number(const char *name)
{
	struct span rest = { (const u8 *)name, (const u8 *)name + strlen(name) };
	folded_count count;

	return !folded_parse_count(span_cut_last_word(&rest), &count) && span_size(span_trim(rest));
}

/* Leaves with names such as "Worker 1" look like a difference, if they are on most lines. */
static bool resembles_difference(const struct paths *paths, char *const *names)
{
	size_t lines = 0, numbered = 0;

	for (size_t at = 0; at < paths->list.count; at++) {
		const struct path *path = &paths->list.items[at];

		if (!path->cost.value || !path->depth)
			continue;
		lines++;
		numbered += ends_in_number(names[path->steps[path->depth - 1]]);
	}
	return 2 * numbered > lines;
}

static unsigned int decimals_of(const struct side *side)
{
	size_t count;
	const struct profile_type *types = profile_types(side->profile, &count);

	return fraction_decimals(profile_string(side->profile, types[side->type].unit));
}

static int write_paths(const struct selection *selection, const struct paths *paths,
		       char *const *names, FILE *out, struct ktally_error *err)
{
	/* A semicolon after the leaf keeps its number apart from the count. Readers ignore it. */
	bool close_leaves = !selection->has_base && resembles_difference(paths, names);
	unsigned int decimals = decimals_of(&selection->own);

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
			if (i + 1 < path->depth ||
			    (close_leaves && ends_in_number(names[path->steps[i]])))
				fputc(';', out);
		}
		if (selection->has_base)
			fprintf(out, " %s",
				fraction_text(selection_scale(selection, path->cost.base), decimals)
					.text);
		fprintf(out, " %s\n", fraction_text(path->cost.value, decimals).text);
	}
	return 0;
}

int folded_write_selection(const struct profile *profile, const struct selection_options *options,
			   FILE *out, struct ktally_error *err)
{
	struct selection_options counting = *options;
	struct selection *selection;
	struct paths paths = { 0 };
	struct alphabet alphabet = { 0 };
	int status;

	counting.prefer_counts = true;
	status = selection_new(profile, &counting, &selection, err);
	if (status)
		return status;
	if (alphabet_fill(&alphabet, selection->calls) ||
	    paths_by_name(selection, alphabet.ranks, &paths))
		status = error_no_memory(err);
	else
		status = write_paths(selection, &paths, alphabet.names, out, err);
	paths_free(&paths);
	arena_free(&alphabet.arena);
	selection_free(selection);
	return status;
}

int folded_write(const struct profile *profile, FILE *out, struct ktally_error *err)
{
	return folded_write_selection(profile, &(struct selection_options){ 0 }, out, err);
}
