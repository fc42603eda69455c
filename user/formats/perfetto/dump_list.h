/* Checks that the heap dumps which the options select can be turned into profiles. */
#pragma once

#include "formats/perfetto/results.h"

/*
 * Sorts the dumps, which must be all of the trace's. Fails with a list of them if the timestamps
 * select none, or if several dumps of one heap would have to be summed.
 */
void dump_list_check(struct reading *reading, struct subject *dumps, size_t count);
