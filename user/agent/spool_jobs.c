#include "agent/spool_jobs.h"

#include <stdio.h>

#include "agent/spool_state.h"

#define FAILURES_PER_TURN 3

/* NULL if the file is not one that the exporter has yet to finish. */
static const struct progress *
spool_unfinished(const struct spool *spool, const struct spool_file *file, enum exporter exporter)
{
	static const struct progress not_begun;
	const struct progress *progress;

	if (file->kind != SPOOL_WAITING || file->gone || !(spool->exporters & 1U << exporter))
		return NULL;
	progress = journal_get(&spool->journal, exporter, file->name.sequence) ?: &not_begun;
	return progress->finished ? NULL : progress;
}

/* Renames or removes a waiting window, if all exporters have finished it. */
static bool spool_retire(struct spool *spool, struct spool_file *file)
{
	enum spool_kind kind = SPOOL_PUSHED;
	char from[SPOOL_NAME_SIZE], to[SPOOL_NAME_SIZE];

	if (!spool->exporters || file->kind != SPOOL_WAITING || file->gone)
		return false;
	for (enum exporter i = 0; i < EXPORTER_COUNT; i++) {
		const struct progress *progress =
			journal_get(&spool->journal, i, file->name.sequence);

		if (spool_unfinished(spool, file, i))
			return false;
		if (progress && progress->refused)
			kind = SPOOL_REFUSED;
	}
	if (kind == SPOOL_PUSHED && !spool->keep) {
		spool_remove_file(spool, file);
		return true;
	}
	file->gone = renameat(spool->folder, spool_name_text(&file->name, file->kind, from),
			      spool->folder, spool_name_text(&file->name, kind, to)) != 0;
	file->kind = kind;
	/* Someone may rename it back, and it must then be sent whole, also after a restart. */
	spool->journal.stale |= kind == SPOOL_REFUSED;
	return true;
}

void spool_set_exporters(struct spool *spool, u32 exporters, bool keep)
{
	pthread_mutex_lock(&spool->lock);
	spool->exporters = exporters;
	spool->keep = keep;
	vec_for_each(file, &spool->files)
		spool_retire(spool, file);
	spool_tidy_journal(spool);
	pthread_mutex_unlock(&spool->lock);
}

struct spool_backlog spool_get_backlog(struct spool *spool, enum exporter exporter)
{
	struct spool_backlog backlog = { 0 };

	pthread_mutex_lock(&spool->lock);
	vec_for_each(file, &spool->files) {
		const struct progress *progress = spool_unfinished(spool, file, exporter);

		if (!progress)
			continue;
		if (!backlog.oldest)
			backlog.oldest = spool_name_start_ns(&file->name);
		/* If all of a window is held, the exporter is making no headway. */
		if (progress->held && progress_has_any(progress))
			backlog.held++;
		else
			backlog.windows++;
	}
	pthread_mutex_unlock(&spool->lock);
	return backlog;
}

static bool is_busy(const struct spool_wish *wish, u64 sequence)
{
	for (size_t i = 0; i < wish->busy_count; i++) {
		if (wish->busy[i] == sequence)
			return true;
	}
	return false;
}

bool spool_next_job(struct spool *spool, const struct spool_wish *wish, struct spool_job *job)
{
	const struct progress *chosen = NULL;
	u32 fewest = UINT32_MAX;
	bool found;

	pthread_mutex_lock(&spool->lock);
	vec_for_each(file, &spool->files) {
		const struct progress *progress = spool_unfinished(spool, file, wish->exporter);
		u32 turns = wish->held ? file->name.sequence <= wish->after
				       : file->failures[wish->exporter] / FAILURES_PER_TURN;

		if (progress && progress->held == wish->held && turns < fewest &&
		    !is_busy(wish, file->name.sequence)) {
			fewest = turns;
			chosen = progress;
			job->name = file->name;
		}
	}
	job->exporter = wish->exporter;
	found = chosen && !progress_copy(&job->progress, chosen);
	pthread_mutex_unlock(&spool->lock);
	return found;
}

/* NULL if the window has been evicted meanwhile, or the spool has moved. */
static struct spool_file *spool_find_job(const struct spool *spool, const struct spool_job *job)
{
	struct spool_file *file = spool_find(spool, job->name.sequence, SPOOL_WAITING);

	return file && file->name.tag == job->name.tag ? file : NULL;
}

void spool_note_progress(struct spool *spool, const struct spool_job *job)
{
	struct spool_file *file;

	pthread_mutex_lock(&spool->lock);
	file = spool_find_job(spool, job);
	if (file) {
		journal_set(&spool->journal, job->exporter, job->name.sequence, &job->progress);
		if (spool_retire(spool, file))
			spool_tidy_journal(spool);
		else
			journal_save(&spool->journal, spool->folder, job->exporter,
				     job->name.sequence);
	}
	pthread_mutex_unlock(&spool->lock);
}

void spool_note_failure(struct spool *spool, const struct spool_job *job)
{
	struct spool_file *file;

	pthread_mutex_lock(&spool->lock);
	file = spool_find_job(spool, job);
	if (file)
		file->failures[job->exporter]++;
	pthread_mutex_unlock(&spool->lock);
}

void spool_note_missing(struct spool *spool, const struct spool_job *job)
{
	struct spool_file *file;

	pthread_mutex_lock(&spool->lock);
	file = spool_find_job(spool, job);
	if (file)
		file->gone = true;
	pthread_mutex_unlock(&spool->lock);
}
