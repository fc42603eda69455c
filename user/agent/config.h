/*
 * The agent's settings. They hold no pointers and no padding, and unused text is zeroed, so a
 * group is copied by assignment and compared with memcmp(). Durations are in nanoseconds.
 */
#pragma once

#include <stdio.h>

#include "base/error.h"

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
	struct pid_list processes;
	u64 frequency, period; /* one of them is 0 */
	u64 min_off_cpu;
	u64 stacks, frame_pointers, source_lines, perf_data;
	u64 memory_budget;
};

struct static_labels {
	u64 count;
	struct static_label {
		char name[64], value[CONFIG_TEXT];
	} items[CONFIG_MAX_LABELS];
};

struct label_config {
	char host[CONFIG_TEXT];
	char service[CONFIG_TEXT];
	char kubelet_logs[CONFIG_TEXT];
	struct static_labels statics;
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
	struct push_config push;
	char destination[CONFIG_TEXT];
	char config_directory[CONFIG_TEXT];
	char listen[CONFIG_TEXT];
	u64 serve_profiles, require_opt_in;
	u64 max_windows, max_bytes;
};

#define config_same(a, b, group) (memcmp(&(a)->group, &(b)->group, sizeof((a)->group)) == 0)

/* Where settings come from. Later ones win. */
struct config_source {
	const char *path;	     /* may be NULL */
	const char *const *settings; /* KEY=VALUE */
	size_t setting_count;
	bool reloading; /* an empty file is then taken to be half written, and refused */
};

/* Fills in all of `config`, defaults included. An error names the line or setting at fault. */
int config_load(const struct config_source *source, const struct ktally_log *log,
		struct agent_config *config, struct ktally_error *err);

/* Checks one KEY=VALUE on its own. */
int config_check_setting(const char *setting, struct ktally_error *err);

/* Writes every key, in a form that config_load() reads back. */
void config_print(const struct agent_config *config, FILE *out);
