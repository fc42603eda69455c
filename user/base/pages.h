/* Memory that will all be used. Each gives NULL if there is none; release it with free(). */
#pragma once

#include <stddef.h>

/*
 * Asks for huge pages if the block is large. In a virtual machine a fresh one can take some
 * milliseconds, so they are not for the drain.
 */
void *pages_alloc(size_t size);
void *pages_zeroed(size_t count, size_t item_size);
