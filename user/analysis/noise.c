/* The page works out the same bound, in formats/html/noise.js. Change both. */
#include "analysis/noise.h"

#include <math.h>

/* Half of the promised 1 in 100, because the normal distribution only approximates. */
#define FALSE_ALARMS 0.005
/* A row with fewer samples than this cannot go beyond its noise, and so is no try. */
#define FEWEST_SAMPLES 8

struct sum {
	double amount, variance;
};

/* What one side has measured of a row, on a scale that is common to both. */
struct estimate {
	double value;
	double step;	   /* what one sample of the row adds to it */
	double other_step; /* for a share: what one sample of the rest adds to that */
	bool is_share;
};

bool noise_is_known(const struct selection *selection)
{
	return selection->has_base && selection->own.weighting.kind != WEIGHTING_UNKNOWN &&
	       selection->base.weighting.kind != WEIGHTING_UNKNOWN;
}

/* The number of equal samples that would vary as much. */
static double effective_samples(double amount, double variance)
{
	return variance > 0 ? amount * amount / variance : 0;
}

static double unscaled_base(const struct noise *noise, struct cost cost)
{
	double factor = (double)selection_factor(noise->selection);

	return factor != 0 ? (double)cost.base / factor : 0;
}

static bool is_try(const struct noise *noise, struct cost cost)
{
	return effective_samples((double)cost.value, cost.variance) +
		       effective_samples(unscaled_base(noise, cost), cost.base_variance) >=
	       FEWEST_SAMPLES;
}

void noise_offer(struct noise *noise, const struct table *table)
{
	for (size_t i = 0; i < table->rows.count; i++) {
		const struct row *row = &table->rows.items[i];
		bool differ =
			row->self.value != row->total.value || row->self.base != row->total.base;

		noise->tries += is_try(noise, row->total);
		noise->tries += differ && is_try(noise, row->self);
	}
}

/* Each try gets an equal part of the false alarms (Bonferroni), half in each direction. */
void noise_settle(struct noise *noise)
{
	double chance = FALSE_ALARMS / (double)MAX_OF(noise->tries, 1), low = 0, high = 10;

	while (high - low > 1e-4) {
		double middle = (low + high) / 2;

		*(erfc(middle / M_SQRT2) > chance ? &low : &high) = middle;
	}
	noise->deviations = high;
}

static struct sum sum_of_side(struct cost cost, double base, bool is_base)
{
	return is_base ? (struct sum){ base, cost.base_variance }
		       : (struct sum){ (double)cost.value, cost.variance };
}

static struct sum rest_of(struct sum whole, struct sum part)
{
	return (struct sum){ whole.amount - part.amount, fmax(whole.variance - part.variance, 0) };
}

static double mean_weight(struct sum sum)
{
	return sum.amount != 0 ? sum.variance / fabs(sum.amount) : 0;
}

/*
 * What one sample of a part weighs. A side with few waits may just have missed the long ones, so it
 * takes a hint from the same part of the other side.
 */
static double weight_of(const struct side *side, struct sum part, struct sum other,
			struct sum whole)
{
	double weight = mean_weight(part);

	if (side->weighting.kind == WEIGHTING_UNEVEN)
		weight = fmax(weight, mean_weight(other));
	return weight > 0 ? weight : mean_weight(whole);
}

/* As a share of selection_whole(), or else as an amount on the scale of the profile. */
static struct estimate estimate_of(const struct noise *noise, struct cost cost, bool is_base,
				   bool is_share)
{
	const struct selection *selection = noise->selection;
	const struct side *side = is_base ? &selection->base : &selection->own;
	struct cost sums = is_share ? selection_whole(selection) : selection->all;
	struct sum part = sum_of_side(cost, unscaled_base(noise, cost), is_base);
	struct sum other = sum_of_side(cost, unscaled_base(noise, cost), !is_base);
	struct sum whole = sum_of_side(sums, (double)sums.base, is_base);
	struct sum other_whole = sum_of_side(sums, (double)sums.base, !is_base);
	double factor = is_base ? fabs((double)selection_factor(selection)) : 1;

	if (is_share)
		factor = 1 / fmax(fabs(whole.amount), 1);
	return (struct estimate){
		.value = factor * fabs(part.amount),
		.step = factor * weight_of(side, part, other, whole),
		.other_step = factor * weight_of(side, rest_of(whole, part),
						 rest_of(other_whole, other), whole),
		.is_share = is_share,
	};
}

/*
 * An amount that got few samples by chance would also seem to vary little. As in Wilson's interval,
 * a few samples' worth is added for that.
 */
static double sum_variance(const struct noise *noise, double amount, double step)
{
	return step * (fabs(amount) + step * noise->deviations * noise->deviations / 4);
}

/* The variance that an estimate has if `truth` is its true value. */
static double variance_at(const struct noise *noise, struct estimate estimate, double truth)
{
	double own = sum_variance(noise, truth, estimate.step);

	if (!estimate.is_share)
		return own;
	return (1 - truth) * (1 - truth) * own +
	       truth * truth * sum_variance(noise, 1 - truth, estimate.other_step);
}

/*
 * Either each side is as it seems, or both have one true value. The larger variance counts. The two
 * differ much if one side has far fewer samples.
 */
static double noise_between(const struct noise *noise, struct estimate one, struct estimate other)
{
	double steps = one.step + other.step;
	double common = steps > 0 ? (one.value * other.step + other.value * one.step) / steps : 0;
	double apart = variance_at(noise, one, one.value) + variance_at(noise, other, other.value);
	double alike = variance_at(noise, one, common) + variance_at(noise, other, common);

	return noise->deviations * sqrt(fmax(apart, alike));
}

double noise_of_share(const struct noise *noise, struct cost cost)
{
	return noise_between(noise, estimate_of(noise, cost, false, true),
			     estimate_of(noise, cost, true, true));
}

double noise_of_change(const struct noise *noise, struct cost cost)
{
	struct cost whole = selection_whole(noise->selection);

	if (noise->selection->normalized && whole.value && whole.base)
		return noise_of_share(noise, cost) * fabs((double)whole.value);
	return noise_between(noise, estimate_of(noise, cost, false, false),
			     estimate_of(noise, cost, true, false));
}
