#include "capture/procfs.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "capture/target.h"

struct description {
	struct event event;
	struct queue *queue;
	struct ktally_error *err;
	u32 memory_tid; /* the thread whose maps file had something in it */
	bool denied, cut;
};

static FILE *thread_open(u32 pid, u32 tid, const char *name)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%u/task/%u/%s", pid, tid, name);
	return fopen(path, "re");
}

static u64 take_number(char **cursor, int base)
{
	u64 number = strtoull(*cursor, cursor, base);

	if (**cursor)
		++*cursor;
	return number;
}

bool procfs_parse_mapping(char *line, struct mmap_event *mmap)
{
	line[strcspn(line, "\n")] = '\0';
	*mmap = (struct mmap_event){ .start = take_number(&line, 16) };
	mmap->size = take_number(&line, 16) - mmap->start;
	if (strnlen(line, 5) < 5)
		return false;
	mmap->prot = (line[0] == 'r' ? PROT_READ : 0) | (line[1] == 'w' ? PROT_WRITE : 0) |
		     (line[2] == 'x' ? PROT_EXEC : 0);
	mmap->flags = line[3] == 's' ? MAP_SHARED : MAP_PRIVATE;
	line += 5;
	mmap->offset = take_number(&line, 16);
	mmap->major = (u32)take_number(&line, 16);
	mmap->minor = (u32)take_number(&line, 16);
	mmap->inode = take_number(&line, 10);
	line += strspn(line, " ");
	mmap->path = line;
	/* As perf's records have it. */
	if (!*line) {
		mmap->path = "//anon";
		mmap->offset = mmap->start;
	}
	return true;
}

static int describe_name(struct description *description, u32 tid, bool exec)
{
	struct event event = description->event;
	FILE *file = thread_open(event.pid, tid, "comm");
	char name[17];
	size_t length;

	if (!file)
		return 0;
	length = fread(name, 1, sizeof(name) - 1, file);
	fclose(file);
	if (!length)
		return 0;
	name[length - 1] = '\0';
	event.type = EVENT_COMM;
	event.tid = tid;
	event.comm = (struct comm_event){ .name = name, .exec = exec };
	return queue_push(description->queue, &event, description->err);
}

static int describe_code(struct description *description, u32 tid)
{
	struct event event = description->event;
	FILE *file = thread_open(event.pid, tid, "maps");
	char *line = NULL;
	size_t capacity;
	int ret = 0;

	if (!file) {
		description->denied = errno == EACCES || errno == EPERM;
		return 0;
	}
	event.type = EVENT_MMAP;
	event.tid = tid;
	while (!ret && getline(&line, &capacity, file) > 0) {
		description->memory_tid = tid;
		if (procfs_parse_mapping(line, &event.mmap) && event.mmap.prot & PROT_EXEC)
			ret = queue_push(description->queue, &event, description->err);
	}
	/* The list ends early, and with no error, if the memory goes while it is being read. */
	description->cut = description->memory_tid && pread(fileno(file), line, 1, 0) != 1;
	free(line);
	fclose(file);
	return ret;
}

/* A main thread that has exited is still listed, first, but has no memory. */
static int describe_thread(void *context, u32 tid)
{
	struct description *description = context;
	int ret = describe_name(description, tid, tid == description->event.pid);

	return ret || description->memory_tid ? ret : describe_code(description, tid);
}

int procfs_describe(u32 pid, u64 time, struct queue *queue, bool *whole, struct ktally_error *err)
{
	struct description description = { .event = { .pid = pid, .time = time },
					   .queue = queue,
					   .err = err };
	struct event exit = { .type = EVENT_EXIT, .pid = pid, .tid = pid, .time = time };
	int ret = process_for_each_thread(pid, describe_thread, &description);

	*whole = description.memory_tid && !description.cut;
	if (!ret && description.memory_tid && description.memory_tid != pid)
		ret = queue_push(queue, &exit, err);
	if (!ret && description.denied)
		ret = error_set(err, -EACCES,
				"cannot read /proc/%u/maps, so its stacks are cut and have no "
				"names: use sudo, or grant CAP_SYS_PTRACE",
				pid);
	return ret;
}

char *procfs_cgroup(u32 pid, u32 tid)
{
	FILE *file = thread_open(pid, tid, "cgroup");
	char *line = NULL, *path = NULL;
	size_t capacity;

	if (!file)
		return NULL;
	while (!path && getline(&line, &capacity, file) > 0) {
		if (strncmp(line, "0::", 3) == 0)
			path = strndup(line + 3, strcspn(line + 3, "\n"));
	}
	free(line);
	fclose(file);
	return path;
}
