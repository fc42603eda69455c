/*
 * The spool is the destination folder. It holds numbered windows up to a limit, and other programs
 * may take them away.
 *
 * One thread writes windows, while others may use the calls in spool_jobs.h.
 */
#pragma once

#include <limits.h>

#include "agent/spool_name.h"
#include "base/error.h"

struct spool;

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
