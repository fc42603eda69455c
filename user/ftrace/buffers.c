/* The per-CPU buffers: their size, clock, statistics and pipes, and turning tracing on and off. */
#include <inttypes.h>
#include <stdlib.h>
#include <tracefs.h>
#include <unistd.h>

#include "ftrace/tracefs.h"

#define CPU_PATH_SIZE 64

static void cpu_path(int cpu, const char *file, char path[CPU_PATH_SIZE])
{
	snprintf(path, CPU_PATH_SIZE, "per_cpu/cpu%d/%s", cpu, file);
}

int ktally_ftrace_cpu_count(struct ktally_ftrace *ftrace, struct ktally_error *err)
{
	char path[CPU_PATH_SIZE];

	for (int count = 0;; count++) {
		cpu_path(count, "", path);
		if (faccessat(ftrace->folder, path, F_OK, AT_EACCESS) == 0)
			continue;
		return count ? count : error_errno(err, "cannot find %s in tracefs", path);
	}
}

int ktally_ftrace_read_page_header_format(struct ktally_ftrace *ftrace, char **format,
					  struct ktally_error *err)
{
	return ftrace_read(ftrace, "events/header_page", format, err);
}

/* A count, or a time as SECONDS.MICROSECONDS. */
static u64 parse_statistic(const char *text)
{
	char *end;
	u64 whole = strtoull(text, &end, 10);

	return *end == '.' ? whole * NS_PER_SEC + strtoull(end + 1, NULL, 10) * 1000 : whole;
}

static void parse_stats(char *text, struct ktally_ftrace_cpu_stats *stats)
{
	const struct {
		const char *key;
		u64 *value;
	} keys[] = {
		{ "entries", &stats->entries },
		{ "bytes", &stats->bytes },
		{ "read events", &stats->read_events },
		{ "overrun", &stats->overrun },
		{ "commit overrun", &stats->commit_overrun },
		{ "dropped events", &stats->dropped_events },
		{ "oldest event ts", &stats->oldest_time },
		{ "now ts", &stats->now },
	};

	*stats = (struct ktally_ftrace_cpu_stats){ 0 };
	while (text) {
		char *value = strsep(&text, "\n");
		const char *key = strsep(&value, ":");

		for (size_t i = 0; value && i < ARRAY_SIZE(keys); i++) {
			if (strcmp(key, keys[i].key) == 0)
				*keys[i].value = parse_statistic(value);
		}
	}
}

int ktally_ftrace_read_cpu_stats(struct ktally_ftrace *ftrace, int cpu,
				 struct ktally_ftrace_cpu_stats *stats, struct ktally_error *err)
{
	char path[CPU_PATH_SIZE], *text;
	int status;

	cpu_path(cpu, "stats", path);
	status = ftrace_read(ftrace, path, &text, err);
	if (status)
		return status;
	parse_stats(text, stats);
	free(text);
	return 0;
}

int ktally_ftrace_set_buffer_size(struct ktally_ftrace *ftrace, uint64_t bytes,
				  struct ktally_error *err)
{
	u64 kilobytes = (bytes + 1023) / 1024;

	if (!bytes || bytes > KTALLY_FTRACE_MAX_BUFFER_SIZE)
		return error_set(err, -EINVAL,
				 "a trace buffer holds 1 byte to 1 GiB for each CPU, not %" PRIu64,
				 bytes);
	if (tracefs_instance_set_buffer_size(ftrace->files, kilobytes, -1) < 0)
		return error_errno(err, "cannot get a trace buffer of %" PRIu64 " KiB for each CPU",
				   kilobytes);
	return 0;
}

int ktally_ftrace_get_buffer_size(struct ktally_ftrace *ftrace, uint64_t *bytes,
				  struct ktally_error *err)
{
	char *text, *end;
	int status = ftrace_read(ftrace, "buffer_size_kb", &text, err);

	if (status)
		return status;
	*bytes = strtoull(text, &end, 10) * 1024;
	if (end == text)
		status = error_set(err, -ERANGE, "the CPUs have trace buffers of different sizes");
	free(text);
	return status;
}

int ktally_ftrace_clear(struct ktally_ftrace *ftrace, struct ktally_error *err)
{
	int count = ktally_ftrace_cpu_count(ftrace, err);
	int status = count < 0 ? count : ftrace_write(ftrace, "trace", "", err);
	char path[CPU_PATH_SIZE];

	/* Writing to the top file does not clear offline CPUs, so clear each CPU too. */
	for (int cpu = 0; !status && cpu < count; cpu++) {
		cpu_path(cpu, "trace", path);
		status = ftrace_write(ftrace, path, "", err);
	}
	return status;
}

/*
 * tracefs_printf() is not used: it keeps the file open, and the instance could then not be removed.
 */
int ktally_ftrace_write_marker(struct ktally_ftrace *ftrace, const char *text,
			       struct ktally_error *err)
{
	int status = ftrace_write(ftrace, "trace_marker", text, err);

	if (status == -EBADF)
		return error_set(err, status, "cannot write a marker while tracing is off");
	return status;
}

int ktally_ftrace_set_tracing(struct ktally_ftrace *ftrace, bool on, struct ktally_error *err)
{
	return ftrace_write(ftrace, "tracing_on", on ? "1" : "0", err);
}

int ktally_ftrace_is_tracing(struct ktally_ftrace *ftrace, struct ktally_error *err)
{
	int on = tracefs_trace_is_on(ftrace->files);

	return on < 0 ? error_errno(err, "cannot read tracing_on in tracefs") : on > 0;
}

int ktally_ftrace_get_clock(struct ktally_ftrace *ftrace, char **name, struct ktally_error *err)
{
	errno = EBADMSG;
	*name = tracefs_get_clock(ftrace->files);
	return *name ? 0 : error_errno(err, "cannot read trace_clock in tracefs");
}

int ktally_ftrace_list_clocks(struct ktally_ftrace *ftrace, char ***names, struct ktally_error *err)
{
	char *text = NULL, **list = NULL;
	int status = ftrace_read(ftrace, "trace_clock", &text, err);

	for (char *rest = text; !status && rest;) {
		const char *name = strsep(&rest, " []\n");

		if (*name)
			status = ftrace_list_add(&list, name, err);
	}
	free(text);
	if (!status)
		status = ftrace_list_finish(&list, err);
	if (status)
		tracefs_list_free(list);
	else
		*names = list;
	return status;
}

int ktally_ftrace_set_clock(struct ktally_ftrace *ftrace, const char *name,
			    struct ktally_error *err)
{
	char **clocks = NULL, **clock, known[256] = "";
	int status = ktally_ftrace_list_clocks(ftrace, &clocks, err);

	if (status)
		return status;
	for (clock = clocks; *clock && strcasecmp(*clock, name) != 0; clock++) {
		size_t used = strlen(known);

		snprintf(known + used, sizeof(known) - used, "%s%s", used ? ", " : "", *clock);
	}
	if (*clock)
		status = ftrace_write(ftrace, "trace_clock", *clock, err);
	else
		status = error_set(err, -EINVAL, "unknown trace clock '%s'; this kernel has %s",
				   name, known);
	tracefs_list_free(clocks);
	return status;
}

int ktally_ftrace_open_cpu_pipe(struct ktally_ftrace *ftrace, int cpu, struct ktally_error *err)
{
	char path[CPU_PATH_SIZE];

	cpu_path(cpu, "trace_pipe_raw", path);
	return ftrace_open_file(ftrace, path, O_RDONLY | O_NONBLOCK, err);
}
