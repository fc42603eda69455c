#include "formats/otlp/conventions.h"

#include <string.h>

#include "profile/labels.h"
#include "runtimes/kinds.h"

/* The first row that applies is used. */
static const struct convention {
	const char *key, *attribute;
	bool of_sample;
	bool needs_pod;
	const char *needs_kind;
} conventions[] = {
	{ "service", .attribute = "service.name" },
	{ "host", .attribute = "host.name" },
	{ "container_id", .attribute = "container.id" },
	{ "namespace", .attribute = "k8s.namespace.name" },
	{ "pod", .attribute = "k8s.pod.name" },
	{ "container", "k8s.container.name", .needs_pod = true },
	{ "container", .attribute = "container.name" },
	{ "workload", "k8s.deployment.name", .needs_kind = "Deployment" },
	{ "workload", "k8s.statefulset.name", .needs_kind = "StatefulSet" },
	{ "workload", "k8s.daemonset.name", .needs_kind = "DaemonSet" },
	{ "workload", "k8s.cronjob.name", .needs_kind = "CronJob" },
	{ "workload", "k8s.job.name", .needs_kind = "Job" },
	{ "cgroup", .attribute = "process.linux.cgroup" },
	{ "pid", .attribute = "process.pid" },
	{ "comm", .attribute = "process.executable.name" },
	{ "tid", "thread.id", .of_sample = true },
	{ "thread_comm", "thread.name", .of_sample = true },
	{ "cpu", "cpu.logical_number", .of_sample = true },
};

struct otlp_setting otlp_setting_of(const struct profile *profile,
				    const struct profile_label *labels, size_t count)
{
	struct otlp_setting setting = { .workload_kind = "" };

	for (size_t i = 0; i < count; i++) {
		const char *key = profile_string(profile, labels[i].key);

		setting.has_service |= strcmp(key, "service") == 0;
		setting.has_pod |= strcmp(key, "pod") == 0;
		if (strcmp(key, "workload_kind") == 0)
			setting.workload_kind = profile_string(profile, labels[i].text);
	}
	return setting;
}

static const struct convention *find_by_key(const char *key, const struct otlp_setting *setting)
{
	for (size_t i = 0; i < ARRAY_SIZE(conventions); i++) {
		const struct convention *row = &conventions[i];

		if (strcmp(row->key, key) == 0 && (!row->needs_pod || setting->has_pod) &&
		    (!row->needs_kind || strcmp(row->needs_kind, setting->workload_kind) == 0))
			return row;
	}
	return NULL;
}

const char *otlp_attribute_name(const char *key, const struct otlp_setting *setting)
{
	const struct convention *convention = find_by_key(key, setting);

	return convention ? convention->attribute : key;
}

const char *otlp_label_key(const char *attribute)
{
	for (size_t i = 0; i < ARRAY_SIZE(conventions); i++) {
		if (strcmp(conventions[i].attribute, attribute) == 0)
			return conventions[i].key;
	}
	return attribute;
}

bool otlp_is_of_resource(const char *key, const struct otlp_setting *setting)
{
	const struct convention *convention = find_by_key(key, setting);

	if (convention)
		return !convention->of_sample;
	for (int label = 0; label < LABEL_COUNT; label++) {
		if (strcmp(key, label_key(label)) == 0)
			return false;
	}
	return setting->has_service && strcmp(key, STATE_KEY) != 0 &&
	       strcmp(key, SNOOP_STATUS_KEY) != 0;
}

/* A script's mapping has the name of its runtime, in brackets. */
static const char *script_frame_type(const char *path)
{
	const struct runtime_kind *kind;
	size_t length = strcspn(++path, "]");

	for (u32 number = 1; (kind = runtime_kind(number)); number++) {
		if (strlen(kind->name) == length && memcmp(kind->name, path, length) == 0)
			return kind->otlp_frame_type;
	}
	return NULL;
}

const char *otlp_frame_type(const struct profile *profile, u32 mapping)
{
	if (!mapping)
		return NULL;
	switch (profile_mapping_kind(profile, mapping)) {
	case MAPPING_KERNEL:
		return "kernel";
	case MAPPING_SCRIPT:
		return script_frame_type(
			profile_string(profile, profile_mapping(profile, mapping)->path));
	case MAPPING_JIT:
		return NULL;
	default:
		return "native";
	}
}
