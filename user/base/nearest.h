/* Suggestions for a mistyped name. */
#pragma once

#include "base/util.h"

#define NEAREST_COUNT 3
#define NEAREST_NAME_SIZE 256

/* The best names so far. Starts as all zeroes. */
struct nearest {
	struct suggestion {
		char name[NEAREST_NAME_SIZE];
		size_t distance;
	} best[NEAREST_COUNT + 1];
	char list[NEAREST_COUNT * (NEAREST_NAME_SIZE + 2)];
};

/*
 * A name may have a group before a single colon. That counts far less than the rest, so the right
 * name in the wrong group is a close match, and so is a part of the right name. Names that are too
 * long are passed over.
 */
void nearest_offer(struct nearest *nearest, const char *wanted, const char *name);
/* The names with commas between them, or "none". */
const char *nearest_list(struct nearest *nearest);

const char *name_without_group(const char *name);
