#include "agent/events.h"

#include <linux/perf_event.h>
#include <stdio.h>
#include <string.h>

#include "capture/samplers.h"
#include "ftrace/tracefs.h"

#define SEPARATORS ", \t"

/* The rate applies only to clocks and counters. Every wait and every tracepoint hit is a sample. */
static int parse_event(const char *name, u64 frequency, u64 period, struct sampler *sampler,
		       struct ktally_error *err)
{
	int ret = sampler_parse(name, 0, 0, tracepoint_id, sampler, err);

	if (!ret && sampler->type == SAMPLER_UPROBE && sampler->unit != WEIGHT_BYTES)
		return error_set(err, -EINVAL,
				 "the agent sets no uprobe such as '%s': use 'ktally record'",
				 name);
	if (ret || sampler->unit == WEIGHT_OFF_CPU_NS || sampler->type == PERF_TYPE_TRACEPOINT)
		return ret;
	return sampler_parse(name, frequency, period, NULL, sampler, err);
}

int event_list_parse(const char *text, u64 frequency, u64 period, struct event_list *list,
		     struct ktally_error *err)
{
	char *rest;
	int ret = 0;

	snprintf(list->names, sizeof(list->names), "%s", text);
	for (const char *name = strtok_r(list->names, SEPARATORS, &rest); name && !ret;
	     name = strtok_r(NULL, SEPARATORS, &rest)) {
		if (list->count == CAPTURE_MAX_SAMPLERS)
			return error_set(err, -EINVAL, "more than %d events", CAPTURE_MAX_SAMPLERS);
		ret = parse_event(name, frequency, period, &list->samplers[list->count++], err);
	}
	return ret || list->count ? ret : error_set(err, -EINVAL, "name at least one event");
}
