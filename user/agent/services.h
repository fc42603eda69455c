/* The services that have had samples lately, which scrapers can discover. */
#pragma once

#include "base/vec.h"
#include "profile/profile.h"

#define SERVICES_MAX 512

struct service {
	char *name;
	u64 seen;
};

/* Starts as all zeroes. */
struct services {
	VEC(struct service) list; /* sorted by name */
};

/* Notes that the service has samples at this time. The stalest one makes room for it, if need be.
 */
void services_note(struct services *services, const char *name, u64 time);
/* Drops those that have had none for ten minutes before this time. */
void services_expire(struct services *services, u64 time);
void services_free(struct services *services);

/*
 * The list in the JSON of Prometheus's HTTP service discovery, with a target at `address` for each.
 * The caller frees it. NULL if memory has run out, or the address is not UTF-8.
 */
char *services_as_targets(const struct services *services, const char *address);
