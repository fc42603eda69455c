/* The entry points of the kernel side. */
#include <linux/bpf_perf_event.h>

#include "bpf/counts.h"
#include "bpf/mappings.h"
#include "bpf/uprobes.h"

#include <bpf/bpf_tracing.h>

#if defined(BASELINE) && !defined(WITH_SCRIPTS)
#include "bpf/entries.h"
#endif

/* The kernel lends the helpers that read memory only to programs that declare this. */
char LICENSE[] SEC("license") = "GPL";

static __always_inline __u64 current_cgroup(struct task_struct *task)
{
	if (config.v1_controller)
		return task_cgroup_pair(task);
	return config.cgroups ? bpf_get_current_cgroup_id() : 0;
}

static __always_inline void take_sample(void *ctx, struct task_struct *task, __u32 pid,
					__u32 sampler, __u64 weight, bool in_kernel)
{
	struct turn turn;

	if (!screen_admits(task) || !turn_begin(&turn, sampler))
		return;
	mappings_watch(task, pid);
	sample_begin(turn.scratch, task, pid, sampler, current_cgroup(task));
	/* Each CPU has an idle task, and they all have id 0. */
	if (!pid)
		turn.scratch->key.context += bpf_get_smp_processor_id();
	if (sample_stacks(ctx, turn.scratch, task, in_kernel ? ORIGIN_KERNEL : ORIGIN_USER, weight))
		count_sample(&turn, weight, config.timeline);
	else
		turn_lose_to_ring(&turn);
	turn_end(&turn);
}

/* An event that a task has inherited has the program of the original, but not its cookie. */
static __always_inline __u32 counter_sampler(struct bpf_perf_event_data *ctx)
{
#ifndef BASELINE
	if (config.inherited) {
		const struct perf_event *original =
			BPF_CORE_READ((struct bpf_perf_event_data_kern *)ctx, event, parent);

		if (original)
			return BPF_CORE_READ(original, bpf_cookie);
	}
#endif
	return bpf_get_attach_cookie(ctx);
}

/* Gives whether the tick is a sample. User space compares their count with the threads' time. */
static __always_inline bool count_thread_clock_tick(struct bpf_perf_event_data *ctx)
{
	struct cpu_state *cpu = array_at(&cpus, bpf_get_smp_processor_id());
	__u64 wanted = control.clocks;

	if (wanted != CLOCKS_ANY && (BPF_CORE_READ((struct bpf_perf_event_data_kern *)ctx, event,
						   cpu) < 0) != (wanted == CLOCKS_OF_THREADS))
		return false;
	if (cpu)
		cpu->hits[config.thread_clock % MAX_SAMPLERS]++;
	return true;
}

SEC("perf_event")
int on_sample(struct bpf_perf_event_data *ctx)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u32 pid = task_pid(task), sampler;

	if (!current_is_target(task, pid) || !current_is_sampled(task))
		return 0;
	HAND_OVER(ctx, next_sample, task, pid);
	sampler = counter_sampler(ctx);
	if (config.thread_clock < MAX_SAMPLERS && sampler == config.thread_clock &&
	    !count_thread_clock_tick(ctx))
		return 0;
	take_sample(ctx, task, pid, sampler, ctx->sample_period, !regs_in_user_mode(&ctx->regs));
	return 0;
}

/* Counts a hit of a tracepoint or a uprobe. Gives the weight if it is to be a sample, or else 0. */
static __always_inline __u64 hit_weight(__u64 sampler)
{
	struct cpu_state *cpu = array_at(&cpus, bpf_get_smp_processor_id());
	__u64 period = config.periods[sampler];

	if (period == 1)
		return 1;
	if (!cpu || ++cpu->hits[sampler] < period)
		return 0;
	cpu->hits[sampler] = 0;
	return period;
}

/* Returns 1 always: 0 would hide the hit from every other perf user of the tracepoint. */
SEC("tracepoint")
int on_tracepoint(void *ctx)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u32 pid = task_pid(task);
	__u64 sampler, weight;

	/* The profiler's own hits would wake it, and so cause more of themselves. */
	if (pid == self.pid || !current_is_target(task, pid) || !current_is_sampled(task))
		return 1;
	HAND_OVER(ctx, next_tracepoint, task, pid);
	sampler = bpf_get_attach_cookie(ctx) % MAX_SAMPLERS;
	weight = hit_weight(sampler);
	if (weight)
		take_sample(ctx, task, pid, sampler, weight, true);
	return 1;
}

/* The allocation sampler's probe has four arguments, which user/preload/protocol.h describes. */
SEC("uprobe")
int on_uprobe(struct pt_regs *ctx)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u64 cookie = bpf_get_attach_cookie(ctx), sampler = cookie % MAX_SAMPLERS, weight;
	__u32 pid = task_pid(task), only = cookie >> UPROBE_COOKIE_SHIFT;
	bool heap = sampler == config.heap_sampler;
	struct turn turn;

	/* The child of a vfork sets off its parent's uprobes too. */
	if (pid == self.pid || (only && only != pid) || !current_is_target(task, pid))
		return 0;
	if (heap && (__u32)PT_REGS_PARM1(ctx) != MESSAGE_WITH_STACK) {
		heap_forward(pid, PT_REGS_PARM1(ctx), PT_REGS_PARM2(ctx), PT_REGS_PARM3(ctx));
		return 0;
	}
	if (!current_is_sampled(task))
		return 0;
	HAND_OVER(ctx, next_uprobe, task, pid);
	weight = heap ? PT_REGS_PARM3(ctx) : hit_weight(sampler);
	if ((!heap && !weight) || !screen_admits(task) || !uprobe_turn_begin(&turn, sampler))
		return 0;
	mappings_watch(task, pid);
	sample_begin(turn.scratch, task, pid, sampler, current_cgroup(task));
	turn.scratch->sample.block = PT_REGS_PARM2(ctx);
	turn.scratch->sample.rate = PT_REGS_PARM4(ctx);
	if (sample_stacks(ctx, turn.scratch, task, ORIGIN_USER, weight))
		count_sample(&turn, weight, heap || config.timeline);
	else
		turn_lose_to_ring(&turn);
	turn_end(&turn);
	return 0;
}

static __always_inline bool wait_begin(struct scratch *scratch, struct task_struct *task,
				       __u64 flags)
{
	__u32 thread = KERNEL_READ(task, pid);
	struct wait *wait = &scratch->wait;

	wait->key = scratch->key;
	wait->start = scratch->record.header.time;
	wait->cpu_time = KERNEL_READ(task, se.sum_exec_runtime);
	wait->generation = scratch->record.header.generation;
	wait->cpu = bpf_get_smp_processor_id();
	return !bpf_map_update_elem(&waits, &thread, wait, flags);
}

/* A kernel thread that has work either runs or waits in a way that counts as load. */
static __always_inline bool is_out_of_work(struct task_struct *task, __u32 state)
{
	return KERNEL_READ(task, flags) & PF_KTHREAD && state &&
	       (state & (TASK_UNINTERRUPTIBLE | TASK_NOLOAD)) != TASK_UNINTERRUPTIBLE;
}

/* Counts the wait of a task, if it has one. Any time that it has run since is no part of that. */
static __always_inline void wait_end(struct task_struct *task)
{
	__u32 thread = KERNEL_READ(task, pid);
	const struct wait *wait;
	struct turn turn;
	__u64 waited;
	bool alone;

	wait = bpf_map_lookup_elem(&waits, &thread);
	if (!wait || !turn_begin(&turn, config.off_cpu_sampler))
		return;
	turn.scratch->key = wait->key;
	turn.scratch->sample_sent = false;
	waited = turn.scratch->record.header.time - wait->start -
		 (KERNEL_READ(task, se.sum_exec_runtime) - wait->cpu_time);
	/* User space may have reported a part of a wait that spans a drain, and must subtract it.
	 */
	alone = config.timeline || wait->generation != turn.scratch->record.header.generation;
	bpf_map_delete_elem(&waits, &thread);
	if ((__s64)waited >= (__s64)config.min_off_cpu_ns)
		count_sample(&turn, waited, alone);
	turn_end(&turn);
}

static __always_inline void switch_out(void *ctx, struct task_struct *task, bool preempted)
{
	__u32 pid = task_pid(task), state = preempted ? 0 : task_state(task);
	struct turn turn;

	if (!pid || pid == self.pid || !current_is_target(task, pid))
		return;
	/* Some kernels leave switches unreported, so the task's last wait may still be open. */
	wait_end(task);
	if (state & TASK_DEAD || is_out_of_work(task, state) || !current_is_sampled(task))
		return;
	if (!screen_admits(task) || !turn_begin(&turn, config.off_cpu_sampler))
		return;
	mappings_watch(task, pid);
	sample_begin(turn.scratch, task, pid, config.off_cpu_sampler, current_cgroup(task));
	turn.scratch->key.task_state = task_state_letter(state);
	if (!sample_stacks(ctx, turn.scratch, task, ORIGIN_SWITCH, 0))
		turn_lose_to_ring(&turn);
	else if (!wait_begin(turn.scratch, task, BPF_ANY))
		turn_lose(&turn, LOSS_MAP_FULL);
	turn_end(&turn);
}

static __always_inline void switch_in(struct task_struct *task)
{
	if (KERNEL_READ(task, pid) &&
	    (config.filter != FILTER_MEMBERS || is_member(task_pid(task))))
		wait_end(task);
}

SEC("tp_btf/sched_switch")
int on_switch(__u64 *ctx)
{
	struct task_struct *previous = (void *)ctx[1], *next = (void *)ctx[2];

	HAND_OVER(ctx, next_switch, previous, task_pid(previous));
	/* A task that has never run will start elsewhere. */
	if (!scheduler_address && next->nvcsw + next->nivcsw)
		scheduler_address = task_resume_address(next);
	switch_out(ctx, previous, ctx[0]);
	switch_in(next);
	return 0;
}

static __always_inline int lose_found_wait(enum loss_cause cause)
{
	count_loss(control.generation, config.off_cpu_sampler, cause);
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
	scratch->record.end = STACK_CONTINUES;
#ifdef BASELINE
	scratch->record.script_id = SCRIPT_ID_UNREAD;
	scratch->walk.wait_key = KERNEL_READ(task, pid);
#else
	script_stack_add(scratch, task, false, false);
#endif
	copy_choose(scratch, task, false);
	scratch->key.user_stack = stack_defer(scratch, task, false);
	if (scratch->key.user_stack || bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA))
		return scratch->key.user_stack;
	/* Even an empty ring is too small for this stack. */
	scratch->record.end = STACK_NO_RULE;
	user_stack_leaf(scratch);
	scratch->key.user_stack = stack_define(scratch, RECORD_USER_STACK, 0);
	return scratch->key.user_stack;
}

static __always_inline bool is_blocked_member(struct task_struct *task)
{
	__u32 pid = task_pid(task);

	return pid != self.pid && is_member(pid) && task_state(task) && !task_is_on_cpu(task) &&
	       task_has_user_code(task) && task_is_chosen(task) &&
	       (!config.some_cpus || cpu_is_chosen(KERNEL_READ(task, wake_cpu))) &&
	       (!config.screen || screen_verdict(task) == VERDICT_KEEP);
}

/* Begins the wait of a task that is blocked. Gives what find_waiting() does. */
static __always_inline int found_wait_begin(struct scratch *scratch, struct task_struct *task)
{
	__u64 switches = KERNEL_READ(task, nvcsw) + KERNEL_READ(task, nivcsw);
	__u32 pid = task_pid(task), thread = KERNEL_READ(task, pid), state = task_state(task);

	/* It may have woken up before its switches were counted. */
	if (!state || task_is_on_cpu(task))
		return 0;
	scratch->record.header.generation = control.generation;
	scratch->record.header.time = bpf_ktime_get_ns();
	sample_begin(scratch, task, pid, config.off_cpu_sampler, task_cgroup(task));
	scratch->key.task_state = task_state_letter(state);
	/* 1 asks to be called again for this task, once the ring has been read. */
	if (!blocked_stacks(scratch, task))
		return bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA)
			       ? 1
			       : lose_found_wait(LOSS_RING_FULL);
	if (!wait_begin(scratch, task, BPF_NOEXIST))
		return bpf_map_lookup_elem(&waits, &thread) ? 0 : lose_found_wait(LOSS_MAP_FULL);
	if (task_is_on_cpu(task) ||
	    switches != KERNEL_READ(task, nvcsw) + KERNEL_READ(task, nivcsw))
		bpf_map_delete_elem(&waits, &thread);
	return 0;
}

#ifndef BASELINE

/*
 * Runs once at the start, in each set of programs: a thread that is blocked by then may never pass
 * through on_switch.
 */
SEC("iter.s/task")
int find_waiting(struct bpf_iter__task *ctx)
{
	struct scratch *scratch = array_at(&scratches, config.spare_scratch);
	struct task_struct *task = ctx->task;

	if (!task || !scratch || !is_blocked_member(task) ||
	    task_runtime(task, task_pid(task)) != config.runtime)
		return 0;
	return found_wait_begin(scratch, task);
}

#elif !defined(WITH_SCRIPTS)

/* The same, but it cannot read the task's memory. So it has no use for a walker, and never sleeps.
 */
SEC("iter/task")
int find_waiting(struct bpf_iter__task *ctx)
{
	struct task_struct *task = ctx->task;
	struct turn turn;
	int again;

	if (!task || !is_blocked_member(task) || !turn_begin(&turn, config.off_cpu_sampler))
		return 0;
	again = found_wait_begin(turn.scratch, task);
	turn_end(&turn);
	return loop_result(again);
}

#endif

#ifndef WITH_SCRIPTS

/* Runs once at the start, so that the tasks that exist have verdicts before their first samples. */
SEC("iter/task")
int announce_tasks(struct bpf_iter__task *ctx)
{
	struct task_struct *task = ctx->task;

	if (task && is_member(task_pid(task)))
		screen_announce(task);
	return 0;
}

/*
 * A new process is a member if its parent is, whoever had its pid before. This program and the next
 * are no tp_btf, because libbpf would read all of the kernel's types to attach one.
 */
SEC("raw_tp/sched_process_fork")
int on_fork(__u64 *ctx)
{
	struct task_struct *parent = bpf_get_current_task_btf(), *child = (void *)ctx[1];
	__u32 pid = probed_tid(child), parent_pid = task_pid(parent);

	if (!pid || BPF_CORE_READ(child, pid) != BPF_CORE_READ(child, tgid))
		return 0;
	if (config.filter == FILTER_MEMBERS) {
		set_member(pid, is_member(parent_pid));
	} else if (config.filter != FILTER_THREADS && current_is_target(parent, parent_pid)) {
		set_member(parent_pid, true);
		set_member(pid, true);
	} else if (config.filter != FILTER_CGROUP) {
		set_member(pid, false);
	}
	return 0;
}

/* The kernel keeps a process's mappings in a maple tree, so each change writes to that tree. */
SEC("raw_tp/ma_write")
int on_mapping(__u64 *ctx)
{
	struct task_struct *task = bpf_get_current_task_btf();
	const struct ma_state *write = (const void *)ctx[1];
	struct mm_struct *mm = KERNEL_READ(task, mm);
	struct new_mapping mapping = { .area = (void *)ctx[3] };

	/* There is no area if the range is being unmapped. */
	if (!mm || !mapping.area || BPF_CORE_READ(write, tree) != &mm->mm_mt)
		return 0;
	mapping.start = BPF_CORE_READ(write, index);
	mapping.end = BPF_CORE_READ(write, last) + 1;
	mapping_written(ctx, task, &mapping);
	return 0;
}

/*
 * Before Linux 6.1 there is no such tracepoint, and three kprobes see the same changes. Each is on
 * a function that is called from another source file, so that no compiler has inlined it.
 */
SEC("kprobe/do_mmap")
int on_mmap(struct pt_regs *ctx)
{
	struct new_mapping mapping = {
		.flags = (PT_REGS_PARM4(ctx) & PROT_EXEC ? VM_EXEC : 0) |
			 (PT_REGS_PARM5(ctx) & MAP_SHARED ? VM_MAYSHARE : 0),
		.has_file = PT_REGS_PARM1(ctx),
	};

	mapping_written(ctx, bpf_get_current_task_btf(), &mapping);
	return 0;
}

/* mremap is about to move a part of an area. */
SEC("kprobe/copy_vma")
int on_move(struct pt_regs *ctx)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct new_mapping mapping = { .start = PT_REGS_PARM2(ctx),
				       .end = PT_REGS_PARM2(ctx) + PT_REGS_PARM3(ctx) };
	const struct vm_area_struct *area;

	bpf_probe_read_kernel(&area, sizeof(void *), (const void *)PT_REGS_PARM1(ctx));
	mapping.area = area;
	mapping.skipped_pages = PT_REGS_PARM4(ctx) - BPF_CORE_READ(area, vm_pgoff);
	mapping_written(ctx, task, &mapping);
	return 0;
}

/* When mremap makes an area grow where it is, it accounts for just the pages that it adds. */
SEC("kprobe/vm_stat_account")
int on_growth(struct pt_regs *ctx)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct new_mapping mapping = { .flags = VM_EXEC };
	struct memory_call call;

	if (!(PT_REGS_PARM2(ctx) & VM_EXEC))
		return 0;
	call = task_memory_call(task);
	mapping.start = call.start;
	mapping.end = call.start + whole_pages(call.new_size);
	if (call.name == CALL_MREMAP && !(call.flags & MREMAP_FIXED) && call.old_size &&
	    call.old_size < call.new_size &&
	    PT_REGS_PARM3(ctx) * config.page_bytes ==
		    whole_pages(call.new_size) - whole_pages(call.old_size))
		mapping_written(ctx, task, &mapping);
	return 0;
}

/* A kernel stack has 16 KB or more, and some kernels leave 16 bytes free at its top. */
static __always_inline bool find_stack_top(struct task_struct *task __attribute__((unused)))
{
#ifdef BASELINE
	for (__u64 i = 0; i < 8; i++) {
		self.stack_top = (16384 << i / 2) - i % 2 * 16;
		if (task_memory_call(task).flags == SELF_MARK)
			return true;
	}
	return false;
#else
	return true;
#endif
}

/* Never attached: the profiler runs it once, to learn how the kernel sees it. Gives 1 if it fails.
 */
SEC("raw_tp")
int find_self(void *ctx __attribute__((unused)))
{
	struct task_struct *task = bpf_get_current_task_btf();
	const struct pid *pid = BPF_CORE_READ(task, thread_pid);
	__u32 level = BPF_CORE_READ(pid, level);
	const struct upid *upid = pid_at_level(pid, level);

	self.pid_level = level;
	self.pid_namespace = (__u64)BPF_CORE_READ(upid, ns);
	self.exec_id = KERNEL_READ(task, self_exec_id);
	self.pid = task_pid(task);
	return !find_stack_top(task);
}

#endif
