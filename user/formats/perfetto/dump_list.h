/* Whether the dumps that the options select can be delivered. */
#pragma once

#include "formats/perfetto/results.h"

/*
 * Takes all dumps, and sorts them. Fails, with their list, if the timestamps select none, or if
 * several of one heap would have to be summed.
 */
void dump_list_check(struct reading *reading, struct subject *dumps, size_t count);
