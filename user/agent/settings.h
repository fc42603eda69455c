/*
 * The agent's settings. The structs have no pointers and no padding, and unused text is zeroed, so
 * they can be copied by assignment and compared with memcmp(). Durations are in nanoseconds.
 */
#pragma once

#include "base/util.h"

#define CONFIG_TEXT 1024
#define CONFIG_MAX_PIDS 64
#define CONFIG_MAX_LABELS 16

#define CONSENT_FILE "perf_profile_collection_enabled.txt"

struct schedule_config {
	u64 interval, duration;
	u64 iterations; /* 0 for no end */
	u64 seed;	/* 0 for a random one */
};

struct pid_list {
	u64 count;
	u32 pids[CONFIG_MAX_PIDS];
};

struct sampling_config {
	char events[CONFIG_TEXT];
	char cgroup[CONFIG_TEXT];
	char sample_labels[CONFIG_TEXT];
	char runtimes[CONFIG_TEXT];
	struct pid_list processes;
	u64 frequency, period; /* one of them is 0 */
	u64 min_off_cpu, alloc_bytes;
	u64 stacks, frame_pointers, source_lines, perf_data;
	u64 memory_budget, server_memory_limit;
};

/* The keys PREFIX.NAME, in the order in which they first appear. */
struct named_texts {
	u64 count;
	struct named_text {
		char name[64], value[CONFIG_TEXT];
	} items[CONFIG_MAX_LABELS];
};

struct kubernetes_config {
	u64 enabled;
	char url[CONFIG_TEXT], node[CONFIG_TEXT], account[CONFIG_TEXT];
	char pod_labels[CONFIG_TEXT];
};

struct label_config {
	char host[CONFIG_TEXT];
	char service[CONFIG_TEXT];
	char kubelet_logs[CONFIG_TEXT];
	char docker_folders[CONFIG_TEXT], podman_folders[CONFIG_TEXT];
	struct kubernetes_config kubernetes;
	struct named_texts statics, rules;
};

enum exporter {
	EXPORTER_PUSH, /* Pyroscope's Push API */
	EXPORTER_OTLP,
	EXPORTER_COUNT,
};

struct push_config {
	char url[CONFIG_TEXT];
	char tenant[CONFIG_TEXT];
	char basic_auth_file[CONFIG_TEXT], bearer_token_file[CONFIG_TEXT];
	char ca_file[CONFIG_TEXT], cert_file[CONFIG_TEXT], key_file[CONFIG_TEXT];
	u64 timeout, max_age, rate, keep;
};

struct agent_config {
	struct schedule_config schedule;
	struct sampling_config sampling;
	struct label_config labels;
	struct push_config push, otlp;
	char destination[CONFIG_TEXT];
	char config_directory[CONFIG_TEXT];
	char listen[CONFIG_TEXT];
	u64 serve_profiles, require_opt_in;
	u64 max_windows, max_bytes;
};

/* What an exporter's keys and metrics begin with. */
static inline const char *exporter_name(enum exporter exporter)
{
	return exporter == EXPORTER_OTLP ? "otlp" : "push";
}

static inline const struct push_config *exporter_config(const struct agent_config *config,
							enum exporter exporter)
{
	return exporter == EXPORTER_OTLP ? &config->otlp : &config->push;
}

#define config_same(a, b, group) (memcmp(&(a)->group, &(b)->group, sizeof((a)->group)) == 0)
