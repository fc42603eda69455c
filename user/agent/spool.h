/*
 * The spool is the destination folder. It holds numbered windows up to a limit, and other programs
 * may take them away.
 *
 * A window's files are named ktally-SEQUENCE-START-TAG plus a suffix. TAG is a checksum of the rest
 * of the name and of a key that is stored in the folder. The agent removes only files with the
 * right tag, so it never removes anyone else's.
 *
 * One thread writes windows, while others may use the calls for jobs.
 */
#pragma once

#include <limits.h>

#include "agent/progress.h"
#include "base/error.h"

struct spool;

enum spool_kind {
	SPOOL_WAITING, /* pprof that some exporter has yet to finish, or that none takes */
	SPOOL_PUSHED,
	SPOOL_REFUSED,
	SPOOL_PERF_DATA,
	SPOOL_KIND_COUNT,
};

struct spool_name {
	u64 sequence;
	u32 tag;
	char start[20];
};

struct spool_stats {
	u64 windows, waiting, bytes;
	u64 evicted;   /* windows removed to make room before anyone had taken them */
	u64 processed; /* windows removed because a consumer listed them as processed */
};

/* Makes the folder if need be. Fails with -EBUSY if another agent has it. */
int spool_open(const char *path, struct spool **spool, struct ktally_error *err);
void spool_free(struct spool *spool);

/* Switches to another folder, and leaves the files in the old one. A failure changes nothing. */
int spool_move(struct spool *spool, const char *path, struct ktally_error *err);

/* Call it before writing a window. It opens the folder again if that was removed or replaced. */
int spool_prepare(struct spool *spool, struct ktally_error *err);

/* The name for the next window, which starts at this wall-clock time. */
struct spool_name spool_next_name(struct spool *spool, u64 start_ns);
const char *spool_path(struct spool *spool, const struct spool_name *name, enum spool_kind kind,
		       char path[static PATH_MAX]);

/*
 * Reads the folder again and removes the windows that the file `processed_list` names. Then removes
 * the oldest windows until both limits are met, but never the newest.
 */
int spool_update(struct spool *spool, const char *processed_list, u64 max_windows, u64 max_bytes,
		 struct ktally_error *err);

struct spool_stats spool_get_stats(struct spool *spool);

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
