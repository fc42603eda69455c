/* What a spool knows of its folder. Only spool.c and spool_jobs.c use this, under the lock. */
#pragma once

#include <pthread.h>

#include "agent/progress.h"
#include "agent/spool_name.h"
#include "base/vec.h"

struct spool_file {
	struct spool_name name;
	enum spool_kind kind;
	u32 failures[EXPORTER_COUNT];
	u64 bytes;
	bool gone;
};

typedef VEC(struct spool_file) spool_files;

struct spool {
	pthread_mutex_t lock;
	char *path;
	int folder, state;
	u32 key;
	u64 next_sequence;
	spool_files files; /* sorted by sequence, then by kind */
	struct journal journal;
	u32 exporters;
	bool keep;
	u64 evicted, processed;
};

int spool_file_compare(const void *left, const void *right);

/*
 * Finds a window's perf.data, or for any other kind its pprof file, whether waiting, pushed or
 * refused.
 */
struct spool_file *spool_find(const struct spool *spool, u64 sequence, enum spool_kind kind);
/* `file` may be NULL. Gives whether there was a file to remove. */
bool spool_remove_file(struct spool *spool, struct spool_file *file);
/* Drops the journal's entries for windows that wait no longer. */
void spool_tidy_journal(struct spool *spool);
