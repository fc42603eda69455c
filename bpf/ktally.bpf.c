/* The entry points of the kernel side. */
#include <linux/bpf_perf_event.h>
#include <linux/mman.h>

#include "bpf/counts.h"

/* The kernel lends the helpers that read memory only to programs that declare this. */
char LICENSE[] SEC("license") = "GPL";

static __always_inline __u64 current_cgroup(void)
{
	return config.cgroups ? bpf_get_current_cgroup_id() : 0;
}

static __always_inline void take_sample(void *ctx, struct task_struct *task, __u32 pid,
					__u32 sampler, __u64 weight, bool in_kernel)
{
	struct turn turn;

	if (!turn_begin(&turn, sampler))
		return;
	sample_begin(turn.scratch, task, pid, sampler, current_cgroup());
	/* Each CPU has an idle task, and they all have id 0. */
	if (!pid)
		turn.scratch->key.context += bpf_get_smp_processor_id();
	if (sample_stacks(ctx, turn.scratch, task, in_kernel ? ORIGIN_KERNEL : ORIGIN_USER))
		count_sample(&turn, weight, config.timeline);
	else
		turn_lose(&turn, LOSS_RING_FULL);
	turn_end(&turn);
}

SEC("perf_event")
int on_sample(struct bpf_perf_event_data *ctx)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u32 pid = task_pid(task);

	if (current_is_target(task, pid))
		take_sample(ctx, task, pid, bpf_get_attach_cookie(ctx), ctx->sample_period,
			    !regs_in_user_mode(&ctx->regs));
	return 0;
}

/* Returns 1 always: 0 would hide the hit from every other perf user of the tracepoint. */
SEC("tracepoint")
int on_tracepoint(void *ctx)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u32 pid = task_pid(task);
	struct cpu_state *cpu;
	__u64 sampler, period;

	/* The profiler's own hits would wake it, and so cause more of themselves. */
	if (pid == self.pid || !current_is_target(task, pid))
		return 1;
	sampler = bpf_get_attach_cookie(ctx) % MAX_SAMPLERS;
	period = config.periods[sampler];
	cpu = array_at(&cpus, bpf_get_smp_processor_id());
	if (cpu && ++cpu->hits[sampler] >= period) {
		cpu->hits[sampler] = 0;
		take_sample(ctx, task, pid, sampler, period, true);
	}
	return 1;
}

static __always_inline bool wait_begin(const struct scratch *scratch, __u32 thread, __u64 flags)
{
	struct wait wait = {
		.key = scratch->key,
		.start = scratch->record.header.time,
		.generation = scratch->record.header.generation,
		.cpu = bpf_get_smp_processor_id(),
	};

	return !bpf_map_update_elem(&waits, &thread, &wait, flags);
}

/* A kernel thread that has work either runs or waits in a way that counts as load. */
static __always_inline bool is_out_of_work(struct task_struct *task, __u32 state)
{
	return task->flags & PF_KTHREAD && state &&
	       (state & (TASK_UNINTERRUPTIBLE | TASK_NOLOAD)) != TASK_UNINTERRUPTIBLE;
}

static __always_inline void switch_out(void *ctx, struct task_struct *task, bool preempted)
{
	__u32 pid = task_pid(task), state = preempted ? 0 : task->__state;
	struct turn turn;

	if (!pid || pid == self.pid || !current_is_target(task, pid) || state & TASK_DEAD ||
	    is_out_of_work(task, state))
		return;
	if (!turn_begin(&turn, config.off_cpu_sampler))
		return;
	sample_begin(turn.scratch, task, pid, config.off_cpu_sampler, current_cgroup());
	turn.scratch->key.task_state = task_state_letter(state);
	if (!sample_stacks(ctx, turn.scratch, task, ORIGIN_SWITCH))
		turn_lose(&turn, LOSS_RING_FULL);
	else if (!wait_begin(turn.scratch, task->pid, BPF_ANY))
		turn_lose(&turn, LOSS_MAP_FULL);
	turn_end(&turn);
}

static __always_inline void switch_in(struct task_struct *task)
{
	__u32 thread = task->pid;
	const struct wait *wait;
	struct turn turn;
	__u64 waited;
	bool alone;

	if (!thread || (config.filter == FILTER_MEMBERS && !is_member(task_pid(task))))
		return;
	wait = bpf_map_lookup_elem(&waits, &thread);
	if (!wait || !turn_begin(&turn, config.off_cpu_sampler))
		return;
	turn.scratch->key = wait->key;
	turn.scratch->new_stack = false;
	waited = turn.scratch->record.header.time - wait->start;
	/* User space may have reported a part of a wait that spans a drain, and must subtract it.
	 */
	alone = config.timeline || wait->generation != turn.scratch->record.header.generation;
	bpf_map_delete_elem(&waits, &thread);
	if ((__s64)waited >= (__s64)config.min_off_cpu_ns)
		count_sample(&turn, waited, alone);
	turn_end(&turn);
}

SEC("tp_btf/sched_switch")
int on_switch(__u64 *ctx)
{
	struct task_struct *next = (void *)ctx[2];

	/* A task that has never run will start elsewhere. */
	if (!scheduler_address && next->nvcsw + next->nivcsw)
		scheduler_address = task_resume_address(next);
	switch_out(ctx, (struct task_struct *)ctx[1], ctx[0]);
	switch_in(next);
	return 0;
}

static __always_inline int lose_found_wait(enum loss_cause cause)
{
	struct cpu_state *cpu = array_at(&cpus, bpf_get_smp_processor_id());

	if (cpu)
		count_loss(cpu, control.generation, config.off_cpu_sampler, cause);
	return 0;
}

/* Sets the key's stacks for a task that is blocked. Gives false if the ring is full. */
static __always_inline bool blocked_stacks(struct scratch *scratch, struct task_struct *task)
{
	long size = bpf_get_task_stack(task, scratch->frames, MAX_KERNEL_FRAMES * 8, 0);

	if (!kernel_stack_finish(scratch, size, ORIGIN_KERNEL))
		return false;
	if (!state_from_task(&scratch->walk.state, task) || !scratch->walk.state.pc)
		return true;
	user_stack_begin(scratch, task);
	scratch->key.user_stack = stack_defer(scratch, task, false);
	if (scratch->key.user_stack || bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA))
		return scratch->key.user_stack;
	/* Even an empty ring is too small for this stack. */
	scratch->record.end = STACK_NO_RULE;
	user_stack_leaf(scratch);
	scratch->key.user_stack = stack_define(scratch, RECORD_USER_STACK);
	return scratch->key.user_stack;
}

/* Runs once at the start: a thread that is blocked by then may never pass through on_switch. */
SEC("iter.s/task")
int find_waiting(struct bpf_iter__task *ctx)
{
	struct scratch *scratch = array_at(&scratches, config.spare_scratch);
	struct task_struct *task = ctx->task;
	__u32 pid, thread, state;
	__u64 switches;

	if (!task || !scratch)
		return 0;
	pid = task_pid(task);
	thread = task->pid;
	switches = task->nvcsw + task->nivcsw;
	state = task->__state;
	if (pid == self.pid || !is_member(pid) || !state || task_is_on_cpu(task) ||
	    !task_has_user_code(task))
		return 0;
	scratch->record.header.generation = control.generation;
	scratch->record.header.time = bpf_ktime_get_ns();
	sample_begin(scratch, task, pid, config.off_cpu_sampler,
		     config.cgroups ? task->cgroups->dfl_cgrp->kn->id : 0);
	scratch->key.task_state = task_state_letter(state);
	/* 1 asks to be called again for this task, once the ring has been read. */
	if (!blocked_stacks(scratch, task))
		return bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA)
			       ? 1
			       : lose_found_wait(LOSS_RING_FULL);
	if (!wait_begin(scratch, thread, BPF_NOEXIST))
		return bpf_map_lookup_elem(&waits, &thread) ? 0 : lose_found_wait(LOSS_MAP_FULL);
	if (task_is_on_cpu(task) || switches != task->nvcsw + task->nivcsw)
		bpf_map_delete_elem(&waits, &thread);
	return 0;
}

/* A new process is a target if its parent is, whoever had its pid before. */
SEC("tp_btf/sched_process_fork")
int on_fork(__u64 *ctx)
{
	struct task_struct *parent = (void *)ctx[0], *child = (void *)ctx[1];
	__u32 pid = task_pid(child);
	__u64 *word = array_at(&members, pid / 64), bit = 1ULL << pid % 64;

	if (!pid || !word || child->pid != child->tgid)
		return 0;
	if (is_member(task_pid(parent)))
		__sync_fetch_and_or(word, bit);
	else if (*word & bit)
		__sync_fetch_and_and(word, ~bit);
	return 0;
}

/*
 * dlclose and then dlopen can put other code of the same size at the same address. Loading starts
 * with a private mapping of a file, so that ends the epoch before any of the new code can run.
 */
SEC("tp_btf/vm_unmapped_area")
int on_mmap(__u64 *ctx __attribute__((unused)))
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u64 *remap_count;
	__u32 pid;

	if ((task_mmap_flags(task) & (MAP_TYPE | MAP_ANONYMOUS)) != MAP_PRIVATE)
		return 0;
	pid = task_pid(task);
	remap_count = array_at(&remaps, pid % REMAP_SLOTS);
	if (remap_count && current_is_target(task, pid))
		__sync_fetch_and_add(remap_count, 1);
	return 0;
}

/* Never attached: the profiler runs it once, to learn how the kernel sees it. */
SEC("raw_tp")
int find_self(void *ctx __attribute__((unused)))
{
	struct task_struct *task = bpf_get_current_task_btf();
	const struct pid *pid = BPF_CORE_READ(task, thread_pid);
	__u32 level = BPF_CORE_READ(pid, level);
	const struct upid *upid = pid_at_level(pid, level);

	self.pid_level = level;
	self.pid_namespace = (__u64)BPF_CORE_READ(upid, ns);
	self.exec_id = task->self_exec_id;
	self.pid = task_pid(task);
	return 0;
}
