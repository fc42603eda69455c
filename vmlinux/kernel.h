/*
 * The kernel's types, cut down to the fields that the BPF programs read. libbpf finds each field's
 * real offset in the running kernel's BTF, so order and gaps mean nothing here.
 */
#pragma once

#include <linux/types.h>

#define PF_KTHREAD 0x00200000

#define TASK_UNINTERRUPTIBLE 0x002
#define TASK_STOPPED 0x004
#define TASK_TRACED 0x008
#define TASK_DEAD 0x080
#define TASK_NOLOAD 0x400

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct mm_struct {
	unsigned long exec_vm;
	unsigned long end_code;
	unsigned long start_stack;
};

struct pid_namespace;

struct upid {
	int nr;
	struct pid_namespace *ns;
};

struct pid {
	unsigned int level;
	struct upid numbers[1];
};

struct kernfs_node {
	__u64 id;
};

struct cgroup {
	struct kernfs_node *kn;
};

struct css_set {
	struct cgroup *dfl_cgrp;
};

struct thread_struct {
	unsigned long sp, fsbase; /* x86-64 */
};

/* x86-64: what thread.sp points at while a task is switched out. */
struct inactive_task_frame {
	unsigned long ret_addr;
};

struct task_struct {
	unsigned int __state;
	unsigned int flags;
	int on_cpu;
	int pid, tgid;
	struct mm_struct *mm;
	struct task_struct *group_leader;
	struct pid *thread_pid;
	struct css_set *cgroups;
	unsigned long nvcsw, nivcsw;
	__u64 start_time;
	__u64 self_exec_id;
	char comm[16];
	struct thread_struct thread;
};

struct bpf_iter_meta;

struct bpf_iter__task {
	struct bpf_iter_meta *meta;
	struct task_struct *task;
};

#pragma clang attribute pop
