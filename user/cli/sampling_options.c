#include "cli/sampling_options.h"

#include <inttypes.h>
#include <linux/perf_event.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"
#include "capture/heap_library.h"
#include "capture/samplers.h"
#include "cli/cli.h"
#include "ftrace/tracefs.h"

static int parse_number(const char *command, const char *flag, u64 min, u64 max, u64 *value)
{
	if (text_parse_u64(optarg, min, max, value))
		return 0;
	return cli_usage_error(command,
			       "%s takes a whole number from %" PRIu64 " to %" PRIu64 ", not '%s'",
			       flag, min, max, optarg);
}

static int parse_kib(const char *command, const char *flag, size_t *bytes)
{
	u64 kib = 0;
	int status = parse_number(command, flag, 4, 1 << 20, &kib);

	*bytes = kib * 1024;
	return status;
}

static int add_events(struct sampling_options *options, const char *list)
{
	char *rest = arena_strdup(&options->text, list), *name;

	if (!rest)
		return cli_no_memory();
	while ((name = strsep(&rest, ","))) {
		if (vec_push(&options->events, text_trim(name)))
			return cli_no_memory();
	}
	return 0;
}

/* perf allows a size after a comma: of the stack to copy, or of the walk. ktally needs neither. */
static int parse_call_graph(struct capture_options *capture, const char *command)
{
	static const char *const modes[] = { "fp", "dwarf", "lbr" };
	size_t length = strcspn(optarg, ",");

	for (size_t i = 0; i < ARRAY_SIZE(modes); i++) {
		if (length == strlen(modes[i]) && strncasecmp(optarg, modes[i], length) == 0) {
			capture->frame_pointers = i == 0;
			return 0;
		}
	}
	return cli_usage_error(command, "--call-graph takes dwarf, fp or lbr, not '%s'", optarg);
}

int sampling_option(struct sampling_options *options, const char *command, int option)
{
	struct capture_options *capture = &options->capture;
	u64 number = 0;
	int status = 0;

	switch (option) {
	case 'e':
		return add_events(options, optarg);
	case 'F':
		return parse_number(command, "-F", 1, 100000, &options->frequency);
	case 'c':
		return parse_number(command, "-c", 1, INT64_MAX, &options->period);
	case OPTION_IDLE:
		capture->idle = true;
		break;
	case OPTION_MIN_OFF_CPU:
		if (!text_parse_duration(optarg, &capture->min_off_cpu_ns))
			return cli_usage_error(
				command,
				"--min-off-cpu takes a time, such as 100us or 5ms, not '%s'",
				optarg);
		break;
	case OPTION_ALLOC_BYTES:
		if (!text_parse_size(text_trim(optarg), &options->alloc_bytes) ||
		    !options->alloc_bytes || options->alloc_bytes > MAX_ALLOC_BYTES)
			return cli_usage_error(
				command,
				"--alloc-bytes takes a size from 1 to 1G, such as 64K, not '%s'",
				optarg);
		break;
	case OPTION_RUNTIMES:
		return cli_parse_runtimes(command, optarg, &capture->skipped_runtimes);
	case OPTION_UNWIND:
		capture->frame_pointers = strcasecmp(optarg, "fp") == 0;
		if (!capture->frame_pointers && strcasecmp(optarg, "auto") != 0)
			return cli_usage_error(command, "--unwind takes auto or fp, not '%s'",
					       optarg);
		break;
	case OPTION_CALL_GRAPH:
		return parse_call_graph(capture, command);
	case 'g':
		break;
	case OPTION_SPARE:
		capture->spare_bystanders = true;
		break;
	case OPTION_MAP_ENTRIES:
		status = parse_number(command, "--map-entries", 1, 1 << 22, &number);
		capture->map_entries = (u32)number;
		break;
	case OPTION_RING:
		return parse_kib(command, "--ring-kb", &capture->ring_bytes);
	case OPTION_TABLE:
		return parse_kib(command, "--table-kb", &capture->table_bytes);
	default:
		return cli_target_option(&options->target, command, option);
	}
	return status;
}

int sampling_finish_target(struct sampling_options *options, const char *command, char **rest)
{
	const struct target *target = &options->target.target;
	int status = cli_target_finish(&options->target, command, rest);

	options->capture.log = &cli_log;
	if (status)
		return status;
	if (options->capture.idle && target->kind != TARGET_MACHINE)
		return cli_usage_error(command, "--idle goes with -a");
	if (options->capture.spare_bystanders && target->kind == TARGET_MACHINE)
		return cli_usage_error(command,
				       "-a has no bystanders: leave out --spare-bystanders");
	if (options->capture.spare_bystanders && target_is_by_trait(target))
		return cli_usage_error(command,
				       "any process may come to match --name or -u, so none "
				       "can be spared: leave out --spare-bystanders, or use -p");
	return 0;
}

static bool count_the_same(const struct sampler *one, const struct sampler *other)
{
	if (one->unit != other->unit || one->unit != WEIGHT_EVENTS)
		return one->unit == other->unit;
	return one->type == other->type && one->config == other->config &&
	       (one->type != SAMPLER_UPROBE || !strcmp(one->name, other->name));
}

int sampling_finish_events(struct sampling_options *options, const char *command)
{
	struct capture_options *capture = &options->capture;
	struct ktally_error err;
	bool off_cpu = false, has_rate = false;

	if (options->frequency && options->period)
		return cli_usage_error(command, "-F and -c both set the rate: give one of them");
	if (!options->events.count && vec_push(&options->events, "cpu-clock"))
		return cli_no_memory();
	if (options->events.count > CAPTURE_MAX_SAMPLERS)
		return cli_usage_error(command, "one run takes at most %d events",
				       CAPTURE_MAX_SAMPLERS);
	capture->samplers = options->samplers;
	vec_for_each(name, &options->events) {
		struct sampler *sampler = &options->samplers[capture->sampler_count++];
		int ret = sampler_parse(*name, options->frequency, options->period, tracepoint_id,
					sampler, &err);

		if (ret)
			return ret == -EINVAL || ret == -ENOENT
				       ? cli_usage_error(command, "%s", err.message)
				       : cli_fail(&err);
		if (sampler->type == PERF_TYPE_TRACEPOINT)
			sampler->name = tracepoint_name(*name, &options->text);
		for (const struct sampler *other = options->samplers; other < sampler; other++) {
			if (count_the_same(other, sampler))
				return cli_usage_error(command,
						       "%s and %s count the same thing: name one",
						       other->name, sampler->name);
		}
		off_cpu |= sampler->unit == WEIGHT_OFF_CPU_NS;
		options->heap |= sampler->unit == WEIGHT_BYTES;
		sampler_set_alloc_bytes(sampler, options->alloc_bytes);
		has_rate |= sampler->frequency ||
			    (options->period && sampler->unit != WEIGHT_OFF_CPU_NS &&
			     sampler->unit != WEIGHT_BYTES);
	}
	if (capture->min_off_cpu_ns && !off_cpu)
		return cli_usage_error(command, "--min-off-cpu goes with -e off-cpu");
	if (options->alloc_bytes && !options->heap)
		return cli_usage_error(command, "--alloc-bytes goes with -e alloc");
	if ((options->frequency || options->period) && !has_rate)
		log_warn(&cli_log, "%s has no effect on these events: %s",
			 options->frequency ? "-F" : "-c",
			 options->heap ? "--alloc-bytes sets the rate of alloc"
				       : "all are counted");
	return 0;
}

int sampling_open(struct sampling_options *options, struct binary_store *store,
		  struct capture **capture, struct ktally_error *err)
{
	int ret = 0;

	if (options->heap && options->target.argv) {
		ret = heap_library_offer(options->target.argv, options->heap_library, err);
		options->capture.heap_library = options->heap_library;
	}
	ret = ret ?: cli_target_prepare(&options->target, err);
	options->capture.target = options->target.target;
	return ret ?: capture_new(&options->capture, store, capture, err);
}

void sampling_options_free(struct sampling_options *options)
{
	heap_library_remove(options->heap_library);
	cli_target_free(&options->target);
	vec_free(&options->events);
	arena_free(&options->text);
}
