/* Compares simulated recordings, whose true shares are known. The seeds are fixed. */
#include "analysis/noise.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "analysis/describe.h"
#include "analysis/gate.h"
#include "tests/unit/feed.h"

#define HEAP_PERIOD 524288

enum kind {
	CLOCK,
	WAITS,
	HEAP
};

/* Function N costs 1/N of the first, before that one is multiplied by `growth`. */
struct program {
	enum kind kind;
	unsigned int functions;
	double samples, growth;
};

static unsigned short seed[3];

static double exponential(void)
{
	return -log(1 - erand48(seed));
}

static void describe(struct profile *profile, const struct program *program)
{
	struct profile_header *header = profile_edit_header(profile);

	header->duration_ns = (s64)(program->samples * 1e7);
	if (program->kind == HEAP) {
		header->period = HEAP_PERIOD;
		header->period_type.name = profile_add_string(profile, "space");
		profile_add_type(profile, "alloc_objects", "count");
		profile_add_type(profile, "alloc_space", "bytes");
	} else {
		profile_add_type(profile, "samples", "count");
		profile_add_type(profile, program->kind == WAITS ? "off_cpu" : "cpu",
				 "nanoseconds");
	}
}

static struct profile *record(struct program program)
{
	struct profile *profile = profile_new();
	double sum = 0;

	describe(profile, &program);
	for (unsigned int i = 1; i <= program.functions; i++)
		sum += 1.0 / i;
	for (unsigned int i = 1; i <= program.functions; i++) {
		double left = program.samples / sum / i * (i == 1 ? 1 + program.growth : 1);
		s64 values[2] = { 0 };
		char name[16];
		u32 frame;

		/* The rarer waits are the longer ones. */
		while ((left -= exponential()) > 0) {
			values[0] += program.kind == HEAP ? HEAP_PERIOD / 64 : 1;
			values[1] += program.kind == WAITS ? (s64)(1e6 * i * exponential())
							   : HEAP_PERIOD;
		}
		snprintf(name, sizeof(name), "f%u", i);
		frame = profile_add_named_frame(profile, name);
		profile_add_sample(profile, profile_add_stack(profile, &frame, 1), 0, values);
	}
	return profile;
}

static bool marks_a_row(const struct profile *profile, const struct selection_options *options)
{
	struct selection *selection;
	struct table table = { 0 };
	struct noise noise = { 0 };
	bool marked = false;

	assert_int_equal(selection_new(profile, options, &selection, NULL), 0);
	assert_true(noise_is_known(selection));
	assert_int_equal(table_of_functions(selection, &table, NULL), 0);
	noise.selection = selection;
	noise_offer(&noise, &table);
	noise_settle(&noise);
	vec_for_each(row, &table.rows)
		marked |= (double)cost_weight(row->self) > noise_of_change(&noise, row->self);
	table_free(&table);
	selection_free(selection);
	return marked;
}

/* In how many of 1,000 comparisons a row is marked. Rates and shares take turns. */
static unsigned int count_marks(struct program after, struct program before, const char *type)
{
	unsigned int marks = 0;

	seed[0] = seed[1] = seed[2] = 1;
	for (unsigned int i = 0; i < 1000; i++) {
		struct profile *own = record(after), *base = record(before);
		struct selection_options options = {
			.base = base, .type = type, .rate = i % 2, .normalize = i % 2 == 0
		};

		marks += marks_a_row(own, &options);
		profile_free(own);
		profile_free(base);
	}
	return marks;
}

static void chance_marks_a_row_in_under_1_of_100_reports(UNUSED void **state)
{
	static const struct program programs[] = {
		{ CLOCK, 3, 20, 0 }, { CLOCK, 3, 1000, 0 },  { CLOCK, 100, 3000, 0 },
		{ WAITS, 3, 10, 0 }, { WAITS, 20, 1000, 0 }, { HEAP, 20, 1000, 0 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(programs); i++)
		assert_in_range(count_marks(programs[i], programs[i], NULL), 0, 9);
	assert_in_range(count_marks(programs[5], programs[5], "alloc_objects"), 0, 9);
}

static void so_it_does_if_one_side_is_far_shorter(UNUSED void **state)
{
	for (enum kind kind = CLOCK; kind <= WAITS; kind++) {
		struct program brief = { kind, 20, 100, 0 }, lengthy = { kind, 20, 3000, 0 };

		assert_in_range(count_marks(brief, lengthy, NULL), 0, 9);
		assert_in_range(count_marks(lengthy, brief, NULL), 0, 9);
	}
}

static void a_real_change_is_marked(UNUSED void **state)
{
	for (enum kind kind = CLOCK; kind <= HEAP; kind++)
		assert_in_range(count_marks((struct program){ kind, 20, 1000, 1 },
					    (struct program){ kind, 20, 1000, 0 }, NULL),
				900, 1000);
}

static void the_gate_names_only_what_has_grown(UNUSED void **state)
{
	struct profile *own = record((struct program){ CLOCK, 100, 50000, 1 });
	struct profile *base = record((struct program){ CLOCK, 100, 5000, 0 });
	struct selection_options options = { .base = base };
	struct gate gate = { 0 };

	assert_int_equal(gate_check(own, &options, 0.05, &gate, NULL), 0);
	assert_int_equal(gate.growths.count, 1);
	assert_string_equal(gate.growths.items->name, "f1");
	gate_free(&gate);
	profile_free(own);
	profile_free(base);
}

static struct profile *heap_with_block(const char *owner, s64 size)
{
	struct profile *profile = record((struct program){ HEAP, 1, 0, 0 });
	u32 frames[] = { profile_add_named_frame(profile, owner),
			 profile_add_named_frame(profile, "rest") };

	profile_edit_header(profile)->period = 4096;
	profile_add_sample(profile, profile_add_stack(profile, frames, 1), 0, (s64[]){ 1, size });
	profile_add_sample(profile, profile_add_stack(profile, frames + 1, 1), 0,
			   (s64[]){ 65536, 4 << 20 });
	return profile;
}

static void an_arena_may_fall_to_any_caller_but_a_huge_block_does_not(UNUSED void **state)
{
	for (s64 size = 1 << 20; size <= 64 << 20; size *= 64) {
		struct profile *own = heap_with_block("one", size),
			       *base = heap_with_block("other", size);

		assert_int_equal(marks_a_row(own, &(struct selection_options){ .base = base }),
				 size > 1 << 20);
		profile_free(own);
		profile_free(base);
	}
}

static void amounts_are_never_rounded_up_to_the_next_unit(UNUSED void **state)
{
	static const struct {
		s64 value;
		const char *unit, *text;
	} cases[] = {
		{ 999, "nanoseconds", "999ns" },	  { 999994, "nanoseconds", "999.99us" },
		{ 999995, "nanoseconds", "1.00ms" },	  { 999994999, "nanoseconds", "999.99ms" },
		{ 999999990, "nanoseconds", "1.00s" },	  { -999999990, "nanoseconds", "-1.00s" },
		{ 9999999, "milliseconds", "10000s" },	  { 1023, "bytes", "1023B" },
		{ (1 << 20) - 6, "bytes", "1023.99KiB" }, { (1 << 20) - 1, "bytes", "1.00MiB" },
		{ (1LL << 40) - 1, "bytes", "1.00TiB" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_string_equal(describe_amount(cases[i].value, cases[i].unit).text,
				    cases[i].text);
	assert_string_equal(describe_rate(999.6, "nanoseconds").text, "1.00us/s");
	assert_string_equal(describe_rate(12.5, "count").text, "12.50/s");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(chance_marks_a_row_in_under_1_of_100_reports),
		cmocka_unit_test(so_it_does_if_one_side_is_far_shorter),
		cmocka_unit_test(a_real_change_is_marked),
		cmocka_unit_test(the_gate_names_only_what_has_grown),
		cmocka_unit_test(an_arena_may_fall_to_any_caller_but_a_huge_block_does_not),
		cmocka_unit_test(amounts_are_never_rounded_up_to_the_next_unit),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
