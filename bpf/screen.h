/*
 * The screen keeps some of a target's tasks from being sampled. User space gives a verdict on each
 * cgroup, or on each command in it. A task that has no verdict is not sampled until it has one, so
 * nothing slips through while a container starts.
 */
#pragma once

#include "bpf/task.h"

#define ASKED_SLOTS 256
#define ASK_AGAIN_SHIFT 30 /* about a second, in nanoseconds */

/* Only user space writes it. */
HASH_MAP(verdicts, struct screen_key, __u32);
/* Hashes of recent questions with their times, so that a busy task does not flood the ring. */
ARRAY_MAP(asked, __u64, ASKED_SLOTS, 0);

#define CONTROLLER_INDEX(name)                                                                     \
	(bpf_core_enum_value_exists(enum cgroup_subsys_id, name)                                   \
		 ? bpf_core_enum_value(enum cgroup_subsys_id, name)                                \
		 : 0)

static __noinline __u64 task_cgroup_pair(struct task_struct *task)
{
	const struct css_set *set = BPF_CORE_READ(task, cgroups);
	const struct cgroup_subsys_state *state;
	__u64 index = config.v1_controller == V1_PIDS	  ? CONTROLLER_INDEX(pids_cgrp_id)
		      : config.v1_controller == V1_MEMORY ? CONTROLLER_INDEX(memory_cgrp_id)
							  : CONTROLLER_INDEX(cpuacct_cgrp_id);

	bpf_probe_read_kernel(&state, sizeof(void *),
			      (const void *)set + bpf_core_field_offset(struct css_set, subsys) +
				      index * sizeof(void *));
	return cgroup_pair(BPF_CORE_READ(set, dfl_cgrp, kn, id),
			   BPF_CORE_READ(state, cgroup, kn, id));
}

static __always_inline __u64 task_cgroup(struct task_struct *task)
{
	if (!config.cgroups)
		return 0;
	return config.v1_controller ? task_cgroup_pair(task)
				    : KERNEL_READ(task, cgroups, dfl_cgrp, kn, id);
}

/* Asks user space if there is no verdict yet. */
static __noinline enum screen_verdict screen_verdict(struct task_struct *task)
{
	struct screen_question question = { .header.type = RECORD_QUESTION };
	struct task_struct *leader = KERNEL_READ(task, group_leader);
	struct screen_key *key = &question.key;
	const __u32 *verdict;
	__u64 hash, *recent;

	key->cgroup = task_cgroup(task);
	verdict = bpf_map_lookup_elem(&verdicts, key);
	if (verdict && *verdict != VERDICT_BY_COMMAND)
		return *verdict;
	key->has_command = true;
	bpf_core_read(key->command, sizeof(key->command), &leader->comm);
	verdict = bpf_map_lookup_elem(&verdicts, key);
	if (verdict)
		return *verdict;

	question.header.time = bpf_ktime_get_ns();
	hash = hash_add(hash_add(key->cgroup, key->command[0]), key->command[1]);
	recent = array_at(&asked, hash % ASKED_SLOTS);
	hash ^= question.header.time >> ASK_AGAIN_SHIFT;
	if (!recent || *recent == hash)
		return VERDICT_UNDECIDED;
	question.start_time = KERNEL_READ(leader, start_time);
	question.pid = task_pid(task);
	question.tid = task_tid(task);
	if (!bpf_ringbuf_output(&ring, &question, sizeof(question), BPF_RB_FORCE_WAKEUP))
		*recent = hash;
	return VERDICT_UNDECIDED;
}

/* Gets a verdict ready before the task's first sample. */
static __always_inline void screen_announce(struct task_struct *task)
{
	if (config.screen)
		screen_verdict(task);
}

/* To be called once for each event that would be a sample. Counts those that are not. */
static __always_inline bool screen_admits(struct task_struct *task)
{
	enum screen_verdict verdict = config.screen ? screen_verdict(task) : VERDICT_KEEP;
	struct cpu_state *cpu;

	if (verdict == VERDICT_KEEP)
		return true;
	cpu = array_at(&cpus, bpf_get_smp_processor_id());
	if (cpu && control.generation)
		__sync_fetch_and_add(&cpu->skipped[bounded(verdict, SKIP_VERDICT_COUNT)], 1);
	return false;
}
