#include "agent/workloads.h"

#include <stdio.h>
#include <string.h>

#include "agent/label_names.h"
#include "agent/origin.h"
#include "agent/rules.h"
#include "base/clock.h"
#include "profile/labels.h"

#define SHORT_ID 12
/* How long a new container may go unsampled because its names are not out yet. */
#define PATIENCE (5 * NS_PER_SEC)
#define MEMORY_SPAN (300 * NS_PER_SEC)

struct workloads {
	struct label_config config;
	struct pod_keys pod_keys;
	struct rules *rules;
	struct origins origins;
	struct judge judge;
	enum watch_state watch_state;
	u64 pod_changes;
	bool changed;
};

/* What is in doubt about a workload: each is a set of `enum label_doubt`. */
struct doubts {
	u32 command;
	u32 names;     /* of its namespace and pod */
	u32 container; /* its name */
	u32 pod;       /* what only the API server knows */
};

/* Returns whether the name is made of the command. */
static bool name_service(const struct origin *origin, const char *command, char *name, size_t size)
{
	const struct container_names *names = &origin->names;
	const char *unit = origin->place.unit, *suffix = strrchr(unit, '.');

	if (origin->place.conmon)
		snprintf(name, size, "conmon");
	else if (*names->pod)
		snprintf(name, size, "%s/%s", names->namespace,
			 *names->container ? names->container
			 : origin->has_pod ? origin->pod.workload
					   : names->pod);
	else if (*names->compose_service)
		snprintf(name, size, "%s%s%s", names->compose_project,
			 *names->compose_project ? "/" : "", names->compose_service);
	else if (*names->container)
		snprintf(name, size, "%s", names->container);
	else if (*origin->place.container_id)
		snprintf(name, size, "%.*s", SHORT_ID, origin->place.container_id);
	/* The instances of a template, NAME@INSTANCE.service, are one service. */
	else if (suffix && strcmp(suffix, ".service") == 0)
		snprintf(name, size, "%.*s",
			 (int)MIN_OF((size_t)(suffix - unit), strcspn(unit, "@")), unit);
	else /* So are kworker/0:1 and its like. */
		return snprintf(name, size, "%.*s", (int)strcspn(command, "/"), command) >= 0;
	return false;
}

static void add_text(struct label_list *list, const char *name, const char *value, u32 doubts)
{
	label_list_set(list, name, *value ? label_list_keep(list, value) : "", doubts);
}

/* Sets every label that a workload can have before the rules, even those that this one lacks. */
static void workloads_describe(const struct workloads *workloads, const struct origin *origin,
			       const char *cgroup, const char *command, const struct doubts *doubts,
			       struct label_list *list)
{
	const struct label_config *config = &workloads->config;
	const struct container_names *names = &origin->names;
	char service[2 * ORIGIN_TEXT];
	bool by_command = name_service(origin, command, service, sizeof(service));

	label_list_set(list, label_key(LABEL_COMM), command, doubts->command);
	label_list_set(list, label_key(LABEL_CGROUP), cgroup, 0);
	if (*config->service)
		label_list_set(list, SERVICE_KEY, config->service, 0);
	else
		add_text(list, SERVICE_KEY, service,
			 doubts->container | (by_command ? doubts->command : 0));
	label_list_set(list, "host", config->host, 0);
	add_text(list, "systemd_unit", origin->place.unit, 0);
	add_text(list, "container_id", origin->place.container_id, 0);
	add_text(list, "namespace", names->namespace, doubts->names);
	add_text(list, "pod", names->pod, doubts->names);
	add_text(list, "container", names->container, doubts->container);
	add_text(list, "compose_project", names->compose_project, 0);
	add_text(list, "compose_service", names->compose_service, 0);
	if (config->kubernetes.enabled) {
		add_text(list, "workload", origin->pod.workload, doubts->pod);
		add_text(list, "workload_kind", origin->pod.workload_kind, doubts->pod);
	}
	for (size_t i = 0; i < workloads->pod_keys.count; i++)
		add_text(list, workloads->pod_keys.items[i].name, origin->pod.labels[i],
			 doubts->pod);
	for (size_t i = 0; i < config->statics.count; i++) {
		const struct named_text *label = &config->statics.items[i];

		if (*label->value || !label_list_find(list, label->name))
			label_list_set(list, label->name, label->value, 0);
	}
}

void workloads_label(struct workloads *workloads, const char *cgroup, const char *command,
		     struct label_list *list)
{
	const struct list_label *service;
	struct origin origin;
	u32 doubts = 0;

	origins_find(&workloads->origins, cgroup, &origin);
	workloads_describe(workloads, &origin, cgroup, command, &(struct doubts){ 0 }, list);
	rules_apply(workloads->rules, list, &doubts);
	service = label_list_find(list, SERVICE_KEY);
	if (!service || !*service->value)
		label_list_set(list, SERVICE_KEY, "unknown", 0);
}

static bool lacks_container_name(const struct origin *origin)
{
	return origin->in_pod && !origin->place.conmon &&
	       (!*origin->names.pod || (*origin->place.container_id && !*origin->names.container));
}

/* A name that is still missing after a while is taken not to exist: a pod's sandbox has none. */
static struct doubts workloads_doubt(const struct workloads *workloads, const struct origin *origin,
				     u64 age)
{
	enum watch_state state = workloads->watch_state;
	u32 early = age < PATIENCE || state == WATCH_STARTING ? DOUBT_EARLY : 0;
	u32 outage = state == WATCH_DOWN ? DOUBT_OUTAGE : 0;
	/* If only the kubelet knows a pod, the watch is not telling all, whatever its state. */
	u32 late = *origin->names.pod ? DOUBT_OUTAGE : 0;

	return (struct doubts){
		.names = origin->in_pod && !*origin->names.pod ? early | outage : 0,
		.container = lacks_container_name(origin) ? early | outage : 0,
		.pod = origin->in_pod && !origin->has_pod && state != WATCH_OFF ? outage ?: early ?: late
										: 0,
	};
}

static struct ruling workloads_rule(void *context, const char *cgroup, const char *command, u64 age)
{
	struct workloads *workloads = context;
	struct ruling ruling = { .verdict = VERDICT_DROP };
	struct label_list list = { 0 };
	struct doubts doubts;
	struct origin origin;
	u32 open;

	origins_find(&workloads->origins, cgroup, &origin);
	if (origin.pod.opted_out)
		return ruling;
	doubts = workloads_doubt(workloads, &origin, age);
	doubts.command = command ? 0 : DOUBT_COMMAND;
	/* A pod that the API server has yet to describe may have opted out. */
	open = doubts.pod;
	workloads_describe(workloads, &origin, cgroup, command ?: "", &doubts, &list);
	if (!rules_apply(workloads->rules, &list, &open))
		ruling.verdict = open & DOUBT_EARLY	? VERDICT_UNDECIDED
				 : open & DOUBT_COMMAND ? VERDICT_BY_COMMAND
							: VERDICT_KEEP;
	if (list.failed)
		ruling.verdict = VERDICT_UNDECIDED;
	ruling.provisional = lacks_container_name(&origin) || doubts.pod & DOUBT_EARLY;
	label_list_free(&list);
	return ruling;
}

int workloads_new(const struct label_config *config, struct workloads **out,
		  struct ktally_error *err)
{
	struct workloads *workloads = calloc(1, sizeof(*workloads));
	struct label_list known = { 0 };
	int ret;

	if (!workloads)
		return error_no_memory(err);
	workloads->config = *config;
	workloads->origins.config = &workloads->config;
	workloads->judge = (struct judge){ workloads_rule, workloads };
	ret = pod_keys_parse(config->kubernetes.pod_labels, &workloads->pod_keys, err);
	if (!ret) {
		workloads_describe(workloads, &(struct origin){ 0 }, "", "", &(struct doubts){ 0 },
				   &known);
		ret = known.failed ? error_no_memory(err)
				   : rules_new(&config->rules, &known, &workloads->rules, err);
	}
	label_list_free(&known);
	if (ret)
		workloads_free(workloads);
	else
		*out = workloads;
	return ret;
}

void workloads_free(struct workloads *workloads)
{
	if (!workloads)
		return;
	rules_free(workloads->rules);
	origins_free(&workloads->origins);
	free(workloads);
}

void workloads_replace(struct workloads *workloads, struct workloads *other)
{
	rules_free(workloads->rules);
	origins_free(&workloads->origins);
	*workloads = *other;
	workloads->origins.config = &workloads->config;
	workloads->judge.context = workloads;
	free(other);
}

void workloads_follow(struct workloads *workloads, struct pods *pods, enum watch_state state)
{
	u64 changes = pods ? pods_changes(pods) : 0;

	workloads->changed |= state != workloads->watch_state || changes != workloads->pod_changes;
	workloads->origins.pods = pods;
	workloads->watch_state = state;
	workloads->pod_changes = changes;
}

bool workloads_take_changes(struct workloads *workloads)
{
	bool changed = workloads->changed;

	workloads->changed = false;
	return changed;
}

const struct judge *workloads_judge(const struct workloads *workloads)
{
	bool needed = workloads->config.kubernetes.enabled || rules_can_drop(workloads->rules);

	return needed ? &workloads->judge : NULL;
}

void workloads_note(struct workloads *workloads, const char *cgroup)
{
	struct origin origin;

	origins_find(&workloads->origins, cgroup, &origin);
}

void workloads_tidy(struct workloads *workloads)
{
	u64 now = clock_ns(CLOCK_MONOTONIC);

	origins_expire(&workloads->origins, now - MIN_OF(now, MEMORY_SPAN));
}
