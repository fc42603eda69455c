#include "base/proc.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A bit of the flags in /proc/PID/stat. */
#define PF_EXITING 0x4

int proc_open(u32 id, const char *name)
{
	char path[64];

	if (id == PROC_SELF)
		snprintf(path, sizeof(path), "/proc/self/%s", name);
	else
		snprintf(path, sizeof(path), "/proc/%u/%s", id, name);
	return open(path, O_RDONLY | O_CLOEXEC);
}

int proc_open_thread(u32 pid, u32 tid, const char *name)
{
	char path[48];

	snprintf(path, sizeof(path), "task/%u/%s", tid, name);
	return proc_open(pid, path);
}

/* Closes the file. The kernel gives all of it in one read. */
static bool read_text(int fd, char *text, size_t size)
{
	ssize_t got;

	if (fd < 0)
		return false;
	got = read(fd, text, size - 1);
	close(fd);
	if (got <= 0)
		return false;
	text[got - (text[got - 1] == '\n')] = '\0';
	return true;
}

bool proc_read(u32 id, const char *name, char *text, size_t size)
{
	return read_text(proc_open(id, name), text, size);
}

bool proc_read_path(const char *path, char *text, size_t size)
{
	return read_text(open(path, O_RDONLY | O_CLOEXEC), text, size);
}

bool proc_read_stat(u32 id, struct proc_stat *stat)
{
	u64 tick_ns = NS_PER_SEC / (u64)sysconf(_SC_CLK_TCK), times[4];
	char text[512];
	/* The name before this may have any character. */
	const char *rest = proc_read(id, "stat", text, sizeof(text)) ? strrchr(text, ')') : NULL;
	unsigned int flags;

	if (!rest || sscanf(rest,
			    ") %*c %u %*d %*d %*d %*d %u %*u %*u %*u %*u %" SCNu64 " %" SCNu64
			    " %" SCNu64 " %" SCNu64,
			    &stat->parent, &flags, &times[0], &times[1], &times[2], &times[3]) != 6)
		return false;
	stat->has_ended = flags & PF_EXITING;
	stat->cpu_ns = (times[0] + times[1]) * tick_ns;
	stat->reaped_cpu_ns = (times[2] + times[3]) * tick_ns;
	return true;
}

u32 proc_last_number(const char *status, const char *key, u32 otherwise)
{
	const char *line, *tab;
	char label[32];

	snprintf(label, sizeof(label), "\n%s:", key);
	line = strstr(status, label);
	tab = line ? memrchr(line, '\t', strcspn(line + 1, "\n") + 1) : NULL;
	return tab ? (u32)strtoul(tab, NULL, 10) : otherwise;
}

s64 proc_clock_offset(u32 id)
{
	static const char label[] = "monotonic";
	char text[256], *end;
	u64 seconds;

	if (!proc_read(id, "timens_offsets", text, sizeof(text)) ||
	    strncmp(text, label, strlen(label)) != 0)
		return 0;
	seconds = (u64)strtoll(text + strlen(label), &end, 10);
	return (s64)(seconds * NS_PER_SEC + strtoull(end, NULL, 10));
}
