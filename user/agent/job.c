#include "agent/job.h"

#include <stdio.h>

#include "base/clock.h"
#include "base/input.h"
#include "formats/pprof.h"

static int read_window(struct spool *spool, const struct spool_name *name, struct profile **window,
		       struct ktally_error *err)
{
	struct input *input = NULL;
	char path[PATH_MAX];
	int ret = input_open(spool_path(spool, name, SPOOL_WAITING, path), &input, err);

	if (!ret)
		ret = pprof_read(input, window, err);
	input_free(input);
	return ret;
}

static int compare_ranks(const void *left, const void *right, void *isolation)
{
	const struct part *a = *(const struct part *const *)left;
	const struct part *b = *(const struct part *const *)right;
	u64 x = isolation_rank(isolation, a->key), y = isolation_rank(isolation, b->key);

	return x != y ? COMPARE(x, y) : COMPARE(a, b);
}

static int job_fill_queue(struct job *job, struct isolation *isolation)
{
	struct progress *progress = &job->spool.progress;
	size_t count = job->division->parts.count;

	if (progress_reserve(progress, count) || vec_reserve(&job->queue, count))
		return -ENOMEM;
	for (size_t i = 0; i < count; i++) {
		const struct part *part = &job->division->parts.items[i];

		if (progress_has(progress, i))
			continue;
		/* After a restart, only the held windows tell which series are over their limit. */
		if (progress->held)
			isolation_recall(isolation, part->key);
		job->queue.items[job->queue.count++] = part;
	}
	job->left = job->queue.count;
	qsort_r(job->queue.items, job->left, sizeof(const struct part *), compare_ranks, isolation);
	return 0;
}

int job_open(struct job *job, struct spool *spool, const struct backend *backend, u64 max_age,
	     struct isolation *isolation, struct ktally_error *err)
{
	struct profile *window = NULL;
	int ret = read_window(spool, &job->spool.name, &window, err);

	if (ret)
		return ret;
	if (max_age &&
	    (s64)clock_ns(CLOCK_REALTIME) - profile_header(window)->time_ns > (s64)max_age) {
		profile_free(window);
		return error_set(err, -ETIME, "it is older than push_max_age");
	}
	ret = division_new(window, backend->measure, &job->division, err);
	if (!ret && job_fill_queue(job, isolation))
		ret = error_no_memory(err);
	return ret;
}

/* Notes the next parts in the batch, for as long as they may share a request. */
static int job_choose(struct job *job, const struct isolation *isolation,
		      struct batch_limits limits, struct batch *batch)
{
	batch->parts.count = batch->weight = 0;
	for (; job->next < job->queue.count; job->next++) {
		const struct part *part = job->queue.items[job->next];
		struct sent_part sent = { .index = (size_t)(part - job->division->parts.items),
					  .key = part->key,
					  .samples = part->samples };

		if (!batch->parts.count && !limits.with_limited &&
		    isolation_is_limited(isolation, part->key))
			continue;
		limits.parts = MIN_OF(limits.parts, isolation_room(isolation, part->key));
		if (batch->parts.count && (batch->parts.count >= limits.parts ||
					   batch->weight + part->weight > limits.weight))
			break;
		snprintf(sent.service, sizeof(sent.service), "%s", part->service);
		if (vec_push(&batch->parts, sent))
			return -ENOMEM;
		batch->weight += part->weight;
	}
	return 0;
}

int job_take(struct job *job, const struct backend *backend, const struct isolation *isolation,
	     struct batch_limits limits, struct batch *batch, struct push_request *request,
	     struct ktally_error *err)
{
	size_t count;

	if (job_choose(job, isolation, limits, batch) ||
	    vec_reserve(&batch->failed, batch->parts.count))
		return error_no_memory(err);
	count = batch->parts.count;
	if (!count)
		return -ENODATA;
	return backend->encode(job->division, job->queue.items + job->next - count, count,
			       &job->spool.name, request, err);
}

void job_mark(struct job *job, const struct sent_part *part)
{
	progress_mark(&job->spool.progress, part->index);
	job->left--;
}

void job_drop_window(struct job *job)
{
	division_free(job->division);
	job->division = NULL;
	vec_free(&job->queue);
}

void job_free(struct job *job)
{
	job_drop_window(job);
	progress_free(&job->spool.progress);
	*job = (struct job){ 0 };
}
