/*
 * In the baseline build, events are attached to these small programs, which go on to the real ones
 * by a tail call. Without attach cookies, each sampler needs a program of its own to say which it
 * is. And on arm64 before Linux 6.0, only a program that calls no function may make a tail call.
 */
#pragma once

#include "bpf/interpreters.h"
#include "bpf/task.h"

_Static_assert(MAX_SAMPLERS == 8, "each sampler has its entries");

static __always_inline void enter(void *ctx, void *successors, __u32 sampler)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct stand_ins *own = array_at(&stand_ins, 0);
	__u32 pid = task_pid(task);

	if (!own || !current_is_target(task, pid))
		return;
	own->samplers[successors == &next_uprobe] = sampler;
	bpf_tail_call(ctx, successors, task_runtime(task, pid));
}

/* They return what on_sample(), on_uprobe() and on_tracepoint() do. */
#define ENTRIES(sampler)                                                                           \
	SEC("perf_event") int enter_sample_##sampler(void *ctx)                                    \
	{                                                                                          \
		enter(ctx, &next_sample, sampler);                                                 \
		return 0;                                                                          \
	}                                                                                          \
	SEC("uprobe") int enter_uprobe_##sampler(void *ctx)                                        \
	{                                                                                          \
		enter(ctx, &next_uprobe, sampler);                                                 \
		return 0;                                                                          \
	}                                                                                          \
	SEC("tracepoint") int enter_trace_##sampler(void *ctx)                                     \
	{                                                                                          \
		enter(ctx, &next_tracepoint, sampler);                                             \
		return 1;                                                                          \
	}

ENTRIES(0)
ENTRIES(1)
ENTRIES(2)
ENTRIES(3)
ENTRIES(4)
ENTRIES(5)
ENTRIES(6)
ENTRIES(7)

SEC("tp_btf/sched_switch")
int enter_switch(__u64 *ctx)
{
	struct task_struct *previous = (void *)ctx[1];

	bpf_tail_call(ctx, &next_switch,
		      control.walkers ? task_runtime(previous, task_pid(previous)) : 0);
	return 0;
}
