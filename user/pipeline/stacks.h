/*
 * A filter on a recording's events. It gives a sample that has a copy of its stack, or its calls
 * as branch records, a plain user stack, so that no sink has to know of either.
 */
#pragma once

#include "symbols/binary.h"

struct stack_filter;

/* Passes on the samples of process `pid` alone, unless that is 0. NULL if out of memory. */
struct stack_filter *stack_filter_new(struct binary_store *store, u32 pid,
				      const struct event_sink *next, const struct ktally_log *log);
void stack_filter_free(struct stack_filter *filter);

struct event_sink stack_filter_sink(struct stack_filter *filter);
/* How many sample events it has passed on. */
u64 stack_filter_samples(const struct stack_filter *filter);
