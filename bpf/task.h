/* Who a task is, and whether it is sampled. */
#pragma once

#include "bpf/maps.h"

static __always_inline const struct upid *pid_at_level(const struct pid *pid, __u32 level)
{
	return (const void *)pid + bpf_core_field_offset(struct pid, numbers) +
	       (__u64)level * bpf_core_type_size(struct upid);
}

/* The thread's id in the profiler's PID namespace; 0 if it has none there. */
static __always_inline __u32 task_tid(struct task_struct *task)
{
	const struct upid *upid;
	const struct pid *pid;

	if (!self.pid_level)
		return task->pid;
	pid = BPF_CORE_READ(task, thread_pid);
	if (BPF_CORE_READ(pid, level) < self.pid_level)
		return 0;
	upid = pid_at_level(pid, self.pid_level);
	return (__u64)BPF_CORE_READ(upid, ns) == self.pid_namespace ? BPF_CORE_READ(upid, nr) : 0;
}

static __always_inline __u32 task_pid(struct task_struct *task)
{
	return self.pid_level ? task_tid(task->group_leader) : (__u32)task->tgid;
}

static __always_inline bool is_member(__u32 pid)
{
	const __u64 *word = array_at(&members, pid / 64);

	return word && *word >> pid % 64 & 1;
}

static __always_inline bool current_is_target(struct task_struct *task, __u32 pid)
{
	if (config.filter == FILTER_MEMBERS)
		return is_member(pid) &&
		       (pid != config.command_pid || task->self_exec_id != self.exec_id);
	if (config.filter == FILTER_CGROUP)
		return pid && bpf_current_task_under_cgroup(&target_cgroup, 0) == 1;
	return pid || (config.idle && !task->pid);
}

/* Kernel threads have no user side; nor has a task late in exit, or halfway through exec. */
static __always_inline bool task_has_user_code(struct task_struct *task)
{
	return !(task->flags & PF_KTHREAD) && task->mm && task->mm->end_code;
}

/* The field's size differs between kernels. */
static __always_inline bool task_is_on_cpu(struct task_struct *task)
{
	return BPF_CORE_READ_BITFIELD_PROBED(task, on_cpu);
}

static __always_inline __u64 task_identity(struct task_struct *task)
{
	return hash_add(task->group_leader->start_time, task->self_exec_id << 48);
}

static __always_inline __u64 task_epoch(struct task_struct *task, __u32 pid, __u64 identity)
{
	const __u64 *remap_count = array_at(&remaps, pid % REMAP_SLOTS);
	__u64 hash = hash_add(control.seed + pid, identity);

	return hash_add(hash_add(hash, task->mm->exec_vm), remap_count ? *remap_count : 0);
}

static __always_inline __u64 task_context(struct task_struct *task, __u64 identity)
{
	__u64 name[2];

	bpf_core_read(name, sizeof(name), &task->comm);
	return hash_add(hash_add(identity, name[0]), name[1]);
}

/* The letters of ps. A task that was preempted is 'R', whatever it was about to do. */
static __always_inline __u8 task_state_letter(__u32 state)
{
	if (state & TASK_NOLOAD)
		return 'I';
	if (state & TASK_UNINTERRUPTIBLE)
		return 'D';
	if (state & (TASK_STOPPED | TASK_TRACED))
		return 'T';
	return state ? 'S' : 'R';
}
