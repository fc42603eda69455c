/*
 * Carries requests to a binary server and its answers back. At first a job is done at once, in the
 * caller's thread. Between worker_start() and worker_stop(), a thread of its own does the jobs, and
 * the caller picks up the finished ones. All these functions belong to the caller's thread.
 */
#pragma once

#include "binaries/places.h"
#include "server/server.h"

struct worker;

/* The worker may use a job from worker_submit() until it comes out of worker_take(). */
struct job {
	struct request request;
	int fd; /* for REQUEST_OPEN, or negative; the worker closes it */
	const u64 *addresses;
	struct places places; /* where to look for the files that the server asks for */
	struct reply reply;   /* always sound */
	struct job *next;
};

/* With NULL, it has a server of its own, in this process. */
struct worker *worker_new(const struct answerer *answerer);
/* Accepts NULL. The worker must be stopped, and all jobs taken. */
void worker_free(struct worker *worker);

int worker_start(struct worker *worker, struct ktally_error *err);
/* Waits for the jobs that are left. Tables that have not been begun get -ECANCELED. */
void worker_stop(struct worker *worker);

/* While the thread runs: a descriptor that is readable when worker_take() may have a job. */
int worker_fd(const struct worker *worker);

/* Jobs are done in order, except that one with OPEN_BRIEFLY goes before those without. */
void worker_submit(struct worker *worker, struct job *job);
/* The next finished job, or NULL. Does not wait. */
struct job *worker_take(struct worker *worker);
