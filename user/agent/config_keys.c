#include "agent/config_keys.h"

#include <ctype.h>
#include <curl/curl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "agent/address.h"
#include "agent/events.h"
#include "agent/label_names.h"
#include "agent/origins/pod.h"
#include "agent/rules.h"
#include "base/text.h"
#include "capture/samplers.h"
#include "profile/labels.h"
#include "runtimes/kinds.h"

#define KIB UINT64_C(1024)
#define MIB (KIB * KIB)
#define GIB (KIB * MIB)
#define HOUR (3600 * NS_PER_SEC)
#define LABEL_PREFIX "label."

enum key_type {
	KEY_FLAG,
	KEY_NUMBER,
	KEY_DURATION,
	KEY_SIZE,
	KEY_TEXT,
	KEY_PIDS,
	KEY_CGROUP,
	KEY_UNWIND,
};

struct key {
	const char *name;
	size_t offset;
	enum key_type type;
	const char *initial;
	u64 min, max;
	int (*check)(const char *text, struct ktally_error *err); /* not called for empty text */
};

static int check_runtimes(const char *text, struct ktally_error *err)
{
	u32 skipped;

	return runtimes_parse(text, &skipped, err);
}

static int check_url(const char *text, struct ktally_error *err)
{
	CURLU *url = curl_url();
	char *user = NULL;
	int ret = 0;

	if (!url)
		return error_no_memory(err);
	if ((strncasecmp(text, "http://", 7) != 0 && strncasecmp(text, "https://", 8) != 0) ||
	    strpbrk(text, "?#") || curl_url_set(url, CURLUPART_URL, text, 0))
		ret = error_set(err, -EINVAL,
				"give the server's base address, such as http://localhost:4040");
	else if (curl_url_get(url, CURLUPART_USER, &user, 0) == CURLUE_OK)
		ret = error_set(err, -EINVAL,
				"credentials would show in logs; put them in push_basic_auth_file "
				"or otlp_basic_auth_file");
	curl_free(user);
	curl_url_cleanup(url);
	return ret;
}

static int check_events(const char *list, struct ktally_error *err)
{
	struct event_list events = { 0 };

	return event_list_parse(list, 0, 0, &events, err);
}

static int check_labels(const char *list, struct ktally_error *err)
{
	u32 labels = 0;

	return labels_parse(list, &labels, err);
}

static int check_pod_labels(const char *list, struct ktally_error *err)
{
	struct pod_keys keys;

	return pod_keys_parse(list, &keys, err);
}

static int check_listen(const char *text, struct ktally_error *err)
{
	union address address;

	return address_parse(text, &address, err);
}

#define KEY(name, field, ...)                                                                      \
	{                                                                                          \
		name, offsetof(struct agent_config, field), .type = __VA_ARGS__                    \
	}

static const struct key keys[] = {
	KEY("collection_interval", schedule.interval, KEY_DURATION, NULL, NS_PER_SEC, 8760 * HOUR),
	KEY("sample_duration", schedule.duration, KEY_DURATION, NULL, NS_PER_SEC, 24 * HOUR),
	KEY("main_loop_iterations", schedule.iterations, KEY_NUMBER, "0", 0, UINT32_MAX),
	KEY("use_fixed_seed", schedule.seed, KEY_NUMBER, "0", 0, UINT32_MAX),
	KEY("process", sampling.processes, KEY_PIDS),
	KEY("cgroup", sampling.cgroup, KEY_CGROUP),
	KEY("events", sampling.events, KEY_TEXT, .check = check_events),
	KEY("sampling_frequency", sampling.frequency, KEY_NUMBER, NULL, 0, 100000),
	KEY("sampling_period", sampling.period, KEY_NUMBER, NULL, 0, UINT32_MAX),
	KEY("alloc_bytes", sampling.alloc_bytes, KEY_SIZE, "512K", 1, MAX_ALLOC_BYTES),
	KEY("min_off_cpu", sampling.min_off_cpu, KEY_DURATION, "1ms", 0, HOUR),
	KEY("stack_profile", sampling.stacks, KEY_FLAG, "1"),
	KEY("unwind", sampling.frame_pointers, KEY_UNWIND, "auto"),
	KEY("runtimes", sampling.runtimes, KEY_TEXT, "auto", .check = check_runtimes),
	KEY("source_lines", sampling.source_lines, KEY_FLAG, "0"),
	KEY("memory_budget", sampling.memory_budget, KEY_SIZE, "128M", 48 * MIB, 64 * GIB),
	KEY("server_memory_limit", sampling.server_memory_limit, KEY_SIZE, "192M", 16 * MIB,
	    64 * GIB),
	KEY("destination_directory", destination, KEY_TEXT),
	KEY("config_directory", config_directory, KEY_TEXT),
	KEY("require_opt_in", require_opt_in, KEY_FLAG, "1"),
	KEY("max_unprocessed_profiles", max_windows, KEY_NUMBER, NULL, 1, 1000000),
	KEY("max_spool_bytes", max_bytes, KEY_SIZE, "256M", KIB, 1024 * GIB),
	KEY("perf_data", sampling.perf_data, KEY_FLAG, "0"),
	KEY("host", labels.host, KEY_TEXT),
	KEY("service", labels.service, KEY_TEXT),
	KEY("sample_labels", sampling.sample_labels, KEY_TEXT, .check = check_labels),
	KEY("kubelet_log_directory", labels.kubelet_logs, KEY_TEXT, "/var/log"),
	KEY("docker_directories", labels.docker_folders, KEY_TEXT,
	    "/var/lib/docker,~/.local/share/docker"),
	KEY("podman_directories", labels.podman_folders, KEY_TEXT,
	    "/var/lib/containers/storage,~/.local/share/containers/storage"),
	KEY("kubernetes", labels.kubernetes.enabled, KEY_FLAG, "0"),
	KEY("kubernetes_url", labels.kubernetes.url, KEY_TEXT, .check = check_url),
	KEY("kubernetes_node", labels.kubernetes.node, KEY_TEXT),
	KEY("kubernetes_account_directory", labels.kubernetes.account, KEY_TEXT,
	    "/var/run/secrets/kubernetes.io/serviceaccount"),
	KEY("pod_labels", labels.kubernetes.pod_labels, KEY_TEXT, .check = check_pod_labels),
	KEY("push_url", push.url, KEY_TEXT, .check = check_url),
	KEY("push_tenant", push.tenant, KEY_TEXT),
	KEY("push_basic_auth_file", push.basic_auth_file, KEY_TEXT),
	KEY("push_bearer_token_file", push.bearer_token_file, KEY_TEXT),
	KEY("push_ca_file", push.ca_file, KEY_TEXT),
	KEY("push_cert_file", push.cert_file, KEY_TEXT),
	KEY("push_key_file", push.key_file, KEY_TEXT),
	KEY("otlp_url", otlp.url, KEY_TEXT, .check = check_url),
	KEY("otlp_tenant", otlp.tenant, KEY_TEXT),
	KEY("otlp_basic_auth_file", otlp.basic_auth_file, KEY_TEXT),
	KEY("otlp_bearer_token_file", otlp.bearer_token_file, KEY_TEXT),
	KEY("otlp_ca_file", otlp.ca_file, KEY_TEXT),
	KEY("otlp_cert_file", otlp.cert_file, KEY_TEXT),
	KEY("otlp_key_file", otlp.key_file, KEY_TEXT),
	KEY("push_timeout", push.timeout, KEY_DURATION, "30s", NS_PER_SEC, HOUR),
	KEY("push_max_age", push.max_age, KEY_DURATION, "1h", 0, 8760 * HOUR),
	KEY("push_bytes_per_second", push.rate, KEY_SIZE, "2M", KIB, GIB),
	KEY("keep_pushed", push.keep, KEY_FLAG, "0"),
	KEY("listen", listen, KEY_TEXT, .check = check_listen),
	KEY("serve_profiles", serve_profiles, KEY_FLAG, "1"),
};

bool config_key_is_ignored(const char *key)
{
	static const char ignored[] =
		" collect_booting collect_camera_active collect_charging_state"
		" collect_cpu_utilization compress dropbox fail_on_unsupported_events hardwire_cpus"
		" hardwire_cpus_max_duration only_debug_build perf_path symbolize_everything"
		" trace_config_read use_elf_symbolizer ";
	char word[64];

	snprintf(word, sizeof(word), " %s ", key);
	return strncmp(key, "-e_", 3) == 0 || strncmp(key, "-g_", 3) == 0 ||
	       strcasestr(ignored, word);
}

static bool parse_flag(const char *text, u64 *value)
{
	static const char *const words[] = { "0", "1", "no", "yes", "off", "on", "false", "true" };

	for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
		if (strcasecmp(text, words[i]) == 0) {
			*value = i % 2;
			return true;
		}
	}
	return false;
}

static const char *format_value(enum key_type type, u64 value, char text[static 32])
{
	static const struct {
		enum key_type type;
		u64 size;
		const char *name;
	} units[] = {
		{ KEY_SIZE, GIB, "G" },
		{ KEY_SIZE, MIB, "M" },
		{ KEY_SIZE, KIB, "K" },
		{ KEY_DURATION, HOUR, "h" },
		{ KEY_DURATION, NS_PER_SEC, "s" },
		{ KEY_DURATION, NS_PER_MS, "ms" },
		{ KEY_DURATION, 1, "ns" },
	};

	snprintf(text, 32, "%" PRIu64, value);
	for (size_t i = 0; value && i < ARRAY_SIZE(units); i++) {
		if (units[i].type == type && value % units[i].size == 0) {
			snprintf(text, 32, "%" PRIu64 "%s", value / units[i].size, units[i].name);
			break;
		}
	}
	return text;
}

static int set_quantity(const struct key *key, const char *text, u64 *field,
			struct ktally_error *err)
{
	const char *kind = "a whole number";
	char min[32], max[32];
	u64 value;
	bool good;

	if (key->type == KEY_DURATION) {
		kind = "a duration";
		good = text_parse_duration(text, &value);
	} else if (key->type == KEY_SIZE) {
		kind = "a size";
		good = text_parse_size(text, &value);
	} else {
		good = text_parse_u64(text, 0, UINT64_MAX, &value);
	}
	if (!good || value < key->min || value > key->max)
		return error_set(err, -EINVAL, "'%s' is not %s from %s to %s", text, kind,
				 format_value(key->type, key->min, min),
				 format_value(key->type, key->max, max));
	*field = value;
	return 0;
}

static int set_pids(const char *text, struct pid_list *list, struct ktally_error *err)
{
	char copy[CONFIG_TEXT], *rest;
	u64 pid;

	*list = (struct pid_list){ 0 };
	if (strcmp(text, "-1") == 0)
		return 0;
	snprintf(copy, sizeof(copy), "%s", text);
	for (char *word = strtok_r(copy, ", ", &rest); word; word = strtok_r(NULL, ", ", &rest)) {
		if (!text_parse_u64(word, 1, INT32_MAX, &pid))
			return error_set(err, -EINVAL, "'%s' is not a process id", word);
		if (list->count == CONFIG_MAX_PIDS)
			return error_set(err, -EINVAL, "more than %d processes; name a cgroup",
					 CONFIG_MAX_PIDS);
		list->pids[list->count++] = (u32)pid;
	}
	/* An empty $PID in a script must not widen the target to everything. */
	return list->count ? 0 : error_set(err, -EINVAL, "give process ids, or -1 for all");
}

static void set_text(char field[static CONFIG_TEXT], const char *text)
{
	memset(field, 0, CONFIG_TEXT);
	snprintf(field, CONFIG_TEXT, "%s", text);
}

static int set_key(struct agent_config *config, const struct key *key, const char *text,
		   struct ktally_error *err)
{
	void *field = (char *)config + key->offset;

	switch (key->type) {
	case KEY_FLAG:
		if (!parse_flag(text, field))
			return error_set(err, -EINVAL, "'%s' is neither 0 nor 1", text);
		return 0;
	case KEY_UNWIND:
		if (strcasecmp(text, "auto") != 0 && strcasecmp(text, "fp") != 0)
			return error_set(err, -EINVAL, "'%s' is neither auto nor fp", text);
		*(u64 *)field = strcasecmp(text, "fp") == 0;
		return 0;
	case KEY_PIDS:
		return set_pids(text, field, err);
	case KEY_CGROUP:
		/* As with pids: an empty variable must not widen the target. */
		if (!*text)
			return error_set(err, -EINVAL, "give a path, or none");
		set_text(field, strcasecmp(text, "none") == 0 ? "" : text);
		return 0;
	case KEY_TEXT:
		set_text(field, text);
		return key->check && *text ? key->check(text, err) : 0;
	default:
		return set_quantity(key, text, field, err);
	}
}

static int set_named(struct named_texts *texts, const char *name, const char *value,
		     const char *plural, struct ktally_error *err)
{
	struct named_text *text = texts->items;

	if (strlen(name) >= sizeof(text->name))
		return error_set(err, -EINVAL, "the name is longer than %zu bytes",
				 sizeof(text->name) - 1);
	while (text < texts->items + texts->count && strcmp(text->name, name) != 0)
		text++;
	if (text == texts->items + CONFIG_MAX_LABELS)
		return error_set(err, -EINVAL, "more than %d %s", CONFIG_MAX_LABELS, plural);
	texts->count += text == texts->items + texts->count;
	snprintf(text->name, sizeof(text->name), "%s", name);
	set_text(text->value, value);
	return 0;
}

static int set_label(struct label_config *config, const char *name, const char *value,
		     struct ktally_error *err)
{
	return label_check_static(name, err)
		       ?: set_named(&config->statics, name, value, "labels", err);
}

static int set_rule(struct label_config *config, const char *name, const char *value,
		    struct ktally_error *err)
{
	int ret = *value ? rule_check(value, err) : 0;

	for (const char *c = name; !ret && (c == name || *c); c++) {
		if (!is_label_character(*c) && *c != '-')
			return error_set(err, -EINVAL,
					 "a rule's name has letters, digits, _ and -");
	}
	return ret ?: set_named(&config->rules, name, value, "rules", err);
}

int config_set(struct agent_config *config, const char *name, const char *value,
	       struct ktally_error *err)
{
	const struct key *key = keys;
	int ret;

	while (key < keys + ARRAY_SIZE(keys) && strcasecmp(key->name, name) != 0)
		key++;
	if (strlen(value) >= CONFIG_TEXT)
		ret = error_set(err, -EINVAL, "the value is longer than %d bytes", CONFIG_TEXT - 1);
	else if (strpbrk(value, "\r\n"))
		ret = error_set(err, -EINVAL, "the value has a line break");
	else if (key < keys + ARRAY_SIZE(keys))
		ret = set_key(config, key, value, err);
	else if (strncasecmp(name, LABEL_PREFIX, strlen(LABEL_PREFIX)) == 0)
		ret = set_label(&config->labels, name + strlen(LABEL_PREFIX), value, err);
	else if (strncasecmp(name, RULE_PREFIX, strlen(RULE_PREFIX)) == 0)
		ret = set_rule(&config->labels, name + strlen(RULE_PREFIX), value, err);
	else
		return error_set(err, -EINVAL,
				 "unknown key '%s'; 'ktally agent --check' lists the keys", name);
	if (ret)
		error_prefix(err, "%s", name);
	return ret;
}

void config_set_defaults(struct agent_config *config)
{
	memset(config, 0, sizeof(*config));
	for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
		if (keys[i].initial)
			set_key(config, &keys[i], keys[i].initial, NULL);
	}
}

static void print_pids(const struct pid_list *list, FILE *out)
{
	if (!list->count)
		fputs("-1", out);
	for (size_t i = 0; i < list->count; i++)
		fprintf(out, "%s%" PRIu32, i ? "," : "", list->pids[i]);
}

static void print_named(const char *prefix, const struct named_texts *texts, FILE *out)
{
	for (size_t i = 0; i < texts->count; i++) {
		fprintf(out, "%s%s=", prefix, texts->items[i].name);
		text_print(out, texts->items[i].value);
		fputc('\n', out);
	}
}

void config_print(const struct agent_config *config, FILE *out)
{
	char text[32];

	for (const struct key *key = keys; key < keys + ARRAY_SIZE(keys); key++) {
		const void *field = (const char *)config + key->offset;

		fprintf(out, "%s=", key->name);
		if (key->type == KEY_TEXT)
			text_print(out, field);
		else if (key->type == KEY_CGROUP)
			text_print(out, *(const char *)field ? field : "none");
		else if (key->type == KEY_PIDS)
			print_pids(field, out);
		else if (key->type == KEY_UNWIND)
			fputs(*(const u64 *)field ? "fp" : "auto", out);
		else
			fputs(format_value(key->type, *(const u64 *)field, text), out);
		fputc('\n', out);
	}
	print_named(LABEL_PREFIX, &config->labels.statics, out);
	print_named(RULE_PREFIX, &config->labels.rules, out);
}
