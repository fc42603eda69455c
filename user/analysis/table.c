#include "analysis/table.h"

#include <stdio.h>
#include <string.h>

#include "analysis/label.h"
#include "analysis/line_groups.h"
#include "analysis/pattern.h"
#include "base/text.h"

#define SEVERAL_BINARIES "[several]"
#define MAX_LISTED_MATCHES 5

struct tally {
	struct cost self, total;
	/* The last sample added to the total, so that recursion counts once. */
	const struct pick *last;
};

static void tally_once(struct tally *tally, const struct pick *pick)
{
	if (tally->last != pick)
		cost_add(&tally->total, pick->cost);
	tally->last = pick;
}

static int compare_rows(const void *left, const void *right)
{
	const struct row *a = left, *b = right;

	if (cost_weight(a->self) != cost_weight(b->self))
		return COMPARE(cost_weight(b->self), cost_weight(a->self));
	if (cost_weight(a->total) != cost_weight(b->total))
		return COMPARE(cost_weight(b->total), cost_weight(a->total));
	return strcmp(a->name, b->name);
}

static int compare_totals(const void *left, const void *right)
{
	s64 a = cost_weight(((const struct row *)left)->total);
	s64 b = cost_weight(((const struct row *)right)->total);

	return a != b ? COMPARE(b, a) : compare_rows(left, right);
}

void table_sort_by_total(struct table *table)
{
	vec_sort(&table->rows, compare_totals);
}

static int add_row(const struct selection *selection, const struct tally *tally, const char *name,
		   const char *binary, struct table *table)
{
	struct row row = { name, binary, tally->self, tally->total, 0, false, false };

	if (!row.self.value && !row.self.base && !row.total.value && !row.total.base)
		return 0;
	row.self.base = selection_scale(selection, row.self.base);
	row.total.base = selection_scale(selection, row.total.base);
	return vec_push(&table->rows, row);
}

void table_free(struct table *table)
{
	vec_free(&table->rows);
	intern_free(&table->text);
}

static int intern_text(struct intern *names, const char *text, u32 *id)
{
	return intern_add(names, text, strlen(text), id) < 0 ? -ENOMEM : 0;
}

static void note_binary(const char **known, const char *binary)
{
	if (!*known || !**known)
		*known = binary;
	else if (*binary && strcmp(*known, binary) != 0)
		*known = SEVERAL_BINARIES;
}

/* Notes the binary of each name in the samples that one side has kept. */
static int note_binaries(const struct selection *selection, const struct side *side,
			 const char **binaries)
{
	const struct profile *profile = selection->frames;
	bool *seen = calloc((size_t)profile_frame_count(profile) + 1, sizeof(*seen));

	if (!seen)
		return -ENOMEM;
	for (size_t at = 0; at < selection->picks.count; at++) {
		const struct pick *pick = &selection->picks.items[at];
		size_t depth;
		const u32 *frames = profile_stack(profile, pick->stack, &depth);

		for (size_t i = 0;
		     pick->side == side && (pick->cost.value || pick->cost.base) && i < depth; i++)
			seen[frames[i]] = true;
	}
	for (u32 frame = 1; frame <= profile_frame_count(profile); frame++) {
		size_t count;
		const struct call *calls = calls_of_frame(selection->calls, frame, &count);

		for (size_t i = 0; seen[frame] && i < count; i++)
			note_binary(&binaries[calls[i].name],
				    profile_binary_name(profile, calls[i].mapping));
	}
	free(seen);
	return 0;
}

/*
 * A row covers both sides. If the base has the function in a binary that the profile lacks, that
 * binary has probably been renamed, as libraries are with each version, and the new name is shown.
 */
static int add_base_binaries(const struct selection *selection, const char **binaries)
{
	const struct profile *own = selection->own.profile;
	u32 count = calls_name_count(selection->calls), id;
	const char **old = calloc(count, sizeof(*old));
	int status = old ? note_binaries(selection, &selection->base, old) : -ENOMEM;
	struct intern present = { 0 };

	status = status ?: intern_text(&present, SEVERAL_BINARIES, &id);
	for (u32 mapping = 1; !status && mapping <= profile_mapping_count(own); mapping++)
		status = intern_text(&present, profile_binary_name(own, mapping), &id);
	for (u32 name = 0; !status && name < count; name++) {
		if (old[name] && (!binaries[name] || !*binaries[name] ||
				  intern_find(&present, old[name], strlen(old[name]), &id)))
			note_binary(&binaries[name], old[name]);
	}
	intern_free(&present);
	free(old);
	return status;
}

const char **table_binaries(const struct selection *selection)
{
	u32 count = calls_name_count(selection->calls);
	const char **binaries = calloc(count, sizeof(*binaries));

	if (!binaries || note_binaries(selection, &selection->own, binaries) ||
	    (selection->has_base && add_base_binaries(selection, binaries))) {
		free(binaries);
		return NULL;
	}
	for (u32 name = 0; name < count; name++)
		binaries[name] = binaries[name] ?: "";
	return binaries;
}

static struct tally *tallies_by_name(const struct selection *selection)
{
	return calloc(calls_name_count(selection->calls), sizeof(struct tally));
}

static int add_functions(const struct selection *selection, const struct tally *tallies,
			 struct table *table)
{
	const char **binaries = table_binaries(selection);
	int status = binaries ? 0 : -ENOMEM;

	for (u32 name = 0; !status && name < calls_name_count(selection->calls); name++)
		status = add_row(selection, &tallies[name], calls_name(selection->calls, name),
				 binaries[name], table);
	vec_sort(&table->rows, compare_rows);
	free(binaries);
	return status;
}

int table_of_functions(const struct selection *selection, struct table *table,
		       struct ktally_error *err)
{
	struct tally *tallies = tallies_by_name(selection);
	int status;

	if (!tallies)
		return error_no_memory(err);
	for (size_t at = 0; at < selection->picks.count; at++) {
		const struct pick *pick = &selection->picks.items[at];
		size_t count;
		const struct call *calls = calls_of_stack(selection->calls, pick->stack, &count);

		cost_add(&tallies[calls->name].self, pick->cost);
		for (size_t i = 0; i < count; i++)
			tally_once(&tallies[calls[i].name], pick);
	}
	status = add_functions(selection, tallies, table);
	free(tallies);
	return status ? error_no_memory(err) : 0;
}

/* Gives the keys of the two labels that hold a group's name and its number. */
static void group_keys(const char *key, const char **name_key, const char **number_key)
{
	bool process = strcmp(key, "process") == 0, thread = strcmp(key, "thread") == 0;

	*name_key = process ? "comm" : thread ? "thread_comm" : key;
	*number_key = process ? "pid" : thread ? "tid" : NULL;
}

int group_of_pick(const struct pick *pick, const char *key, bool by_name_alone,
		  struct intern *names, u32 *id)
{
	const struct profile *profile = pick->side->profile;
	const char *name_key, *number_key, *name, *number = NULL;
	struct label_buffer name_buffer, number_buffer;
	char *both;
	int status;

	group_keys(key, &name_key, &number_key);
	name = profile_label_text(profile, pick->sample, name_key, &name_buffer);
	if (number_key && !(name && by_name_alone))
		number = profile_label_text(profile, pick->sample, number_key, &number_buffer);
	/* Other profilers have labels that are called "thread" and "process". */
	if (!name && !number)
		name = profile_label_text(profile, pick->sample, key, &name_buffer);
	if (!name || !number)
		return intern_text(names, name ?: number ?: NO_GROUP_NAME, id);
	if (asprintf(&both, "%s (%s)", name, number) < 0)
		return -ENOMEM;
	status = intern_text(names, both, id);
	free(both);
	return status;
}

static int tally_labels(const struct selection *selection, const char *key, struct intern *names,
			struct tally *tallies)
{
	for (size_t at = 0; at < selection->picks.count; at++) {
		const struct pick *pick = &selection->picks.items[at];
		u32 id;

		/* Process ids differ from run to run, so a comparison goes by the name alone. */
		if (group_of_pick(pick, key, selection->has_base, names, &id))
			return -ENOMEM;
		cost_add(&tallies[id].self, pick->cost);
		cost_add(&tallies[id].total, pick->cost);
	}
	return 0;
}

static int tally_binaries(const struct selection *selection, struct intern *names,
			  struct tally *tallies)
{
	u32 mappings = profile_mapping_count(selection->frames);
	u32 *ids = calloc((size_t)mappings + 1, sizeof(*ids));
	int status = ids ? 0 : -ENOMEM;

	for (u32 mapping = 0; !status && mapping <= mappings; mapping++) {
		const char *name = profile_binary_name(selection->frames, mapping);

		status = intern_text(names, *name ? name : NO_GROUP_NAME, &ids[mapping]);
	}
	for (size_t at = 0; !status && at < selection->picks.count; at++) {
		const struct pick *pick = &selection->picks.items[at];
		size_t count;
		const struct call *calls = calls_of_stack(selection->calls, pick->stack, &count);

		cost_add(&tallies[ids[calls->mapping]].self, pick->cost);
		for (size_t i = 0; i < count; i++)
			tally_once(&tallies[ids[calls[i].mapping]], pick);
	}
	free(ids);
	return status;
}

struct line_tally {
	struct tally tally;
	const char *function; /* if there is only one */
};

static int add_lines(const struct selection *selection, bool by_file, struct table *table)
{
	struct line_groups groups = { .calls = selection->calls,
				      .profile = selection->frames,
				      .names = &table->text,
				      .by_file = by_file };
	VEC(struct line_tally) lines = { 0 };
	int status = 0;
	u32 id;

	for (size_t at = 0; !status && at < selection->picks.count; at++) {
		const struct pick *pick = &selection->picks.items[at];
		size_t count;
		const struct call *calls = calls_of_stack(selection->calls, pick->stack, &count);

		for (size_t i = 0; i < count; i++) {
			status = line_groups_find(&groups, &calls[i], &id);
			if (!status && id >= lines.count)
				status = vec_push(&lines, (struct line_tally){ 0 });
			if (status)
				break;
			if (!i)
				cost_add(&lines.items[id].tally.self, pick->cost);
			tally_once(&lines.items[id].tally, pick);
			if (!by_file)
				note_binary(&lines.items[id].function,
					    calls_name(selection->calls, calls[i].name));
		}
	}
	for (id = 0; !status && id < lines.count; id++)
		status = add_row(selection, &lines.items[id].tally, intern_data(&table->text, id),
				 lines.items[id].function ?: "", table);
	table->has_paths = true;
	table->has_functions = !by_file;
	vec_sort(&table->rows, compare_rows);
	vec_free(&lines);
	line_groups_free(&groups);
	return status;
}

static int need_group(const struct profile *profile, const char *key, struct ktally_error *err)
{
	const char *name_key, *number_key;

	group_keys(key, &name_key, &number_key);
	if (number_key && !profile_need_label(profile, key, NULL, NULL))
		return 0;
	return profile_need_label(profile, number_key ?: key, name_key, err);
}

int table_of_groups(const struct selection *selection, const char *key, struct table *table,
		    struct ktally_error *err)
{
	bool by_binary = strcmp(key, "binary") == 0;
	size_t most = by_binary ? profile_mapping_count(selection->frames) : selection->picks.count;
	bool by_file = strcmp(key, "file") == 0;
	int status = by_binary ? 0 : need_group(selection->own.profile, key, err);
	struct tally *tallies;

	/* A profile's own label of that name comes first. */
	if (status && (by_file || strcmp(key, "line") == 0))
		return add_lines(selection, by_file, table) ? error_no_memory(err) : 0;
	if (status)
		return status;
	tallies = calloc(most + 1, sizeof(*tallies));
	if (!tallies)
		return error_no_memory(err);
	status = by_binary ? tally_binaries(selection, &table->text, tallies)
			   : tally_labels(selection, key, &table->text, tallies);
	for (u32 id = 0; !status && id < intern_count(&table->text); id++)
		status = add_row(selection, &tallies[id], intern_data(&table->text, id), "", table);
	vec_sort(&table->rows, compare_rows);
	free(tallies);
	return status ? error_no_memory(err) : 0;
}

/*
 * Flags the names that the stacks of a profile with script frames show. The others belong to frames
 * outside the view, or have been qualified. Without script frames, all names are flagged.
 */
static bool *shown_names(const struct selection *selection)
{
	u32 names = calls_name_count(selection->calls);
	bool *shown = calloc(names, sizeof(*shown));

	if (shown && !selection->view)
		return memset(shown, true, names * sizeof(*shown));
	for (u32 stack = 1; shown && stack <= profile_stack_count(selection->frames); stack++) {
		size_t count;
		const struct call *calls = calls_of_stack(selection->calls, stack, &count);

		for (size_t i = 0; i < count; i++)
			shown[calls[i].name] = true;
	}
	return shown;
}

/* If some functions have exactly this name, the others that match it as a pattern do not count. */
static void prefer_exact(const struct calls *calls, const char *name, bool *matches)
{
	bool has_exact = false;

	for (u32 id = 0; id < calls_name_count(calls); id++)
		has_exact |= matches[id] && strcmp(calls_plain_name(calls, id), name) == 0;
	for (u32 id = 0; has_exact && id < calls_name_count(calls); id++)
		matches[id] &= strcmp(calls_plain_name(calls, id), name) == 0;
}

/* Appends a name as it must be typed, unless it would have to be cut. */
static bool list_name(char *list, size_t size, const char *name)
{
	char *word = text_to_shell_word(name);
	size_t used = strlen(list);
	bool fits = word && used + strlen(", ") + strlen(word) < size;

	if (fits)
		snprintf(list + used, size - used, "%s%s", used ? ", " : "", word);
	free(word);
	return fits;
}

static int choose_match(const struct selection *selection, const char *pattern, const bool *shown,
			bool *matches, u32 *found, struct ktally_error *err)
{
	u32 count = calls_name_count(selection->calls), matched = 0, listed = 0;
	bool out_of_view = false;
	char some[800] = "";

	for (u32 name = 0; name < count; name++) {
		out_of_view |= matches[name] && !shown[name];
		matches[name] &= shown[name];
	}
	prefer_exact(selection->calls, pattern, matches);
	for (u32 name = CALLS_NO_STACK + 1; name < count; name++) {
		if (!matches[name])
			continue;
		*found = name;
		matched++;
		if (listed < MAX_LISTED_MATCHES)
			listed += list_name(some, sizeof(some), calls_name(selection->calls, name));
	}
	if (!matched)
		return error_set(err, -ENOENT, "no function matches '%s'%s", pattern,
				 out_of_view && frame_view_omits(selection->view)
					 ? " among the frames that are shown; add --frames all"
					 : "");
	if (matched > 1)
		return error_set(err, -EINVAL, "%u functions match '%s'; name one: %s%s", matched,
				 pattern, some, matched > listed ? " ..." : "");
	return 0;
}

static int find_function(const struct selection *selection, const char *pattern, u32 *found,
			 struct ktally_error *err)
{
	u32 count = calls_name_count(selection->calls);
	bool *shown = shown_names(selection), *matches = NULL;
	int status = 0;

	if (!shown)
		return error_no_memory(err);
	for (*found = 0; *found < count; ++*found) {
		if (shown[*found] && strcmp(calls_name(selection->calls, *found), pattern) == 0)
			break;
	}
	if (*found == count) {
		status = pattern_match(pattern, selection->calls, NULL, &matches, err);
		status = status ?: choose_match(selection, pattern, shown, matches, found, err);
	}
	free(matches);
	free(shown);
	return status;
}

static void tally_neighbours(const struct selection *selection, u32 name, struct tally *itself,
			     struct tally *callers, struct tally *callees)
{
	for (size_t at = 0; at < selection->picks.count; at++) {
		const struct pick *pick = &selection->picks.items[at];
		size_t count;
		const struct call *calls = calls_of_stack(selection->calls, pick->stack, &count);

		if (calls->name == name)
			cost_add(&itself[name].self, pick->cost);
		for (size_t i = 0; i < count; i++) {
			if (calls[i].name != name)
				continue;
			tally_once(&itself[name], pick);
			if (i + 1 < count && calls[i + 1].name != name)
				tally_once(&callers[calls[i + 1].name], pick);
			if (i > 0 && calls[i - 1].name != name)
				tally_once(&callees[calls[i - 1].name], pick);
		}
	}
}

int table_of_function(const struct selection *selection, const char *function, struct table *table,
		      u32 *name, struct ktally_error *err)
{
	int status = find_function(selection, function, name, err)
			     ?: table_of_functions(selection, table, err);
	size_t kept = 0;

	vec_for_each(row, &table->rows)
		if (row->name == calls_name(selection->calls, *name))
			table->rows.items[kept++] = *row;
	table->rows.count = kept;
	return status;
}

int table_of_neighbours(const struct selection *selection, const char *function,
			struct table *itself, struct table *callers, struct table *callees,
			struct ktally_error *err)
{
	size_t count = calls_name_count(selection->calls);
	struct tally *tallies;
	u32 name;
	int status = find_function(selection, function, &name, err);

	if (status)
		return status;
	tallies = calloc(3 * count, sizeof(*tallies));
	if (!tallies)
		return error_no_memory(err);
	tally_neighbours(selection, name, tallies, tallies + count, tallies + 2 * count);
	status = add_functions(selection, tallies, itself);
	status = status ?: add_functions(selection, tallies + count, callers);
	status = status ?: add_functions(selection, tallies + 2 * count, callees);
	free(tallies);
	return status ? error_no_memory(err) : 0;
}
