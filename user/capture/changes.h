/*
 * Working out the mappings that bring a tracked process up to date, where perf has sent no record.
 * The functions add to a list, whose paths point into the process, and give 0 or -ENOMEM.
 */
#pragma once

#include "capture/procfs.h"
#include "process/tracker.h"

/*
 * The event stream cannot unmap anything. A range whose code is not known gets a mapping without
 * names instead, so that it does not keep the names of what was there before.
 */
struct mmap_event unknown_code(u64 start, u64 end);
/* Whether there is a mapping, and it is not one of those. */
bool mapping_is_known(const struct mapping *mapping);

/* Whether the process has this file, at this offset, throughout the range already. */
bool process_has_mapping(const struct process *process, const struct mmap_event *mmap);
/* Whether any file's code lies in the range. */
bool process_has_file_in(const struct process *process, u64 start, u64 end);

/* Makes the code of files in the range unknown, but only mappings with a serial above `after`. */
int changes_forget(const struct process *process, u64 start, u64 end, u64 after,
		   mmap_list *changes);
/* Makes the code of files unknown wherever `present`, which is sorted, has no code. */
int changes_forget_absent(const struct process *process, const mmap_list *present,
			  mmap_list *changes);

/* Follows a call of mremap. Clears `complete` if some of the moved code is not known. */
int changes_follow_remap(const struct process *process, const struct remap_event *remap,
			 mmap_list *changes, bool *complete);
