/*
 * How large a change can be by chance alone. Every row of a table is a try, so the bound grows with
 * their number: in 99 of 100 comparisons of equal programs, no row at all goes beyond it.
 */
#pragma once

#include "analysis/table.h"

/* Set the selection, offer every row, and then call noise_settle(). */
struct noise {
	const struct selection *selection;
	size_t tries;
	double deviations; /* how many standard deviations a change must exceed */
};

/* Whether this is a comparison in which both sides tell how many samples they have. */
bool noise_is_known(const struct selection *selection);

void noise_offer(struct noise *noise, const struct table *table);
void noise_settle(struct noise *noise);

/* For the cost of a row, in the unit of its change. */
double noise_of_change(const struct noise *noise, struct cost cost);
/* For the change of its share of selection_whole(), from 0 to 1. */
double noise_of_share(const struct noise *noise, struct cost cost);
