#include "process/replay.h"

#include "process/state.h"

struct replay {
	const struct event_sink *sink;
	u64 time;
	struct ktally_error *err;
	int status;
};

static void replay_event(struct replay *replay, u32 pid, u32 tid, struct event event)
{
	event.pid = pid;
	event.tid = tid;
	event.time = replay->time;
	if (!replay->status)
		replay->status = replay->sink->event(replay->sink->context, &event, replay->err);
}

static void replay_mapping(struct replay *replay, u32 pid, const struct mapping *mapping)
{
	struct event event = { .type = EVENT_MMAP, .mmap = mapping_to_event(mapping) };

	if (mapping_is_generated(mapping)) {
		event.type = EVENT_KSYMBOL;
		event.ksymbol = (struct ksymbol_event){
			.start = mapping->start,
			.size = (u32)(mapping->end - mapping->start),
			.name = mapping->path,
		};
	}
	replay_event(replay, pid, pid == KERNEL_PID ? 0 : pid, event);
}

static void replay_thread(struct replay *replay, const struct process *process, u32 tid)
{
	struct event event = { .type = EVENT_COMM, .comm.name = process_thread_name(process, tid) };

	if (!event.comm.name) {
		if (tid == process->pid)
			return;
		event.type = EVENT_FORK;
		event.task = (struct task_event){ process->pid, tid };
	}
	replay_event(replay, process->pid, tid, event);
}

static void replay_other_mappings(struct replay *replay, const struct process *process)
{
	const struct mapping *main = space_main(&process->space), *mapping;

	for (u64 at = 0; (mapping = space_next(&process->space, at)); at = mapping->end) {
		if (!main || mapping->start != main->start || mapping->end != main->end ||
		    mapping->offset != main->offset || mapping->binary != main->binary)
			replay_mapping(replay, process->pid, mapping);
	}
}

static void replay_process(struct replay *replay, const struct process *process)
{
	const struct thread *leader = map_get(&process->threads, process->pid);
	const struct mapping *main = space_main(&process->space);
	const struct mapping *dated = space_find(&process->space, process->dated_at);
	struct event exit = { .type = EVENT_EXIT, .task = { process->pid, process->pid } };

	replay_thread(replay, process, process->pid);
	/* Readers take the first mapping for the main one. */
	if (main)
		replay_mapping(replay, process->pid, main);
	if (dated && dated->binary == process->dated_code)
		replay_mapping(replay, process->pid, dated);
	if (process->pid == KERNEL_PID)
		replay_other_mappings(replay, process);
	map_for_each(entry, &process->threads) {
		const struct thread *thread = entry->pointer;

		if (thread == leader)
			continue;
		replay_thread(replay, process, thread->tid);
		if (thread->exited)
			replay_event(replay, process->pid, thread->tid, exit);
	}
	if (!leader || leader->exited)
		replay_event(replay, process->pid, process->pid, exit);
}

int tracker_replay(const struct tracker *tracker, u64 time, const struct event_sink *sink,
		   struct ktally_error *err)
{
	const struct process *kernel = tracker_process(tracker, KERNEL_PID);
	struct replay replay = { .sink = sink, .time = time, .err = err };

	map_for_each(entry, &tracker->cgroups) {
		struct event event = { .type = EVENT_CGROUP,
				       .cgroup = { entry->key, entry->pointer } };

		replay_event(&replay, 0, 0, event);
	}
	if (kernel)
		replay_process(&replay, kernel);
	map_for_each(entry, &tracker->processes) {
		if (entry->pointer != kernel)
			replay_process(&replay, entry->pointer);
	}
	return replay.status;
}

int tracker_replay_sample(const struct tracker *tracker, const struct event *event,
			  struct map *sent, const struct event_sink *sink, struct ktally_error *err)
{
	const struct process *process = tracker_process(tracker, event->pid);
	struct replay replay = { .sink = sink, .time = event->time, .err = err };
	const struct sample_event *sample = &event->sample;
	const struct mapping *mapping = NULL;

	for (u32 i = 0; process && !replay.status && i < sample->user_depth; i++) {
		u64 address = sample->user[i] - (i > 0);
		struct map_entry *entry;

		if (mapping && address >= mapping->start && address < mapping->end)
			continue;
		mapping = process_find(process, address);
		if (!mapping)
			continue;
		entry = map_insert(sent,
				   process->incarnation * 0x9e3779b97f4a7c15 + mapping->serial);
		if (!entry)
			return error_no_memory(err);
		if (!entry->value++)
			replay_mapping(&replay, process->pid, mapping);
	}
	return replay.status;
}
