#include "agent/isolation.h"

/* A refused request's series are spread over this many, so two steps single out one of 144. */
#define SPREAD 12
/* Services come and go. With more than these, all are forgotten. */
#define MAX_SERIES 16384

/*
 * An entry's value is its rank: 0 for a series that is accepted, LIMITED less its room for a
 * suspect, and LIMITED plus the number of its last refusal for one that is over its limit.
 */
#define LIMITED (UINT64_C(1) << 32)

void isolation_free(struct isolation *isolation)
{
	map_free(&isolation->series);
}

u64 isolation_rank(const struct isolation *isolation, u64 key)
{
	const struct map_entry *entry = map_find(&isolation->series, key);

	return entry ? entry->value : 0;
}

bool isolation_is_limited(const struct isolation *isolation, u64 key)
{
	return isolation_rank(isolation, key) >= LIMITED;
}

size_t isolation_room(const struct isolation *isolation, u64 key)
{
	u64 rank = isolation_rank(isolation, key);

	return rank < LIMITED ? LIMITED - rank : 1;
}

static void set_rank(struct isolation *isolation, u64 key, u64 rank)
{
	struct map_entry *entry;

	if (isolation->series.count >= MAX_SERIES)
		map_clear(&isolation->series);
	entry = map_insert(&isolation->series, key);
	if (entry)
		entry->value = rank;
}

void isolation_clear(struct isolation *isolation, u64 key)
{
	set_rank(isolation, key, 0);
}

void isolation_suspect(struct isolation *isolation, u64 key, size_t count)
{
	u64 rank = LIMITED - (count + SPREAD - 1) / SPREAD;

	if (rank > isolation_rank(isolation, key))
		set_rank(isolation, key, rank);
}

bool isolation_limit(struct isolation *isolation, u64 key)
{
	bool is_news = isolation_rank(isolation, key) <= LIMITED;

	set_rank(isolation, key, LIMITED + ++isolation->refusals);
	return is_news;
}

void isolation_recall(struct isolation *isolation, u64 key)
{
	if (!map_find(&isolation->series, key))
		set_rank(isolation, key, LIMITED);
}
