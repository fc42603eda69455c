#include "capture/live.h"

#include "base/clock.h"
#include "capture/changes.h"
#include "capture/live_mappings.h"
#include "capture/live_procfs.h"

struct live *live_new(const struct live_parts *parts)
{
	struct live *live = calloc(1, sizeof(*live));

	if (!live)
		return NULL;
	live->parts = *parts;
	live->lookups.store = parts->store;
	live->copied_text.lookups = &live->lookups;
	live->tracker = tracker_new(parts->store);
	if (live->tracker)
		return live;
	free(live);
	return NULL;
}

void live_free(struct live *live)
{
	if (!live)
		return;
	map_for_each(entry, &live->known) {
		binary_store_forget_process(live->parts.store, (u32)entry->key);
		free(entry->pointer);
	}
	map_free(&live->known);
	lookups_free(&live->lookups);
	queue_free(&live->pending);
	tracker_free(live->tracker);
	free(live);
}

int live_add_process(struct live *live, u32 pid, u64 time, struct ktally_error *err)
{
	u64 now = clock_ns(CLOCK_MONOTONIC);
	struct known_process *known;
	int ret;

	if (map_find(&live->known, pid))
		return 0;
	ret = live_read_process(live, pid, time, READ_ON_TIME, err);
	known = map_get(&live->known, pid);
	if (known)
		known->listed_at = now;
	return ret;
}

/* The missing records can only have replaced mappings if BPF has seen the process map code. */
static void live_doubt_by_gap(const struct live *live, u32 pid, struct known_process *known)
{
	bool remapped = engine_remap_time(live->parts.engine, pid) >= live->gap_start;

	known->doubt = MAX_OF(known->doubt, remapped ? DOUBT_WRONG : DOUBT_INCOMPLETE);
}

static void live_note_gap(struct live *live, u64 start)
{
	if (start > live->gap_end || start < live->gap_start)
		live->gap_start = start;
	live->gap_end = clock_ns(CLOCK_MONOTONIC);
	map_for_each(entry, &live->known)
		live_doubt_by_gap(live, (u32)entry->key, entry->pointer);
	engine_invalidate_all(live->parts.engine);
}

static bool doubt_calls_for_reading(const struct known_process *known, u64 time)
{
	return known->doubt == DOUBT_WRONG ||
	       (known->doubt == DOUBT_INCOMPLETE && (!known->large || time >= known->next_read));
}

/* A child starts with its parent's mappings, and so with the doubts about them. */
static int live_start_process(struct live *live, const struct event *event,
			      struct ktally_error *err)
{
	const struct known_process *parent = map_get(&live->known, event->task.parent_pid);
	struct known_process *known = live_begin_incarnation(live, event->pid);

	if (!known)
		return error_no_memory(err);
	if (event->type == EVENT_FORK) {
		/* A parent that was read after the fork may have changed in between. */
		known->doubt =
			parent && event->time >= parent->listed_at ? parent->doubt : DOUBT_WRONG;
		known->large = parent && parent->large;
		known->next_read = known->large ? parent->next_read : 0;
		known->next_retry = known->next_read;
	}
	if (event->time < live->gap_end)
		live_doubt_by_gap(live, event->pid, known);
	return 0;
}

/* Whether a record of a process that is not known yet is the target's. */
static bool live_wants_stranger(const struct live *live, u32 pid)
{
	if (target_is_by_trait(live->parts.target))
		return engine_samples_process(live->parts.engine, pid);
	return !perf_events_unfiltered(live->parts.perf);
}

static int live_handle(struct live *live, const struct event *event, struct ktally_error *err)
{
	u32 actor = event->type == EVENT_FORK ? event->task.parent_pid : event->pid;
	struct known_process *known = map_get(&live->known, actor);
	bool exec = event->type == EVENT_COMM && event->comm.exec;
	bool forks = event->type == EVENT_FORK && starts_incarnation(event);
	struct mapper mapper;
	int ret = 0;

	members_note(live->parts.members, event);
	perf_events_note(live->parts.perf, event);
	if (event->type == EVENT_LOST) {
		if (!event->pid)
			live_note_gap(live, event->time);
		else if (known)
			known->doubt = DOUBT_WRONG;
		return 0;
	}
	if (event->type == EVENT_KSYMBOL)
		return queue_push(live->parts.out, event, err);
	/* Pid 0 stands for any process of an outer PID namespace. */
	if (!event->pid ||
	    (!known && (event->type == EVENT_EXIT || !live_wants_stranger(live, actor))))
		return 0;
	/*
	 * A process that is not known has entered the target since its start. A parent that is in
	 * doubt is read now, so that each of its children need not be.
	 */
	if (known ? forks && doubt_calls_for_reading(known, event->time) : !exec && actor)
		ret = live_read_process(live, actor, event->time, READ_LATE, err);
	if (!ret && starts_incarnation(event))
		ret = live_start_process(live, event, err);
	if (ret || (event->type != EVENT_MMAP && event->type != EVENT_REMAP))
		return ret ?: live_apply(live, event, err);
	known = map_get(&live->known, event->pid);
	/* /proc has shown the outcome already, and a move must not be applied twice. */
	if (event->time < known->listed_at)
		return 0;
	mapper = live_mapper(live, event->pid, event->tid, event->time);
	if (event->type == EVENT_REMAP)
		return live_remap(live, known, &mapper, &event->remap, err);
	known->last_remap = (struct remap_event){ 0 };
	return live_map(live, &mapper, &event->mmap, err);
}

int live_read(struct live *live, struct ktally_error *err)
{
	return live_read_records(live, err);
}

int live_advance(struct live *live, u64 time, struct ktally_error *err)
{
	struct event event;
	int ret = 0;

	while (!ret && queue_pop(&live->pending, time, &event))
		ret = live_handle(live, &event, err);
	return ret;
}

bool live_is_behind(const struct live *live)
{
	return queue_length(&live->pending);
}

static bool sample_calls_for_reading(const struct known_process *known,
				     const struct process *process,
				     const struct stack_record *record, u64 pc)
{
	u64 time = record->header.time;

	if (!known)
		return true;
	/* The mappings that were right for an epoch stay right for it, whatever was missed. */
	if (doubt_calls_for_reading(known, time) &&
	    (known->doubt != DOUBT_WRONG || known->epoch != record->epoch))
		return true;
	return time >= known->next_read && (!mapping_is_known(process_find(process, pc)) ||
					    !process_thread_name(process, record->tid));
}

int live_find(struct live *live, const struct stack_record *record, u64 pc,
	      const struct process **process, struct ktally_error *err)
{
	struct known_process *known = map_get(&live->known, record->pid);
	u64 time = record->header.time;
	bool replaced = known && known->identity && known->identity != record->identity;
	bool same = known && known->identity == record->identity;
	int ret = 0;

	if (replaced)
		ret = live_drop_mappings(live, record->pid, time, false, err);
	*process = tracker_process(live->tracker, record->pid);
	/*
	 * When a process runs a set-user-ID program, its records end as if it had exited, and its
	 * children have none at all.
	 */
	if (!known || replaced ||
	    (!known->identity && !process_find(*process, pc) &&
	     (!*process || process_has_exited(*process))))
		perf_events_adopt(live->parts.perf, record->pid);
	if (!ret && sample_calls_for_reading(known, *process, record, pc)) {
		ret = live_read_process(live, record->pid, time,
					same ? READ_SAME_PROGRAM : READ_LATE, err);
		known = map_get(&live->known, record->pid);
		*process = tracker_process(live->tracker, record->pid);
	}
	if (known) {
		known->identity = record->identity;
		known->epoch = record->epoch;
	}
	return ret;
}

struct tracker *live_tracker(const struct live *live)
{
	return live->tracker;
}

int live_refresh(struct live *live, struct ktally_error *err)
{
	members_refresh(live->parts.members);
	return perf_events_refresh(live->parts.perf, &live->pending, err);
}

void live_sweep(struct live *live, u64 time)
{
	VEC(u32) gone = { 0 };

	tracker_sweep(live->tracker, time);
	map_for_each(entry, &live->known) {
		if (!tracker_process(live->tracker, (u32)entry->key) &&
		    vec_push(&gone, (u32)entry->key))
			break;
	}
	vec_for_each(pid, &gone) {
		live_end_incarnation(live, *pid);
		free(map_get(&live->known, *pid));
		map_remove(&live->known, *pid);
	}
	vec_free(&gone);
}
