#include "runtimes/perf_map/perf_map.h"

#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/proc.h"
#include "binaries/file.h"
#include "runtimes/perf_map/map_file.h"

#define MAP_PREFIX "/tmp/perf-"
#define START_TIME_FIELD 22
/* File times and start times both come from coarse clocks. */
#define CLOCK_SLACK_NS (50 * (s64)NS_PER_MS)

/* One process's map file, and what has been read from it. */
struct map_reader {
	const struct runtime_host *host;
	char path[32]; /* as the process sees it */
	u32 pid;
	bool recorded, ended;
	bool vouched; /* the file is under symfs, so the user has chosen it */
	u64 root;
	uid_t owner;
	u64 start_ticks; /* 0 if the process was not seen alive */
	int folder;	 /* the process's /tmp */
	int fd, problem;
	u64 inode;
	struct perf_map map;
};

static u64 read_start_ticks(u32 pid)
{
	char text[1024];
	const char *field = proc_read(pid, "stat", text, sizeof(text)) ? strrchr(text, ')') : NULL;

	for (int i = 2; field && i < START_TIME_FIELD; i++)
		field = strchr(field + 1, ' ');
	return field ? strtoull(field, NULL, 10) : 0;
}

static int find_folder(struct map_reader *reader)
{
	const struct runtime_host *host = reader->host;
	char path[PATH_MAX];
	int root;
	u64 id;

	if (reader->recorded && host->symfs) {
		snprintf(path, sizeof(path), "%s%s", host->symfs, reader->path);
		if (!access(path, F_OK)) {
			reader->vouched = true;
			*strrchr(path, '/') = '\0';
			return file_find_folder(OWN_ROOT, path);
		}
	}
	if (reader->recorded && !host->recorded_ns)
		return -ENOENT;
	if (!reader->start_ticks)
		return file_find_folder(OWN_ROOT, "/tmp");
	root = roots_of_process(host->roots, reader->pid, &id);
	if (root < 0 || read_start_ticks(reader->pid) != reader->start_ticks)
		root = roots_find(host->roots, reader->root);
	else
		reader->root = id;
	return root < 0 ? root : file_find_folder(root, "/tmp");
}

/* A map that was last written before the process began belongs to an earlier one with its pid. */
static bool is_stale(const struct map_reader *reader, const struct stat *status)
{
	s64 slack = status->st_mtim.tv_nsec ? CLOCK_SLACK_NS : (s64)NS_PER_SEC;
	s64 start = boot_time_ns();

	if (reader->start_ticks)
		start += (s64)(reader->start_ticks * (NS_PER_SEC / (u64)sysconf(_SC_CLK_TCK)));
	else if (!reader->recorded)
		start = reader->host->started_ns;
	return timespec_ns(status->st_mtim) < start - slack;
}

static int check(const struct map_reader *reader, const struct stat *status)
{
	if (reader->vouched)
		return 0;
	if (is_stale(reader, status))
		return -ENOENT;
	return status->st_uid == reader->owner || !status->st_uid ? 0 : FILE_FOREIGN;
}

/* Switches to the file that has the map's name now, if any does. */
static int open_map(struct map_reader *reader)
{
	struct stat status;
	int fd, problem;

	if (reader->folder < 0)
		reader->folder = find_folder(reader);
	if (reader->folder < 0)
		return -ENOENT;
	fd = file_open_entry(reader->folder, basename(reader->path), &status);
	problem = fd < 0 ? fd : check(reader, &status);
	if (problem) {
		file_close(&fd);
		return problem;
	}
	if (status.st_ino != reader->inode)
		perf_map_free(&reader->map);
	reader->inode = status.st_ino;
	file_close(&reader->fd);
	reader->fd = fd;
	return 0;
}

static void read_map(struct map_reader *reader, bool complete)
{
	struct stat status;

	reader->problem = open_map(reader);
	if (reader->fd < 0 || fstat(reader->fd, &status))
		return;
	reader->problem = perf_map_update(&reader->map, reader->fd, (u64)status.st_size, complete);
	if (!reader->problem && reader->map.bad_lines && !reader->map.table.symbols.count)
		reader->problem = FILE_DAMAGED;
}

/* perf names generated code after the map, with the pid that the process knows itself by. */
static bool map_claims_path(const char *path, u32 *pid)
{
	if (fnmatch(MAP_PREFIX "*.map", path, 0) != 0)
		return false;
	*pid = (u32)strtoul(path + strlen(MAP_PREFIX), NULL, 10);
	return true;
}

static int map_attach(const struct runtime_subject *subject, void **state)
{
	struct map_reader *reader = malloc(sizeof(*reader));
	char status[8192] = "";
	u32 pid = subject->pid, inner_pid;

	if (!reader)
		return -ENOMEM;
	if (!subject->recorded)
		proc_read(pid, "status", status, sizeof(status));
	inner_pid = proc_last_number(status, "NStgid", pid);
	*reader = (struct map_reader){ .host = subject->host,
				       .pid = pid,
				       .recorded = subject->recorded,
				       .owner = proc_last_number(status, "Uid", geteuid()),
				       .folder = -1,
				       .fd = -1 };
	snprintf(reader->path, sizeof(reader->path), MAP_PREFIX "%u.map", inner_pid);
	*state = reader;
	if (subject->recorded)
		return 0;
	reader->start_ticks = read_start_ticks(pid);
	/* A process that has ended has no root any more, but it may have had ours. */
	if (!root_id_of(pid) && inner_pid == pid)
		reader->start_ticks = 0;
	open_map(reader);
	return 0;
}

static int map_refresh(void *state)
{
	struct map_reader *reader = state;

	if (!reader->ended)
		read_map(reader, reader->recorded);
	/* Much generated code has no map, and that is nobody's fault. */
	return reader->problem == -ENOENT ? 0 : reader->problem;
}

static int map_describe(void *state, u64 address, UNUSED struct arena *arena,
			struct source_lines *lines)
{
	if (symtab_find(&((struct map_reader *)state)->map.table, address, lines->buffer))
		source_lines_set(lines, lines->buffer);
	return 0;
}

static void map_shed(void *state, enum runtime_shed what)
{
	struct map_reader *reader = state;

	if (what == RUNTIME_SHED_MEMORY && !reader->ended)
		perf_map_free(&reader->map);
	if (what == RUNTIME_SHED_DESCRIPTORS) {
		file_close(&reader->fd);
		file_close(&reader->folder);
	}
}

/* The next process with this pid will overwrite the map, so this is the last chance to read it. */
static void map_detach(void *state)
{
	struct map_reader *reader = state;

	read_map(reader, true);
	reader->ended = true;
	map_shed(reader, RUNTIME_SHED_DESCRIPTORS);
}

static struct runtime_usage map_usage(const void *state)
{
	const struct map_reader *reader = state;

	return (struct runtime_usage){
		.memory = reader->ended ? 0 : symtab_memory(&reader->map.table),
		.descriptors = (size_t)(reader->fd >= 0) + (reader->folder >= 0),
		.source = reader->path,
	};
}

static void map_reader_free(void *state)
{
	struct map_reader *reader = state;

	map_shed(reader, RUNTIME_SHED_DESCRIPTORS);
	perf_map_free(&reader->map);
	free(reader);
}

const struct runtime_kind perf_map_runtime = {
	.name = "perf-map",
	.scope = RUNTIME_IN_PROCESS,
	.claims_path = map_claims_path,
	.attach = map_attach,
	.refresh = map_refresh,
	.describe = map_describe,
	.detach = map_detach,
	.shed = map_shed,
	.usage = map_usage,
	.free = map_reader_free,
};
