#include "process/tracker.h"

#include <fnmatch.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "process/state.h"
#include "profile/profile.h"

/* A thread that has exited is kept for this long, unless more than so many others have exited. */
#define LINGER_NS (10 * NS_PER_SEC)
#define LINGER_THREADS 4096

/* Where programs that are not position-independent are linked. */
#define PROGRAM_BASE_64 0x400000
#define PROGRAM_BASE_32 0x8048000

static int set_name(char **name, const char *text)
{
	char *copy = text ? strdup(text) : NULL;

	if (text && !copy)
		return -ENOMEM;
	free(*name);
	*name = copy;
	return 0;
}

static int thread_set_name(struct thread *thread, const char *name)
{
	struct process *process = thread->process;

	return set_name(thread->tid == process->pid ? &process->name : &thread->name, name);
}

static void thread_set_running(struct tracker *tracker, struct thread *thread)
{
	if (!thread->exited)
		return;
	TAILQ_REMOVE(&tracker->exited, thread, link);
	tracker->exited_count--;
	thread->exited = false;
	thread->process->running++;
}

/* If the thread has exited already, the time for which it is kept starts again. */
static void thread_set_exited(struct tracker *tracker, struct thread *thread, u64 time)
{
	thread_set_running(tracker, thread);
	TAILQ_INSERT_TAIL(&tracker->exited, thread, link);
	tracker->exited_count++;
	thread->exited = true;
	thread->last_seen = time;
	thread->process->running--;
}

static void thread_free(struct tracker *tracker, struct thread *thread)
{
	thread_set_running(tracker, thread);
	thread->process->running--;
	free(thread->name);
	free(thread);
}

/* Finds the thread, or adds it as running. */
static struct thread *thread_get(struct process *process, u32 tid)
{
	struct thread *thread = map_get(&process->threads, tid);
	struct map_entry *entry;

	if (thread)
		return thread;
	thread = calloc(1, sizeof(*thread));
	entry = thread ? map_insert(&process->threads, tid) : NULL;
	if (!entry) {
		free(thread);
		return NULL;
	}
	thread->process = process;
	thread->tid = tid;
	process->running++;
	entry->pointer = thread;
	return thread;
}

static void process_free(struct tracker *tracker, struct process *process)
{
	map_for_each(entry, &process->threads)
		thread_free(tracker, entry->pointer);
	map_free(&process->threads);
	space_clear(&tracker->pool, &process->space);
	free(process->name);
	free(process);
}

static struct process *process_of(const struct tracker *tracker, u32 pid)
{
	struct process *recent = tracker->recent[cache_slot(pid, RECENT_PROCESS_BITS)];

	return recent && recent->pid == pid ? recent : map_get(&tracker->processes, pid);
}

static void process_remove(struct tracker *tracker, struct process *process)
{
	if (process->referred)
		binary_store_forget_process(tracker->pool.store, process->pid);
	map_remove(&tracker->processes, process->pid);
	tracker->recent[cache_slot(process->pid, RECENT_PROCESS_BITS)] = NULL;
	process_free(tracker, process);
}

/* Makes a new process with only a main thread. It replaces any other that had the pid. */
static struct process *process_start(struct tracker *tracker, u32 pid)
{
	struct process *process = map_get(&tracker->processes, pid);
	struct map_entry *entry = NULL;

	if (process)
		process_remove(tracker, process);
	process = calloc(1, sizeof(*process));
	if (!process)
		return NULL;
	process->pid = pid;
	process->incarnation = ++tracker->incarnations;
	if (thread_get(process, pid))
		entry = map_insert(&tracker->processes, pid);
	if (!entry) {
		process_free(tracker, process);
		return NULL;
	}
	entry->pointer = process;
	return process;
}

static struct process *process_get(struct tracker *tracker, u32 pid)
{
	struct process *process = map_get(&tracker->processes, pid);

	return process ? process : process_start(tracker, pid);
}

static void tracker_reap(struct tracker *tracker, u64 time)
{
	struct thread *thread;

	while ((thread = TAILQ_FIRST(&tracker->exited))) {
		// NOLINTNEXTLINE(clang-analyzer-unix.Malloc): a thread leaves the queue when freed
		struct process *process = thread->process;

		if (tracker->exited_count <= LINGER_THREADS &&
		    (time < thread->last_seen || time - thread->last_seen < LINGER_NS))
			return;
		map_remove(&process->threads, thread->tid);
		thread_free(tracker, thread);
		if (!process->threads.count)
			process_remove(tracker, process);
	}
}

static bool path_may_be_program(const char *path)
{
	static const char *const others[] = {
		"*.so", "*.so.*", "*.so (deleted)", "*.ko",
		"//*",	"\\[*",	  "/memfd:*",	    "*/classes.jsa",
	};

	for (size_t i = 0; i < ARRAY_SIZE(others); i++) {
		if (fnmatch(others[i], path, 0) == 0)
			return false;
	}
	return !path_is_anonymous(path);
}

static int process_note_main(struct tracker *tracker, struct process *process,
			     const struct mmap_event *mmap)
{
	const struct mapping *known = space_main(&process->space);
	struct mmap_event main = *mmap;
	bool is_main;

	if (mmap->prot && !(mmap->prot & PROT_EXEC))
		return 0;
	if (process->pid == KERNEL_PID) {
		is_main = !known && fnmatch("\\[kernel.kallsyms]*", mmap->path, 0) == 0;
	} else if (mmap->start == PROGRAM_BASE_64 || mmap->start == PROGRAM_BASE_32) {
		is_main = true;
	} else if (!known) {
		is_main = path_may_be_program(mmap->path);
	} else {
		/* Code on huge pages has no path, but the program's next mapping tells the file. */
		is_main = !known->path[0] && known->start == PROGRAM_BASE_64 &&
			  mmap->start - mmap->offset == PROGRAM_BASE_64;
		main.start = known->start;
		main.size = known->end - known->start;
		main.offset = known->offset;
	}
	return is_main ? space_set_main(&tracker->pool, &process->space, &main) : 0;
}

static int apply_mmap(struct tracker *tracker, const struct event *event)
{
	struct mmap_event mmap = event->mmap;
	struct process *process;

	mmap.size = MIN_OF(mmap.size, UINT64_MAX - mmap.start);
	if (!mmap.size)
		return 0;
	if (!mmap.path)
		mmap.path = "";
	process = process_get(tracker, event->pid);
	if (!process)
		return -ENOMEM;
	if (!mmap.binary) {
		mmap.binary =
			binary_store_refer_at(tracker->pool.store, event->pid, &mmap, event->time);
		process->referred = true;
	}
	if (!mmap.binary || space_map(&tracker->pool, &process->space, &mmap, false))
		return -ENOMEM;
	if (path_dates_generated_code(mmap.path)) {
		process->dated_code = mmap.binary;
		process->dated_at = mmap.start;
		return 0;
	}
	return process_note_main(tracker, process, &mmap);
}

static struct process *process_exec(struct tracker *tracker, u32 pid, bool keep_mappings)
{
	struct process *process = map_get(&tracker->processes, pid);

	if (!process || !keep_mappings)
		return process_start(tracker, pid);
	process->incarnation = ++tracker->incarnations;
	space_forget_main(&tracker->pool, &process->space);
	return process;
}

static int apply_comm(struct tracker *tracker, const struct event *event)
{
	struct process *process;
	struct thread *thread;

	if (event->comm.exec && event->pid == event->tid)
		process = process_exec(tracker, event->pid, event->comm.keeps_mappings);
	else
		process = process_get(tracker, event->pid);
	thread = process ? thread_get(process, event->tid) : NULL;
	if (!thread)
		return -ENOMEM;
	thread_set_running(tracker, thread);
	return thread_set_name(thread, event->comm.name);
}

static int apply_fork(struct tracker *tracker, const struct event *event)
{
	const struct process *parent = map_get(&tracker->processes, event->task.parent_pid);
	const char *name = process_thread_name(parent, event->task.parent_tid);
	struct process *process;
	struct thread *thread;

	if (event->pid == event->task.parent_pid || event->pid != event->tid) {
		process = process_get(tracker, event->pid);
	} else {
		process = process_start(tracker, event->pid);
		if (process && parent)
			process->space = space_copy(&parent->space);
	}
	thread = process ? thread_get(process, event->tid) : NULL;
	if (!thread)
		return -ENOMEM;
	thread_set_running(tracker, thread);
	return thread_set_name(thread, name);
}

static void apply_exit(struct tracker *tracker, const struct event *event)
{
	const struct process *process = map_get(&tracker->processes, event->pid);
	struct thread *thread = process ? map_get(&process->threads, event->tid) : NULL;

	if (thread && event->pid != KERNEL_PID)
		thread_set_exited(tracker, thread, event->time);
}

/* A process may seem to have ended while threads that we never heard of run on. Keep it then. */
static void apply_sample(struct tracker *tracker, const struct event *event)
{
	struct process *process = process_of(tracker, event->pid);

	tracker->recent[cache_slot(event->pid, RECENT_PROCESS_BITS)] = process;
	if (process && !process->running && tracker->exited_count)
		thread_set_exited(tracker, map_next(&process->threads, NULL)->pointer, event->time);
}

static int apply_cgroup(struct tracker *tracker, const struct cgroup_event *cgroup)
{
	char *path = map_get(&tracker->cgroups, cgroup->id);
	struct map_entry *entry;

	if (!cgroup->path) {
		free(path);
		map_remove(&tracker->cgroups, cgroup->id);
		return 0;
	}
	if (path)
		return 0;
	path = strdup(cgroup->path);
	entry = path ? map_insert(&tracker->cgroups, cgroup->id) : NULL;
	if (!entry) {
		free(path);
		return -ENOMEM;
	}
	entry->pointer = path;
	return 0;
}

static int apply_ksymbol(struct tracker *tracker, const struct ksymbol_event *ksymbol)
{
	struct process *kernel = process_get(tracker, KERNEL_PID);
	struct mmap_event mmap = {
		.start = ksymbol->start,
		.size = MIN_OF(ksymbol->size, UINT64_MAX - ksymbol->start),
		.path = ksymbol->name ? ksymbol->name : "",
	};
	const struct mapping *old;

	if (!kernel)
		return -ENOMEM;
	if (ksymbol->removed) {
		old = space_find(&kernel->space, ksymbol->start);
		if (!old || !mapping_is_generated(old)) {
			binary_store_note_unloaded(tracker->pool.store, ksymbol);
			return 0;
		}
		return space_unmap(&tracker->pool, &kernel->space, old->start, old->end);
	}
	if (!mmap.size)
		return 0;
	mmap.binary = binary_store_add_ksymbol(tracker->pool.store, ksymbol);
	return mmap.binary ? space_map(&tracker->pool, &kernel->space, &mmap, true) : -ENOMEM;
}

int tracker_apply(struct tracker *tracker, const struct event *event, struct ktally_error *err)
{
	int ret = 0;

	switch (event->type) {
	case EVENT_MMAP:
		ret = apply_mmap(tracker, event);
		break;
	case EVENT_COMM:
		ret = apply_comm(tracker, event);
		break;
	case EVENT_FORK:
		ret = apply_fork(tracker, event);
		break;
	case EVENT_EXIT:
		apply_exit(tracker, event);
		tracker_reap(tracker, event->time);
		break;
	case EVENT_SAMPLE:
		apply_sample(tracker, event);
		break;
	case EVENT_CGROUP:
		ret = apply_cgroup(tracker, &event->cgroup);
		break;
	case EVENT_KSYMBOL:
		ret = apply_ksymbol(tracker, &event->ksymbol);
		break;
	default:
		break;
	}
	return ret ? error_no_memory(err) : 0;
}

void tracker_sweep(struct tracker *tracker, u64 time)
{
	map_for_each(entry, &tracker->processes) {
		const struct process *process = entry->pointer;

		/* For the idle task and the kernel, tgkill() gives EINVAL, so they stay. */
		map_for_each(item, &process->threads) {
			struct thread *thread = item->pointer;

			if (!thread->exited && tgkill((pid_t)process->pid, (pid_t)thread->tid, 0) &&
			    errno == ESRCH)
				thread_set_exited(tracker, thread, time);
		}
	}
	tracker_reap(tracker, time);
}

struct tracker *tracker_new(struct binary_store *store)
{
	struct tracker *tracker = calloc(1, sizeof(*tracker));

	if (!tracker)
		return NULL;
	tracker->pool.store = store;
	TAILQ_INIT(&tracker->exited);
	return tracker;
}

void tracker_free(struct tracker *tracker)
{
	if (!tracker)
		return;
	map_for_each(entry, &tracker->processes)
		process_free(tracker, entry->pointer);
	map_for_each(entry, &tracker->cgroups)
		free(entry->pointer);
	map_free(&tracker->processes);
	map_free(&tracker->cgroups);
	space_pool_free(&tracker->pool);
	free(tracker);
}

const char *tracker_cgroup_path(const struct tracker *tracker, u64 id)
{
	return map_get(&tracker->cgroups, id);
}

const struct process *tracker_process(const struct tracker *tracker, u32 pid)
{
	return process_of(tracker, pid);
}

u64 process_incarnation(const struct process *process)
{
	return process->incarnation;
}

bool process_has_exited(const struct process *process)
{
	return !process->running;
}

struct process *tracker_keep_process(const struct process *process)
{
	struct process *kept = malloc(sizeof(*kept));

	if (kept)
		*kept = (struct process){ .pid = process->pid,
					  .incarnation = process->incarnation,
					  .space = space_copy(&process->space) };
	return kept;
}

void tracker_release_process(struct tracker *tracker, struct process *kept)
{
	if (kept)
		process_free(tracker, kept);
}

const struct mapping *process_find(const struct process *process, u64 address)
{
	return process ? space_find(&process->space, address) : NULL;
}

const struct mapping *process_find_from(const struct process *process, u64 address)
{
	if (!process)
		return NULL;
	return space_find(&process->space, address) ?: space_next(&process->space, address);
}

u64 process_version(const struct process *process)
{
	return process ? process->space.version : 0;
}

const struct mapping *process_main_mapping(const struct process *process)
{
	return process ? space_main(&process->space) : NULL;
}

u64 process_dated_code(const struct process *process)
{
	return process ? process->dated_code : 0;
}

const char *process_thread_name(const struct process *process, u32 tid)
{
	const struct thread *thread;

	if (!process)
		return NULL;
	if (tid == process->pid)
		return process->name;
	thread = map_get(&process->threads, tid);
	return thread ? thread->name : NULL;
}
