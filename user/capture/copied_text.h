/*
 * Some programs copy their code to memory with huge pages, and put the copy where the original
 * was. The kernel then no longer says which file that code is from. This module finds the file
 * among the neighbouring mappings, and gives it back to each page that has the file's very bytes.
 */
#pragma once

#include "capture/lookups.h"
#include "capture/procfs.h"

/* Starts as all zeroes but for the lookups. */
struct copied_text {
	struct lookups *lookups;
	u64 paid_until; /* the time at which the work so far will have been made up for */
};

/* Whether this is a kind of memory that programs copy their code to. */
bool mapping_may_be_copy(const struct mmap_event *mmap);

/*
 * If `copy` has code from a file, adds mappings to `pieces` that together take its place. Else adds
 * nothing. They describe the process as it is now, and their paths point into `listing` and `copy`.
 * Reads the listing first if it is empty. Gives 0 or -ENOMEM.
 */
int copied_text_split(struct copied_text *text, const struct mapper *mapper,
		      struct listing *listing, const struct mmap_event *copy, mmap_list *pieces);
