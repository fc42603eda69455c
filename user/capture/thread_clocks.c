#include "capture/thread_clocks.h"

#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/proc.h"

/* Each thread leaves its last period unfinished, so many threads would leave much unsampled. */
#define MAX_THREADS 64
/* The wait before a new start doubles each time, so that a target does not go back and forth. */
#define FIRST_PATIENCE_NS (5 * NS_PER_SEC)
#define MAX_PATIENCE_NS (3600 * NS_PER_SEC)
/* They may miss this many samples, and one in this many of the rest. */
#define TOLERANCE 10
/* In a virtual machine, each switch costs the target some microseconds more. */
#define MAX_SWITCHES_A_SECOND 2000
#define MIN_SWITCHES_SPAN_NS (NS_PER_SEC / 2)

struct thread_list {
	struct thread_clocks *clocks;
	struct ktally_error *err;
};

void thread_clocks_init(struct thread_clocks *clocks, const struct capture_options *options,
			struct engine *engine)
{
	*clocks = (struct thread_clocks){ .options = options,
					  .engine = engine,
					  .sampler = capture_thread_clock(options),
					  .fixed = options->spare_bystanders };
}

static int list_thread(void *context, u32 tid)
{
	const struct thread_list *list = context;
	struct thread_clocks *clocks = list->clocks;

	if (clocks->tids.count == MAX_THREADS && !clocks->fixed)
		return error_set(list->err, -E2BIG, "there are over %d threads", MAX_THREADS);
	vec_for_each(listed, &clocks->tids) {
		if (*listed == tid)
			return 0;
	}
	return vec_push(&clocks->tids, tid) ? error_no_memory(list->err) : 0;
}

static int list_if_member(void *context, u32 pid)
{
	const struct thread_list *list = context;

	if (!engine_samples_process(list->clocks->engine, pid))
		return 0;
	return process_for_each_thread(pid, list_thread, context);
}

/* Only BPF knows all the children that the target has had since the start, orphans included. */
static int list_threads(struct thread_list *list)
{
	const struct target *target = &list->clocks->options->target;

	if (target->kind != TARGET_PROCESSES)
		return target_for_each_thread(target, list_thread, list, list->err);
	return target_for_each_process(&(struct target){ .kind = TARGET_MACHINE }, list_if_member,
				       list, list->err);
}

static int open_clock(struct thread_clocks *clocks, u32 tid, struct ktally_error *err)
{
	const struct capture_options *options = clocks->options;
	struct scope scope = { .pid = (int)tid,
			       .cpu = -1,
			       .inherit = options->target.kind != TARGET_THREADS };
	int fd = sampler_open(&options->samplers[clocks->sampler], false, scope, err);

	if (fd == -ESRCH)
		return 0;
	return descriptors_add(&clocks->events, fd, err)
		       ?: descriptors_add(&clocks->links,
					  engine_attach(clocks->engine, fd, clocks->sampler, err),
					  err);
}

/* The last of schedstat's three numbers says how often the thread has been given a CPU. */
static void count_switches(struct thread_clocks *clocks)
{
	char text[80];

	clocks->switches = 0;
	clocks->switches_time = clock_ns(CLOCK_MONOTONIC);
	vec_for_each(tid, &clocks->tids) {
		const char *last = proc_read(*tid, "schedstat", text, sizeof(text))
					   ? strrchr(text, ' ')
					   : NULL;

		clocks->switches += last ? strtoull(last, NULL, 10) : 0;
	}
}

static void close_clocks(struct thread_clocks *clocks)
{
	vec_free(&clocks->tids);
	descriptors_close(&clocks->links);
	descriptors_close(&clocks->events);
	clocks->running = false;
	clocks->calm_since = clock_ns(CLOCK_MONOTONIC);
	clocks->patience_ns = MIN_OF(
		clocks->patience_ns ? 2 * clocks->patience_ns : FIRST_PATIENCE_NS, MAX_PATIENCE_NS);
}

/*
 * The threads are all listed before any event is opened. Otherwise a new thread could inherit a
 * clock and then get its own as well, and so be sampled twice.
 */
int thread_clocks_start(struct thread_clocks *clocks, struct ktally_error *err)
{
	struct thread_list list = { .clocks = clocks, .err = err };
	int ret = list_threads(&list);

	clocks->ticks_before = engine_thread_clock_ticks(clocks->engine);
	for (size_t i = 0; !ret && i < clocks->tids.count; i++)
		ret = open_clock(clocks, clocks->tids.items[i], err);
	clocks->running = true;
	if (ret)
		close_clocks(clocks);
	else
		count_switches(clocks);
	return ret;
}

/* Gives the samples that the threads' time calls for and that did not come, and those that did. */
static u64 count_missed(const struct thread_clocks *clocks, u64 *ticks)
{
	struct sampler_totals totals;
	u64 total_ns = 0, due;

	/* Not the count, which on newer kernels stands still while the event is throttled. */
	vec_for_each(fd, &clocks->events.fds) {
		if (read(*fd, &totals, sizeof(totals)) == sizeof(totals))
			total_ns += totals.running_ns;
	}
	due = total_ns / clocks->options->samplers[clocks->sampler].period;
	*ticks = engine_thread_clock_ticks(clocks->engine) - clocks->ticks_before;
	return due > *ticks ? due - *ticks : 0;
}

void thread_clocks_stop(struct thread_clocks *clocks)
{
	u64 ticks, missed;

	if (!clocks->running)
		return;
	missed = count_missed(clocks, &ticks);
	/* An inherited event can have no ring, so the kernel cannot report its throttling. */
	if (sampler_may_be_throttled(&clocks->options->samplers[clocks->sampler]))
		clocks->throttled += missed;
	else
		clocks->unfinished += missed;
	close_clocks(clocks);
}

/*
 * A new task may be brief. And the kernel takes a thread's events away when it runs a set-user-ID
 * program, which looks like an exit.
 */
static bool disturbs(const struct thread_clocks *clocks, const struct event *event)
{
	const struct target *target = &clocks->options->target;

	if (target->kind == TARGET_THREADS)
		return event->type == EVENT_EXIT && target_names_thread(target, event->tid);
	if (event->type == EVENT_FORK)
		return engine_samples_process(clocks->engine, event->task.parent_pid);
	return event->type == EVENT_LOST ||
	       (event->type == EVENT_EXIT && engine_samples_process(clocks->engine, event->pid));
}

bool thread_clocks_note(struct thread_clocks *clocks, const struct event *event)
{
	if (clocks->sampler == MAX_SAMPLERS || clocks->fixed || !disturbs(clocks, event))
		return false;
	clocks->calm_since = MAX_OF(clocks->calm_since, event->time);
	return clocks->running;
}

bool thread_clocks_fall_short(const struct thread_clocks *clocks)
{
	u64 ticks, missed;

	if (!clocks->running || clocks->fixed)
		return false;
	missed = count_missed(clocks, &ticks);
	return missed > TOLERANCE + ticks / TOLERANCE;
}

bool thread_clocks_cost_too_much(struct thread_clocks *clocks)
{
	u64 before = clocks->switches, span = clock_ns(CLOCK_MONOTONIC) - clocks->switches_time;

	if (!clocks->running || clocks->fixed || span < MIN_SWITCHES_SPAN_NS)
		return false;
	count_switches(clocks);
	return clocks->switches > before + span / (NS_PER_SEC / MAX_SWITCHES_A_SECOND);
}

bool thread_clocks_are_due(const struct thread_clocks *clocks)
{
	return clock_ns(CLOCK_MONOTONIC) >= clocks->calm_since + clocks->patience_ns;
}
