/* The store's requests to the binary server, each with what it owns and what to do with its answer.
 */
#pragma once

#include "server/worker.h"
#include "store/store.h"

struct errands {
	struct worker *worker;
	struct keep_up keep_up;
	u64 next_keep_up;
	size_t opening, max_opening; /* errands with REQUEST_OPEN that have no answer yet */
	const char *symfs;
	struct debuginfod debuginfod; /* only the worker uses it */
	bool use_debuginfod;
};

struct errand {
	struct job job;
	/* Gets the answer, in the store's thread. The errand is freed afterwards. May be NULL. */
	void (*done)(struct errand *errand);
	void *context;
	u32 tag; /* for `done` */
	char path[];
};

/* Gives 0 or -ENOMEM. */
int errands_init(struct errands *errands, const struct binary_store_options *options);
/* The thread must have been stopped. */
void errands_free(struct errands *errands);

int errands_start(struct errands *errands, const struct keep_up *keep_up, struct ktally_error *err);
void errands_stop(struct errands *errands);

/* `path` and `root` say where the binary's further files are, and are copied. NULL with errno set.
 */
struct errand *errand_new(struct errands *errands, const struct request *request, const char *path,
			  int root);
/* Takes the errand over. If the server has no thread, `done` is called before this returns. */
void errands_send(struct errands *errands, struct errand *errand);

/* Each waiting errand holds descriptors. While this is true, put off what can be asked later. */
static inline bool errands_are_crowded(const struct errands *errands)
{
	return errands->opening && errands->opening >= errands->max_opening;
}

/* Calls `done` for each errand that has its answer. */
void errands_collect(struct errands *errands);
/* Does that until one of them has cleared `*waiting`. */
void errands_wait(struct errands *errands, const bool *waiting);
