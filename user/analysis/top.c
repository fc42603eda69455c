#include "analysis/top.h"

#include <string.h>

#include "analysis/table.h"

static const char *keep_text(struct top *top, const char *text)
{
	u32 id;

	if (intern_add(&top->text, text, strlen(text), &id) < 0)
		return NULL;
	return intern_data(&top->text, id);
}

static int keep_rows(struct top *top, struct table *table, struct ktally_error *err)
{
	vec_for_each(row, &table->rows) {
		struct top_row kept = { keep_text(top, row->name), keep_text(top, row->binary),
					row->self.value, row->total.value };

		if (!kept.name || !kept.binary || vec_push(&top->rows, kept))
			return error_no_memory(err);
	}
	return 0;
}

int profile_top(const struct profile *profile, size_t type, enum frame_view frames, struct top *top,
		struct ktally_error *err)
{
	size_t count;
	const struct profile_type *types = profile_types(profile, &count);
	struct selection_options options = {
		.type = type < count ? profile_string(profile, types[type].name) : NULL,
		.frames = frames,
		.separate_namesakes = true,
	};
	struct selection *selection;
	struct table table = { 0 };
	int status = selection_new(profile, &options, &selection, err);

	*top = (struct top){ 0 };
	if (status)
		return status;
	top->sum = selection->all.value;
	status = table_of_functions(selection, &table, err) ?: keep_rows(top, &table, err);
	if (status)
		top_free(top);
	table_free(&table);
	selection_free(selection);
	return status;
}

void top_free(struct top *top)
{
	vec_free(&top->rows);
	intern_free(&top->text);
}
