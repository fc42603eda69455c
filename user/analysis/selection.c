#include "analysis/selection.h"

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "analysis/copier.h"
#include "analysis/difference.h"
#include "analysis/heap.h"
#include "analysis/label.h"
#include "analysis/merge.h"
#include "analysis/namesakes.h"
#include "analysis/pattern.h"
#include "base/arena.h"
#include "base/text.h"

/* The limit for the sum of absolute values on one side. Differences of two such sums still fit. */
#define MAX_SUM (INT64_MAX / 2)

struct label_filter {
	const char *key, *value;
	bool negated;
};

struct filters {
	VEC(struct label_filter) labels;
	struct arena text;
	bool *focus, *ignore, *hide; /* by name */
};

static int parse_labels(struct filters *filters, const struct selection_options *options,
			struct ktally_error *err)
{
	for (size_t i = 0; i < options->label_count; i++) {
		char *key = arena_strdup(&filters->text, options->labels[i]), *equals;
		struct label_filter filter;

		if (!key)
			return error_no_memory(err);
		equals = strchr(key, '=');
		if (!equals || equals == key)
			return error_set(
				err, -EINVAL,
				"'%s' is not a label filter; write KEY=VALUE or KEY!=VALUE", key);
		filter.negated = equals[-1] == '!';
		*(filter.negated ? equals - 1 : equals) = '\0';
		filter.key = text_trim(key);
		filter.value = text_trim(equals + 1);
		if (vec_push(&filters->labels, filter))
			return error_no_memory(err);
	}
	return 0;
}

static void filters_free(struct filters *filters)
{
	vec_free(&filters->labels);
	arena_free(&filters->text);
	free(filters->focus);
	free(filters->ignore);
	free(filters->hide);
}

int selection_check(const struct selection_options *options, struct ktally_error *err)
{
	struct filters filters = { 0 };
	int status = parse_labels(&filters, options, err);

	filters_free(&filters);
	return status;
}

static bool any_sample_has(const struct profile *profile, const struct label_filter *filter)
{
	for (u32 id = 1; profile && id <= profile_sample_count(profile); id++) {
		if (profile_label_is(profile, id, filter->key, filter->value))
			return true;
	}
	return false;
}

static int check_value(const struct profile *profile, const struct profile *base,
		       const struct label_filter *filter, const struct ktally_log *log,
		       struct ktally_error *err)
{
	if (!profile_sample_count(profile) || any_sample_has(profile, filter) ||
	    any_sample_has(base, filter))
		return 0;
	return profile_need_label(profile, filter->key, NULL, err)
		       ?: profile_warn_of_value(profile, filter->key, filter->value, log, err);
}

int selection_check_values(const struct profile *profile, const struct selection_options *options,
			   const struct ktally_log *log, struct ktally_error *err)
{
	struct filters filters = { 0 };
	int status = parse_labels(&filters, options, err);

	vec_for_each(filter, &filters.labels)
		status = status ?: check_value(profile, options->base, filter, log, err);
	filters_free(&filters);
	return status;
}

static bool labels_pass(struct filters *filters, const struct pick *pick)
{
	const struct profile *profile = pick->side->profile;

	vec_for_each(filter, &filters->labels) {
		bool holds = false;

		vec_for_each(other, &filters->labels) {
			if (other == filter || (!filter->negated && !other->negated &&
						!strcmp(other->key, filter->key)))
				holds |= profile_label_is(profile, pick->sample, other->key,
							  other->value);
		}
		if (holds == filter->negated)
			return false;
	}
	return true;
}

static bool stack_has(struct calls *calls, u32 stack, const bool *by_name)
{
	size_t count;
	const struct call *call = calls_of_stack(calls, stack, &count);

	while (count && !by_name[call[count - 1].name])
		count--;
	return count != 0;
}

static void keep_passing(struct selection *selection, struct filters *filters)
{
	size_t kept = 0;

	vec_for_each(pick, &selection->picks) {
		if (!labels_pass(filters, pick))
			continue;
		cost_add(&selection->labelled, pick->cost);
		if ((filters->focus && !stack_has(selection->calls, pick->stack, filters->focus)) ||
		    (filters->ignore && stack_has(selection->calls, pick->stack, filters->ignore)))
			continue;
		cost_add(&selection->kept, pick->cost);
		selection->picks.items[kept++] = *pick;
	}
	selection->picks.count = kept;
}

static int apply_filters(struct selection *selection, const struct selection_options *options,
			 struct ktally_error *err)
{
	struct filters filters = { 0 };
	int status = parse_labels(&filters, options, err);

	vec_for_each(filter, &filters.labels)
		status = status
				 ?: profile_need_label(selection->own.profile, filter->key, NULL,
						       err);
	if (!status && options->focus)
		status = pattern_match(options->focus, selection->calls, NULL, &filters.focus, err);
	if (!status && options->ignore)
		status = pattern_match(options->ignore, selection->calls, NULL, &filters.ignore,
				       err);
	if (!status && options->hide)
		status = pattern_match(options->hide, selection->calls, selection->frames,
				       &filters.hide, err);
	if (!status)
		keep_passing(selection, &filters);
	if (filters.hide)
		calls_hide(selection->calls, filters.hide,
			   filters.hide + calls_name_count(selection->calls));
	selection->filtered = options->focus || options->ignore || options->label_count;
	filters_free(&filters);
	return status;
}

static int no_such_type(const struct profile *profile, const char *name, struct ktally_error *err)
{
	size_t count;
	const struct profile_type *types = profile_types(profile, &count);
	char names[600] = "";

	for (size_t i = 0, used = 0; i < count; i++, used = strlen(names))
		snprintf(names + used, sizeof(names) - used, "%s%s", i ? ", " : "",
			 profile_string(profile, types[i].name));
	return error_set(err, -EINVAL, "there is no sample type '%s'; choose from: %s", name,
			 names);
}

static size_t default_type(const struct profile *profile, bool prefer_counts)
{
	size_t type = profile_default_type(profile), counts = profile_count_type(profile, type);

	return prefer_counts && counts != SIZE_MAX && profile_is_countable(profile, type) ? counts
											  : type;
}

static int choose_own_type(struct side *own, const struct selection_options *options,
			   struct ktally_error *err)
{
	size_t count;
	const struct profile_type *types = profile_types(own->profile, &count);

	if (!count)
		return error_set(err, -EINVAL, "the profile has no sample types");
	if (!options->type) {
		own->type = default_type(own->profile, options->prefer_counts);
		return 0;
	}
	for (own->type = 0; own->type < count; own->type++) {
		if (!strcasecmp(profile_string(own->profile, types[own->type].name), options->type))
			return 0;
	}
	return no_such_type(own->profile, options->type, err);
}

/*
 * Finds the base's type that matches the chosen one. If there is none and the user named no type,
 * the two profiles are compared by their counts of samples.
 */
static int choose_base_type(struct side *own, struct side *base, bool named,
			    struct ktally_error *err)
{
	size_t count, counts = profile_count_type(own->profile, own->type);
	const struct profile_type *types = profile_types(own->profile, &count);

	base->type = profile_find_type(base->profile, own->profile, own->type);
	if (base->type == SIZE_MAX && !named && counts != SIZE_MAX &&
	    profiles_count_alike(own->profile, base->profile)) {
		base->type = profile_count_type(base->profile, profile_default_type(base->profile));
		if (base->type != SIZE_MAX)
			own->type = counts;
	}
	if (base->type != SIZE_MAX)
		return 0;
	return error_set(err, -EINVAL,
			 "the base has no sample type %s/%s; compare profiles of one kind, "
			 "or choose a type that both have with --sample-type",
			 profile_string(own->profile, types[own->type].name),
			 profile_string(own->profile, types[own->type].unit));
}

static int pick_samples(struct selection *selection, struct side *side, struct copier *copier,
			struct ktally_error *err)
{
	u32 count = profile_sample_count(side->profile);
	s64 room = MAX_SUM;

	if (vec_reserve(&selection->picks, count))
		return error_no_memory(err);
	side->summary = profile_summary(side->profile, side->type);
	side->weighting = profile_weighting(side->profile, side->type);
	for (u32 id = 1; id <= count; id++) {
		struct profile_sample sample = profile_sample(side->profile, id);
		struct pick pick = { .sample = id, .stack = sample.stack, .side = side };
		s64 value = sample.values[side->type];

		if (value > room || value < -room)
			return error_set(err, -EOVERFLOW,
					 "the values add up past the limit of 2^62; "
					 "the profile is probably damaged");
		room -= value < 0 ? -value : value;
		*(side == &selection->base ? &pick.cost.base : &pick.cost.value) = value;
		if (selection->has_base)
			*(side == &selection->base ? &pick.cost.base_variance
						   : &pick.cost.variance) =
				(float)weighting_variance(&side->weighting, sample.values);
		if (copier)
			pick.stack = copier_stack(copier, sample.stack);
		cost_add(&selection->all, pick.cost);
		selection->picks.items[selection->picks.count++] = pick;
	}
	return copier ? copier_status(copier, err) : 0;
}

static int join_side(struct selection *selection, struct side *side, struct ktally_error *err)
{
	struct copier *copier = copier_new(selection->joined, side->profile);
	int status = copier ? pick_samples(selection, side, copier, err) : error_no_memory(err);

	copier_free(copier);
	return status;
}

static int pick_all(struct selection *selection, const struct selection_options *options,
		    struct ktally_error *err)
{
	int status = choose_own_type(&selection->own, options, err);

	if (status)
		return status;
	if (!selection->has_base)
		return pick_samples(selection, &selection->own, NULL, err);
	selection->frames = selection->joined = profile_new();
	if (!selection->joined)
		return error_no_memory(err);
	status = choose_base_type(&selection->own, &selection->base, options->type != NULL, err);
	status = status ?: join_side(selection, &selection->own, err);
	return status ?: join_side(selection, &selection->base, err);
}

static int set_sides(struct selection *selection, const struct profile *profile,
		     const struct profile *base, struct ktally_error *err)
{
	bool is_difference = profile_is_difference(profile);
	struct profile **halves = selection->halves;
	int status = 0;

	if (base && (is_difference || profile_is_difference(base)))
		return error_set(err, -EINVAL,
				 "the %s is a difference already, and cannot be compared with "
				 "another profile; report it alone, without --diff",
				 is_difference ? "input" : "base");
	if (is_difference)
		status = profile_split_difference(profile, &halves[0], &halves[1], err);
	selection->frames = selection->own.profile = halves[0] ?: profile;
	selection->base.profile = halves[1] ?: base;
	selection->has_base = selection->base.profile != NULL;
	return status;
}

static int separate_namesakes(struct selection *selection)
{
	if (!selection->has_base)
		return namesakes_separate(selection->calls, selection->frames);
	return namesakes_separate_compared(selection->calls, selection->frames,
					   selection->own.profile, selection->base.profile);
}

static int make_calls(struct selection *selection, const struct selection_options *options,
		      struct ktally_error *err)
{
	int status;

	if (profile_has_scripts(selection->frames))
		selection->view = options->frames ?: FRAMES_ALL;
	selection->calls = calls_new(selection->frames);
	if (!selection->calls ||
	    (selection->view && options->separate_namesakes && separate_namesakes(selection)))
		return error_no_memory(err);
	status = apply_filters(selection, options, err);
	if (!status && calls_set_view(selection->calls, selection->view))
		return error_no_memory(err);
	return status;
}

static int check_rate(const struct selection *selection, struct ktally_error *err)
{
	const struct profile *own = selection->own.profile;
	bool has_duration = profile_header(own)->duration_ns > 0;
	size_t count;
	const char *type =
		profile_string(own, profile_types(own, &count)[selection->own.type].name);

	if (!has_duration || profile_header(selection->base.profile)->duration_ns <= 0)
		return error_set(err, -EINVAL,
				 "the %s does not say how long it lasted, so it has no rate; "
				 "--normalize compares shares",
				 has_duration ? "base" : "profile");
	if (type_is_level(type))
		return error_set(
			err, -EINVAL,
			"%.40s does not add up over time, so it has no rate; leave out --rate, "
			"or add --sample-type alloc_space",
			type);
	return 0;
}

int selection_new(const struct profile *profile, const struct selection_options *options,
		  struct selection **result, struct ktally_error *err)
{
	struct selection *selection = calloc(1, sizeof(*selection));
	int status;

	*result = NULL;
	if (!selection)
		return error_no_memory(err);
	status = set_sides(selection, profile, options->base, err);
	selection->whole_is_kept = options->ignored_is_no_part;
	selection->normalized = selection->has_base && options->normalize;
	selection->by_rate = selection->has_base && options->rate;
	status = status ?: pick_all(selection, options, err);
	if (!status && selection->by_rate)
		status = check_rate(selection, err);
	status = status ?: make_calls(selection, options, err);
	if (status)
		selection_free(selection);
	else
		*result = selection;
	return status;
}

void selection_free(struct selection *selection)
{
	if (!selection)
		return;
	vec_free(&selection->picks);
	calls_free(selection->calls);
	profile_free(selection->joined);
	profile_free(selection->halves[0]);
	profile_free(selection->halves[1]);
	free(selection);
}

struct cost selection_whole(const struct selection *selection)
{
	if (selection->whole_is_kept)
		return selection->kept;
	/* If the labels leave nothing of one side, the rest of it still tells its length. */
	return selection->labelled.value && selection->labelled.base ? selection->labelled
								     : selection->all;
}

/* The figure of each side that scaling is to make equal; zeroes for none. */
static struct cost common_measure(const struct selection *selection)
{
	if (selection->by_rate)
		return (struct cost){
			.value = profile_header(selection->own.profile)->duration_ns,
			.base = profile_header(selection->base.profile)->duration_ns
		};
	return selection->normalized ? selection_whole(selection) : (struct cost){ 0 };
}

long double selection_factor(const struct selection *selection)
{
	struct cost measure = common_measure(selection);

	return measure.base ? (long double)measure.value / measure.base : 1;
}

s64 selection_scale(const struct selection *selection, s64 base)
{
	struct cost measure = common_measure(selection);
	long double scaled;

	if (!measure.base)
		return base;
	scaled = (long double)base * measure.value / measure.base;
	return llroundl(fmaxl(-MAX_SUM, fminl(scaled, MAX_SUM)));
}
