#include "capture/procfs.h"

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/proc.h"
#include "capture/target.h"

struct reading {
	struct listing *listing;
	u32 pid;
	bool denied;
	struct ktally_error *err;
};

static FILE *thread_open(u32 pid, u32 tid, const char *name)
{
	int fd = proc_open_thread(pid, tid, name);
	FILE *file = fd < 0 ? NULL : fdopen(fd, "r");

	if (fd >= 0 && !file)
		close(fd);
	return file;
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
	/* This is how perf's records describe anonymous memory. */
	if (!*line) {
		mmap->path = "//anon";
		mmap->offset = mmap->start;
	}
	return true;
}

static int listing_add(struct listing *listing, struct mmap_event mmap)
{
	mmap_list *list = &listing->mappings;
	const char *previous = list->count ? list->items[list->count - 1].path : "";

	mmap.path = strcmp(previous, mmap.path) == 0 ? previous
						     : arena_strdup(&listing->paths, mmap.path);
	return mmap.path ? vec_push(list, mmap) : -ENOMEM;
}

/* Of a run of data files, which may be very long, only the first and the last are kept. */
static int listing_offer(struct listing *listing, const struct mmap_event *mmap)
{
	mmap_list *list = &listing->mappings;

	if (mmap->prot & PROT_EXEC)
		return listing_add(listing, *mmap);
	if (!mmap->inode || !mmap->prot)
		return 0;
	if (list->count >= 2 &&
	    !((list->items[list->count - 1].prot | list->items[list->count - 2].prot) & PROT_EXEC))
		list->count--;
	return listing_add(listing, *mmap);
}

int listing_read_mappings(struct listing *listing, u32 pid, u32 tid, struct ktally_error *err)
{
	FILE *file = thread_open(pid, tid, "maps");
	struct mmap_event mmap;
	char *line = NULL;
	size_t capacity;
	int ret = 0;

	if (!file && errno != EACCES && errno != EPERM)
		return 0;
	if (!file)
		return error_set(err, -EACCES,
				 "cannot read /proc/%u/maps, so its stacks are cut and have no "
				 "names: use sudo, or grant CAP_SYS_PTRACE",
				 pid);
	while (!ret && getline(&line, &capacity, file) > 0) {
		listing->memory_tid = tid;
		listing->lines++;
		if (procfs_parse_mapping(line, &mmap) && listing_offer(listing, &mmap))
			ret = error_no_memory(err);
	}
	/* If the memory goes during the reading, the list just ends. A second read tells. */
	listing->whole = listing->memory_tid && pread(fileno(file), line, 1, 0) == 1;
	free(line);
	fclose(file);
	return ret;
}

static int read_name(struct reading *reading, u32 tid)
{
	FILE *file = thread_open(reading->pid, tid, "comm");
	struct listed_thread thread = { .tid = tid };
	size_t length;

	if (!file)
		return 0;
	length = fread(thread.name, 1, sizeof(thread.name), file);
	fclose(file);
	if (!length)
		return 0;
	thread.name[length - 1] = '\0';
	/* A file of its own takes as long as a dozen lines of mappings. */
	reading->listing->lines += 12;
	return vec_push(&reading->listing->threads, thread) ? error_no_memory(reading->err) : 0;
}

/* A main thread that has exited is still listed, but only the other threads have the memory. */
static int read_thread(void *context, u32 tid)
{
	struct reading *reading = context;
	int ret = read_name(reading, tid);

	if (ret || reading->listing->memory_tid)
		return ret;
	ret = listing_read_mappings(reading->listing, reading->pid, tid, reading->err);
	reading->denied = ret == -EACCES;
	return reading->denied ? 0 : ret;
}

int listing_read(struct listing *listing, u32 pid, struct ktally_error *err)
{
	struct reading reading = { .listing = listing, .pid = pid, .err = err };

	return process_for_each_thread(pid, read_thread, &reading) ?: reading.denied ? -EACCES : 0;
}

void listing_free(struct listing *listing)
{
	vec_free(&listing->threads);
	vec_free(&listing->mappings);
	arena_free(&listing->paths);
}

int procfs_open_memory(u32 pid, u32 tid)
{
	return proc_open_thread(pid, tid, "mem");
}

/* A line is NUMBER:CONTROLLER,...:PATH. That of cgroup v2 has no controllers. */
const char *procfs_cgroup_line(const char *text, const char *controller)
{
	for (const char *line = text; *line; line += strcspn(line, "\n"), line += *line == '\n') {
		const char *name = line + strcspn(line, ":\n");
		const char *end = *name == ':' ? name + 1 + strcspn(name + 1, ":\n") : name;

		if (*end != ':')
			continue;
		if (!controller && end == name + 1)
			return end + 1;
		for (size_t length; controller && name < end; name += length) {
			length = strcspn(++name, ",:");
			if (length == strlen(controller) && !memcmp(name, controller, length))
				return end + 1;
		}
	}
	return NULL;
}

char *procfs_cgroup(u32 pid, u32 tid, const char *controller)
{
	FILE *file = thread_open(pid, tid, "cgroup");
	const char *path = NULL;
	char *line = NULL, *copy;
	size_t capacity;

	if (!file)
		return NULL;
	while (!path && getline(&line, &capacity, file) > 0)
		path = procfs_cgroup_line(line, controller);
	copy = path ? strndup(path, strcspn(path, "\n")) : NULL;
	free(line);
	fclose(file);
	return copy;
}
