/* Whether the dumps that the options select can be delivered. */
#pragma once

#include "formats/perfetto/results.h"

/*
 * Takes all dumps, in order of time. Fails, with their list, if the timestamps select none, or if
 * several of one heap would have to be summed.
 */
void dump_list_check(struct reading *reading, const struct subject *dumps, size_t count);
