/* Records a target's kernel events in an instance of its own, and turns them into EVENT_TRACE. */
#pragma once

#include "capture/target.h"
#include "profile/trace_event.h"

struct tracer;

struct tracer_options {
	const char *const *patterns; /* as for ktally_ftrace_match_events() */
	size_t pattern_count;
	u64 buffer_bytes;  /* for each CPU; 0 to follow their number */
	const char *clock; /* a name in trace_clock */
	bool describe;	   /* events get their text */
	const struct ktally_log *log;
};

struct tracer_stats {
	u64 events, switches; /* sent to the sink; the first counts both */
	u64 lost;	      /* by the kernel's statistics, once stopped */
	u64 buffer_bytes;
};

struct trace_clock {
	int id;	    /* its clockid_t, or -1 */
	bool ticks; /* it counts something other than nanoseconds */
};

struct trace_clock trace_clock_of(const char *name);

/* Sets all up, and records nothing yet. What `options` points to must outlive the tracer. */
int tracer_new(const struct tracer_options *options, struct tracer **tracer,
	       struct ktally_error *err);
/* Removes the instance. Accepts NULL. */
void tracer_free(struct tracer *tracer);

/* A descriptor of the instance's folder, whose trace_marker leads into this trace. */
int tracer_folder(const struct tracer *tracer);
struct trace_clock tracer_clock(const struct tracer *tracer);
int tracer_now(struct tracer *tracer, u64 *now, struct ktally_error *err);

/* Events carry the kernel's numbers for tasks, which in a PID namespace are not ours. */
bool tracer_in_namespace(const struct tracer *tracer);
/* Gives 0 for a task that is gone. */
int tracer_kernel_tid(struct tracer *tracer, u32 tid, u32 *kernel_tid, struct ktally_error *err);

struct tracer_output {
	void *context;
	int (*event)(void *context, struct event *event, struct ktally_error *err);
	/* Tells of each new task, whether or not its event was chosen. */
	int (*fork)(void *context, u32 parent_tid, u32 tid, struct ktally_error *err);
};

/* `target` must outlive the tracer. */
int tracer_start(struct tracer *tracer, const struct target *target,
		 const struct tracer_output *output, struct ktally_error *err);
/* Empties the kernel's buffers up to `now`, and follows the target. */
int tracer_collect(struct tracer *tracer, u64 now, struct ktally_error *err);
/* Sends the events collected so far, oldest first, up to `until`. */
int tracer_deliver(struct tracer *tracer, u64 until, struct ktally_error *err);
/* Stops recording, and collects the rest. */
int tracer_stop(struct tracer *tracer, struct ktally_error *err);

struct tracer_stats tracer_get_stats(const struct tracer *tracer);
