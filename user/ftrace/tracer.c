#include "ftrace/tracer.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/intern.h"
#include "ftrace/decoder.h"
#include "ftrace/instance.h"
#include "ftrace/pid_filter.h"

#define MEBIBYTE (UINT64_C(1) << 20)
#define SCAN_INTERVAL_NS (100 * NS_PER_MS)
/* Among very many processes, the pause is this many times as long as a scan. */
#define SCAN_PAUSE_FACTOR 20
/* The bits of sched_switch's prev_state for X (dead) and Z (zombie). */
#define STATES_OF_THE_DEAD 0x30
#define COPY_MARKERS "copy_trace_marker"

/* A tag for the decoder holds one of these roles, and whether the event goes to the output. */
enum role {
	ROLE_NONE = 1,
	ROLE_SWITCH,
	ROLE_WAKEUP,
	ROLE_MARKER,
	ROLE_FORK,
	ROLE_RENAME,
};
#define SHOWN 0x100

static const struct {
	const char *event;
	enum role role;
	bool always; /* recorded even if the user did not choose it */
} roles[] = {
	{ "sched:sched_switch", ROLE_SWITCH, false },
	{ "sched:sched_waking", ROLE_WAKEUP, false },
	{ "sched:sched_wakeup", ROLE_WAKEUP, false },
	{ "sched:sched_wakeup_new", ROLE_WAKEUP, false },
	{ MARKER_EVENT, ROLE_MARKER, true },
	{ "task:task_newtask", ROLE_FORK, true },
	{ "task:task_rename", ROLE_RENAME, true },
};

struct tracer {
	struct tracer_options options;
	struct tracer_output output;
	struct ktally_ftrace *top;
	struct instance instance;
	struct pid_probe *probe;
	struct trace_reader *reader;
	struct trace_decoder *decoder;
	struct tasks tasks;
	struct pid_filter filter;
	struct intern events; /* as "GROUP:NAME"; the chosen ones come first */
	u32 chosen_count;
	struct trace_clock clock;
	bool recording, copies_markers, before_exec, resynced;
	u64 next_scan;
	int cpu_count;
	u32 *running; /* for each CPU, the traced task that it last switched to */
	struct tracer_stats stats;
};

struct trace_clock trace_clock_of(const char *name)
{
	static const struct {
		const char *name;
		int id;
	} in_nanoseconds[] = {
		{ "mono", CLOCK_MONOTONIC },
		{ "mono_raw", CLOCK_MONOTONIC_RAW },
		{ "boot", CLOCK_BOOTTIME },
		{ "tai", CLOCK_TAI },
		{ "local", -1 },
		{ "global", -1 },
		{ "perf", -1 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(in_nanoseconds); i++) {
		if (strcasecmp(name, in_nanoseconds[i].name) == 0)
			return (struct trace_clock){ .id = in_nanoseconds[i].id };
	}
	return (struct trace_clock){ .id = -1, .ticks = true };
}

static int add_event(struct tracer *tracer, const char *event, struct ktally_error *err)
{
	u32 id;

	return intern_add(&tracer->events, event, strlen(event), &id) < 0 ? error_no_memory(err)
									  : 0;
}

static int choose_events(struct tracer *tracer, struct ktally_error *err)
{
	int status = 0;
	u32 id;

	for (size_t i = 0; !status && i < tracer->options.pattern_count; i++) {
		char **events = NULL;

		status = ktally_ftrace_match_events(tracer->top, tracer->options.patterns[i],
						    &events, err);
		for (char **event = events; !status && *event; event++)
			status = add_event(tracer, *event, err);
		ktally_ftrace_free_list(events);
	}
	tracer->chosen_count = intern_count(&tracer->events);
	tracer->copies_markers =
		intern_find(&tracer->events, MARKER_EVENT, strlen(MARKER_EVENT), &id) &&
		ftrace_has_file(tracer->top, "options/" COPY_MARKERS);
	for (size_t i = 0; !status && i < ARRAY_SIZE(roles); i++) {
		if (roles[i].always)
			status = add_event(tracer, roles[i].event, err);
	}
	return status;
}

static int tag_of(const struct tracer *tracer, u32 id)
{
	enum role role = ROLE_NONE;

	for (size_t i = 0; i < ARRAY_SIZE(roles); i++) {
		if (strcmp(intern_data(&tracer->events, id), roles[i].event) == 0)
			role = roles[i].role;
	}
	return (int)role | (id < tracer->chosen_count || role == ROLE_MARKER ? SHOWN : 0);
}

static int learn_event(struct tracer *tracer, const char *group, const char *name, int tag,
		       struct ktally_error *err)
{
	return trace_decoder_add(tracer->decoder, tracer->instance.ftrace, group, name, tag, err);
}

static int enable_event(struct tracer *tracer, const char *group, const char *name, int tag,
			struct ktally_error *err)
{
	if ((tag & ~SHOWN) == ROLE_MARKER)
		return 0;
	return ktally_ftrace_enable_event(tracer->instance.ftrace, group, name, err);
}

static int for_each_event(struct tracer *tracer,
			  int (*visit)(struct tracer *tracer, const char *group, const char *name,
				       int tag, struct ktally_error *err),
			  struct ktally_error *err)
{
	int status = 0;

	for (u32 id = 0; !status && id < intern_count(&tracer->events); id++) {
		char *group = strdup(intern_data(&tracer->events, id)), *name = group;

		strsep(&name, ":");
		status = name ? visit(tracer, group, name, tag_of(tracer, id), err)
			      : error_no_memory(err);
		free(group);
	}
	return status;
}

static int set_up_buffers(struct tracer *tracer, struct ktally_error *err)
{
	struct ktally_ftrace *ftrace = tracer->instance.ftrace;
	int count = ktally_ftrace_cpu_count(ftrace, err), status;
	u64 bytes = tracer->options.buffer_bytes;

	if (count <= 0)
		return count;
	tracer->cpu_count = count;
	tracer->running = calloc((size_t)count, sizeof(*tracer->running));
	if (!tracer->running)
		return error_no_memory(err);
	if (!bytes)
		bytes = MAX_OF(MIN_OF(256 * MEBIBYTE / (u64)count, 8 * MEBIBYTE), MEBIBYTE);
	tracer->stats.buffer_bytes = bytes;
	tracer->clock = trace_clock_of(tracer->options.clock);
	status = ktally_ftrace_set_clock(ftrace, tracer->options.clock, err);
	status = status ?: ktally_ftrace_set_buffer_size(ftrace, bytes, err);
	return status ?: trace_reader_new(ftrace, &tracer->reader, err);
}

/* Checks that /proc belongs to our PID namespace: /proc/self must agree with getpid(). */
static int check_proc(struct ktally_error *err)
{
	char self[16] = "";

	if (readlink("/proc/self", self, sizeof(self) - 1) < 0)
		return error_errno(err, "tracing needs /proc: cannot read /proc/self");
	if (strtol(self, NULL, 10) != getpid())
		return error_set(err, -ESRCH,
				 "/proc belongs to another PID namespace; mount this one's there");
	return 0;
}

int tracer_new(const struct tracer_options *options, struct tracer **result,
	       struct ktally_error *err)
{
	struct tracer *tracer = calloc(1, sizeof(*tracer));
	int status;

	if (!tracer)
		return error_no_memory(err);
	tracer->options = *options;
	tracer->decoder = trace_decoder_new(options->describe);
	status = tracer->decoder ? check_proc(err) : error_no_memory(err);
	status = status ?: ktally_ftrace_open(NULL, &tracer->top, err);
	if (!status)
		instance_sweep(tracer->top, options->log);
	status = status ?: choose_events(tracer, err);
	status = status ?: instance_create(tracer->top, &tracer->instance, err);
	status = status ?: set_up_buffers(tracer, err);
	status = status ?: for_each_event(tracer, learn_event, err);
	status = status ?: pid_probe_new(tracer->top, options->log, &tracer->probe, err);
	if (status)
		tracer_free(tracer);
	else
		*result = tracer;
	return status;
}

void tracer_free(struct tracer *tracer)
{
	if (!tracer)
		return;
	if (tracer->recording && tracer->copies_markers)
		instance_set_option(&tracer->instance, COPY_MARKERS, false, NULL);
	trace_reader_free(tracer->reader);
	instance_remove(&tracer->instance, tracer->options.log);
	pid_probe_free(tracer->probe);
	ktally_ftrace_close(tracer->top);
	trace_decoder_free(tracer->decoder);
	pid_filter_free(&tracer->filter);
	tasks_free(&tracer->tasks);
	intern_free(&tracer->events);
	free(tracer->running);
	free(tracer);
}

int tracer_folder(const struct tracer *tracer)
{
	return tracer->instance.ftrace->folder;
}

struct trace_clock tracer_clock(const struct tracer *tracer)
{
	return tracer->clock;
}

int tracer_now(struct tracer *tracer, u64 *now, struct ktally_error *err)
{
	struct ktally_ftrace_cpu_stats stats = { 0 };
	int status = ktally_ftrace_read_cpu_stats(tracer->instance.ftrace, 0, &stats, err);

	*now = stats.now;
	return status;
}

bool tracer_in_namespace(const struct tracer *tracer)
{
	return tracer->probe;
}

int tracer_kernel_tid(struct tracer *tracer, u32 tid, u32 *kernel_tid, struct ktally_error *err)
{
	return pid_probe_ask(tracer->probe, tid, kernel_tid, err);
}

struct tracer_stats tracer_get_stats(const struct tracer *tracer)
{
	return tracer->stats;
}

/*
 * Starts recording once the filter has a task. An empty filter would let every task through, so the
 * trace of an empty cgroup waits for its first process.
 */
static int record_when_ready(struct tracer *tracer, struct ktally_error *err)
{
	int status;

	if (tracer->recording || !(tracer->filter.in_place || tracer->tasks.all_traced))
		return 0;
	tracer->recording = true;
	status = for_each_event(tracer, enable_event, err);
	status = status ?: ktally_ftrace_set_tracing(tracer->instance.ftrace, true, err);
	if (status || !tracer->copies_markers)
		return status;
	/*
	 * Writes to the top level's marker file fail while an instance that copies them is off. So
	 * ours must stay on, even if ktally is killed.
	 */
	status = instance_set_option(&tracer->instance, "disable_on_free", false, err);
	return status ?: instance_set_option(&tracer->instance, COPY_MARKERS, true, err);
}

int tracer_start(struct tracer *tracer, const struct target *target,
		 const struct tracer_output *output, struct ktally_error *err)
{
	int status = 0;

	tracer->output = *output;
	tracer->before_exec = target->kind == TARGET_COMMAND;
	tracer->tasks.all_traced = target->kind == TARGET_MACHINE;
	tracer->tasks.proc_agrees = !tracer->probe;
	tracer->filter = (struct pid_filter){
		.target = target,
		.ftrace = tracer->instance.ftrace,
		.probe = tracer->probe,
		.tasks = &tracer->tasks,
	};
	if (target->kind == TARGET_THREADS)
		status = instance_set_option(&tracer->instance, "event-fork", false, err);
	if (!status && (!tracer->tasks.all_traced || tracer->probe))
		status = pid_filter_scan(&tracer->filter, 0, err);
	/* The kernel has not followed the children that were forked during the first scan. */
	if (!status && target->descendants)
		status = pid_filter_scan(&tracer->filter, 0, err);
	if (!status && !tracer->filter.in_place && target->pid_count)
		return error_set(err, -ESRCH, "there is no process %u", target->pids[0]);
	return status ?: record_when_ready(tracer, err);
}

int tracer_collect(struct tracer *tracer, u64 now, struct ktally_error *err)
{
	int status = trace_reader_fill(tracer->reader, now, err);
	u64 spent;

	tracer->resynced = false;
	if (status || !pid_filter_needs_scans(&tracer->filter) ||
	    clock_ns(CLOCK_MONOTONIC) < tracer->next_scan)
		return status;
	spent = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	status = pid_filter_scan(&tracer->filter, now, err);
	spent = clock_ns(CLOCK_THREAD_CPUTIME_ID) - spent;
	tracer->next_scan =
		clock_ns(CLOCK_MONOTONIC) + MAX_OF(SCAN_INTERVAL_NS, SCAN_PAUSE_FACTOR * spent);
	/* The cgroup has been removed, which ends the run. */
	if (status == -ENOENT || status == -ENODEV)
		return 0;
	return status ?: record_when_ready(tracer, err);
}

static int count_losses(struct tracer *tracer, struct ktally_error *err)
{
	for (int cpu = 0; cpu < tracer->cpu_count; cpu++) {
		struct ktally_ftrace_cpu_stats stats;
		int status =
			ktally_ftrace_read_cpu_stats(tracer->instance.ftrace, cpu, &stats, err);

		if (status)
			return status;
		tracer->stats.lost += stats.overrun + stats.commit_overrun + stats.dropped_events;
	}
	return 0;
}

int tracer_stop(struct tracer *tracer, struct ktally_error *err)
{
	int status = 0;

	if (tracer->copies_markers)
		status = instance_set_option(&tracer->instance, COPY_MARKERS, false, err);
	status = status ?: ktally_ftrace_set_tracing(tracer->instance.ftrace, false, err);
	status = status ?: trace_reader_fill(tracer->reader, UINT64_MAX, err);
	return status ?: count_losses(tracer, err);
}

static int send_event(struct tracer *tracer, const struct raw_record *record,
		      struct trace_event *trace, struct ktally_error *err)
{
	struct event event = {
		.type = EVENT_TRACE,
		.pid = trace->task.pid,
		.tid = trace->task.tid,
		.cpu = record->cpu,
		.time = record->time,
		.trace = trace,
	};

	trace->ticks = tracer->clock.ticks;
	tracer->stats.events += trace->kind != TRACE_GAP;
	tracer->stats.switches += trace->kind == TRACE_SWITCH;
	return tracer->output.event(tracer->output.context, &event, err);
}

/* The lost events may include forks and the command's exec, so stop relying on seeing those. */
static int take_gap(struct tracer *tracer, const struct raw_record *record,
		    struct ktally_error *err)
{
	struct trace_event gap = {
		.kind = TRACE_GAP, .group = "", .name = "", .lost = record->lost
	};
	int status = tracer->resynced ? 0 : pid_filter_resync(&tracer->filter, err);

	tracer->resynced = true;
	tracer->before_exec = false;
	tracer->running[record->cpu] = 0;
	return status ?: send_event(tracer, record, &gap, err);
}

static int take_fork(struct tracer *tracer, const struct trace_event *trace,
		     struct ktally_error *err)
{
	u32 tid = (u32)trace_event_field(trace, "pid")->number;
	struct task *child = tasks_fork(&tracer->tasks, trace);
	int status = child ? 0 : error_no_memory(err);

	if (!status && tracer->filter.target->kind == TARGET_THREADS)
		child->traced = false;
	if (!status && child->pid == tid)
		status = pid_filter_note_fork(&tracer->filter, tid, err);
	return status ?: tracer->output.fork(tracer->output.context, trace->task.tid, tid, err);
}

/* Renames the task in `tid_field` to the text in `comm_field`. Returns its tid, or -ENOMEM. */
static s64 learn_name(struct tracer *tracer, const struct trace_event *trace, const char *tid_field,
		      const char *comm_field)
{
	const struct trace_field *field = trace_event_field(trace, tid_field);
	/* On some kernels task_rename has no pid field, and it means the current task. */
	u32 tid = *field->name ? (u32)field->number : trace->task.tid;
	struct task *task = tasks_get(&tracer->tasks, tid);

	if (!task)
		return -ENOMEM;
	if (tid)
		task_rename(task, trace_event_field(trace, comm_field)->text);
	return tid;
}

static int mark_traced(struct tracer *tracer, u32 tid, bool traced)
{
	struct task *task = tasks_get(&tracer->tasks, tid);

	if (task)
		task->traced = traced;
	return task ? 0 : -ENOMEM;
}

/* A child of a process with a matching name often takes another one long before the next scan. */
static void follow_name(struct tracer *tracer, u32 tid, u64 time)
{
	const struct name_pattern *pattern = tracer->filter.target->name;
	struct task *task = map_get(&tracer->tasks.by_tid, tid);

	if (pattern && task && task->pid == tid)
		task->left_at = name_pattern_matches(pattern, task->comm) ? 0 : time;
}

/* Updates the known tasks from the event, and fills in its kind and tasks. Returns 0 or -ENOMEM. */
static int identify(struct tracer *tracer, enum role role, u64 time, struct trace_event *trace)
{
	s64 other = 0;

	if (role == ROLE_SWITCH) {
		trace->kind = TRACE_SWITCH;
		other = learn_name(tracer, trace, "prev_pid", "prev_comm");
		if (other >= 0)
			other = learn_name(tracer, trace, "next_pid", "next_comm");
	} else if (role == ROLE_WAKEUP) {
		trace->kind = TRACE_WAKEUP;
		other = learn_name(tracer, trace, "pid", "comm");
	} else if (role == ROLE_MARKER) {
		trace->kind = TRACE_MARKER;
	} else if (role == ROLE_RENAME) {
		/*
		 * Every exec causes a rename. A thread that execs takes over the tid of the main
		 * thread, which was unmarked when it died, so mark it as traced again.
		 */
		s64 renamed = learn_name(tracer, trace, "pid", "newcomm");

		tracer->before_exec = false;
		if (renamed < 0 || mark_traced(tracer, trace->task.tid, true))
			return -ENOMEM;
		follow_name(tracer, (u32)renamed, time);
	}
	if (other < 0 || tasks_show(&tracer->tasks, time, &trace->task))
		return -ENOMEM;
	trace->other = (struct trace_task){ .tid = (u32)other, .comm = "", .process = "" };
	if (role != ROLE_SWITCH && role != ROLE_WAKEUP)
		return 0;
	return tasks_show(&tracer->tasks, time, &trace->other);
}

static int follow_switch(struct tracer *tracer, u32 cpu, struct trace_event *trace)
{
	/* If a task left the target while running, still show the switch that ends its slice. */
	trace->task.traced |= trace->task.tid && trace->task.tid == tracer->running[cpu];
	tracer->running[cpu] = trace->other.traced ? trace->other.tid : 0;
	/* The task has died, and the next one to get its tid is not part of the target. */
	if (trace_event_field(trace, "prev_state")->number & STATES_OF_THE_DEAD)
		return mark_traced(tracer, trace->task.tid, false);
	return 0;
}

/* The kernel has already filtered all events by task, except markers. */
static bool is_wanted(const struct tracer *tracer, u64 time, const struct trace_event *trace)
{
	if (tracer->before_exec && trace->kind == TRACE_OTHER)
		return false;
	if (trace->task.traced || trace->other.traced)
		return true;
	if (trace->kind == TRACE_MARKER)
		return !tracer->copies_markers;
	return !tasks_has_left(&tracer->tasks, trace->task.pid, time) &&
	       !tasks_has_left(&tracer->tasks, trace->other.pid, time);
}

static int take_record(struct tracer *tracer, const struct raw_record *record,
		       struct ktally_error *err)
{
	struct trace_event trace;
	int tag = trace_decoder_decode(tracer->decoder, record, &trace), status = 0;
	enum role role = tag & ~SHOWN;

	if (!tag)
		return 0;
	if (tag < 0 || identify(tracer, role, record->time, &trace) ||
	    (role == ROLE_SWITCH && follow_switch(tracer, record->cpu, &trace)))
		return error_no_memory(err);
	if (role == ROLE_FORK)
		status = take_fork(tracer, &trace, err);
	/* Other CPUs are recorded all the same, for the forks and names that they tell of. */
	if (!status && tag & SHOWN && cpu_list_has(tracer->filter.target->cpus, record->cpu) &&
	    is_wanted(tracer, record->time, &trace))
		status = send_event(tracer, record, &trace, err);
	return status;
}

int tracer_deliver(struct tracer *tracer, u64 until, struct ktally_error *err)
{
	struct raw_record record;
	int status = 0;

	while (!status && trace_reader_next(tracer->reader, until, &record)) {
		if (record.follows_gap)
			status = take_gap(tracer, &record, err);
		status = status ?: take_record(tracer, &record, err);
	}
	return status;
}
