/* The form of the data is described in html/profile.js, which reads it. */
#include "formats/html.h"

#include <float.h>
#include <html_page.h>
#include <inttypes.h>
#include <jansson.h>
#include <math.h>
#include <string.h>

#include "analysis/brief.h"
#include "analysis/cut.h"
#include "analysis/describe.h"
#include "analysis/heap.h"
#include "analysis/merge.h"
#include "analysis/paths.h"
#include "analysis/table.h"
#include "base/text.h"
#include "formats/html_packed.h"
#include "formats/html_timeline.h"

/* This must match html/profile.js. */
#define VIEW_COUNT 3

/* The values of KINDS in the script. */
enum kind {
	KIND_NATIVE,
	KIND_KERNEL,
	KIND_JIT,
	KIND_INLINED,
	KIND_MARKER,
	KIND_SCRIPT
};

/* A site is one source line of one function. The page knows nothing else about a call. */
struct site {
	u32 name, kind, binary, file, line;
};

struct column {
	size_t own, base; /* indexes of one type */
	struct weighting own_weighting, base_weighting;
};

/* Samples that the page cannot tell apart are summed into one record. */
struct record {
	u32 path, process, is_base;
};

struct page {
	const struct profile *profile;
	const struct selection_options *select;
	const struct selection *selection;
	struct views *views; /* NULL if there are no script frames */
	FILE *out;
	bool failed;
	VEC(struct column) columns;
	struct intern strings, sites, processes, records;
	VEC(u32) frame_sites; /* the sites of each frame in turn, outermost first */
	size_t *first_site;   /* for each frame, its index in frame_sites plus one, or 0 */
	struct paths paths;
	u32 *stack_paths;      /* for each stack, its path plus one, or 0 */
	VEC(double) values;    /* by record, then column */
	VEC(double) variances; /* likewise; only in a difference */
	VEC(u32) picked;       /* the record of each pick */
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
	if (kind == MAPPING_SCRIPT)
		return KIND_SCRIPT;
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

/*
 * Adds a frame's sites to the path that is being built. Sites are made on first use, so that
 * nothing that a filter left out ends up in the page. With script frames, each step of a path also
 * says which view leaves it out.
 */
static void draft_frame(struct page *page, u32 frame, enum frame_view omitting)
{
	size_t count;
	const struct call *calls = calls_of_frame(page->selection->calls, frame, &count);

	if (!page->first_site[frame]) {
		page->first_site[frame] = page->frame_sites.count + 1;
		for (size_t i = count; i-- > 0;)
			add_site(page, &calls[i]);
	}
	for (size_t i = 0; i < count && !page->failed; i++) {
		u32 step = page->frame_sites.items[page->first_site[frame] - 1 + i];

		if (page->views)
			step = step * VIEW_COUNT + (omitting - FRAMES_ALL);
		if (vec_push(&page->paths.draft, step))
			page->failed = true;
	}
}

static void add_values(struct page *page, const struct pick *pick, const struct record *record)
{
	const s64 *values = profile_sample(pick->side->profile, pick->sample).values;
	u32 id = add_key(page, &page->records, record, sizeof(*record));
	size_t at = id * page->columns.count;

	page->failed |= vec_push(&page->picked, id) != 0;
	vec_for_each(column, &page->columns) {
		const struct weighting *weighting =
			record->is_base ? &column->base_weighting : &column->own_weighting;
		bool compares = page->selection->has_base;

		if (at == page->values.count)
			page->failed |= vec_push(&page->values, 0) ||
					(compares && vec_push(&page->variances, 0));
		if (page->failed)
			return;
		if (compares)
			page->variances.items[at] += weighting_variance(weighting, values);
		page->values.items[at++] += (double)values[weighting->type];
	}
}

/* The samples of a timeline are many, but share their stacks. */
static u32 path_of_stack(struct page *page, u32 stack)
{
	size_t depth;
	const u32 *frames = profile_stack(page->selection->frames, stack, &depth);
	const enum frame_view *omitting;
	u32 path = 0;

	if (page->stack_paths[stack])
		return page->stack_paths[stack] - 1;
	omitting = page->views ? views_omitting(page->views, stack) : NULL;
	while (depth--)
		draft_frame(page, frames[depth], omitting ? omitting[depth] : FRAMES_ALL);
	if (!page->paths.draft.count)
		draft_frame(page, 0, FRAMES_ALL);
	page->failed = page->failed || paths_add(&page->paths, (struct cost){ 0 }, &path);
	page->stack_paths[stack] = path + 1;
	return path;
}

static void add_pick(struct page *page, const struct pick *pick)
{
	const struct selection *selection = page->selection;
	struct record record = { .path = path_of_stack(page, pick->stack),
				 .is_base = pick->side == &selection->base };

	if (page->failed ||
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
		struct column column = { .own = i, .base = selection->base.type };

		if (selection->has_base && i != selection->own.type)
			column.base = profile_find_type(selection->base.profile,
							selection->own.profile, i);
		if (column.base == SIZE_MAX)
			continue;
		column.own_weighting = profile_weighting(selection->own.profile, i);
		if (selection->has_base)
			column.base_weighting =
				profile_weighting(selection->base.profile, column.base);
		page->failed |= vec_push(&page->columns, column) != 0;
	}
	page->first_site =
		calloc((size_t)profile_frame_count(selection->frames) + 1, sizeof(size_t));
	page->stack_paths = calloc((size_t)profile_stack_count(selection->frames) + 1, sizeof(u32));
	page->failed |= !page->first_site || !page->stack_paths;
	if (selection->view && !page->failed) {
		/* Site 0 is "[no stack]", for a stack that --hide leaves empty in one view alone.
		 */
		draft_frame(page, 0, FRAMES_ALL);
		page->paths.draft.count = 0;
		page->views = views_new(selection->frames);
		page->failed |= !page->views;
	}
	for (size_t i = 0; i < selection->picks.count && !page->failed; i++)
		add_pick(page, &selection->picks.items[i]);
	paths_sort(&page->paths);
}

/* Escapes "<", so that the data cannot close the <script> element that holds it. */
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

/* Replaces control characters, so that a name cannot reverse or break the text around it. */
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

	for (u32 id = 1; id <= profile_sample_count(profile); id++)
		sum += (double)profile_sample(profile, id).values[type];
	return sum;
}

static void put_summary(struct page *page, const char *key, const struct profile *profile,
			size_t type)
{
	struct summary summary = profile_summary(profile, type);

	put_member(page, key, describe_summary(profile, &summary).text);
}

/* The place of one of the profile's types among those of the page, or -1. */
static int column_of(const struct page *page, size_t type)
{
	for (size_t i = 0; i < page->columns.count; i++) {
		if (page->columns.items[i].own == type)
			return (int)i;
	}
	return -1;
}

static void put_relatives(struct page *page, size_t type)
{
	const struct profile *own = page->selection->own.profile;
	size_t count, waits = profile_waits_type(own);
	const char *name = profile_string(own, profile_types(own, &count)[type].name);

	fprintf(page->out, "\"counts\":%d,\"waits\":%d,\"timed\":%s,",
		column_of(page, profile_count_type(own, type)),
		strcmp(name, "wall") == 0 ? column_of(page, waits) : -1,
		type_is_level(name) ? "false" : "true");
}

static const char *noise_name(const struct page *page, const struct column *column)
{
	static const char *const names[] = { [WEIGHTING_UNKNOWN] = "",
					     [WEIGHTING_EVEN] = "even",
					     [WEIGHTING_UNEVEN] = "uneven",
					     [WEIGHTING_HEAP] = "heap" };

	if (page->selection->has_base && column->base_weighting.kind == WEIGHTING_UNKNOWN)
		return "";
	return names[column->own_weighting.kind];
}

/* Shares are compared within more than the page holds, if a filter has left stacks out. */
static void put_whole(struct page *page, size_t type, const char *name)
{
	struct selection_options options = *page->select;
	struct selection *other = NULL;
	struct cost whole;

	options.type = name;
	options.rate = false;
	if (type != page->selection->own.type) {
		page->failed |= selection_new(page->profile, &options, &other, NULL) == -ENOMEM;
		if (!other)
			return;
	}
	whole = selection_whole(other ?: page->selection);
	fprintf(page->out,
		"\"whole\":{\"value\":%" PRId64 ",\"base\":%" PRId64
		",\"variance\":%.7g,\"baseVariance\":%.7g},",
		whole.value, whole.base, fminf(whole.variance, FLT_MAX),
		fminf(whole.base_variance, FLT_MAX));
	selection_free(other);
}

static void put_types(struct page *page)
{
	const struct profile *own = page->selection->own.profile;
	const struct profile *base = page->selection->base.profile;
	size_t count;
	const struct profile_type *types = profile_types(own, &count);

	fputs("\n\"types\":[", page->out);
	for (size_t i = 0; i < page->columns.count; i++) {
		struct column column = page->columns.items[i];

		fprintf(page->out, "%s{", separator(i));
		put_member(page, "name", profile_string(own, types[column.own].name));
		put_member(page, "unit", describe_unit(own, types[column.own]));
		put_summary(page, "summary", own, column.own);
		put_relatives(page, column.own);
		put_member(page, "noise", noise_name(page, &column));
		if (base)
			put_summary(page, "baseSummary", base, column.base);
		if (base && page->selection->filtered)
			put_whole(page, column.own, profile_string(own, types[column.own].name));
		fprintf(page->out, "\"sum\":%.0f}", sum_of(own, column.own));
	}
	fprintf(page->out, "],\"firstType\":%d,", column_of(page, page->selection->own.type));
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

static void put_heap(struct page *page)
{
	struct heap_series series;

	if (!heap_series_read(&series, page->selection->own.profile))
		return;
	fprintf(page->out, "\n\"heap\":{\"step\":%" PRIu64 ",\"bytes\":[", series.step_ns);
	for (size_t i = 0; i < series.count; i++)
		fprintf(page->out, "%s%" PRIu64, separator(i), series.bytes[i]);
	fputs("]},", page->out);
}

static void put_comparison(struct page *page)
{
	const struct selection *selection = page->selection;
	const struct profile_header *base = profile_header(selection->base.profile);

	fprintf(page->out,
		"\"duration\":%" PRId64 ",\"baseDuration\":%" PRId64 ",\"baseTime\":%" PRId64 ",",
		profile_header(selection->own.profile)->duration_ns, base->duration_ns,
		base->time_ns / (s64)NS_PER_MS);
	fputs("\n\"variances\":[", page->out);
	for (size_t i = 0; i < page->variances.count; i++)
		fprintf(page->out, "%s%.7g", separator(i), page->variances.items[i]);
	fputs("],", page->out);
}

static const char *default_title(const struct page *page)
{
	const char *first = intern_count(&page->processes) == 1 ? intern_data(&page->processes, 0)
								: NO_GROUP_NAME;

	return strcmp(first, NO_GROUP_NAME) != 0 ? first : "Profile";
}

static void put_page(struct page *page, const struct html_options *options, u32 *ranks)
{
	const struct selection *selection = page->selection;

	fwrite(html_before_data, 1, sizeof(html_before_data), page->out);
	fprintf(page->out, "{\"diff\":%s,\"filtered\":%s,\"time\":%" PRId64 ",",
		selection->has_base ? "true" : "false", selection->filtered ? "true" : "false",
		profile_header(selection->own.profile)->time_ns / (s64)NS_PER_MS);
	put_member(page, "title", options->title ?: default_title(page));
	if (selection->view)
		put_member(page, "frames", frame_view_name(selection->view));
	put_member(page, "scale",
		   selection->normalized ? "normalize"
		   : selection->by_rate	 ? "rate"
					 : "none");
	put_types(page);
	put_heap(page);
	if (selection->has_base)
		put_comparison(page);
	else
		page->failed |= html_put_timeline(selection, page->picked.items, options->windows,
						  page->out) != 0;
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
	struct selection_options select;
	struct page page = { .profile = profile, .select = &select, .out = out };
	struct selection *selection;
	u32 *ranks;
	int status;

	options = options ?: &defaults;
	select = options->select;
	select.frames = select.frames ?: FRAMES_SCRIPT;
	select.separate_namesakes = true;
	status = selection_new(profile, &select, &selection, err);
	if (status)
		return status;
	page.selection = selection;
	gather(&page);
	ranks = calloc(page.paths.list.count + 1, sizeof(*ranks));
	if (ranks && !page.failed)
		put_page(&page, options, ranks);
	status = ranks && !page.failed ? 0 : error_no_memory(err);
	free(ranks);
	views_free(page.views);
	vec_free(&page.columns);
	intern_free(&page.strings);
	intern_free(&page.sites);
	intern_free(&page.processes);
	intern_free(&page.records);
	vec_free(&page.frame_sites);
	free(page.first_site);
	free(page.stack_paths);
	paths_free(&page.paths);
	vec_free(&page.values);
	vec_free(&page.variances);
	vec_free(&page.picked);
	selection_free(selection);
	return status;
}
