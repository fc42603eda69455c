#include "base/nearest.h"

#include <ctype.h>
#include <string.h>

/*
 * The Levenshtein distance from `a` to `b` or, with `to_part`, to the most similar substring of
 * `b`. `b` must be shorter than NEAREST_NAME_SIZE.
 */
static size_t edit_distance(const char *a, const char *b, bool to_part)
{
	size_t row[NEAREST_NAME_SIZE], length = strlen(b), distance;

	for (size_t j = 0; j <= length; j++)
		row[j] = to_part ? 0 : j;
	for (; *a; a++) {
		size_t diagonal = row[0]++;

		for (size_t j = 1; j <= length; j++) {
			size_t replace = diagonal + (tolower((u8)*a) != tolower((u8)b[j - 1]));

			diagonal = row[j];
			row[j] = MIN_OF(replace, MIN_OF(row[j], row[j - 1]) + 1);
		}
	}
	distance = row[length];
	for (size_t j = 0; to_part && j < length; j++)
		distance = MIN_OF(distance, row[j]);
	return distance;
}

const char *name_without_group(const char *name)
{
	const char *colon = strchr(name, ':');

	return colon && colon[1] != ':' ? colon + 1 : name;
}

void nearest_offer(struct nearest *nearest, const char *wanted, const char *name)
{
	struct suggestion *best = nearest->best;
	size_t distance, at = NEAREST_COUNT;

	if (strlen(name) >= NEAREST_NAME_SIZE)
		return;
	for (size_t i = 0; i < NEAREST_COUNT; i++)
		if (!strcmp(best[i].name, name))
			return;
	distance = edit_distance(name_without_group(wanted), name_without_group(name), true) * 8 +
		   edit_distance(wanted, name, false);
	for (; at && (!*best[at - 1].name || distance < best[at - 1].distance); at--)
		best[at] = best[at - 1];
	memcpy(best[at].name, name, strlen(name) + 1);
	best[at].distance = distance;
}

const char *nearest_list(struct nearest *nearest)
{
	char *end = nearest->list;

	for (size_t i = 0; i < NEAREST_COUNT && *nearest->best[i].name; i++)
		end = stpcpy(stpcpy(end, i ? ", " : ""), nearest->best[i].name);
	return end == nearest->list ? "none" : nearest->list;
}
