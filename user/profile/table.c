#include "profile/table.h"

#include <stdio.h>
#include <string.h>

#include "profile/label.h"
#include "profile/pattern.h"

struct tally {
	struct cost self, total;
	const struct pick *last; /* that the total has counted */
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

const char **table_binaries(const struct selection *selection)
{
	const char **binaries = calloc(calls_name_count(selection->calls), sizeof(*binaries));

	for (u32 frame = 0; binaries && frame <= profile_frame_count(selection->frames); frame++) {
		size_t count;
		const struct call *calls = calls_of_frame(selection->calls, frame, &count);

		for (size_t i = 0; i < count; i++) {
			const char *binary =
				profile_binary_name(selection->frames, calls[i].mapping);
			const char **known = &binaries[calls[i].name];

			/* With a base, the profile's own frames come first and decide. */
			if (!*known || !**known)
				*known = binary;
			else if (*binary && !selection->has_base && strcmp(*known, binary) != 0)
				*known = "[several]";
		}
	}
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

static int intern_text(struct intern *names, const char *text, u32 *id)
{
	return intern_add(names, text, strlen(text), id) < 0 ? -ENOMEM : 0;
}

/* The labels that name and number a group. */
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

		/* Process ids differ from run to run. */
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
	int status = by_binary ? 0 : need_group(selection->own.profile, key, err);
	struct tally *tallies;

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

static int find_function(const struct selection *selection, const char *pattern, u32 *found,
			 struct ktally_error *err)
{
	u32 count = calls_name_count(selection->calls), matched = 0;
	char some[400] = "";
	bool *matches;
	int status;

	for (*found = 0; *found < count; ++*found) {
		if (strcmp(calls_name(selection->calls, *found), pattern) == 0)
			return 0;
	}
	status = pattern_match(pattern, selection->calls, NULL, &matches, err);
	if (status)
		return status;
	for (u32 name = CALLS_NO_STACK + 1; name < count; name++) {
		size_t used = strlen(some);

		if (!matches[name])
			continue;
		*found = name;
		if (matched++ < 5)
			snprintf(some + used, sizeof(some) - used, "%s%.70s", used ? ", " : "",
				 calls_name(selection->calls, name));
	}
	free(matches);
	if (!matched)
		return error_set(err, -ENOENT, "no function matches '%s'", pattern);
	if (matched > 1)
		return error_set(err, -EINVAL, "%u functions match '%s'; name one: %s%s", matched,
				 pattern, some, matched > 5 ? ", ..." : "");
	return 0;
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
