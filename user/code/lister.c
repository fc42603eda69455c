#include "code/lister.h"

#include <string.h>

#include "base/map.h"
#include "base/text.h"

/* Generated sources have lines of megabytes. */
#define MAX_TEXT_SIZE 2000

struct site_key {
	u32 frame, file, line;
};

void listing_clear(struct listing *listing)
{
	vec_for_each(part, &listing->parts)
		vec_free(&part->rows);
	vec_free(&listing->parts);
	intern_free(&listing->text);
}

const char *lister_keep(struct lister *lister, const char *text)
{
	char *valid = text ? text_to_utf8(text, strnlen(text, MAX_TEXT_SIZE)) : NULL;
	u32 id;
	bool kept = valid && intern_add(&lister->listing->text, valid, strlen(valid), &id) >= 0;

	free(valid);
	lister->failed |= text && !kept;
	return kept ? intern_data(&lister->listing->text, id) : NULL;
}

struct listing_part *lister_add_part(struct lister *lister, const struct site *site,
				     const char *title)
{
	struct listing *listing = lister->listing;
	struct listing_part part = {
		.title = lister_keep(lister, title),
		.binary = profile_binary_name(lister->profile, site->call.mapping),
	};

	lister->failed |= vec_push(&listing->parts, part) != 0;
	return lister->failed ? NULL : &listing->parts.items[listing->parts.count - 1];
}

u32 lister_add_row(struct lister *lister, struct listing_row row)
{
	struct listing_part *part = &lister->listing->parts.items[lister->listing->parts.count - 1];

	lister->failed |= vec_push(&part->rows, row) != 0;
	return lister->failed ? NO_ROW : (u32)part->rows.count - 1;
}

const struct profile_function *site_function(const struct lister *lister, const struct site *site)
{
	size_t count;
	const struct profile_line *lines = profile_lines(
		lister->profile, profile_frame(lister->profile, site->call.frame).lines, &count);
	const char *name = calls_plain_name(lister->selection->calls, site->call.name);

	for (size_t i = 0; i < count; i++) {
		const struct profile_function *function =
			profile_function(lister->profile, lines[i].function);

		if (function->file == site->call.file &&
		    !strcmp(name, profile_string(lister->profile,
						 function->name ?: function->system_name)))
			return function;
	}
	return profile_function(lister->profile, 0);
}

bool site_is_native(const struct lister *lister, const struct site *site)
{
	enum mapping_kind kind = profile_mapping_kind(lister->profile, site->call.mapping);

	return site->call.mapping && (kind == MAPPING_NATIVE || kind == MAPPING_INTERPRETER);
}

/*
 * A program may be written and compiled during the recording, and its binary then tells. Nothing
 * tells when a script was read, so it must not have changed while it was being recorded.
 */
s64 site_recorded_ns(const struct lister *lister, const struct site *site)
{
	const struct profile_header *header = profile_header(lister->profile);

	if (!header->time_ns || !site_is_native(lister, site))
		return header->time_ns;
	return (s64)((u64)header->time_ns + (u64)header->duration_ns);
}

static int add_site(struct lister *lister, struct intern *binaries, const struct call *call)
{
	const struct profile_mapping *mapping = profile_mapping(lister->profile, call->mapping);
	struct site_key key = { call->frame, call->file, call->line };
	struct site site = { .call = *call, .row = NO_ROW };
	const u32 binary[] = { mapping->path, mapping->build_id };
	int added = intern_add(&lister->site_numbers, &key, sizeof(key), &site.number);

	if (added <= 0)
		return added;
	if (intern_add(binaries, binary, sizeof(binary), &site.binary) < 0)
		return -ENOMEM;
	return vec_push(&lister->sites, site);
}

static int compare_places(const void *left, const void *right)
{
	const struct site *a = left, *b = right;

	return COMPARE(a->binary, b->binary)
		       ?: COMPARE(a->call.file, b->call.file)
		       ?: COMPARE(a->call.line, b->call.line)
		       ?: COMPARE(a->number, b->number);
}

static int compare_numbers(const void *left, const void *right)
{
	return COMPARE(((const struct site *)left)->number, ((const struct site *)right)->number);
}

static int find_sites(struct lister *lister)
{
	const struct selection *selection = lister->selection;
	struct intern binaries = { 0 };
	int status = 0;

	for (size_t at = 0; !status && at < selection->picks.count; at++) {
		const struct pick *pick = &selection->picks.items[at];
		size_t count;
		const struct call *calls = calls_of_stack(selection->calls, pick->stack, &count);

		for (size_t i = 0; !status && pick->cost.value && i < count; i++)
			if (calls[i].name == lister->options->function)
				status = add_site(lister, &binaries, &calls[i]);
	}
	intern_free(&binaries);
	vec_sort(&lister->sites, compare_places);
	return status;
}

/* Adds a sample to a sum, unless it has been added before. `seen` knows the sums by address. */
static int add_once(struct map *seen, s64 *sum, const struct pick *pick)
{
	struct map_entry *last = map_insert(seen, (uintptr_t)sum);

	if (!last)
		return -ENOMEM;
	if (last->pointer != pick)
		*sum += pick->cost.value;
	last->pointer = (void *)pick;
	return 0;
}

/* An instruction is its own cost, even if it was inlined from another function. A line is not. */
static int add_sample(struct lister *lister, struct map *seen, const struct pick *pick)
{
	size_t count;
	const struct call *calls = calls_of_stack(lister->selection->calls, pick->stack, &count);
	int status = 0;

	for (size_t i = 0, found = 0; !status && i < count; i++) {
		struct site_key key = { calls[i].frame, calls[i].file, calls[i].line };
		struct listing_part *part;
		const struct site *site;
		u32 number;

		if (calls[i].name != lister->options->function ||
		    !intern_find(&lister->site_numbers, &key, sizeof(key), &number))
			continue;
		site = &lister->sites.items[number];
		part = &lister->listing->parts.items[site->part];
		status = add_once(seen, &part->total, pick);
		if (site->row == NO_ROW)
			continue;
		if (!found++ &&
		    (lister->listing->has_instructions ? calls[i].frame == calls->frame : !i))
			part->rows.items[site->row].self += pick->cost.value;
		status = status ?: add_once(seen, &part->rows.items[site->row].total, pick);
	}
	return status;
}

static int compare_parts(const void *left, const void *right)
{
	const struct listing_part *a = left, *b = right;

	return COMPARE(b->total, a->total) ?: strcmp(a->title, b->title) ?: strcmp(a->binary, b->binary);
}

static int add_samples(struct lister *lister)
{
	const struct selection *selection = lister->selection;
	struct map seen = { 0 };
	int status = 0;

	vec_sort(&lister->sites, compare_numbers);
	for (size_t at = 0; !status && at < selection->picks.count; at++)
		status = add_sample(lister, &seen, &selection->picks.items[at]);
	map_free(&seen);
	vec_sort(&lister->listing->parts, compare_parts);
	return status;
}

/* If no part can be shown, the reason for the largest one is the error. */
static int need_shown_part(const struct lister *lister, struct ktally_error *err)
{
	const struct listing *listing = lister->listing;

	vec_for_each(part, &listing->parts)
		if (!part->is_refused)
			return 0;
	if (listing->parts.count)
		return error_set(err, -ENOENT, "%s", listing->parts.items->note);
	return error_set(err, -ENOENT, "none of the chosen samples has %.200s",
			 calls_name(lister->selection->calls, lister->options->function));
}

int lister_run(const struct selection *selection, const struct listing_options *options,
	       list_binary *list, struct listing *listing, struct ktally_error *err)
{
	struct lister lister = {
		.selection = selection,
		.profile = selection->frames,
		.options = options,
		.listing = listing,
		.search = { .symfs = options->symfs, .debuginfod.log = options->log },
	};
	int status = find_sites(&lister) ? error_no_memory(err) : 0;
	struct site *sites = lister.sites.items;

	for (size_t first = 0, end = 0; !status && first < lister.sites.count; first = end) {
		while (end < lister.sites.count && sites[end].binary == sites[first].binary)
			end++;
		status = list(&lister, sites + first, end - first, err);
		if (!status && lister.failed)
			status = error_no_memory(err);
	}
	if (!status && sites && add_samples(&lister))
		status = error_no_memory(err);
	status = status ?: need_shown_part(&lister, err);
	debuginfod_close(&lister.search.debuginfod);
	intern_free(&lister.site_numbers);
	vec_free(&lister.sites);
	return status;
}
