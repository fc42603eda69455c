#include "capture/live_state.h"

#include <stdio.h>

#include "profile/profile.h"

int live_read_records(struct live *live, struct ktally_error *err)
{
	return perf_events_read(live->parts.perf, &live->pending, err);
}

void live_end_incarnation(struct live *live, u32 pid)
{
	tables_forget(live->parts.tables, pid);
	interpreters_forget(live->parts.interpreters, pid);
	binary_store_forget_process(live->parts.store, pid);
}

struct known_process *live_begin_incarnation(struct live *live, u32 pid)
{
	struct known_process *known = map_get(&live->known, pid);
	struct map_entry *entry;

	if (known) {
		live_end_incarnation(live, pid);
	} else {
		known = malloc(sizeof(*known));
		entry = known ? map_insert(&live->known, pid) : NULL;
		if (!entry) {
			free(known);
			return NULL;
		}
		entry->pointer = known;
	}
	*known = (struct known_process){ 0 };
	return known;
}

int live_apply(struct live *live, const struct event *event, struct ktally_error *err)
{
	struct known_process *known = map_get(&live->known, event->pid);
	const struct process *process;
	int ret =
		tracker_apply(live->tracker, event, err) ?: queue_push(live->parts.out, event, err);

	if (!ret && event->type == EVENT_MMAP)
		binary_hold(live->parts.store, event->mmap.binary);
	if (!ret)
		ret = interpreters_note(live->parts.interpreters, event, err) ?: uprobes_note(live->parts.uprobes, event, err) ?: heap_doubts_note(live->parts.heap_doubts, event, err);
	if (!ret && event->type == EVENT_EXIT && known) {
		known->main_thread_gone |= event->tid == event->pid;
		process = tracker_process(live->tracker, event->pid);
		if (!process || process_has_exited(process))
			live_end_incarnation(live, event->pid);
	}
	return ret;
}

struct mapper live_mapper(const struct live *live, u32 pid, u32 tid, u64 time)
{
	const struct known_process *known = map_get(&live->known, pid);
	const struct process *process = tracker_process(live->tracker, pid);

	/* /proc shows no memory for a main thread that has exited. */
	return (struct mapper){ .pid = pid,
				.tid = known && known->main_thread_gone ? tid : pid,
				.incarnation = process ? process_incarnation(process) : 0,
				.time = time };
}

int live_apply_mapping(struct live *live, const struct mapper *mapper,
		       const struct mmap_event *mmap, struct ktally_error *err)
{
	const struct mapping *old =
		process_find(tracker_process(live->tracker, mapper->pid), mmap->start);
	struct event event = { .type = EVENT_MMAP,
			       .pid = mapper->pid,
			       .tid = mapper->tid,
			       .time = mapper->time,
			       .mmap = *mmap };

	if (!mmap->binary)
		lookups_identify(&live->lookups, mapper, &event.mmap);
	/* BPF may have a table for the old mapping that claims to hold for the present epoch. */
	if (old && !(old->anonymous && path_is_anonymous(mmap->path)))
		engine_invalidate(live->parts.engine, mapper->pid);
	return live_apply(live, &event, err);
}

int live_apply_mappings(struct live *live, const struct mapper *mapper, mmap_list *list,
			struct ktally_error *err)
{
	int ret = 0;

	for (size_t i = 0; !ret && i < list->count; i++)
		ret = live_apply_mapping(live, mapper, &list->items[i], err);
	vec_free(list);
	return ret;
}

bool starts_incarnation(const struct event *event)
{
	return (event->type == EVENT_COMM && event->comm.exec) ||
	       (event->type == EVENT_FORK && event->pid == event->tid);
}

bool event_range(const struct event *event, u64 *start, u64 *end)
{
	if (event->type != EVENT_MMAP && event->type != EVENT_REMAP)
		return false;
	*start = event->type == EVENT_MMAP ? event->mmap.start : event->remap.start;
	*end = event->type == EVENT_MMAP ? *start + event->mmap.size : event->remap.end;
	return true;
}

bool live_has_moved_on(const struct live *live, u32 pid, u64 time, u64 start, u64 end)
{
	bool remapped = engine_remap_time(live->parts.engine, pid) > time;

	if (remapped && time < live->gap_end && time >= live->gap_start)
		return true;
	for (size_t i = 0; i < queue_length(&live->pending); i++) {
		const struct event *event = queue_peek(&live->pending, i);
		u64 low, high;

		if (event->type == EVENT_LOST && (event->pid ? event->pid == pid : remapped))
			return true;
		if (event->pid == pid &&
		    (starts_incarnation(event) ||
		     (event_range(event, &low, &high) && low < end && high > start)))
			return true;
	}
	return false;
}

int live_drop_mappings(struct live *live, u32 pid, u64 time, bool keep_name,
		       struct ktally_error *err)
{
	const char *name = process_thread_name(tracker_process(live->tracker, pid), pid);
	struct known_process *known = live_begin_incarnation(live, pid);
	struct event exec = { .type = EVENT_COMM, .pid = pid, .tid = pid, .time = time };
	char copy[16];

	if (!known)
		return error_no_memory(err);
	known->doubt = DOUBT_WRONG;
	snprintf(copy, sizeof(copy), "%s", keep_name && name ? name : "");
	exec.comm = (struct comm_event){ .name = copy, .exec = true, .may_go_on = keep_name };
	return live_apply(live, &exec, err);
}
