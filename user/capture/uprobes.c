#include "capture/uprobes.h"

#include "binaries/file.h"
#include "capture/heap_library.h"
#include "capture/probed_file.h"
#include "capture/uprobe_event.h"

/* Each container may bring a copy of its own. */
#define MAX_LIBRARIES 1024
#define MAX_WARNINGS 3

struct uprobes {
	const struct capture_options *options;
	struct engine *engine;
	struct binary_store *store;
	struct probed_file *named[MAX_SAMPLERS]; /* a command's own library is among these */
	VEC(struct probed_file *) libraries;	 /* those that processes came with */
	u32 heap_sampler;
	bool seeks_libraries;
	u32 warnings;
};

static struct probed_file_parts parts_for(const struct uprobes *uprobes, u32 sampler)
{
	return (struct probed_file_parts){ .options = uprobes->options,
					   .engine = uprobes->engine,
					   .sampler = sampler };
}

/* Takes over `fd`. */
static int probe_library(const struct uprobes *uprobes, int fd, struct probed_file **file,
			 struct ktally_error *err)
{
	struct probed_file_parts parts = parts_for(uprobes, uprobes->heap_sampler);
	int ret = fd < 0 ? error_set(err, fd, "%s", file_problem(fd))
			 : heap_library_sites(fd, uprobes->options->samplers[parts.sampler].period,
					      &parts.sites, err);

	if (ret) {
		file_close(&fd);
		vec_free(&parts.sites);
		return ret;
	}
	parts.fd = fd;
	parts.is_private = !uprobes->seeks_libraries;
	return probed_file_new(&parts, file, err);
}

static int probe_named(struct uprobes *uprobes, u32 sampler, struct ktally_error *err)
{
	const struct capture_options *options = uprobes->options;
	struct probed_file_parts parts = parts_for(uprobes, sampler);
	int ret;

	parts.fd = uprobe_event_open(options->samplers[sampler].name, &options->target,
				     &parts.sites, err);
	if (parts.fd < 0) {
		vec_free(&parts.sites);
		return parts.fd;
	}
	ret = probed_file_new(&parts, &uprobes->named[sampler], err);
	for (size_t i = 0; !ret && i < options->target.pid_count; i++)
		ret = probed_file_add_process(uprobes->named[sampler], options->target.pids[i],
					      false, err);
	return ret;
}

static int probe_sampler(struct uprobes *uprobes, u32 sampler, struct ktally_error *err)
{
	const struct capture_options *options = uprobes->options;
	struct stat status;

	if (options->samplers[sampler].unit != WEIGHT_BYTES)
		return probe_named(uprobes, sampler, err);
	uprobes->heap_sampler = sampler;
	uprobes->seeks_libraries = !options->heap_library;
	if (uprobes->seeks_libraries)
		return 0;
	return probe_library(uprobes, file_open(OWN_ROOT, options->heap_library, &status),
			     &uprobes->named[sampler], err);
}

int uprobes_new(const struct capture_options *options, struct engine *engine,
		struct binary_store *store, struct uprobes **out, struct ktally_error *err)
{
	struct uprobes *uprobes = calloc(1, sizeof(*uprobes));
	int ret = 0;

	if (!uprobes)
		return error_no_memory(err);
	*uprobes = (struct uprobes){ .options = options, .engine = engine, .store = store };
	for (u32 i = 0; !ret && i < options->sampler_count; i++)
		if (options->samplers[i].type == SAMPLER_UPROBE)
			ret = probe_sampler(uprobes, i, err);
	if (ret)
		uprobes_free(uprobes);
	else
		*out = uprobes;
	return ret;
}

void uprobes_free(struct uprobes *uprobes)
{
	if (!uprobes)
		return;
	for (size_t i = 0; i < MAX_SAMPLERS; i++)
		probed_file_free(uprobes->named[i]);
	vec_for_each(file, &uprobes->libraries)
		probed_file_free(*file);
	vec_free(&uprobes->libraries);
	free(uprobes);
}

static int note_library(struct uprobes *uprobes, const struct event *event,
			struct ktally_error *err)
{
	int fd = binary_descriptor(uprobes->store, event->mmap.binary), ret;
	struct probed_file *file = NULL;
	struct stat status;

	if (fd < 0 || fstat(fd, &status))
		return error_set(err, -ENOENT, "%s cannot be opened", event->mmap.path);
	vec_for_each(known, &uprobes->libraries)
		if (probed_file_is(*known, &status))
			return probed_file_add_process(*known, event->pid, false, err);
	if (uprobes->libraries.count == MAX_LIBRARIES)
		return error_set(err, -E2BIG, "at most %d copies of the library are probed",
				 MAX_LIBRARIES);
	if (vec_reserve(&uprobes->libraries, 1))
		return error_no_memory(err);
	ret = probe_library(uprobes, file_duplicate(fd), &file, err);
	if (ret) {
		error_prefix(err, "%s", event->mmap.path);
		return ret;
	}
	uprobes->libraries.items[uprobes->libraries.count++] = file;
	return probed_file_add_process(file, event->pid, false, err);
}

static int note_process(struct uprobes *uprobes, const struct event *event,
			struct ktally_error *err)
{
	bool is_new = event->type == EVENT_FORK;
	int ret = 0;

	for (size_t i = 0; !ret && i < MAX_SAMPLERS; i++)
		if (uprobes->named[i])
			ret = probed_file_add_process(uprobes->named[i], event->pid, is_new, err);
	vec_for_each(file, &uprobes->libraries)
		if (!ret && is_new && probed_file_has_process(*file, event->task.parent_pid))
			ret = probed_file_add_process(*file, event->pid, true, err);
	if (!ret && !is_new && uprobes->seeks_libraries && heap_library_is_at(event->mmap.path))
		ret = note_library(uprobes, event, err);
	return ret;
}

int uprobes_note(struct uprobes *uprobes, const struct event *event, struct ktally_error *err)
{
	struct ktally_error why;
	int ret;

	if (event->type != EVENT_MMAP && (event->type != EVENT_FORK || event->pid != event->tid))
		return 0;
	ret = note_process(uprobes, event, &why);
	if (ret == -ENOMEM)
		return error_no_memory(err);
	if (ret && uprobes->warnings++ < MAX_WARNINGS)
		log_warn(uprobes->options->log, "process %u is not probed%s: %s", event->pid,
			 uprobes->warnings == MAX_WARNINGS ? ", and others may not be" : "",
			 why.message);
	return 0;
}

void uprobes_tidy(struct uprobes *uprobes)
{
	size_t kept = 0;

	for (size_t i = 0; i < MAX_SAMPLERS; i++)
		if (uprobes->named[i])
			probed_file_tidy(uprobes->named[i]);
	/* A probed file keeps its container's file system mounted. */
	vec_for_each(file, &uprobes->libraries) {
		if (probed_file_tidy(*file))
			uprobes->libraries.items[kept++] = *file;
		else
			probed_file_free(*file);
	}
	uprobes->libraries.count = kept;
}

bool uprobes_have_library(const struct uprobes *uprobes, u32 pid)
{
	vec_for_each(file, &uprobes->libraries)
		if (probed_file_has_process(*file, pid))
			return true;
	return false;
}
