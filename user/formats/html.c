/* The form of the data is described in html/profile.js, which reads it. */
#include "formats/html.h"

#include <html_page.h>
#include <inttypes.h>
#include <jansson.h>
#include <string.h>

#include "base/text.h"
#include "profile/brief.h"
#include "profile/describe.h"
#include "profile/merge.h"
#include "profile/paths.h"
#include "profile/table.h"

/* As in the script. */
#define PACKED_BASE 31
#define PACKED_DIGIT '='
#define PACKED_LAST_DIGIT ']'

/* The values of KINDS in the script. */
enum kind {
	KIND_NATIVE,
	KIND_KERNEL,
	KIND_JIT,
	KIND_INLINED,
	KIND_MARKER
};

/* A line of a function: all that the page knows of a call. */
struct site {
	u32 name, kind, binary, file, line;
};

struct column {
	size_t own, base; /* indexes of one type */
};

/* The samples that the page cannot tell apart. */
struct record {
	u32 path, process, is_base;
};

struct page {
	const struct selection *selection;
	FILE *out;
	bool failed;
	VEC(struct column) columns;
	struct intern strings, sites, processes, records;
	VEC(u32) frame_sites; /* frame after frame, outermost first */
	size_t *first_site;   /* by frame: an index into those plus one, or 0 */
	struct paths paths;
	VEC(double) values; /* by record, then column */
};

static u32 add_key(struct page *page, struct intern *table, const void *key, size_t size)
{
	u32 id = 0;

	page->failed |= intern_add(table, key, size, &id) < 0;
	return id;
}

static u32 add_string(struct page *page, const char *text)
{
	return add_key(page, &page->strings, text, strlen(text));
}

static enum kind kind_of(const struct selection *selection, const struct call *call)
{
	const char *name = calls_name(selection->calls, call->name);
	enum mapping_kind kind = profile_mapping_kind(selection->frames, call->mapping);

	if (call->name == CALLS_NO_STACK || !strcmp(name, TRUNCATED_NAME) ||
	    !strcmp(name, LOST_NAME))
		return KIND_MARKER;
	if (kind == MAPPING_KERNEL)
		return KIND_KERNEL;
	return call->inlined ? KIND_INLINED : kind == MAPPING_JIT ? KIND_JIT : KIND_NATIVE;
}

static void add_site(struct page *page, const struct call *call)
{
	const struct selection *selection = page->selection;
	struct site site = { .kind = kind_of(selection, call), .line = call->line };

	site.name = add_string(page, calls_name(selection->calls, call->name));
	site.binary = add_string(page, profile_binary_name(selection->frames, call->mapping));
	site.file = add_string(page, profile_string(selection->frames, call->file));
	if (vec_push(&page->frame_sites, add_key(page, &page->sites, &site, sizeof(site))))
		page->failed = true;
}

/* Frames get their sites on first use: what a filter left out must not be in the page. */
static void draft_frame(struct page *page, u32 frame)
{
	size_t count;
	const struct call *calls = calls_of_frame(page->selection->calls, frame, &count);

	if (!page->first_site[frame]) {
		page->first_site[frame] = page->frame_sites.count + 1;
		for (size_t i = count; i-- > 0;)
			add_site(page, &calls[i]);
	}
	for (size_t i = 0; i < count && !page->failed; i++) {
		if (vec_push(&page->paths.draft,
			     page->frame_sites.items[page->first_site[frame] - 1 + i]))
			page->failed = true;
	}
}

static void add_values(struct page *page, const struct pick *pick, const struct record *record)
{
	const s64 *values = profile_sample(pick->side->profile, pick->sample).values;
	size_t at = add_key(page, &page->records, record, sizeof(*record)) * page->columns.count;

	vec_for_each(column, &page->columns) {
		if (page->failed || (at == page->values.count && vec_push(&page->values, 0))) {
			page->failed = true;
			return;
		}
		page->values.items[at++] +=
			(double)values[record->is_base ? column->base : column->own];
	}
}

static void add_pick(struct page *page, const struct pick *pick)
{
	const struct selection *selection = page->selection;
	struct record record = { .is_base = pick->side == &selection->base };
	size_t depth;
	const u32 *frames = profile_stack(selection->frames, pick->stack, &depth);

	while (depth)
		draft_frame(page, frames[--depth]);
	if (!page->paths.draft.count)
		draft_frame(page, 0);
	if (page->failed || paths_add(&page->paths, (struct cost){ 0 }, &record.path) ||
	    group_of_pick(pick, "process", selection->has_base, &page->processes, &record.process))
		page->failed = true;
	else
		add_values(page, pick, &record);
}

static void gather(struct page *page)
{
	const struct selection *selection = page->selection;
	size_t count;

	profile_types(selection->own.profile, &count);
	for (size_t i = 0; i < count; i++) {
		struct column column = { i, selection->base.type };

		if (selection->has_base && i != selection->own.type)
			column.base = profile_find_type(selection->base.profile,
							selection->own.profile, i);
		if (column.base != SIZE_MAX && vec_push(&page->columns, column))
			page->failed = true;
	}
	page->first_site =
		calloc((size_t)profile_frame_count(selection->frames) + 1, sizeof(size_t));
	page->failed |= !page->first_site;
	for (size_t i = 0; i < selection->picks.count && !page->failed; i++)
		add_pick(page, &selection->picks.items[i]);
	paths_sort(&page->paths);
}

/* With no "<" in it, the data cannot end its element. */
static int put_escaped(const char *json, size_t size, void *out)
{
	for (size_t i = 0; i < size; i++) {
		if (json[i] == '<')
			fputs("\\u003c", out);
		else
			fputc(json[i], out);
	}
	return 0;
}

/* Text is made printable, so that a name can neither reverse nor break what is around it. */
static void put_string(struct page *page, const char *text)
{
	char *printable = text_to_printable(text);
	json_t *string = printable ? json_string(printable) : NULL;

	page->failed |= json_dump_callback(string, put_escaped, page->out, JSON_ENCODE_ANY) != 0;
	json_decref(string);
	free(printable);
}

static void put_member(struct page *page, const char *key, const char *text)
{
	fprintf(page->out, "\"%s\":", key);
	put_string(page, text);
	fputc(',', page->out);
}

static const char *separator(size_t index)
{
	return index ? "," : "";
}

static void put_strings(struct page *page, const char *key, const struct intern *table)
{
	fprintf(page->out, "\n\"%s\":[", key);
	for (u32 id = 0; id < intern_count(table); id++) {
		fputs(separator(id), page->out);
		put_string(page, intern_data(table, id));
	}
	fputs("],", page->out);
}

static void put_briefs(struct page *page)
{
	size_t count = 0;

	fputs("\n\"briefs\":{", page->out);
	for (u32 id = 0; id < intern_count(&page->strings); id++) {
		const char *name = intern_data(&page->strings, id);
		char *brief = name_brief(name);

		page->failed |= !brief;
		if (brief && strcmp(brief, name) != 0) {
			fprintf(page->out, "%s\"%u\":", separator(count++), id);
			put_string(page, brief);
		}
		free(brief);
	}
	fputs("},", page->out);
}

static double sum_of(const struct profile *profile, size_t type)
{
	double sum = 0;

	for (u32 id = 1; profile && id <= profile_sample_count(profile); id++)
		sum += (double)profile_sample(profile, id).values[type];
	return sum;
}

static void put_summary(struct page *page, const char *key, const struct profile *profile,
			size_t type)
{
	struct summary summary = profile_summary(profile, type);

	put_member(page, key, describe_summary(profile, &summary).text);
}

static void put_types(struct page *page)
{
	const struct profile *own = page->selection->own.profile;
	const struct profile *base = page->selection->base.profile;
	size_t count, first = 0;
	const struct profile_type *types = profile_types(own, &count);

	fputs("\n\"types\":[", page->out);
	for (size_t i = 0; i < page->columns.count; i++) {
		struct column column = page->columns.items[i];

		fprintf(page->out, "%s{", separator(i));
		put_member(page, "name", profile_string(own, types[column.own].name));
		put_member(page, "unit", describe_unit(own, types[column.own]));
		put_summary(page, "summary", own, column.own);
		if (base)
			put_summary(page, "baseSummary", base, column.base);
		fprintf(page->out, "\"sum\":%.0f,\"baseSum\":%.0f}", sum_of(own, column.own),
			sum_of(base, column.base));
		if (column.own == page->selection->own.type)
			first = i;
	}
	fprintf(page->out, "],\"firstType\":%zu,", first);
}

static void put_sites(struct page *page)
{
	fputs("\n\"sites\":[", page->out);
	for (u32 id = 0; id < intern_count(&page->sites); id++) {
		const struct site *site = intern_data(&page->sites, id);

		fprintf(page->out, "%s%u,%u,%u,%u,%u", separator(id), site->name, site->kind,
			site->binary, site->file, site->line);
	}
	fputs("],", page->out);
}

/* Half the size of a JSON number, and quicker to read. No digit needs an escape. */
static void put_packed(FILE *out, u32 number)
{
	for (; number >= PACKED_BASE; number /= PACKED_BASE)
		putc_unlocked(PACKED_DIGIT + (int)(number % PACKED_BASE), out);
	putc_unlocked(PACKED_LAST_DIGIT + (int)number, out);
}

/* `ranks` gets the place of each path in the page. */
static void put_stacks(struct page *page, u32 *ranks)
{
	fputs("\n\"stacks\":\"", page->out);
	for (u32 rank = 0; rank < page->paths.list.count; rank++) {
		const struct path *path = &page->paths.list.items[rank];
		u32 shared = rank ? path_common_depth(path, path - 1) : 0;

		ranks[path->id] = rank;
		put_packed(page->out, shared);
		put_packed(page->out, path->depth - shared);
		for (u32 i = shared; i < path->depth; i++)
			put_packed(page->out, path->steps[i]);
	}
	fputs("\",", page->out);
}

static void put_samples(struct page *page, const u32 *ranks)
{
	const double *value = page->values.items;

	fputs("\n\"samples\":[", page->out);
	for (u32 id = 0; id < intern_count(&page->records); id++) {
		const struct record *record = intern_data(&page->records, id);

		fprintf(page->out, "%s%u,%u,%u", separator(id), ranks[record->path],
			record->process, record->is_base);
		for (size_t i = 0; i < page->columns.count; i++)
			fprintf(page->out, ",%.0f", *value++);
	}
	fputs("]", page->out);
}

static const char *default_title(const struct page *page)
{
	const char *first = intern_count(&page->processes) == 1 ? intern_data(&page->processes, 0)
								: NO_GROUP_NAME;

	return strcmp(first, NO_GROUP_NAME) != 0 ? first : "Profile";
}

static void put_page(struct page *page, const char *title, u32 *ranks)
{
	const struct selection *selection = page->selection;

	fwrite(html_before_data, 1, sizeof(html_before_data), page->out);
	fprintf(page->out, "{\"diff\":%s,\"normalize\":%s,\"filtered\":%s,\"time\":%" PRId64 ",",
		selection->has_base ? "true" : "false", selection->normalized ? "true" : "false",
		selection->filtered ? "true" : "false",
		profile_header(selection->own.profile)->time_ns / (s64)NS_PER_MS);
	put_member(page, "title", title ?: default_title(page));
	put_types(page);
	put_strings(page, "processes", &page->processes);
	put_strings(page, "strings", &page->strings);
	put_briefs(page);
	put_sites(page);
	put_stacks(page, ranks);
	put_samples(page, ranks);
	fputs("}\n", page->out);
	fwrite(html_after_data, 1, sizeof(html_after_data), page->out);
}

int html_write(const struct profile *profile, const struct html_options *options, FILE *out,
	       struct ktally_error *err)
{
	static const struct html_options defaults;
	struct page page = { .out = out };
	struct selection *selection;
	u32 *ranks;
	int status;

	options = options ?: &defaults;
	status = selection_new(profile, &options->select, &selection, err);
	if (status)
		return status;
	page.selection = selection;
	gather(&page);
	ranks = calloc(page.paths.list.count + 1, sizeof(*ranks));
	if (ranks && !page.failed)
		put_page(&page, options->title, ranks);
	status = ranks && !page.failed ? 0 : error_no_memory(err);
	free(ranks);
	vec_free(&page.columns);
	intern_free(&page.strings);
	intern_free(&page.sites);
	intern_free(&page.processes);
	intern_free(&page.records);
	vec_free(&page.frame_sites);
	free(page.first_site);
	paths_free(&page.paths);
	vec_free(&page.values);
	selection_free(selection);
	return status;
}
