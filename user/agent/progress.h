/*
 * How far each exporter has come with each window of the spool. It is kept in a file, the journal,
 * to which each change adds a line. While no window is partly sent, there is no such file.
 */
#pragma once

#include "agent/settings.h"
#include "base/map.h"
#include "base/vec.h"

/* Starts as all zeroes. */
struct progress {
	VEC(u8) done;  /* a bit for each part that is not to be sent again */
	bool refused;  /* some part is not known to have been stored */
	bool held;     /* only parts of services that are over their limit are left */
	bool finished; /* no part is left */
};

bool progress_has(const struct progress *progress, size_t part);
bool progress_has_any(const struct progress *progress);
/* These give 0 or -ENOMEM. */
int progress_reserve(struct progress *progress, size_t part_count);
int progress_copy(struct progress *to, const struct progress *from);
/* There must be room for the part. */
void progress_mark(struct progress *progress, size_t part);
void progress_free(struct progress *progress);

/* Starts as all zeroes. Its calls do not fail: what cannot be saved is tried again later. */
struct journal {
	struct map entries;
	size_t lines;
	bool stale; /* the file lacks something, misleads, or ends in half a line */
};

/* `folder` is always the spool's descriptor. */
void journal_load(struct journal *journal, int folder);
void journal_free(struct journal *journal);

/* NULL if the exporter has not begun with the window. */
const struct progress *journal_get(const struct journal *journal, enum exporter exporter,
				   u64 sequence);
/* Changes an entry in memory, and then in the file. */
void journal_set(struct journal *journal, enum exporter exporter, u64 sequence,
		 const struct progress *progress);
void journal_save(struct journal *journal, int folder, enum exporter exporter, u64 sequence);

/* Drops the entries of the windows for which `keep` is false, and keeps the file short. */
void journal_tidy(struct journal *journal, int folder, bool (*keep)(void *context, u64 sequence),
		  void *context);
