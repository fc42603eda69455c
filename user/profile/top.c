#include "profile/top.h"

#include <string.h>

#include "profile/calls.h"

struct cost {
	s64 self, total;
	u32 last_sample, mapping;
};

static s64 add_saturating(s64 a, s64 b)
{
	s64 sum;

	return __builtin_add_overflow(a, b, &sum) ? (b > 0 ? INT64_MAX : INT64_MIN) : sum;
}

static int compare_rows(const void *left, const void *right)
{
	const struct top_row *a = left, *b = right;

	if (a->self != b->self)
		return COMPARE(b->self, a->self);
	return a->total != b->total ? COMPARE(b->total, a->total) : strcmp(a->name, b->name);
}

static const char *keep_text(struct top *top, const char *text)
{
	u32 id;

	return intern_add(&top->text, text, strlen(text), &id) < 0 ? NULL
								   : intern_data(&top->text, id);
}

int profile_top(const struct profile *profile, size_t type, struct top *top,
		struct ktally_error *err)
{
	struct calls *calls = calls_new(profile);
	struct cost *costs = calls ? calloc(calls_name_count(calls), sizeof(*costs)) : NULL;
	bool failed = !costs;

	*top = (struct top){ 0 };
	for (u32 id = 1; !failed && id <= profile_sample_count(profile); id++) {
		struct profile_sample sample = profile_sample(profile, id);
		s64 value = sample.values[type];
		size_t count;
		const struct call *stack = calls_of_stack(calls, sample.stack, &count);

		top->sum = add_saturating(top->sum, value);
		costs[stack->name].self = add_saturating(costs[stack->name].self, value);
		for (size_t i = 0; i < count; i++) {
			struct cost *cost = &costs[stack[i].name];

			if (cost->last_sample != id)
				cost->total = add_saturating(cost->total, value);
			cost->last_sample = id;
			cost->mapping = stack[i].mapping;
		}
	}
	for (u32 name = 0; !failed && name < calls_name_count(calls); name++) {
		struct top_row row = { .self = costs[name].self, .total = costs[name].total };

		if (!row.self && !row.total)
			continue;
		row.name = keep_text(top, calls_name(calls, name));
		row.binary = keep_text(top, profile_binary_name(profile, costs[name].mapping));
		failed = !row.name || !row.binary || vec_push(&top->rows, row);
	}
	free(costs);
	calls_free(calls);
	if (failed) {
		top_free(top);
		return error_no_memory(err);
	}
	vec_sort(&top->rows, compare_rows);
	return 0;
}

void top_free(struct top *top)
{
	vec_free(&top->rows);
	intern_free(&top->text);
}
