/*
 * Watching processes change their mappings. A change that may put other code at an address ends
 * the process's epoch at once. If perf has no record for the change, user space gets a notice.
 */
#pragma once

#include <linux/mman.h>

#include "bpf/arch/native.h"
#include "bpf/screen.h"

#define MINOR_BITS 20 /* of a device number inside the kernel */

/* A range that the kernel is mapping. */
struct new_mapping {
	__u64 start, end;
	const struct vm_area_struct *area; /* NULL if it does not exist yet */
	__u64 skipped_pages;		   /* of the area's part of its file, before the range's */
	__u32 flags;			   /* these two stand in for a missing area's */
	bool has_file;
};

static __always_inline __u64 mapping_flags(const struct new_mapping *mapping)
{
	const struct vm_area_struct *area = mapping->area;

	return area ? BPF_CORE_READ(area, vm_flags) : mapping->flags;
}

static __always_inline bool mapping_has_file(const struct new_mapping *mapping)
{
	const struct vm_area_struct *area = mapping->area;

	return area ? !!BPF_CORE_READ(area, vm_file) : mapping->has_file;
}

static __always_inline void epoch_end(__u32 pid)
{
	__u64 *remap_time = array_at(&remaps, pid % REMAP_SLOTS);

	if (remap_time)
		*remap_time = bpf_ktime_get_ns();
}

static __always_inline void notice_send(void *ctx, struct task_struct *task, struct notice *notice)
{
	notice->pid = task_pid(task);
	notice->tid = task_tid(task);
	bpf_perf_event_output(ctx, &sideband, BPF_F_CURRENT_CPU, notice, sizeof(*notice));
}

/*
 * perf reports only what happens inside a target cgroup. For such a target, a process is a member
 * while user space relies on its mappings, and must be told if they change outside.
 */
static __always_inline void cgroup_watch(__u32 pid, __u64 code_size)
{
	__u64 *noted = array_at(&code_sizes, pid % CODE_SIZE_SLOTS);

	set_member(pid, true);
	if (noted && *noted != code_size)
		*noted = code_size;
}

/* To be called for each sample. */
static __always_inline void mappings_watch(struct task_struct *task, __u32 pid)
{
	if (config.filter == FILTER_CGROUP)
		cgroup_watch(pid, KERNEL_READ(task, mm, exec_vm));
	else if (target_is_by_trait())
		set_member(pid, true);
}

/*
 * Memory that is not executable counts if it may lie where code was, because mprotect can later
 * make it executable without writing to the tree.
 */
static __always_inline void written_outside(void *ctx, struct task_struct *task, __u32 pid,
					    bool executable)
{
	const __u64 *noted = array_at(&code_sizes, pid % CODE_SIZE_SLOTS);
	struct notice notice = { .type = NOTICE_UNSEEN };
	struct memory_call call = task_memory_call(task);
	bool overwrites = (call.name == CALL_MMAP && call.flags & MAP_FIXED) ||
			  (call.name == CALL_MREMAP && call.flags & MREMAP_FIXED);

	if (!executable && !overwrites && noted && *noted == KERNEL_READ(task, mm, exec_vm))
		return;
	/* One notice is enough, until the process is back or user space has read it again. */
	set_member(pid, false);
	notice_send(ctx, task, &notice);
	epoch_end(pid);
}

static __always_inline __u64 whole_pages(__u64 bytes)
{
	return (bytes + config.page_bytes - 1) & -config.page_bytes;
}

static __always_inline void notice_set_file(struct notice *notice,
					    const struct new_mapping *mapping)
{
	const struct vm_area_struct *area = mapping->area;
	const struct inode *inode = BPF_CORE_READ(area, vm_file, f_inode);
	__u32 device = BPF_CORE_READ(inode, i_sb, s_dev);

	notice->inode = BPF_CORE_READ(inode, i_ino);
	notice->offset =
		(BPF_CORE_READ(area, vm_pgoff) + mapping->skipped_pages) * config.page_bytes;
	notice->major = device >> MINOR_BITS;
	notice->minor = device & ((1 << MINOR_BITS) - 1);
}

/* One call writes to the tree several times, because it also splits the mappings that it cuts. */
static __always_inline void remap_report(void *ctx, struct task_struct *task,
					 const struct memory_call *call,
					 const struct new_mapping *mapping)
{
	struct notice notice = {
		.type = NOTICE_REMAP,
		.old_start = call->start,
		.old_size = whole_pages(call->old_size),
		.new_size = whole_pages(call->new_size),
		.start = mapping->start,
		.end = mapping->end,
	};

	if (call->flags & MREMAP_FIXED) {
		if (notice.end <= call->new_start ||
		    notice.start >= call->new_start + notice.new_size)
			return;
		notice.fixed = true;
		notice.start = call->new_start;
		notice.end = call->new_start + notice.new_size;
	} else if (notice.new_size <= notice.old_size && !(call->flags & MREMAP_DONTUNMAP)) {
		return;
	}
	if (call->flags & MREMAP_DONTUNMAP)
		notice.keeps_source = true;
	/* When Linux 6.1 joins two mappings, it writes to the tree before it corrects the offset.
	 */
	if (mapping->area && mapping->start == notice.start &&
	    mapping->end == notice.start + notice.new_size)
		notice_set_file(&notice, mapping);
	notice_send(ctx, task, &notice);
}

static __always_inline void mapping_written(void *ctx, struct task_struct *task,
					    const struct new_mapping *mapping)
{
	__u32 pid = task_pid(task);
	struct memory_call call;
	__u64 flags;

	if (!pid)
		return;
	if (!current_is_target(task, pid)) {
		if (config.filter == FILTER_CGROUP && is_member(pid))
			written_outside(ctx, task, pid, mapping_flags(mapping) & VM_EXEC);
		return;
	}
	call = task_memory_call(task);
	flags = mapping_flags(mapping);
	if (!(flags & VM_EXEC)) {
		/* Some loaders map a file first, and make it executable afterwards. */
		if (call.name == CALL_MMAP && !(flags & VM_MAYSHARE) && mapping_has_file(mapping))
			epoch_end(pid);
		return;
	}
	if (config.filter == FILTER_CGROUP)
		cgroup_watch(pid, 0);
	else if (target_is_by_trait())
		set_member(pid, true);
	screen_announce(task);
	if (call.name == CALL_MREMAP)
		remap_report(ctx, task, &call, mapping);
	/* Compilers switch pages between writable and executable all the time. Nothing moves. */
	if (call.name != CALL_MPROTECT)
		epoch_end(pid);
}
