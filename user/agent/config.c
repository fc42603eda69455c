#include "agent/config.h"

#include <ini.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "agent/config_keys.h"
#include "agent/workloads.h"
#include "base/text.h"

#define DEFAULT_INTERVAL (15 * NS_PER_SEC)
#define DEFAULT_FREQUENCY 19
#define DEFAULT_DESTINATION "/var/lib/ktally"
/* The spool holds enough for an outage of an hour, and for the time to catch up after it. */
#define DEFAULT_SPOOL_TIME (4500 * NS_PER_SEC)
#define MAX_LINE 4096

struct loader {
	struct agent_config *config;
	const struct ktally_log *log;
	struct ktally_error *err;
	const char *path;
	FILE *file;
	int line;
	int status;
};

static char *unquote(char *value)
{
	size_t length = strlen(value);

	if (length < 2 || !strchr("\"'", *value) || value[length - 1] != *value)
		return value;
	value[length - 1] = '\0';
	return value + 1;
}

static int loader_set(struct loader *loader, const char *place, const char *key, const char *value)
{
	char *copy;
	int ret;

	if (config_key_is_ignored(key)) {
		log_info(loader->log, "%s: %s is for Android's perfprofd, and is ignored here",
			 place, key);
		return 0;
	}
	copy = strdup(value);
	if (!copy)
		return error_no_memory(loader->err);
	ret = config_set(loader->config, key, unquote(text_trim(copy)), loader->err);
	if (ret)
		error_prefix(loader->err, "%s", place);
	free(copy);
	return ret;
}

static const char *line_fault(const char *line, int size, bool last)
{
	const char *end = line + strcspn(line, "\r\n");

	/* Such a file reads as one line. If it began with a comment, all of it would be ignored. */
	if (end[strspn(end, " \t\r\n")])
		return "lines end in CR alone; save the file with LF or CRLF";
	if (strchr(line, '\n') || last)
		return NULL;
	return (int)strlen(line) < size - 1 ? "this is not plain text; save the file as UTF-8"
					    : "the line is too long";
}

/*
 * Reads lines for inih, which does not tell its handler the line number and does not notice a line
 * that is too long.
 */
static char *loader_read_line(char *line, int size, void *context)
{
	struct loader *loader = context;
	const char *fault;

	if (loader->status || !fgets(line, size, loader->file))
		return NULL;
	loader->line++;
	fault = line_fault(line, size, feof(loader->file));
	if (!fault)
		return line;
	loader->status = error_set(loader->err, -EINVAL, "%s, line %d: %s", loader->path,
				   loader->line, fault);
	return NULL;
}

static int loader_handle(void *context, UNUSED const char *section, const char *key,
			 const char *value)
{
	struct loader *loader = context;
	char place[512];

	snprintf(place, sizeof(place), "%s, line %d", loader->path, loader->line);
	if ((*value == '"' || *value == '\'') && !strchr(value + 1, *value))
		loader->status =
			error_set(loader->err, -EINVAL,
				  "%s: the quote is not closed; # or ; after a space starts a "
				  "comment even in quotes, but not in --set",
				  place);
	else
		loader->status = loader_set(loader, place, key, value);
	return 1;
}

static int loader_read_file(struct loader *loader, bool refuse_empty)
{
	static char comment_marks[] = "#;";
	int bad_line;

	loader->file = fopen(loader->path, "re");
	if (!loader->file)
		return error_errno(loader->err, "cannot read %s", loader->path);
	ini_max_line = MAX_LINE;
	ini_allow_multiline = false;
	ini_inline_comment_prefixes = comment_marks;
	bad_line = ini_parse_stream(loader_read_line, loader, loader_handle, loader);
	if (ferror(loader->file))
		loader->status = error_errno(loader->err, "cannot read %s", loader->path);
	else if (bad_line)
		loader->status = error_set(loader->err, -EINVAL, "%s, line %d: expected KEY=VALUE",
					   loader->path, bad_line);
	else if (refuse_empty && !loader->line)
		loader->status = error_set(loader->err, -EINVAL,
					   "%s is empty; reload once it is written, or put a "
					   "comment in it to ask for the defaults",
					   loader->path);
	fclose(loader->file);
	return loader->status;
}

static int loader_read_setting(struct loader *loader, const char *setting)
{
	const char *equals = strchr(setting, '=');
	char *key;
	int ret;

	if (!equals)
		return error_set(loader->err, -EINVAL, "--set: expected KEY=VALUE, not '%s'",
				 setting);
	key = strndup(setting, (size_t)(equals - setting));
	if (!key)
		return error_no_memory(loader->err);
	ret = loader_set(loader, "--set", text_trim(key), equals + 1);
	free(key);
	return ret;
}

static void default_text(char field[static CONFIG_TEXT], const char *text)
{
	if (!*field)
		snprintf(field, CONFIG_TEXT, "%s", text);
}

/* The limits are those of both exporters. Tenants and credentials are each for one server. */
static void complete_otlp(struct push_config *otlp, const struct push_config *push)
{
	otlp->timeout = push->timeout;
	otlp->max_age = push->max_age;
	otlp->rate = push->rate;
}

/* The kubelet gives each container the API server's address in its environment. */
static void complete_kubernetes(struct kubernetes_config *config, const char *host)
{
	const char *address = getenv("KUBERNETES_SERVICE_HOST");
	const char *port = getenv("KUBERNETES_SERVICE_PORT");

	if (!config->enabled)
		return;
	default_text(config->node, host);
	if (!*config->url && address && *address && port)
		snprintf(config->url, sizeof(config->url),
			 strchr(address, ':') ? "https://[%s]:%s" : "https://%s:%s", address, port);
}

static void config_complete(struct agent_config *config)
{
	struct schedule_config *schedule = &config->schedule;
	struct sampling_config *sampling = &config->sampling;
	char host[256] = "";

	if (!schedule->interval)
		schedule->interval = MAX_OF(DEFAULT_INTERVAL, schedule->duration);
	if (!schedule->duration)
		schedule->duration = schedule->interval;
	if (!config->max_windows)
		config->max_windows = MAX_OF(10, DEFAULT_SPOOL_TIME / schedule->interval);
	if (!sampling->frequency && !sampling->period)
		sampling->frequency = DEFAULT_FREQUENCY;
	if (sampling->frequency)
		sampling->period = 0;
	gethostname(host, sizeof(host) - 1);
	default_text(config->labels.host, host);
	complete_kubernetes(&config->labels.kubernetes, config->labels.host);
	default_text(sampling->events, "cpu-clock");
	default_text(config->destination, DEFAULT_DESTINATION);
	default_text(config->config_directory, config->destination);
	complete_otlp(&config->otlp, &config->push);
}

static int check_labels(const struct label_config *config, struct ktally_error *err)
{
	const struct kubernetes_config *kubernetes = &config->kubernetes;
	struct workloads *workloads = NULL;
	int ret;

	if (kubernetes->enabled && !*kubernetes->url)
		return error_set(
			err, -EINVAL,
			"kubernetes=1, but KUBERNETES_SERVICE_HOST and KUBERNETES_SERVICE_PORT "
			"are not set; outside a pod, set kubernetes_url");
	if (!kubernetes->enabled && *kubernetes->pod_labels)
		return error_set(err, -EINVAL,
				 "pod_labels come from the API server; set kubernetes=1");
	ret = workloads_new(config, &workloads, err);
	workloads_free(workloads);
	return ret;
}

static int config_check(const struct agent_config *config, struct ktally_error *err)
{
	const struct push_config *push = &config->push;

	if (config->schedule.duration > config->schedule.interval)
		return error_set(err, -EINVAL,
				 "sample_duration is longer than collection_interval; "
				 "make them equal for back-to-back windows");
	if (config->sampling.processes.count && *config->sampling.cgroup)
		return error_set(err, -EINVAL, "process and cgroup are both set; keep one");
	/* Both the agent and Pyroscope count a window's age from its start. */
	if ((*push->url || *config->otlp.url) && push->max_age &&
	    config->schedule.duration >= push->max_age)
		return error_set(
			err, -EINVAL,
			"every window would be older than push_max_age when it ends; "
			"shorten sample_duration, or raise that limit here and in the server");
	for (enum exporter i = 0; i < EXPORTER_COUNT; i++) {
		push = exporter_config(config, i);
		if (*push->basic_auth_file && *push->bearer_token_file)
			return error_set(err, -EINVAL,
					 "%s_basic_auth_file and %s_bearer_token_file are both "
					 "set; keep one",
					 exporter_name(i), exporter_name(i));
	}
	return 0;
}

int config_load(const struct config_source *source, const struct ktally_log *log,
		struct agent_config *config, struct ktally_error *err)
{
	struct loader loader = { .config = config, .log = log, .err = err, .path = source->path };
	int ret;

	config_set_defaults(config);
	ret = source->path ? loader_read_file(&loader, source->reloading) : 0;
	for (size_t i = 0; !ret && i < source->setting_count; i++)
		ret = loader_read_setting(&loader, source->settings[i]);
	if (ret)
		return ret;
	config_complete(config);
	return config_check(config, err) ?: check_labels(&config->labels, err);
}

int config_check_setting(const char *setting, struct ktally_error *err)
{
	struct agent_config config;
	struct loader loader = { .config = &config, .err = err };

	config_set_defaults(&config);
	return loader_read_setting(&loader, setting);
}
