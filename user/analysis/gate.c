#include "analysis/gate.h"

#include <math.h>
#include <string.h>

#include "analysis/noise.h"

/* A share that has grown by just the limit must not fail for how it is rounded. */
#define ROUNDING 1e-12
/*
 * Where the kernel first touches a page. A hypervisor may have to find memory for it then, so its
 * share of one program can be 0.2% in one run and 20% in the next.
 */
#define FRESH_PAGES "^(prep_new_page|post_alloc_hook|clear_page_(erms|rep|orig))$"

static double sure_growth(const struct growth *growth)
{
	return growth->after - growth->before - growth->noise;
}

static int compare_growths(const void *left, const void *right)
{
	const struct growth *a = left, *b = right;

	return COMPARE(a->is_total, b->is_total) ?: COMPARE(sure_growth(b), sure_growth(a)) ?: strcmp(a->name, b->name);
}

static bool is_marker(const char *name)
{
	return !strcmp(name, LOST_NAME) || !strcmp(name, TRUNCATED_NAME) ||
	       !strcmp(name, NO_STACK_NAME);
}

static struct growth measure(struct gate *gate, const struct noise *noise, const struct row *row,
			     bool is_total)
{
	struct cost cost = is_total ? row->total : row->self;
	struct cost whole = selection_whole(gate->selection);
	struct growth growth = {
		.name = row->name,
		.is_total = is_total,
		.before = (double)cost.base / (double)whole.base,
		.after = (double)cost.value / (double)whole.value,
		.noise = gate->knows_noise ? noise_of_share(noise, cost) : 0,
	};

	gate->most_noise = fmax(gate->most_noise, fmin(growth.noise, 1));
	return growth;
}

static int find_growths(struct gate *gate, struct table *table, double limit)
{
	struct noise noise = { .selection = gate->selection };

	gate->knows_noise = noise_is_known(gate->selection);
	noise_offer(&noise, table);
	noise_settle(&noise);
	vec_for_each(row, &table->rows) {
		struct growth growth = measure(gate, &noise, row, false);

		if (sure_growth(&growth) <= limit + ROUNDING)
			growth = measure(gate, &noise, row, true);
		if (sure_growth(&growth) > limit + ROUNDING && !is_marker(row->name) &&
		    vec_push(&gate->growths, growth))
			return -ENOMEM;
	}
	vec_sort(&gate->growths, compare_growths);
	return 0;
}

/* A gate that has seen nothing must not pass. A function in focus may be new or gone, though. */
static int need_samples(const struct selection *selection, bool filtered, struct ktally_error *err)
{
	bool own_is_empty = selection_whole(selection).value <= 0;

	if (!own_is_empty && selection_whole(selection).base > 0 && selection->picks.count)
		return 0;
	return error_set(err, -ENODATA, "the %s has no samples%s, so no shares can be compared",
			 own_is_empty ? "profile" : "base",
			 filtered ? " that pass the filters" : "");
}

int gate_check(const struct profile *profile, const struct selection_options *options, double limit,
	       struct gate *gate, struct ktally_error *err)
{
	struct selection_options unscaled = *options;
	struct table table = { 0 };
	int status;

	unscaled.normalize = unscaled.rate = false;
	if (!options->focus && !options->ignore) {
		unscaled.ignore = FRESH_PAGES;
		unscaled.ignored_is_no_part = true;
	}
	status = selection_new(profile, &unscaled, &gate->selection, err);
	if (status)
		return status;
	status = need_samples(gate->selection,
			      options->focus || options->ignore || options->label_count, err)
			 ?: table_of_functions(gate->selection, &table, err);
	if (!status && find_growths(gate, &table, limit))
		status = error_no_memory(err);
	table_free(&table);
	return status;
}

void gate_free(struct gate *gate)
{
	vec_free(&gate->growths);
	selection_free(gate->selection);
}
