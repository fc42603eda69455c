/* Who a task is, and whether it is sampled. */
#pragma once

#include "bpf/compat.h"

static __always_inline const struct upid *pid_at_level(const struct pid *pid, __u32 level)
{
	return (const void *)pid + bpf_core_field_offset(struct pid, numbers) +
	       (__u64)level * bpf_core_type_size(struct upid);
}

/* The number that a struct pid has in the profiler's PID namespace, or 0. */
SUBPROGRAM_OR_INLINE __u32 pid_number(__u64 address)
{
	const struct pid *pid = (const void *)address;
	const struct upid *upid;

	if (BPF_CORE_READ(pid, level) < self.pid_level)
		return 0;
	upid = pid_at_level(pid, self.pid_level);
	return (__u64)BPF_CORE_READ(upid, ns) == self.pid_namespace ? BPF_CORE_READ(upid, nr) : 0;
}

/* task_tid() by the long way, which also suits a task that is a plain number to the verifier. */
static __always_inline __u32 probed_tid(struct task_struct *task)
{
	return pid_number((__u64)BPF_CORE_READ(task, thread_pid));
}

/* The thread's id in the profiler's PID namespace; 0 if it has none there. */
static __always_inline __u32 task_tid(struct task_struct *task)
{
	return self.pid_level ? probed_tid(task) : (__u32)KERNEL_READ(task, pid);
}

static __always_inline __u32 task_pid(struct task_struct *task)
{
	return self.pid_level ? probed_tid(KERNEL_READ(task, group_leader))
			      : (__u32)KERNEL_READ(task, tgid);
}

#ifdef BASELINE

/* Linux 5.10 cannot change one bit atomically, so each process has a byte. */
static __always_inline bool is_member(__u32 pid)
{
	const __u8 *bytes = array_at(&members, pid / 8);

	return bytes && bytes[bounded(pid, 8)];
}

static __always_inline void set_member(__u32 pid, bool member)
{
	__u8 *bytes = array_at(&members, pid / 8);

	if (bytes && bytes[bounded(pid, 8)] != member)
		bytes[bounded(pid, 8)] = member;
}

#else

static __always_inline bool is_member(__u32 pid)
{
	const __u64 *word = array_at(&members, pid / 64);

	return word && *word >> pid % 64 & 1;
}

/* Writes only if the bit changes, because all CPUs read these words. */
static __always_inline void set_member(__u32 pid, bool member)
{
	__u64 *word = array_at(&members, pid / 64), bit = 1ULL << pid % 64;

	if (!word)
		return;
	if (member && !(*word & bit))
		__sync_fetch_and_or(word, bit);
	else if (!member && *word & bit)
		__sync_fetch_and_and(word, ~bit);
}

#endif

/* Whether a process can enter and leave the target by changing its own name or user. */
static __always_inline bool target_is_by_trait(void)
{
	return config.filter == FILTER_NAME || config.filter == FILTER_USER;
}

/* Whether the task has a chosen id, or its process a chosen name, if the target goes by those. */
static __always_inline bool task_is_chosen(struct task_struct *task)
{
	union target_key choice = { .words = { 0, 0 } };

	if (config.filter == FILTER_THREADS) {
		choice.tid = task_tid(task);
	} else if (config.filter == FILTER_NAME) {
		const struct task_struct *leader = KERNEL_READ(task, group_leader);

		bpf_core_read_str(choice.name, sizeof(choice.name), &leader->comm);
	} else {
		return true;
	}
	return bpf_map_lookup_elem(&choices, &choice);
}

static __always_inline bool current_is_chosen(struct task_struct *task)
{
	if (config.filter == FILTER_USER)
		return (__u32)bpf_get_current_uid_gid() == config.uid;
	return task_is_chosen(task);
}

static __always_inline bool cpu_is_chosen(__u32 index)
{
	const struct cpu_state *cpu = array_at(&cpus, index);

	return cpu && !cpu->left_out;
}

/*
 * Whether the current process is followed: its mappings, its forks and its frees. One that has had
 * the target's name or user stays so, because it may get them back. A command is a member from its
 * fork on, but until its exec it still runs the profiler's code.
 */
static __always_inline bool current_is_target(struct task_struct *task, __u32 pid)
{
	if (config.filter == FILTER_MEMBERS || config.filter == FILTER_THREADS)
		return is_member(pid) && (pid != config.command_pid ||
					  KERNEL_READ(task, self_exec_id) != self.exec_id);
	if (target_is_by_trait())
		return pid && (is_member(pid) || current_is_chosen(task));
	if (config.filter == FILTER_CGROUP)
		return pid && bpf_current_task_under_cgroup(&target_cgroup, 0) == 1;
	return pid || (config.idle && !KERNEL_READ(task, pid));
}

/* Whether a thread of a process that is followed is to be sampled, here and now. */
static __always_inline bool current_is_sampled(struct task_struct *task)
{
	return (!config.some_cpus || cpu_is_chosen(bpf_get_smp_processor_id())) &&
	       current_is_chosen(task);
}

/* Kernel threads have no user code. Neither has a task late in exit, or halfway through exec. */
static __always_inline bool task_has_user_code(struct task_struct *task)
{
	return !(KERNEL_READ(task, flags) & PF_KTHREAD) && KERNEL_READ(task, mm) &&
	       KERNEL_READ(task, mm, end_code);
}

static __always_inline __u32 task_state(struct task_struct *task)
{
	if (!bpf_core_field_exists(task->__state))
		return BPF_CORE_READ((struct task_struct___before_5_14 *)task, state);
	return KERNEL_READ(task, __state);
}

/* The field's size differs between kernels. */
static __always_inline bool task_is_on_cpu(struct task_struct *task)
{
	return BPF_CORE_READ_BITFIELD_PROBED(task, on_cpu);
}

/* Changes when the process calls exec, and when its pid is given to another. */
static __always_inline __u64 task_identity(struct task_struct *task)
{
	return hash_add(KERNEL_READ(task, group_leader, start_time), KERNEL_READ(task, self_exec_id)
									     << 48);
}

/* Changes whenever an address may have come to mean other code. */
static __always_inline __u64 task_epoch(struct task_struct *task, __u32 pid, __u64 identity)
{
	const __u64 *remap_time = array_at(&remaps, pid % REMAP_SLOTS);
	__u64 hash = hash_add(control.seed + pid, identity);

	return hash_add(hash_add(hash, KERNEL_READ(task, mm, exec_vm)),
			remap_time ? *remap_time : 0);
}

/* Keeps a thread's samples from before and after an exec or a renaming in separate counts. */
static __always_inline __u64 task_context(struct task_struct *task, __u64 identity)
{
	__u64 name[2];

#ifdef BASELINE
	bpf_core_read(name, sizeof(name), &task->comm);
#else
	name[0] = ((const __u64 *)task->comm)[0];
	name[1] = ((const __u64 *)task->comm)[1];
#endif
	return hash_add(hash_add(identity, name[0]), name[1]);
}

/* The letter that ps shows for a state. A task that was preempted has state 0, and so 'R'. */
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
