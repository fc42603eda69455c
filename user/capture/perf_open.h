/* Opening single perf events, and holding their descriptors. */
#pragma once

#include <linux/perf_event.h>

#include "base/vec.h"
#include "profile/event.h"

struct descriptors {
	VEC(int) fds;
};

/* What a sampling event is bound to, as perf_event_open() takes it. */
struct scope {
	int pid, cpu;
	unsigned long flags;
	bool inherit; /* the tasks that it starts get the event too */
};

/* For tracepoints. Once attached, their program runs on every CPU, whatever the event is bound to.
 */
#define SCOPE_SELF ((struct scope){ .cpu = -1 })

static inline bool scope_is_self(struct scope scope)
{
	return !scope.pid && scope.cpu < 0;
}

/* Takes over `fd`, or passes on the failure that it is. */
int descriptors_add(struct descriptors *list, int fd, struct ktally_error *err);
void descriptors_close(struct descriptors *list);

/* These two return a descriptor, or a negative code. */
int event_open(const struct perf_event_attr *attr, int pid, int cpu, unsigned long flags);
int sampler_open(const struct sampler *sampler, bool idle, struct scope scope,
		 struct ktally_error *err);

/* Explains a failure of event_open(). */
int event_open_error(struct ktally_error *err, int code, const char *what);

/* What read() gives for such an event. Both include the tasks that have inherited it. */
struct sampler_totals {
	u64 count, running_ns;
};

/* These two compare the rate with kernel.perf_event_max_sample_rate, as it is now. */
int sampler_check_rate(const struct sampler *sampler, struct ktally_error *err);
bool sampler_may_be_throttled(const struct sampler *sampler);
