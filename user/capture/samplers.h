/* Turns the name of an event, as a user writes it, into what perf_event_open() needs. */
#pragma once

#include "profile/event.h"

#define DEFAULT_ALLOC_BYTES (512 << 10)
#define MAX_ALLOC_BYTES (1 << 30)

/* Looks up the kernel's id for the tracepoint "GROUP:NAME". */
typedef int tracepoint_finder(const char *name, u32 *id, struct ktally_error *err);

/*
 * `name` is one of perf's software or hardware events, "off-cpu", "alloc", a uprobe, or a
 * tracepoint as GROUP:NAME. It must outlive the sampler. If `frequency` and `period` are both 0,
 * the event gets its default rate. If `find_tracepoint` is NULL, tracepoints are refused as unknown
 * events.
 */
int sampler_parse(const char *name, u64 frequency, u64 period, tracepoint_finder *find_tracepoint,
		  struct sampler *sampler, struct ktally_error *err);

/* Sets the mean of "alloc", rounded down to a power of two. Other samplers, and 0, are ignored. */
void sampler_set_alloc_bytes(struct sampler *sampler, u64 bytes);

#define SAMPLER_NAME_SIZE 32

/* Gives the events that have a fixed name, one for each index, and then false. */
bool sampler_name_at(size_t index, char name[SAMPLER_NAME_SIZE]);
