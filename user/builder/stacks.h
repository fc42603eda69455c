/*
 * A filter on a recording's events. Some samples carry a copy of their stack, or their calls as
 * branch records. The filter turns both into a plain list of addresses, so that no sink has to know
 * about them.
 */
#pragma once

#include "store/store.h"

struct stack_filter;

/* Passes on the samples of process `pid` alone, unless that is 0. NULL if out of memory. */
struct stack_filter *stack_filter_new(struct binary_store *store, u32 pid,
				      const struct event_sink *next, const struct ktally_log *log);
void stack_filter_free(struct stack_filter *filter);

struct event_sink stack_filter_sink(struct stack_filter *filter);
/* How many sample events it has passed on. */
u64 stack_filter_samples(const struct stack_filter *filter);
