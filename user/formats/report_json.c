#include <inttypes.h>
#include <jansson.h>
#include <math.h>
#include <string.h>

#include "formats/report_parts.h"

static json_t *integer_if(bool known, s64 value)
{
	return known ? json_integer(value) : json_null();
}

static json_t *side_json(const struct side *side, s64 all, s64 kept)
{
	const struct profile_header *header = profile_header(side->profile);
	const struct summary *summary = &side->summary;
	bool accounted = summary->counted && summary->accounted;

	return json_pack("{so so so so so so so sI sI}", "time_ns",
			 integer_if(header->time_ns != 0, header->time_ns), "end_ns",
			 integer_if(header->time_ns != 0, profile_end_ns(side->profile)),
			 "duration_ns", integer_if(header->duration_ns != 0, header->duration_ns),
			 "samples", integer_if(summary->counted, summary->samples), "lost",
			 integer_if(accounted || summary->lost, summary->lost), "truncated",
			 integer_if(accounted || summary->truncated, summary->truncated),
			 "whole_stacks_percent",
			 accounted && summary->samples ? json_real(summary_whole_percent(summary))
						       : json_null(),
			 "total", (json_int_t)all, "filtered_total", (json_int_t)kept);
}

/*
 * Takes ownership of `value`. On failure it frees the object and leaves NULL, which later calls
 * accept.
 */
static void set(json_t **object, const char *key, json_t *value)
{
	if (json_object_set_new(*object, key, value)) {
		json_decref(*object);
		*object = NULL;
	}
}

static void set_change(const struct report *report, json_t **object, const char *name,
		       struct cost cost)
{
	char key[32];

	snprintf(key, sizeof(key), "base_%s", name);
	set(object, key, json_integer(cost.base));
	snprintf(key, sizeof(key), "%s_change", name);
	set(object, key, json_integer(cost.value - cost.base));
	snprintf(key, sizeof(key), "%s_noise", name);
	set(object, key,
	    integer_if(report->has_noise,
		       report->has_noise ? (s64)fmin(noise_of_change(&report->noise, cost), 0x1p62)
					 : 0));
	if (!report->selection->by_rate)
		return;
	snprintf(key, sizeof(key), "%s_per_second", name);
	set(object, key, json_real(report_per_second(report, cost.value)));
	snprintf(key, sizeof(key), "base_%s_per_second", name);
	set(object, key, json_real(report_per_second(report, cost.base)));
}

static json_t *row_json(const struct report *report, const struct row *row, bool has_self)
{
	bool has_base = report->selection->has_base;
	json_t *object = json_pack("{ss}", "name", row->name);

	if (report->options->view != REPORT_GROUPS)
		set(&object, "binary", json_string(row->binary));
	if (report->table.has_functions)
		set(&object, "function", json_string(row->binary));
	if (report->options->view == REPORT_TREE)
		set(&object, "depth", json_integer(row->depth));
	if (has_self)
		set(&object, "self", json_integer(row->self.value));
	set(&object, "total", json_integer(row->total.value));
	if (has_base && has_self)
		set_change(report, &object, "self", row->self);
	if (has_base)
		set_change(report, &object, "total", row->total);
	return object;
}

static json_t *listed_row_json(const struct listing *listing, const struct listing_row *row)
{
	json_t *line = integer_if(row->line != 0, row->line);
	char address[24];

	if (!listing->has_instructions)
		return json_pack("{so ss? sI sI}", "line", line, "text", row->text, "self",
				 (json_int_t)row->self, "total", (json_int_t)row->total);
	/* As a string, because many readers of JSON would round it. */
	snprintf(address, sizeof(address), "0x%" PRIx64, row->address);
	return json_pack("{ss ss ss? ss? so sI sI}", "address", address, "text", row->text,
			 "function", row->function, "file", row->file, "line", line, "self",
			 (json_int_t)row->self, "total", (json_int_t)row->total);
}

static json_t *listing_json(const struct listing *listing)
{
	bool is_code = listing->has_instructions;
	json_t *parts = json_array();
	int failed = 0;

	vec_for_each(part, &listing->parts) {
		json_t *rows = json_array();

		vec_for_each(row, &part->rows)
			if (!row->is_hidden)
				failed |=
					json_array_append_new(rows, listed_row_json(listing, row));
		failed |= json_array_append_new(
			parts,
			json_pack("{ss ss sb ss? sI so}", is_code ? "function" : "file",
				  part->title, "binary", part->binary, "refused", part->is_refused,
				  "note", part->note, "total", (json_int_t)part->total,
				  is_code ? "instructions" : "lines", rows));
	}
	if (failed)
		json_decref(parts);
	return failed ? NULL : parts;
}

/* Prints an object's members without its braces, indented further by `margin`, and frees it. */
static int print_members(json_t *object, const char *margin, FILE *out)
{
	/* ASCII, so that no control character of any kind reaches a terminal. */
	char *text = json_dumps(object, JSON_INDENT(2) | JSON_ENSURE_ASCII |
						JSON_REAL_PRECISION(10) | JSON_EMBED);
	char *rest;

	json_decref(object);
	if (!text)
		return -ENOMEM;
	for (char *line = strtok_r(text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
		fputc('\n', out);
		fputs(margin, out);
		fputs(line, out);
	}
	free(text);
	return 0;
}

/* A tree can have millions of rows, so only one at a time is held as JSON. */
static int print_table(const struct report *report, const char *key, const struct table *table,
		       FILE *out)
{
	size_t count = report_row_count(report, table);

	fprintf(out, ",\n  \"%s\": [", key);
	for (size_t i = 0; i < count; i++) {
		fputs(i ? ",\n    {" : "\n    {", out);
		if (print_members(row_json(report, &table->rows.items[i], table == &report->table),
				  "    ", out))
			return -ENOMEM;
		fputs("\n    }", out);
	}
	fputs(count ? "\n  ]" : "]", out);
	return 0;
}

int report_write_json(const struct report *report, FILE *out)
{
	static const char *const table_keys[] = {
		[REPORT_FUNCTIONS] = "functions",  [REPORT_GROUPS] = "groups",
		[REPORT_NEIGHBOURS] = "functions", [REPORT_TREE] = "tree",
		[REPORT_SOURCE] = "functions",	   [REPORT_DISASSEMBLY] = "functions",
	};
	const struct selection *selection = report->selection;
	json_t *root = side_json(&selection->own, selection->all.value, selection->kept.value);
	int status;

	set(&root, "type", json_string(report->type));
	set(&root, "unit", json_string(report->unit));
	if (selection->view)
		set(&root, "frames", json_string(frame_view_name(selection->view)));
	if (selection->has_base) {
		set(&root, "base",
		    side_json(&selection->base, selection->all.base, selection->kept.base));
		set(&root, "normalized", json_boolean(selection->normalized));
		set(&root, "rate", json_boolean(selection->by_rate));
	}
	if (report->listing.parts.count)
		set(&root, report->listing.has_instructions ? "disassembly" : "source",
		    listing_json(&report->listing));
	fputc('{', out);
	status = print_members(root, "", out)
			 ?: print_table(report, table_keys[report->options->view], &report->table,
					out);
	if (!status && report->options->view == REPORT_NEIGHBOURS)
		status = print_table(report, "callers", &report->callers, out)
				 ?: print_table(report, "callees", &report->callees, out);
	fputs("\n}\n", out);
	return status;
}
