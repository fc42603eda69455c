#include "capture/probed_file.h"

#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/map.h"
#include "base/thread.h"
#include "binaries/file.h"
#include "capture/procfs.h"

/* Every hit goes through the uprobes of all processes, and removing one takes tens of ms. */
#define MAX_OWN_UPROBES 256

typedef VEC(struct bpf_link *) link_list;

struct probed_file {
	struct probed_file_parts parts;
	struct stat status;
	char name[NAME_MAX + 1];
	bool whole, warned, warned_of_main_thread;
	u32 headless;	      /* a process that was without its main thread at the last look */
	link_list links;      /* of the whole file */
	struct map processes; /* each with its link_list, unless the whole file is probed */
	size_t own_count;     /* the links in those */
	/* The links of ended processes wait in the first list, and a thread closes the second. */
	link_list ended, closing;
	pthread_t closer;
	bool has_closer;
};

static void *links_close(void *context)
{
	link_list *links = context;

	vec_for_each(link, links)
		bpf_link__destroy(*link);
	vec_free(links);
	return NULL;
}

static int links_open(const struct probed_file *file, u32 pid, link_list *links,
		      struct ktally_error *err)
{
	const struct probed_file_parts *parts = &file->parts;
	int ret = vec_reserve(links, parts->sites.count) ? error_no_memory(err) : 0;

	for (size_t i = 0; !ret && i < parts->sites.count; i++) {
		ret = engine_attach_uprobe(parts->engine, parts->sampler, parts->fd,
					   &parts->sites.items[i], pid, &links->items[links->count],
					   err);
		links->count += !ret;
	}
	return ret;
}

/* Overlays and subvolumes give a mapping another device than its file, so the name stands in. */
static int find_outsider(void *context, u32 pid)
{
	const struct probed_file *file = context;
	struct listing listing = { 0 };
	bool found = false;

	if (engine_samples_process(file->parts.engine, pid))
		return 0;
	listing_read_mappings(&listing, pid, pid, NULL);
	vec_for_each(mapping, &listing.mappings)
		found |= mapping->inode == file->status.st_ino &&
			 !strncmp(basename(mapping->path), file->name, strlen(file->name));
	listing_free(&listing);
	return found;
}

static bool may_probe_whole(struct probed_file *file)
{
	const struct capture_options *options = file->parts.options;
	char link[32], path[PATH_MAX] = "";

	if (file->parts.is_private || options->target.kind == TARGET_MACHINE)
		return true;
	snprintf(link, sizeof(link), "/proc/self/fd/%d", file->parts.fd);
	if (options->spare_bystanders || readlink(link, path, sizeof(path) - 1) < 0)
		return false;
	snprintf(file->name, sizeof(file->name), "%.*s", (int)strcspn(basename(path), " "),
		 basename(path));
	return !target_for_each_process(&(struct target){ .kind = TARGET_MACHINE }, find_outsider,
					file, NULL);
}

int probed_file_new(struct probed_file_parts *parts, struct probed_file **out,
		    struct ktally_error *err)
{
	struct probed_file *file = calloc(1, sizeof(*file));
	int ret = 0;

	if (!file) {
		file_close(&parts->fd);
		vec_free(&parts->sites);
		return error_no_memory(err);
	}
	file->parts = *parts;
	fstat(parts->fd, &file->status);
	file->whole = may_probe_whole(file);
	if (file->whole)
		ret = links_open(file, 0, &file->links, err);
	if (ret)
		probed_file_free(file);
	else
		*out = file;
	return ret;
}

static void process_retire(struct probed_file *file, link_list *links)
{
	if (!links)
		return;
	file->own_count -= links->count;
	while (links->count && !vec_push(&file->ended, links->items[links->count - 1]))
		links->count--;
	links_close(links);
	free(links);
}

void probed_file_free(struct probed_file *file)
{
	if (!file)
		return;
	if (file->has_closer)
		pthread_join(file->closer, NULL);
	map_for_each(entry, &file->processes)
		process_retire(file, entry->pointer);
	map_free(&file->processes);
	links_close(&file->ended);
	links_close(&file->closing);
	links_close(&file->links);
	vec_free(&file->parts.sites);
	file_close(&file->parts.fd);
	free(file);
}

bool probed_file_is(const struct probed_file *file, const struct stat *status)
{
	return status->st_dev == file->status.st_dev && status->st_ino == file->status.st_ino;
}

bool probed_file_has_process(const struct probed_file *file, u32 pid)
{
	return map_find(&file->processes, pid);
}

static int process_attach(struct probed_file *file, struct map_entry *entry,
			  struct ktally_error *err)
{
	size_t waiting = file->own_count + file->ended.count;
	link_list *links;
	int ret;

	if (waiting + file->parts.sites.count > MAX_OWN_UPROBES)
		return error_set(err, -E2BIG, "at most %d uprobes are set for single processes",
				 MAX_OWN_UPROBES);
	links = entry->pointer = calloc(1, sizeof(*links));
	if (!links)
		return error_no_memory(err);
	ret = links_open(file, (u32)entry->key, links, err);
	file->own_count += links->count;
	return ret;
}

int probed_file_add_process(struct probed_file *file, u32 pid, bool is_new,
			    struct ktally_error *err)
{
	const struct capture_options *options = file->parts.options;
	struct map_entry *entry;
	int ret;

	if (!is_new && probed_file_has_process(file, pid))
		return 0;
	entry = map_insert(&file->processes, pid);
	if (!entry)
		return error_no_memory(err);
	if (file->whole)
		return 0;
	if (is_new && !file->warned)
		log_warn(options->log,
			 "%s misses the first milliseconds of each new process: the file is probed "
			 "for one process at a time, so that others which use it are not slowed",
			 options->samplers[file->parts.sampler].name);
	file->warned |= is_new;
	process_retire(file, entry->pointer);
	entry->pointer = NULL;
	ret = process_attach(file, entry, err);
	return ret == -ESRCH ? 0 : ret;
}

static bool outlives_main_thread(u32 pid)
{
	struct listing listing = { 0 };
	char path[32];
	bool lives;

	snprintf(path, sizeof(path), "/proc/%u/exe", pid);
	if (!access(path, F_OK) || errno != ENOENT)
		return false;
	listing_read(&listing, pid, NULL);
	lives = listing.memory_tid && listing.memory_tid != pid;
	listing_free(&listing);
	return lives;
}

/*
 * The kernel ties a process's own uprobes to its main thread. That is also the first to go when the
 * whole process ends, so it takes two looks to tell.
 */
static void check_main_threads(struct probed_file *file)
{
	const struct capture_options *options = file->parts.options;

	if (file->whole || file->warned_of_main_thread)
		return;
	if (file->headless && outlives_main_thread(file->headless)) {
		log_warn(options->log,
			 "%s no longer sees process %u, whose main thread has ended, so its counts "
			 "stop there and later frees are missed: give it a copy of the probed file "
			 "that no other process uses, and leave out --spare-bystanders",
			 options->samplers[file->parts.sampler].name, file->headless);
		file->warned_of_main_thread = true;
		return;
	}
	file->headless = 0;
	map_for_each(entry, &file->processes)
		if (!file->headless && outlives_main_thread((u32)entry->key))
			file->headless = (u32)entry->key;
}

bool probed_file_tidy(struct probed_file *file)
{
	VEC(u32) gone = { 0 };

	check_main_threads(file);
	map_for_each(entry, &file->processes)
		if (kill((pid_t)entry->key, 0) && errno == ESRCH &&
		    vec_push(&gone, (u32)entry->key))
			break;
	vec_for_each(pid, &gone) {
		process_retire(file, map_get(&file->processes, *pid));
		map_remove(&file->processes, *pid);
	}
	vec_free(&gone);
	if (file->has_closer && !pthread_tryjoin_np(file->closer, NULL))
		file->has_closer = false;
	if (!file->has_closer && file->ended.count) {
		links_close(&file->closing);
		file->closing = file->ended;
		file->ended = (link_list){ 0 };
		file->has_closer = !thread_start(&file->closer, links_close, &file->closing);
	}
	return file->processes.count || file->has_closer;
}
