#include "formats/folded_stacks.h"

#include "analysis/difference.h"
#include "analysis/fraction.h"

/* The page and many readers of JSON keep numbers as doubles, which are exact up to here. */
#define MAX_SCALED_SUM (UINT64_C(1) << 53)
/* Sums stop here, well before they could overflow. */
#define MAX_SUM ((folded_count)1 << 124)

void folded_stacks_free(struct folded_stacks *stacks)
{
	profile_free(stacks->profile);
	intern_free(&stacks->tokens);
	vec_free(&stacks->frames);
	vec_free(&stacks->sums);
	vec_free(&stacks->stack);
	vec_free(&stacks->lines);
	*stacks = (struct folded_stacks){ 0 };
}

/* Removes a mark such as _[k] from the end of a name, unless the name is nothing else. */
static inline bool cut_mark(struct span *name, const char *mark)
{
	return span_size(*name) > strlen(mark) && span_cut_suffix(name, mark);
}

/* Takes what follows the last semicolon off the span, with that semicolon. */
static struct span cut_last_name(struct span *span)
{
	const u8 *semicolon = memrchr(span->start, ';', span_size(*span));
	struct span name = { semicolon ? semicolon + 1 : span->start, span->end };

	span->end = semicolon ?: span->start;
	return name;
}

/* Annotated frames get a mapping whose name tells their kind. */
static u32 cut_annotation(struct profile *profile, struct span *name)
{
	struct profile_mapping mapping = { 0 };

	if (cut_mark(name, "_[k]"))
		mapping.path = profile_add_string(profile, "[kernel.kallsyms]");
	else if (cut_mark(name, "_[j]"))
		mapping.path = profile_add_string(profile, "//anon");
	return mapping.path ? profile_add_mapping(profile, &mapping) : 0;
}

/* A token is a function and those inlined into it, which are annotated with _[i]. */
static u32 make_frame(struct folded_stacks *stacks, struct span token)
{
	struct profile_frame frame = { 0 };

	for (stacks->lines.count = 0; span_size(token);) {
		struct span name = span_trim(cut_last_name(&token));
		struct profile_function function = { 0 };
		struct profile_line line = { 0 };

		if (!cut_mark(&name, "_[i]"))
			frame.mapping = cut_annotation(stacks->profile, &name);
		if (!span_size(name))
			continue;
		function.name = profile_add_bytes(stacks->profile, name.start, span_size(name));
		function.system_name = function.name;
		line.function = profile_add_function(stacks->profile, &function);
		stacks->failed |= vec_push(&stacks->lines, line) != 0;
	}
	frame.lines = profile_add_lines(stacks->profile, stacks->lines.items, stacks->lines.count);
	return frame.lines ? profile_add_frame(stacks->profile, &frame) : 0;
}

static u32 find_frame(struct folded_stacks *stacks, struct span token)
{
	u32 id;
	int added = intern_add(&stacks->tokens, token.start, span_size(token), &id);

	if (added < 0 || (added && vec_push(&stacks->frames, make_frame(stacks, token)))) {
		stacks->failed = true;
		return 0;
	}
	return stacks->frames.items[id];
}

static u32 add_stack(struct folded_stacks *stacks, struct span rest)
{
	for (stacks->stack.count = 0; span_size(rest) && !stacks->failed;) {
		struct span token = cut_last_name(&rest), name = token;
		u32 frame;

		while (span_size(rest) && cut_mark(&name, "_[i]")) {
			name = cut_last_name(&rest);
			token.start = name.start;
		}
		frame = find_frame(stacks, token);
		if (frame && vec_push(&stacks->stack, frame))
			stacks->failed = true;
	}
	return profile_add_stack(stacks->profile, stacks->stack.items, stacks->stack.count);
}

static void add_count(folded_count *sum, folded_count count)
{
	*sum = MIN_OF(*sum + count, MAX_SUM);
}

bool folded_stacks_add(struct folded_stacks *stacks, struct span text, folded_count base,
		       folded_count value)
{
	u32 id = add_stack(stacks, text);
	struct folded_sum *sum;
	bool seen;

	while (stacks->sums.count <= id) {
		if (vec_push(&stacks->sums, (struct folded_sum){ 0 })) {
			stacks->failed = true;
			return false;
		}
	}
	sum = &stacks->sums.items[id];
	seen = sum->seen;
	sum->seen = true;
	add_count(&sum->base, base);
	add_count(&sum->value, value);
	return seen;
}

bool folded_stacks_leaf_is_caller(struct folded_stacks *stacks)
{
	const struct profile *profile = stacks->profile;
	bool *calls = calloc((size_t)profile_frame_count(profile) + 1, sizeof(*calls));
	bool found = false;
	size_t depth;

	stacks->failed |= !calls;
	for (u32 id = 1; calls && id <= profile_stack_count(profile); id++) {
		const u32 *frames = profile_stack(profile, id, &depth);

		for (size_t i = 1; i < depth; i++)
			calls[frames[i]] = true;
	}
	for (u32 id = 1; calls && id <= profile_stack_count(profile); id++)
		found |= calls[*profile_stack(profile, id, &depth)];
	free(calls);
	return found;
}

/* As few decimals as keep every sum exact, but no more than the total leaves room for. */
static unsigned int choose_decimals(const struct folded_stacks *stacks)
{
	folded_count total = 0, step = folded_power_of_ten(FOLDED_DECIMALS);
	unsigned int decimals = 0;

	for (size_t id = 0; id < stacks->sums.count; id++) {
		const struct folded_sum *sum = &stacks->sums.items[id];

		add_count(&total, sum->base);
		add_count(&total, sum->value);
		while (decimals < FRACTION_MAX_DECIMALS &&
		       (sum->base % step || sum->value % step)) {
			decimals += 3;
			step /= 1000;
		}
	}
	for (; decimals && total / step > MAX_SCALED_SUM; step *= 1000)
		decimals -= 3;
	return decimals;
}

static s64 round_to(folded_count count, folded_count step)
{
	folded_count steps = (count + step / 2) / step;

	return (s64)MIN_OF(steps, INT64_MAX);
}

int folded_stacks_finish(struct folded_stacks *stacks, bool difference, struct ktally_error *err)
{
	struct profile *profile = stacks->profile;
	unsigned int decimals = choose_decimals(stacks);
	folded_count step = folded_power_of_ten(FOLDED_DECIMALS - decimals);
	struct profile_label mark = { 0 };
	u32 of_base = 0;

	if (stacks->failed)
		return error_no_memory(err);
	profile_add_fraction_type(profile, decimals);
	if (difference) {
		mark.key = profile_add_string(profile, BASE_LABEL_KEY);
		mark.text = profile_add_string(profile, BASE_LABEL_VALUE);
		of_base = profile_add_labels(profile, &mark, 1);
	}
	for (u32 id = 0; id < stacks->sums.count; id++) {
		const struct folded_sum *sum = &stacks->sums.items[id];

		if (sum->seen)
			profile_add_sample(profile, id, 0, &(s64){ round_to(sum->value, step) });
		if (sum->seen && difference)
			profile_add_sample(profile, id, of_base,
					   &(s64){ -round_to(sum->base, step) });
	}
	return profile_status(profile, err);
}
