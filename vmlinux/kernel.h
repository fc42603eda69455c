/*
 * The kernel's types, cut down to the fields that the BPF programs read. libbpf finds each field's
 * real offset in the running kernel's BTF, so order and gaps mean nothing here.
 */
#pragma once

#include <linux/types.h>

#define PF_KTHREAD 0x00200000

#define VM_EXEC 0x4
#define VM_MAYSHARE 0x80

#define TASK_UNINTERRUPTIBLE 0x002
#define TASK_STOPPED 0x004
#define TASK_TRACED 0x008
#define TASK_DEAD 0x080
#define TASK_NOLOAD 0x400

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct super_block {
	__u32 s_dev;
};

struct inode {
	struct super_block *i_sb;
	unsigned long i_ino;
	long long i_size;
};

struct file {
	struct inode *f_inode;
};

struct maple_tree {
	unsigned int ma_flags;
};

struct ma_state {
	struct maple_tree *tree;
	unsigned long index, last;
};

struct vm_area_struct {
	unsigned long vm_flags, vm_pgoff;
	struct file *vm_file;
};

struct mm_struct {
	struct maple_tree mm_mt;
	struct file *exe_file;
	unsigned long exec_vm;
	unsigned long start_code, end_code;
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

struct cgroup_subsys_state {
	struct cgroup *cgroup;
};

enum cgroup_subsys_id {
	cpuacct_cgrp_id,
	memory_cgrp_id,
	pids_cgrp_id,
};

struct css_set {
	struct cgroup_subsys_state *subsys[1];
	struct cgroup *dfl_cgrp;
};

struct sched_entity {
	__u64 sum_exec_runtime;
};

struct task_struct {
	unsigned int __state;
	void *stack;
	unsigned int flags;
	int on_cpu, wake_cpu;
	struct sched_entity se;
	int pid, tgid;
	struct mm_struct *mm;
	struct task_struct *real_parent, *group_leader;
	struct pid *thread_pid;
	struct css_set *cgroups;
	unsigned long nvcsw, nivcsw;
	__u64 start_time;
	__u64 self_exec_id;
	char comm[16];
	unsigned long sas_ss_sp, sas_ss_size;
	void *robust_list;
};

/* libbpf ignores what follows "___". */
struct task_struct___before_5_14 {
	long state;
};

struct futex_sched_data {
	void *robust_list;
};

struct task_struct___with_futex_data {
	struct futex_sched_data futex;
};

struct perf_event {
	struct perf_event *parent;
	int cpu;
	__u64 bpf_cookie;
};

struct bpf_perf_event_data_kern {
	struct perf_event *event;
};

struct bpf_iter_meta;

struct bpf_iter__task {
	struct bpf_iter_meta *meta;
	struct task_struct *task;
};

#pragma clang attribute pop
