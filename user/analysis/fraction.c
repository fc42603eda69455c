#include "analysis/fraction.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "analysis/merge.h"
#include "analysis/summary.h"

/* By the number of decimals, divided by 3. */
static const char *const units[] = { "count", "thousandths", "millionths", "billionths" };

void profile_add_fraction_type(struct profile *profile, unsigned int decimals)
{
	profile_add_type(profile, decimals ? "weight" : "samples", units[decimals / 3]);
}

unsigned int fraction_decimals(const char *unit)
{
	for (unsigned int i = 1; i < ARRAY_SIZE(units); i++) {
		if (strcmp(unit, units[i]) == 0)
			return 3 * i;
	}
	return 0;
}

struct fraction_text fraction_text(s64 value, unsigned int decimals)
{
	u64 size = value < 0 ? -(u64)value : (u64)value, one = 1;
	struct fraction_text result;
	int length;

	for (unsigned int i = 0; i < decimals; i++)
		one *= 10;
	length = snprintf(result.text, sizeof(result.text), "%s%" PRIu64 ".%0*" PRIu64,
			  value < 0 ? "-" : "", size / one,
			  (int)MIN_OF(decimals, FRACTION_MAX_DECIMALS), size % one);
	while (result.text[length - 1] == '0')
		length--;
	result.text[length - (result.text[length - 1] == '.')] = '\0';
	return result;
}

static unsigned int decimals_of(const struct profile *profile)
{
	size_t count;
	const struct profile_type *types = profile_types(profile, &count);

	return count == 1 ? fraction_decimals(profile_string(profile, types->unit)) : 0;
}

/* A profile that does not count samples is left alone, and the caller finds that it cannot match.
 */
static int refine(struct profile **profile, unsigned int decimals, struct ktally_error *err)
{
	unsigned int own = decimals_of(*profile);
	size_t column = own ? 0 : profile_count_type(*profile, profile_default_type(*profile));
	struct merge_options options = { .scale = pow(10, decimals - own), .columns = &column };
	struct profile *finer;
	int status;

	if (column == SIZE_MAX || !profile_is_countable(*profile, profile_default_type(*profile)))
		return 0;
	finer = profile_new();
	if (!finer)
		return error_no_memory(err);
	profile_add_fraction_type(finer, decimals);
	status = profile_status(finer, err) ?: profile_merge(finer, *profile, &options, err);
	profile_free(status ? finer : *profile);
	if (!status)
		*profile = finer;
	return status;
}

int profiles_match_fractions(struct profile **one, struct profile **other, struct ktally_error *err)
{
	unsigned int first = decimals_of(*one), second = decimals_of(*other);

	if (first == second)
		return 0;
	return first < second ? refine(one, second, err) : refine(other, first, err);
}
