#include "capture/live.h"

#include "base/clock.h"
#include "base/map.h"
#include "capture/procfs.h"
#include "profile/profile.h"

/* How often addresses in no mapping may send us back to /proc, for one process. */
#define REREAD_INTERVAL_NS NS_PER_SEC

struct known_process {
	u64 identity; /* as BPF gives it; 0 before this incarnation's first sample */
	u64 epoch;    /* of its last sample */
	u64 read_time;
	bool stale; /* records about it may be missing */
	bool main_thread_gone;
};

/* Looking a file up takes far longer than mapping it, and a process may do that in a loop. */
struct last_lookup {
	u64 incarnation, inode;
	u32 major, minor;
	u64 binary, time;
};

struct live {
	struct live_parts parts;
	struct tracker *tracker;
	struct queue pending;
	struct map known; /* pid to struct known_process */
	struct last_lookup last;
	u64 lost_records;
	bool warned;
};

struct live *live_new(const struct live_parts *parts)
{
	struct live *live = calloc(1, sizeof(*live));

	if (!live)
		return NULL;
	live->parts = *parts;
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
	binary_release(live->parts.store, live->last.binary);
	map_free(&live->known);
	queue_free(&live->pending);
	tracker_free(live->tracker);
	free(live);
}

static void live_end_incarnation(struct live *live, u32 pid)
{
	tables_forget(live->parts.tables, pid);
	binary_store_forget_process(live->parts.store, pid);
}

static struct known_process *live_begin_incarnation(struct live *live, u32 pid, bool stale)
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
	*known = (struct known_process){ .stale = stale };
	return known;
}

static u64 live_look_up(struct live *live, const struct process *process, u32 pid,
			const struct event *event)
{
	const struct mmap_event *mmap = &event->mmap;
	struct last_lookup *last = &live->last;
	u64 incarnation = process ? process_incarnation(process) : 0, before = last->binary;

	if (process && mmap->inode && last->incarnation == incarnation &&
	    last->inode == mmap->inode && last->major == mmap->major &&
	    last->minor == mmap->minor && event->time <= last->time)
		return last->binary;
	*last = (struct last_lookup){ incarnation, mmap->inode, mmap->major, mmap->minor,
				      .time = clock_ns(CLOCK_MONOTONIC) };
	last->binary = binary_store_open_at(live->parts.store, pid, mmap, event->time);
	binary_hold(live->parts.store, last->binary);
	binary_release(live->parts.store, before);
	return last->binary;
}

static void live_open_binary(struct live *live, const struct known_process *known,
			     struct event *event)
{
	const struct process *process = tracker_process(live->tracker, event->pid);
	struct mmap_event *mmap = &event->mmap;
	const struct mapping *old = process_find(process, mmap->start);
	bool anonymous = path_is_anonymous(mmap->path);
	const struct build_id *build_id;

	/* /proc shows nothing of a main thread that has exited. */
	mmap->binary = live_look_up(live, process,
				    known->main_thread_gone && !anonymous ? event->tid : event->pid,
				    event);
	build_id = binary_build_id(live->parts.store, mmap->binary);
	if (build_id)
		mmap->build_id = *build_id;
	/* BPF cannot see MAP_FIXED put other code of the same size in place of the old. */
	if (old && !(anonymous && old->anonymous))
		engine_invalidate(live->parts.engine, event->pid);
}

static int live_apply(struct live *live, struct event *event, struct ktally_error *err)
{
	struct known_process *known = map_get(&live->known, event->pid);
	const struct process *process;
	int ret;

	if (event->type == EVENT_MMAP && known)
		live_open_binary(live, known, event);
	ret = tracker_apply(live->tracker, event, err) ?: queue_push(live->parts.out, event, err);
	if (!ret && event->type == EVENT_MMAP)
		binary_hold(live->parts.store, event->mmap.binary);
	if (!ret && event->type == EVENT_EXIT && known) {
		known->main_thread_gone |= event->tid == event->pid;
		process = tracker_process(live->tracker, event->pid);
		if (!process || process_has_exited(process))
			live_end_incarnation(live, event->pid);
	}
	return ret;
}

static bool starts_incarnation(const struct event *event)
{
	return (event->type == EVENT_COMM && event->comm.exec) ||
	       (event->type == EVENT_FORK && event->pid == event->tid);
}

/* Whether a record that has not been applied yet makes `pid` another program. */
static bool live_will_replace(const struct live *live, u32 pid)
{
	for (size_t i = 0; i < queue_length(&live->pending); i++) {
		const struct event *event = queue_peek(&live->pending, i);

		if (event->pid == pid && starts_incarnation(event))
			return true;
	}
	return false;
}

/* With `check`, what /proc shows is dropped if it is of a later program than the one at `time`. */
static int live_read_process(struct live *live, u32 pid, u64 time, bool check,
			     struct ktally_error *err)
{
	struct known_process *known = map_get(&live->known, pid);
	struct queue found = { 0 };
	struct event event;
	bool whole;
	int ret = procfs_describe(pid, time, &found, &whole, err);

	if (ret == -EACCES) {
		if (!live->warned && err)
			log_warn(live->parts.log, "%s", err->message);
		live->warned = true;
		ret = 0;
	}
	if (!ret)
		ret = live_read(live, err);
	if (ret)
		goto out;
	/* A process on its way out has a name still, but not all the mappings that we know. */
	if ((check && live_will_replace(live, pid)) || (known && !whole))
		queue_free(&found);
	if (!known || queue_length(&found))
		known = live_begin_incarnation(live, pid, false);
	if (!known) {
		ret = error_no_memory(err);
		goto out;
	}
	known->stale = false;
	known->read_time = time;
	while (!ret && queue_pop(&found, UINT64_MAX, &event)) {
		known->main_thread_gone |= event.type == EVENT_MMAP && event.tid != pid;
		ret = live_apply(live, &event, err);
	}
out:
	queue_free(&found);
	return ret;
}

int live_add_process(struct live *live, u32 pid, u64 time, struct ktally_error *err)
{
	return map_find(&live->known, pid) ? 0 : live_read_process(live, pid, time, false, err);
}

int live_read(struct live *live, struct ktally_error *err)
{
	return perf_events_read(live->parts.perf, &live->pending, err);
}

/* Any process may have been in the missing records, so each is read again when next sampled. */
static void live_note_loss(struct live *live, u64 count)
{
	live->lost_records += count;
	map_for_each(entry, &live->known)
		((struct known_process *)entry->pointer)->stale = true;
	engine_invalidate_all(live->parts.engine);
}

static int live_handle(struct live *live, struct event *event, struct ktally_error *err)
{
	u32 actor = event->type == EVENT_FORK ? event->task.parent_pid : event->pid;
	const struct known_process *known = map_get(&live->known, actor);
	bool exec = event->type == EVENT_COMM && event->comm.exec;
	int ret;

	if (event->type == EVENT_LOST) {
		live_note_loss(live, event->lost.count);
		return 0;
	}
	if (event->type == EVENT_KSYMBOL)
		return queue_push(live->parts.out, event, err);
	/* Pid 0 is a process of an outer PID namespace. */
	if (!event->pid ||
	    (!known && (event->type == EVENT_EXIT || perf_events_unfiltered(live->parts.perf))))
		return 0;
	/* It has been moved into the target cgroup. */
	if (!known && !exec && actor) {
		ret = live_read_process(live, actor, event->time, true, err);
		if (ret)
			return ret;
	}
	if (starts_incarnation(event) &&
	    !live_begin_incarnation(live, event->pid, !exec && (!known || known->stale)))
		return error_no_memory(err);
	return live_apply(live, event, err);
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

/* For a process that has become another unseen, and is gone: no names, rather than the old ones. */
static int live_drop_mappings(struct live *live, u32 pid, u64 time, struct ktally_error *err)
{
	struct event exec = { .type = EVENT_COMM, .pid = pid, .tid = pid, .time = time };

	exec.comm = (struct comm_event){ .name = "", .exec = true };
	if (!live_begin_incarnation(live, pid, true))
		return error_no_memory(err);
	return live_apply(live, &exec, err);
}

int live_find(struct live *live, const struct stack_record *record, u64 pc,
	      const struct process **process, struct ktally_error *err)
{
	struct known_process *known = map_get(&live->known, record->pid);
	u64 time = record->header.time;
	bool replaced = known && known->identity && known->identity != record->identity;
	int ret = 0;

	if (replaced)
		ret = live_drop_mappings(live, record->pid, time, err);
	*process = tracker_process(live->tracker, record->pid);
	/* A set-user-ID program loses its events as if it had exited, and its children have none.
	 */
	if (!known || replaced ||
	    (!known->identity && !process_find(*process, pc) &&
	     (!*process || process_has_exited(*process))))
		perf_events_adopt(live->parts.perf, record->pid);
	/* Within an epoch, what was known before a loss is truer than /proc is by now. */
	if (!ret &&
	    (!known || (known->stale && known->epoch != record->epoch) ||
	     (!process_find(*process, pc) && time > known->read_time + REREAD_INTERVAL_NS))) {
		ret = live_read_process(live, record->pid, time, true, err);
		known = map_get(&live->known, record->pid);
		*process = tracker_process(live->tracker, record->pid);
	}
	if (known) {
		known->identity = record->identity;
		known->epoch = record->epoch;
	}
	return ret;
}

int live_refresh(struct live *live, struct ktally_error *err)
{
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

u64 live_lost_records(const struct live *live)
{
	return live->lost_records;
}
