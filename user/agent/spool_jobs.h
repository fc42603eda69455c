/* Hands the spool's waiting windows to the exporters, and keeps how far each has come. */
#pragma once

#include "agent/progress.h"
#include "agent/spool.h"

/*
 * Says which exporters run, with a bit for each. Once they have all finished a window, its pprof
 * file is renamed to mark it as refused or pushed. Unless `keep` is set, a pushed one is removed
 * instead.
 */
void spool_set_exporters(struct spool *spool, u32 exporters, bool keep);

/* The windows that an exporter has not finished. */
struct spool_backlog {
	u64 windows;
	u64 held;   /* those of which only held parts are left; `windows` does not count them */
	u64 oldest; /* the wall-clock start of the oldest of either kind, or 0 */
};

struct spool_backlog spool_get_backlog(struct spool *spool, enum exporter exporter);

/* A window that an exporter is to push, and its own copy of how far it has come. */
struct spool_job {
	struct spool_name name;
	enum exporter exporter;
	struct progress progress;
};

struct spool_wish {
	enum exporter exporter;
	const u64 *busy; /* sequence numbers to pass over */
	size_t busy_count;
	/* Asks for a held window: the first after this sequence number, or else the oldest. */
	bool held;
	u64 after;
};

/*
 * Picks the oldest waiting window. One that keeps failing lets later windows go first. `job` must
 * be all zeroes, and the caller frees its progress.
 */
bool spool_next_job(struct spool *spool, const struct spool_wish *wish, struct spool_job *job);
/* Saves the job's progress, so that it outlasts a restart. */
void spool_note_progress(struct spool *spool, const struct spool_job *job);
void spool_note_failure(struct spool *spool, const struct spool_job *job);
/* Someone has taken the window's file away. */
void spool_note_missing(struct spool *spool, const struct spool_job *job);
