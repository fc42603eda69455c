#include "capture/live_procfs.h"

#include <string.h>
#include <sys/mman.h>

#include "capture/changes.h"

/*
 * Reading /proc takes about a microsecond for each line. Where it would only add what is missing,
 * a process is read again at most once a second, and a large one so rarely that the reading takes
 * a thousandth of a CPU.
 */
#define REREAD_PAUSE_NS NS_PER_SEC
#define REREAD_PAUSE_PER_LINE_NS NS_PER_MS

/* Whether the listing is of the program that is tracked, so that only the differences are news. */
static bool listing_continues(const struct listing *listing, const struct process *process)
{
	const struct mapping *main = process_main_mapping(process);
	u64 inode = main ? mapping_to_event(main).inode : 0;

	if (!inode || process_has_exited(process))
		return false;
	vec_for_each(mmap, &listing->mappings) {
		if (mmap->inode == inode &&
		    mmap->start - mmap->offset == main->start - main->offset)
			return true;
	}
	return false;
}

static int live_apply_threads(struct live *live, u32 pid, u64 time, const struct listing *listing,
			      bool afresh, struct ktally_error *err)
{
	struct event event = { .type = EVENT_COMM, .pid = pid, .time = time };
	int ret = 0;

	for (size_t i = 0; !ret && i < listing->threads.count; i++) {
		const struct listed_thread *thread = &listing->threads.items[i];
		const char *name =
			process_thread_name(tracker_process(live->tracker, pid), thread->tid);

		event.tid = thread->tid;
		event.comm = (struct comm_event){ .name = thread->name,
						  .exec = afresh && thread->tid == pid };
		if (afresh || !name || strcmp(name, thread->name) != 0)
			ret = live_apply(live, &event, err);
	}
	if (!ret && listing->memory_tid && listing->memory_tid != pid)
		ret = live_apply(
			live,
			&(struct event){ .type = EVENT_EXIT, .pid = pid, .tid = pid, .time = time },
			err);
	return ret;
}

/* The listing's executable mappings, with copies of a file's code given back to that file. */
static int live_list_code(struct live *live, const struct mapper *mapper, struct listing *listing,
			  mmap_list *code)
{
	vec_for_each(mmap, &listing->mappings) {
		size_t before = code->count;

		if (!(mmap->prot & PROT_EXEC))
			continue;
		if (mapping_may_be_copy(mmap) &&
		    copied_text_split(&live->copied_text, mapper, listing, mmap, code))
			return -ENOMEM;
		if (code->count == before && vec_push(code, *mmap))
			return -ENOMEM;
	}
	return 0;
}

/*
 * Where a record that is still pending will map code, /proc has shown that code too early. This
 * takes it back, from the mappings whose serial is above `after`.
 */
static int live_forget_future(struct live *live, const struct mapper *mapper, u64 after,
			      struct ktally_error *err)
{
	int ret = live_read_records(live, err);

	for (size_t i = 0; !ret && i < queue_length(&live->pending); i++) {
		const struct event *event = queue_peek(&live->pending, i);
		mmap_list changes = { 0 };
		u64 start, end;

		if (event->pid != mapper->pid || !event_range(event, &start, &end))
			continue;
		if (changes_forget(tracker_process(live->tracker, mapper->pid), start, end, after,
				   &changes))
			ret = error_no_memory(err);
		ret = ret ?: live_apply_mappings(live, mapper, &changes, err);
		vec_free(&changes);
	}
	return ret;
}

/* Sends events only for what differs. With `distrust`, what /proc does not confirm is forgotten. */
static int live_apply_code(struct live *live, const struct mapper *mapper, struct listing *listing,
			   bool distrust, struct ktally_error *err)
{
	const struct process *process = tracker_process(live->tracker, mapper->pid);
	mmap_list code = { 0 }, gone = { 0 };
	int ret = 0;

	if (live_list_code(live, mapper, listing, &code) ||
	    (distrust && changes_forget_absent(process, &code, &gone)))
		ret = error_no_memory(err);
	ret = ret ?: live_apply_mappings(live, mapper, &gone, err);
	for (size_t i = 0; !ret && i < code.count; i++) {
		struct mmap_event *mmap = &code.items[i];

		/* A new file may have been given the inode of a deleted one. */
		if (distrust && !mmap->binary && mmap->inode)
			lookups_identify(&live->lookups, mapper, mmap);
		if (!process_has_mapping(tracker_process(live->tracker, mapper->pid), mmap))
			ret = live_apply_mapping(live, mapper, mmap, err);
	}
	vec_free(&code);
	vec_free(&gone);
	return ret;
}

static int live_apply_listing(struct live *live, u32 pid, u64 time, struct listing *listing,
			      bool late, struct ktally_error *err)
{
	const struct process *process = tracker_process(live->tracker, pid);
	struct known_process *known = map_get(&live->known, pid);
	bool afresh = !known || !listing_continues(listing, process);
	bool distrust = afresh || known->doubt == DOUBT_WRONG;
	u64 version = distrust ? 0 : process_version(process);
	struct mapper mapper;
	int ret;

	if (afresh)
		known = live_begin_incarnation(live, pid);
	if (!known)
		return error_no_memory(err);
	known->doubt = DOUBT_NONE;
	ret = live_apply_threads(live, pid, time, listing, afresh, err);
	mapper = live_mapper(live, pid, listing->memory_tid, time);
	ret = ret ?: live_apply_code(live, &mapper, listing, distrust, err);
	return ret || !late ? ret : live_forget_future(live, &mapper, version, err);
}

/* A library may have made way for another, but a program does not unload its own code. */
static int live_keep_only_program(struct live *live, u32 pid, u64 time, struct ktally_error *err)
{
	struct process *before = tracker_keep_process(tracker_process(live->tracker, pid));
	const struct mapping *main = process_main_mapping(before);
	const struct mapping *now = main ? process_find(before, main->start) : NULL;
	int ret = live_drop_mappings(live, pid, time, true, err);

	if (!ret && now && now->binary == main->binary) {
		struct mapper mapper = live_mapper(live, pid, pid, time);
		struct mmap_event mmap = mapping_to_event(now);

		ret = live_apply_mapping(live, &mapper, &mmap, err);
	}
	tracker_release_process(live->tracker, before);
	return ret;
}

int live_read_process(struct live *live, u32 pid, u64 time, enum reading reading,
		      struct ktally_error *err)
{
	bool late = reading != READ_ON_TIME;
	struct known_process *known = map_get(&live->known, pid);
	struct listing listing = { 0 };
	u64 pause;
	int ret;

	/* From here on, BPF tells if the process changes its mappings outside the target cgroup. */
	if (live->parts.target->kind == TARGET_CGROUP)
		engine_add_member(live->parts.engine, pid);
	ret = listing_read(&listing, pid, err);
	if (ret == -EACCES) {
		if (!live->warned && err)
			log_warn(live->parts.log, "%s", err->message);
		live->warned = true;
		ret = 0;
	}
	ret = ret ?: live_read_records(live, err);
	if (ret)
		goto out;
	/* A process that is exiting still has its name, but not all of its mappings. */
	if ((listing.whole || !known) && !(late && live_has_moved_on(live, pid, time, 0, 0)))
		ret = live_apply_listing(live, pid, time, &listing, late, err);
	else if (known && known->doubt == DOUBT_WRONG)
		ret = reading == READ_SAME_PROGRAM && tracker_process(live->tracker, pid)
			      ? live_keep_only_program(live, pid, time, err)
			      : live_drop_mappings(live, pid, time, true, err);
	else if (known)
		known->doubt = DOUBT_NONE;
	else if (!(known = live_begin_incarnation(live, pid)))
		ret = error_no_memory(err);
	else
		known->doubt = DOUBT_WRONG;
	known = map_get(&live->known, pid);
	pause = listing.lines * REREAD_PAUSE_PER_LINE_NS;
	if (known) {
		known->large = pause > REREAD_PAUSE_NS;
		known->next_read = time + MAX_OF(pause, REREAD_PAUSE_NS);
		known->next_retry = time + (REREAD_PAUSE_NS << MIN_OF(known->reads, 16));
		known->reads++;
	}
out:
	listing_free(&listing);
	return ret;
}
