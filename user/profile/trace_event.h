/*
 * A kernel trace event, as EVENT_TRACE carries it. The event's `tid` is the task that was running,
 * 0 being the idle task; its `pid` is that task's process, or 0 if unknown.
 */
#pragma once

#include "profile/event.h"

enum trace_field_kind {
	TRACE_SIGNED,
	TRACE_UNSIGNED,
	TRACE_TEXT, /* a string, or an array written out */
};

struct trace_field {
	const char *name;
	enum trace_field_kind kind;
	u64 number;	  /* sign-extended if signed */
	const char *text; /* "" for a number */
};

enum trace_kind {
	TRACE_OTHER,
	TRACE_SWITCH, /* sched:sched_switch */
	TRACE_WAKEUP, /* sched:sched_waking, sched_wakeup and sched_wakeup_new */
	TRACE_MARKER, /* ftrace:print */
	TRACE_GAP,    /* not an event: the CPU's buffer overran here */
};

struct trace_task {
	u32 pid, tid;
	const char *comm, *process; /* its name and its main thread's; "" if unknown */
	/*
	 * Whether it belongs to the target. Other tasks appear only in events that involve the
	 * target.
	 */
	bool traced;
};

struct trace_event {
	enum trace_kind kind;
	const char *group, *name;
	struct trace_task task;	 /* the task that was running */
	struct trace_task other; /* the task that is switched to, or woken */
	const struct trace_field *fields;
	size_t field_count;
	const char *text; /* the fields as the kernel would print them; NULL unless asked for */
	bool ticks;	  /* the time is in some other unit than nanoseconds */
	u64 lost;	  /* how many events a gap swallowed; 0 if unknown */
};

/* A field that the event lacks reads as 0 and "". */
const struct trace_field *trace_event_field(const struct trace_event *event, const char *name);
