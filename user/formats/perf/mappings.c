#include "formats/perf/mappings.h"

#include <string.h>
#include <sys/mman.h>

#include "base/text.h"
#include "formats/perf/simpleperf.h"

struct last_mapping {
	struct event event;
	char path[];
};

void mappings_free(struct mappings *mappings)
{
	map_for_each(entry, &mappings->last)
		free(entry->pointer);
	map_free(&mappings->last);
	vec_free(&mappings->huge_run);
	free(mappings->huge_path);
}

bool mappings_known(const struct mappings *mappings, u32 pid)
{
	return map_find(&mappings->last, pid);
}

void mappings_forget(struct mappings *mappings, u32 pid)
{
	free(map_get(&mappings->last, pid));
	map_remove(&mappings->last, pid);
}

int mappings_inherit(struct mappings *mappings, u32 pid, struct ktally_error *err)
{
	mappings_forget(mappings, pid);
	return map_insert(&mappings->last, pid) ? 0 : error_no_memory(err);
}

static int send(struct mappings *mappings, struct event event, struct ktally_error *err)
{
	struct mmap_event *mmap = &event.mmap;
	const struct build_id *id =
		mmap->build_id.size ? NULL : recording_build_id(mappings->recording, mmap->path);
	int status;

	if (id)
		mmap->build_id = *id;
	status = simpleperf_set_binary(mappings->recording, &event, err);
	return status ?: mappings->sink->event(mappings->sink->context, &event, err);
}

static int send_held(struct mappings *mappings, struct ktally_error *err)
{
	const struct last_mapping *held = mappings->held;

	mappings->held = NULL;
	return held ? send(mappings, held->event, err) : 0;
}

static bool is_anonymous(const struct mmap_event *mmap)
{
	return !strcmp(mmap->path, "//anon") || !strcmp(mmap->path, "/anon_hugepage") ||
	       !strcmp(mmap->path, "/anon_hugepage (deleted)");
}

/*
 * To get huge pages, a program copies its code to anonymous memory, or to a file on hugetlbfs that
 * is named after its build-id.
 */
static bool may_be_huge(const struct mmap_event *mmap)
{
	const char *mark = strstr(strrchr(mmap->path, '/') ?: mmap->path, ".buildid_");

	return is_anonymous(mmap) || (mark && strspn(mark + 9, "0123456789abcdefABCDEF"));
}

static bool is_file(const struct mmap_event *mmap)
{
	return mmap->path[0] == '/' && mmap->path[1] != '/' && !may_be_huge(mmap);
}

static bool touches(const struct mmap_event *first, const struct mmap_event *second)
{
	return first->start + first->size == second->start;
}

static bool is_same_file(const struct mmap_event *a, const struct mmap_event *b)
{
	return !strcmp(a->path, b->path) &&
	       !memcmp(&a->build_id, &b->build_id, sizeof(a->build_id));
}

static void take_file(struct mmap_event *mmap, const struct mmap_event *file)
{
	mmap->path = file->path;
	mmap->build_id = file->build_id;
	mmap->major = file->major;
	mmap->minor = file->minor;
	mmap->inode = file->inode;
}

static bool is_data(const struct mmap_event *mmap)
{
	return mmap->prot == PROT_READ || mmap->prot == (PROT_READ | PROT_WRITE);
}

static bool continues(const struct mmap_event *first, const struct mmap_event *second)
{
	bool executable = first->prot & PROT_EXEC;

	if (!touches(first, second) || is_anonymous(first) ||
	    text_starts_with(first->path, "/dev/") || text_starts_with(second->path, "/dev/"))
		return false;
	if (!is_same_file(first, second) && !may_be_huge(first) && !may_be_huge(second))
		return false;
	if (first->prot != second->prot && !(is_data(first) && is_data(second)))
		return false;
	if (!executable && (first->flags ^ second->flags) & MAP_SHARED)
		return false;
	return first->offset + first->size == second->offset ||
	       (!executable && is_file(first) && is_anonymous(second));
}

/*
 * Joins a mapping to the previous one if it continues that. If the sink has seen the first piece
 * already, the joined mapping replaces it there.
 */
static int join_or_hold(struct mappings *mappings, const struct event *event,
			struct ktally_error *err)
{
	struct map_entry *entry = map_insert(&mappings->last, event->pid);
	struct last_mapping *previous = entry ? entry->pointer : NULL, *next;
	bool joined = previous && !mappings->as_recorded &&
		      continues(&previous->event.mmap, &event->mmap);
	struct event result = *event;
	size_t path_size;

	if (!entry)
		return error_no_memory(err);
	if (!joined || mappings->held != previous) {
		int status = send_held(mappings, err);

		if (status)
			return status;
	}
	if (joined) {
		result.mmap = previous->event.mmap;
		result.mmap.size += event->mmap.size;
		if (may_be_huge(&result.mmap) && is_file(&event->mmap))
			take_file(&result.mmap, &event->mmap);
	}
	path_size = strlen(result.mmap.path) + 1;
	next = malloc(sizeof(*next) + path_size);
	if (!next)
		return error_no_memory(err);
	next->event = result;
	next->event.mmap.path = memcpy(next->path, result.mmap.path, path_size);
	free(previous);
	entry->pointer = mappings->held = next;
	return 0;
}

static int release_huge_run(struct mappings *mappings, struct ktally_error *err)
{
	int status = 0;

	vec_for_each(event, &mappings->huge_run)
		status = status ?: join_or_hold(mappings, event, err);
	mappings->huge_run.count = 0;
	return status;
}

static bool follows_huge_run(const struct mappings *mappings, const struct event *event)
{
	const struct event *last = &mappings->huge_run.items[mappings->huge_run.count - 1];

	return !event->time && event->pid == last->pid && touches(&last->mmap, &event->mmap);
}

/*
 * A run of possible huge pages lies just before a mapping of `file`. Give the run to that file if
 * it would be the file's start, or if it exactly fills a gap between two of its mappings.
 */
static void repair_huge_run(struct mappings *mappings, const struct event *file)
{
	const struct mmap_event *first = &mappings->huge_run.items[0].mmap;
	const struct last_mapping *last = map_get(&mappings->last, file->pid);
	const struct mmap_event *before = last ? &last->event.mmap : NULL;
	u64 offset;

	if (__builtin_sub_overflow(file->mmap.offset, file->mmap.start - first->start, &offset))
		return;
	if (offset && !(before && is_same_file(before, &file->mmap) && touches(before, first) &&
			before->offset + before->size == offset))
		return;
	vec_for_each(event, &mappings->huge_run) {
		take_file(&event->mmap, &file->mmap);
		event->mmap.offset = offset;
		offset += event->mmap.size;
	}
}

static int extend_huge_run(struct mappings *mappings, struct event event, struct ktally_error *err)
{
	if (!mappings->huge_run.count) {
		free(mappings->huge_path);
		mappings->huge_path = strdup(event.mmap.path);
	}
	event.mmap.path = mappings->huge_path;
	return !event.mmap.path || vec_push(&mappings->huge_run, event) ? error_no_memory(err) : 0;
}

int mappings_add(struct mappings *mappings, const struct event *event, struct ktally_error *err)
{
	int status;

	if (mappings->huge_run.count && follows_huge_run(mappings, event)) {
		if (!strcmp(event->mmap.path, mappings->huge_path))
			return extend_huge_run(mappings, *event, err);
		if (is_file(&event->mmap))
			repair_huge_run(mappings, event);
	}
	status = release_huge_run(mappings, err);
	if (status)
		return status;
	/*
	 * Only the mappings that perf read from /proc, which have time 0, can have lost their file.
	 */
	if (!mappings->as_recorded && !event->time && may_be_huge(&event->mmap))
		return extend_huge_run(mappings, *event, err);
	return join_or_hold(mappings, event, err);
}

int mappings_flush(struct mappings *mappings, struct ktally_error *err)
{
	return release_huge_run(mappings, err) ?: send_held(mappings, err);
}
