#include "formats/perf/describe.h"

#include <limits.h>
#include <stdio.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>
#include <version.h>

#include "base/intern.h"
#include "base/proc.h"
#include "base/text.h"

#define LINE_SIZE 1024

static void put_string(struct bytes *out, const char *text)
{
	bytes_u32(out, (u32)(strnlen(text, PATH_MAX) / 8 + 1) * 8);
	bytes_text(out, text, PATH_MAX);
}

/* The value for `key` of the first processor in /proc/cpuinfo, or "". It points into `line`. */
static const char *cpu_info(const char *key, char line[LINE_SIZE])
{
	FILE *file = fopen("/proc/cpuinfo", "re");
	const char *value = "";

	if (!file)
		return value;
	while (!*value && fgets(line, LINE_SIZE, file) && line[0] != '\n') {
		char *colon = strchr(line, ':');

		if (!colon)
			continue;
		*colon = '\0';
		if (!strcmp(text_trim(line), key))
			value = text_trim(colon + 1);
	}
	fclose(file);
	return value;
}

static void describe_cpu_name(struct bytes *out)
{
	char line[LINE_SIZE];
	const char *name = cpu_info("model name", line);

	if (*name)
		put_string(out, name);
}

static void describe_cpu_id(struct bytes *out)
{
	char lines[4][LINE_SIZE], id[128];
	const char *vendor = cpu_info("vendor_id", lines[0]);

	if (!*vendor)
		return;
	snprintf(id, sizeof(id), "%.32s,%.16s,%.16s,%.16s", vendor,
		 cpu_info("cpu family", lines[1]), cpu_info("model", lines[2]),
		 cpu_info("stepping", lines[3]));
	put_string(out, id);
}

/* NULL for a CPU that is offline. */
static const char *cpu_topology(long cpu, const char *name, char line[LINE_SIZE])
{
	char path[128];

	snprintf(path, sizeof(path), "/sys/devices/system/cpu/cpu%ld/topology/%s", cpu, name);
	return proc_read_path(path, line, LINE_SIZE) ? text_trim(line) : NULL;
}

static void describe_siblings(struct bytes *out, long cpus, const char *name)
{
	struct intern lists = { 0 };
	char line[LINE_SIZE];
	u32 id;

	for (long cpu = 0; cpu < cpus; cpu++) {
		const char *list = cpu_topology(cpu, name, line);

		if (list && intern_add(&lists, list, strlen(list), &id) < 0)
			out->failed = true;
	}
	bytes_u32(out, intern_count(&lists));
	for (id = 0; id < intern_count(&lists); id++)
		put_string(out, intern_data(&lists, id));
	intern_free(&lists);
}

static u32 cpu_topology_id(long cpu, const char *name)
{
	char line[LINE_SIZE];
	const char *text = cpu_topology(cpu, name, line);
	u64 id;

	return text && text_parse_u64(text, 0, INT32_MAX, &id) ? (u32)id : UINT32_MAX;
}

static void describe_topology(struct bytes *out)
{
	long cpus = sysconf(_SC_NPROCESSORS_CONF);

	describe_siblings(out, cpus, "core_siblings_list");
	describe_siblings(out, cpus, "thread_siblings_list");
	for (long cpu = 0; cpu < cpus; cpu++) {
		bytes_u32(out, cpu_topology_id(cpu, "core_id"));
		bytes_u32(out, cpu_topology_id(cpu, "physical_package_id"));
	}
}

static void describe_machine(const struct stream_info *info, u32 feature, struct bytes *out)
{
	struct utsname names = { 0 };
	struct timespec tick;

	uname(&names);
	switch (feature) {
	case FEATURE_HOSTNAME:
		put_string(out, names.nodename);
		break;
	case FEATURE_OS_RELEASE:
		put_string(out, names.release);
		break;
	case FEATURE_ARCH:
		put_string(out, names.machine);
		break;
	case FEATURE_CPU_COUNT:
		bytes_u32(out, (u32)sysconf(_SC_NPROCESSORS_CONF));
		bytes_u32(out, (u32)sysconf(_SC_NPROCESSORS_ONLN));
		break;
	case FEATURE_CPU_NAME:
		describe_cpu_name(out);
		break;
	case FEATURE_CPU_ID:
		describe_cpu_id(out);
		break;
	case FEATURE_MEMORY:
		bytes_u64(out, (u64)sysconf(_SC_PHYS_PAGES) * (u64)sysconf(_SC_PAGESIZE) / 1024);
		break;
	case FEATURE_CPU_TOPOLOGY:
		describe_topology(out);
		break;
	case FEATURE_CLOCK_RESOLUTION:
		if (info->clock >= 0 && !clock_getres(info->clock, &tick))
			bytes_u64(out, (u64)tick.tv_sec * NS_PER_SEC + (u64)tick.tv_nsec);
		break;
	default:
		break;
	}
}

static void describe_command(const char *const *command, struct bytes *out)
{
	u32 count = 0;

	if (!command || !command[0])
		return;
	while (command[count])
		count++;
	bytes_u32(out, count);
	for (u32 i = 0; i < count; i++)
		put_string(out, command[i]);
}

static void describe_events(const struct description *description, struct bytes *out)
{
	const struct stream_info *info = description->info;

	bytes_u32(out, (u32)info->sampler_count);
	bytes_u32(out, sizeof(*description->attrs));
	for (size_t i = 0; i < info->sampler_count; i++) {
		bytes_put(out, &description->attrs[i], sizeof(*description->attrs));
		bytes_u32(out, 1);
		put_string(out, info->samplers[i].name);
		bytes_u64(out, sampler_id(i));
	}
}

/*
 * Writes one moment on both the wall clock and the recording's clock, so that readers can convert.
 */
static void describe_clock(const struct description *description, struct bytes *out)
{
	const struct stream_info *info = description->info;
	u64 moment = info->start_time ?: description->first_time;

	if (info->clock < 0 || !info->realtime_offset)
		return;
	bytes_u32(out, 1);
	bytes_u32(out, (u32)info->clock);
	bytes_u64(out, moment + (u64)info->realtime_offset);
	bytes_u64(out, moment);
}

void describe_feature(const struct description *description, u32 feature, struct bytes *out)
{
	const struct stream_info *info = description->info;

	if (feature == FEATURE_BUILD_ID) {
		bytes_put(out, description->build_ids->data.items,
			  description->build_ids->data.count);
	} else if (feature == FEATURE_VERSION) {
		put_string(out, "ktally " KTALLY_VERSION);
	} else if (feature == FEATURE_ARCH && info->machine) {
		put_string(out, info->machine);
	} else if (feature == FEATURE_COMMAND) {
		describe_command(description->command, out);
	} else if (feature == FEATURE_EVENT_DESC) {
		describe_events(description, out);
	} else if (feature == FEATURE_SAMPLE_TIME && description->last_time) {
		bytes_u64(out, description->first_time);
		bytes_u64(out, description->last_time);
	} else if (feature == FEATURE_CLOCK_DATA) {
		describe_clock(description, out);
	} else if (info->live) {
		describe_machine(info, feature, out);
	}
}
