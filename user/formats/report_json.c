#include <jansson.h>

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

	return json_pack("{so so so so so so sI sI}", "time_ns",
			 integer_if(header->time_ns != 0, header->time_ns), "duration_ns",
			 integer_if(header->duration_ns != 0, header->duration_ns), "samples",
			 integer_if(summary->counted, summary->samples), "lost",
			 integer_if(accounted || summary->lost, summary->lost), "truncated",
			 integer_if(accounted || summary->truncated, summary->truncated),
			 "whole_stacks_percent",
			 accounted && summary->samples ? json_real(summary_whole_percent(summary))
						       : json_null(),
			 "total", (json_int_t)all, "filtered_total", (json_int_t)kept);
}

/* Takes the value, even if there is no object. */
static void set(json_t **object, const char *key, json_t *value)
{
	if (json_object_set_new(*object, key, value)) {
		json_decref(*object);
		*object = NULL;
	}
}

static json_t *row_json(const struct report *report, const struct row *row, bool has_self)
{
	bool has_base = report->selection->has_base;
	json_t *object = json_pack("{ss}", "name", row->name);

	if (report->options->view != REPORT_GROUPS)
		set(&object, "binary", json_string(row->binary));
	if (report->options->view == REPORT_TREE)
		set(&object, "depth", json_integer(row->depth));
	if (has_self)
		set(&object, "self", json_integer(row->self.value));
	set(&object, "total", json_integer(row->total.value));
	if (has_base && has_self) {
		set(&object, "base_self", json_integer(row->self.base));
		set(&object, "self_change", json_integer(row->self.value - row->self.base));
	}
	if (has_base) {
		set(&object, "base_total", json_integer(row->total.base));
		set(&object, "total_change", json_integer(row->total.value - row->total.base));
	}
	return object;
}

static json_t *table_json(const struct report *report, const struct table *table)
{
	json_t *array = json_array();

	for (size_t i = 0; array && i < report_row_count(report, table); i++) {
		json_t *row = row_json(report, &table->rows.items[i], table == &report->table);

		if (json_array_append_new(array, row)) {
			json_decref(array);
			return NULL;
		}
	}
	return array;
}

int report_write_json(const struct report *report, FILE *out)
{
	static const char *const table_keys[] = {
		[REPORT_FUNCTIONS] = "functions",
		[REPORT_GROUPS] = "groups",
		[REPORT_NEIGHBOURS] = "functions",
		[REPORT_TREE] = "tree",
	};
	const struct selection *selection = report->selection;
	json_t *root = side_json(&selection->own, selection->all.value, selection->kept.value);

	set(&root, "type", json_string(report->type));
	set(&root, "unit", json_string(report->unit));
	if (selection->has_base) {
		set(&root, "base",
		    side_json(&selection->base, selection->all.base, selection->kept.base));
		set(&root, "normalized", json_boolean(selection->normalized));
	}
	set(&root, table_keys[report->options->view], table_json(report, &report->table));
	if (report->options->view == REPORT_NEIGHBOURS) {
		set(&root, "callers", table_json(report, &report->callers));
		set(&root, "callees", table_json(report, &report->callees));
	}
	if (!root)
		return -ENOMEM;
	/* ASCII, so that no control character of any kind reaches a terminal. */
	json_dumpf(root, out, JSON_INDENT(2) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(10));
	fputc('\n', out);
	json_decref(root);
	return 0;
}
