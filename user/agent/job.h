/* One pass over a window: it hands out the parts that are left, a request's worth at a time. */
#pragma once

#include "agent/export/backend.h"
#include "agent/isolation.h"
#include "agent/spool_jobs.h"

/* Starts as all zeroes. */
struct job {
	struct spool_job spool;
	struct division *division; /* NULL once nothing more is handed out */
	VEC(const struct part *) queue;
	size_t next;  /* in the queue */
	size_t left;  /* parts that are not done */
	u32 requests; /* under way */
	bool is_open;
	bool interrupted; /* it has not offered all its parts, or they got no verdict */
	bool warned;	  /* a refusal has been logged */
};

/* What is remembered of a part while its request is under way. */
struct sent_part {
	size_t index;
	u64 key, samples;
	char service[64];
};

struct batch {
	struct job *job; /* NULL while there is no request */
	VEC(struct sent_part) parts;
	VEC(bool) failed; /* room for the verdict */
	size_t weight, size;
};

struct batch_limits {
	size_t parts, weight;
	bool with_limited; /* a series that was over its limit may be tried */
};

/*
 * Reads the window that `job->spool` names. Gives -ETIME if it is older than `max_age`, unless that
 * is 0.
 */
int job_open(struct job *job, struct spool *spool, const struct backend *backend, u64 max_age,
	     struct isolation *isolation, struct ktally_error *err);

/*
 * Encodes the next parts as a request, and notes them in `batch`. Gives -ENODATA if none may be
 * sent now. The caller frees the request's body.
 */
int job_take(struct job *job, const struct backend *backend, const struct isolation *isolation,
	     struct batch_limits limits, struct batch *batch, struct push_request *request,
	     struct ktally_error *err);

/* The part is not to be sent again. */
void job_mark(struct job *job, const struct sent_part *part);

/* Frees the window. The job then only waits for its requests. */
void job_drop_window(struct job *job);
void job_free(struct job *job);
