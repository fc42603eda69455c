/*
 * The destination folder: numbered windows, bounded, and shared with whoever takes them away.
 *
 * A window's files are named ktally-SEQUENCE-START-TAG and a suffix. The tag is a checksum of the
 * rest under a key that stays in the folder, and only a file whose tag fits is ever removed.
 * One thread writes windows; another may use the calls for delivery.
 */
#pragma once

#include <limits.h>

#include "base/error.h"

struct spool;

enum spool_kind {
	SPOOL_WAITING, /* pprof */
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
	u64 evicted;   /* windows removed for room, that nobody had taken */
	u64 processed; /* windows removed at the consumer's word */
};

/* Makes the folder if need be. Fails with -EBUSY if another agent has it. */
int spool_open(const char *path, struct spool **spool, struct ktally_error *err);
void spool_free(struct spool *spool);

/* Goes on in another folder, and leaves the old one's files. A failure changes nothing. */
int spool_move(struct spool *spool, const char *path, struct ktally_error *err);

/* Comes before writing a window. Takes the folder anew if it has been removed or replaced. */
int spool_prepare(struct spool *spool, struct ktally_error *err);

/* The name for the next window, which starts at this wall-clock time. */
struct spool_name spool_next_name(struct spool *spool, u64 start_ns);
const char *spool_path(struct spool *spool, const struct spool_name *name, enum spool_kind kind,
		       char path[static PATH_MAX]);

/*
 * Takes in the files that have appeared, removes the windows that `processed_list` names, then
 * the oldest until the bounds hold. The newest always stays.
 */
int spool_update(struct spool *spool, const char *processed_list, u64 max_windows, u64 max_bytes,
		 struct ktally_error *err);

struct spool_stats spool_get_stats(struct spool *spool);

/* Delivery. A window goes out in parts; the number that is done survives a restart. */
struct spool_job {
	struct spool_name name;
	u32 parts_done;
	bool refused; /* one of those parts was */
};

/* The oldest waiting window, unless it has failed far more often than a later one. */
bool spool_next_job(struct spool *spool, struct spool_job *job);
void spool_note_progress(struct spool *spool, const struct spool_job *job);
void spool_note_failure(struct spool *spool, const struct spool_job *job);
/* Renames the window's pprof as refused or pushed; a pushed one is removed unless `keep`. */
void spool_finish_job(struct spool *spool, const struct spool_job *job, bool keep);
