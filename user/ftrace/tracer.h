/* Records a target's kernel events in an ftrace instance, and sends them on as EVENT_TRACE. */
#pragma once

#include "capture/target.h"
#include "profile/trace_event.h"

struct tracer;

struct tracer_options {
	const char *const *patterns; /* as for ktally_ftrace_match_events() */
	size_t pattern_count;
	u64 buffer_bytes;  /* for each CPU; 0 picks a size by the number of CPUs */
	const char *clock; /* a name in trace_clock */
	bool describe;	   /* also format each event as text */
	const struct ktally_log *log;
};

struct tracer_stats {
	u64 events, switches; /* sent to the sink; `events` includes the switches */
	u64 lost;	      /* from the kernel's statistics; set by tracer_stop() */
	u64 buffer_bytes;
};

struct trace_clock {
	int id;	    /* its clockid_t, or -1 */
	bool ticks; /* it counts something other than nanoseconds */
};

struct trace_clock trace_clock_of(const char *name);

/*
 * Prepares everything, but records nothing yet. What `options` points to must outlive the tracer.
 */
int tracer_new(const struct tracer_options *options, struct tracer **tracer,
	       struct ktally_error *err);
/* Removes the instance. Accepts NULL. */
void tracer_free(struct tracer *tracer);

/* A descriptor of the instance's folder. Writes to the trace_marker there appear in this trace. */
int tracer_folder(const struct tracer *tracer);
struct trace_clock tracer_clock(const struct tracer *tracer);
int tracer_now(struct tracer *tracer, u64 *now, struct ktally_error *err);

/*
 * Whether we are inside a PID namespace. Events have the kernel's tids, which then differ from
 * ours.
 */
bool tracer_in_namespace(const struct tracer *tracer);
/* Translates one of our tids to the kernel's, or to 0 if the task is gone. */
int tracer_kernel_tid(struct tracer *tracer, u32 tid, u32 *kernel_tid, struct ktally_error *err);

struct tracer_output {
	void *context;
	int (*event)(void *context, struct event *event, struct ktally_error *err);
	/* Called for each new task, even if the user did not choose the fork event. */
	int (*fork)(void *context, u32 parent_tid, u32 tid, struct ktally_error *err);
};

/* `target` must outlive the tracer. */
int tracer_start(struct tracer *tracer, const struct target *target,
		 const struct tracer_output *output, struct ktally_error *err);
/* Reads the kernel's buffers up to `now`, and looks for changes in the target. */
int tracer_collect(struct tracer *tracer, u64 now, struct ktally_error *err);
/* Sends the events collected so far, oldest first, up to `until`. */
int tracer_deliver(struct tracer *tracer, u64 until, struct ktally_error *err);
/* Stops recording, and collects the rest. */
int tracer_stop(struct tracer *tracer, struct ktally_error *err);

struct tracer_stats tracer_get_stats(const struct tracer *tracer);
