#include "analysis/weighting.h"

#include <math.h>
#include <string.h>

#include "analysis/heap.h"
#include "analysis/summary.h"

/*
 * Runtimes take memory in arenas of up to about this size, for whichever caller happens to come
 * next. Such blocks are always sampled, but where they fall is still a matter of chance.
 */
#define ARENA_BYTES 0x1p21

/* In ktally's heap profiles and in Go's, each count of objects is followed by their bytes. */
static size_t find_heap_objects(const struct profile *profile, size_t type)
{
	size_t count;
	const struct profile_type *types = profile_types(profile, &count);

	if (type && strstr(profile_string(profile, types[type].name), "_space"))
		type--;
	return type + 1 < count && strstr(profile_string(profile, types[type].name), "_objects")
		       ? type
		       : SIZE_MAX;
}

struct weighting profile_weighting(const struct profile *profile, size_t type)
{
	const struct profile_header *header = profile_header(profile);
	struct weighting weighting = { .type = type,
				       .companion = find_heap_objects(profile, type) };

	if (weighting.companion != SIZE_MAX && header->period > 0 &&
	    !strcmp(profile_string(profile, header->period_type.name), HEAP_PERIOD_TYPE)) {
		weighting.kind = WEIGHTING_HEAP;
		weighting.period = (double)header->period;
		return weighting;
	}
	weighting.companion = profile_count_type(profile, type);
	if (weighting.companion != SIZE_MAX)
		weighting.kind = weighting.companion == type || profile_is_countable(profile, type)
					 ? WEIGHTING_EVEN
					 : WEIGHTING_UNEVEN;
	return weighting;
}

static double heap_samples(const struct weighting *weighting, double objects, double bytes)
{
	return bytes / fmax(weighting->period, fmin(bytes / objects, ARENA_BYTES));
}

double weighting_variance(const struct weighting *weighting, const s64 *values)
{
	double value = (double)values[weighting->type], square = value * value, companion;

	if (weighting->kind == WEIGHTING_UNKNOWN)
		return 0;
	companion = fmax(fabs((double)values[weighting->companion]), 1);
	switch (weighting->kind) {
	case WEIGHTING_HEAP:
		return square /
		       heap_samples(weighting, companion,
				    fmax(fabs((double)values[weighting->companion + 1]), 1));
	case WEIGHTING_UNEVEN:
		/* What so many lengths give on average, if they are distributed exponentially. */
		return 2 * square / (companion + 1);
	default:
		return square / companion;
	}
}
