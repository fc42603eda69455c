/* Finds for each instruction how its function returns, going backward from the returns. */
#pragma once

#include "unwind/x86_64/listing.h"

/* Fills in `restore` for the nodes of a linked listing, where it can. Gives 0 or -ENOMEM. */
int backward_search(struct listing *listing);
