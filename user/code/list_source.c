#include <string.h>

#include "binaries/file.h"
#include "code/lister.h"

/* How many lines are shown before and after the function. */
#define CONTEXT 2
/* The same where nothing tells its start or its end, but the first or the last line sampled. */
#define WIDE_CONTEXT 5

/* The sites of one file, in the order of their lines. */
struct excerpt {
	struct site *sites;
	size_t count;
	struct source_wanted wanted;
	u32 before, after; /* lines of context */
	u32 first_line;
};

/* Moves the last line down to the last that has code in one copy of the function. */
static void find_end(struct lister *lister, struct excerpt *excerpt)
{
	const char *name =
		profile_string(lister->profile, site_function(lister, excerpt->sites)->system_name);
	struct source_wanted *wanted = &excerpt->wanted;
	const struct code_reader *reader = code_file_reader(wanted->binary);
	const struct source_lines *lines;
	struct code code;

	if (!reader || code_file_function(wanted->binary, wanted->address, &code))
		return;
	for (; code.size && !code_file_lines(wanted->binary, code.address, &lines);
	     code = code_after(code, reader->read_jump(code).size)) {
		for (const struct source_line *at = lines->items; at < lines->items + lines->count;
		     at++) {
			if (!at->file || strcmp(at->file, wanted->path) != 0 ||
			    strcmp(at->system_name, name) != 0)
				continue;
			wanted->last_line = MAX_OF(wanted->last_line, at->line);
			excerpt->after = CONTEXT;
		}
	}
}

static void find_bounds(struct lister *lister, struct excerpt *excerpt)
{
	struct source_wanted *wanted = &excerpt->wanted;

	excerpt->before = excerpt->after = WIDE_CONTEXT;
	excerpt->first_line = UINT32_MAX;
	wanted->last_line = excerpt->sites[excerpt->count - 1].call.line;
	for (size_t i = 0; i < excerpt->count; i++) {
		u32 line = excerpt->sites[i].call.line;
		u32 start = site_function(lister, &excerpt->sites[i])->start_line;

		if (start && start <= line)
			excerpt->before = CONTEXT;
		if (line)
			excerpt->first_line =
				MIN_OF(excerpt->first_line, start ? MIN_OF(start, line) : line);
	}
	if (wanted->binary && code_file_place(wanted->binary, lister->profile,
					      excerpt->sites->call.frame, &wanted->address))
		find_end(lister, excerpt);
}

/* Gives each site a row without text, up to the first site that has a line past `last`. */
static size_t add_bare_rows(struct lister *lister, struct excerpt *excerpt, u32 last)
{
	struct site *sites = excerpt->sites;
	size_t i;

	for (i = 0; i < excerpt->count && sites[i].call.line <= last; i++) {
		struct listing_row row = { .line = sites[i].call.line };

		sites[i].row = i && row.line == sites[i - 1].call.line
				       ? sites[i - 1].row
				       : lister_add_row(lister, row);
	}
	return i;
}

static void add_rows(struct lister *lister, struct excerpt *excerpt, const struct source_file *file)
{
	u32 first = excerpt->first_line - MIN_OF(excerpt->first_line - 1, excerpt->before);
	size_t last = MIN_OF((size_t)excerpt->wanted.last_line + excerpt->after, file->lines.count);
	/* Code that the compiler has merged from several lines has none. */
	size_t next = add_bare_rows(lister, excerpt, 0);

	for (u32 line = first; line <= last && !lister->failed; line++) {
		struct listing_row row = {
			.line = line, .text = lister_keep(lister, file->lines.items[line - 1])
		};
		u32 index = lister_add_row(lister, row);

		while (next < excerpt->count && excerpt->sites[next].call.line == line)
			excerpt->sites[next++].row = index;
	}
}

static int explain_lack_of_lines(const struct lister *lister, const struct site *site,
				 struct ktally_error *err)
{
	const char *name = calls_name(lister->selection->calls, site->call.name);

	if (!site_is_native(lister, site))
		return error_set(err, -ENOENT, "the profile has no lines for %.200s", name);
	return error_set(
		err, -ENOENT,
		"the profile has no lines for %.200s: it needs debug information (-g), and "
		"no --no-lines; --disassemble works without",
		name);
}

static void list_file(struct lister *lister, struct excerpt *excerpt)
{
	struct source_file file = { 0 };
	struct listing_part *part;
	struct ktally_error why;
	int status;

	find_bounds(lister, excerpt);
	if (*excerpt->wanted.path && excerpt->first_line != UINT32_MAX)
		status = source_file_open(&lister->search, &excerpt->wanted, &file, &why);
	else
		status = explain_lack_of_lines(lister, excerpt->sites, &why);
	part = lister_add_part(lister, excerpt->sites, file.path ?: excerpt->wanted.path);
	if (part) {
		part->is_refused = status != 0;
		part->note = lister_keep(lister, status ? why.message : file.checked);
		for (size_t i = 0; i < excerpt->count; i++)
			excerpt->sites[i].part = (u32)lister->listing->parts.count - 1;
		if (status)
			add_bare_rows(lister, excerpt, UINT32_MAX);
		else
			add_rows(lister, excerpt, &file);
	}
	source_file_close(&file);
}

static int list_files(struct lister *lister, struct site *sites, size_t count,
		      UNUSED struct ktally_error *err)
{
	struct source_wanted wanted = { .recorded_ns = site_recorded_ns(lister, sites) };

	if (site_is_native(lister, sites))
		wanted.binary_differs =
			code_file_find(&lister->search, lister->profile, sites->call.frame,
				       &wanted.binary) == FILE_DIFFERENT;
	for (size_t first = 0, end = 0; first < count; first = end) {
		while (end < count && sites[end].call.file == sites[first].call.file)
			end++;
		wanted.path = profile_string(lister->profile, sites[first].call.file);
		list_file(lister, &(struct excerpt){ .sites = sites + first,
						     .count = end - first,
						     .wanted = wanted });
	}
	code_file_free(wanted.binary);
	return 0;
}

int listing_of_source(const struct selection *selection, const struct listing_options *options,
		      struct listing *listing, struct ktally_error *err)
{
	return lister_run(selection, options, list_files, listing, err);
}
