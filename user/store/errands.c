#include "store/errands.h"

#include <poll.h>
#include <string.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "binaries/file.h"

#define KEEP_UP_INTERVAL_MS 5
/* Waiting errands may have one in so many of the descriptors that the process is allowed. */
#define DESCRIPTOR_SHARE 16

int errands_init(struct errands *errands, const struct binary_store_options *options)
{
	*errands = (struct errands){ .worker = worker_new(options->answerer),
				     .symfs = options->symfs,
				     .debuginfod.log = options->log,
				     .use_debuginfod = !options->no_debuginfod };
	return errands->worker ? 0 : -ENOMEM;
}

void errands_free(struct errands *errands)
{
	worker_free(errands->worker);
	debuginfod_close(&errands->debuginfod);
}

int errands_start(struct errands *errands, const struct keep_up *keep_up, struct ktally_error *err)
{
	int status = worker_start(errands->worker, err);
	struct rlimit limit = { 0 };

	if (status)
		return status;
	getrlimit(RLIMIT_NOFILE, &limit);
	errands->max_opening = limit.rlim_cur / DESCRIPTOR_SHARE;
	errands->keep_up = *keep_up;
	return 0;
}

void errands_stop(struct errands *errands)
{
	worker_stop(errands->worker);
	errands_collect(errands);
}

struct errand *errand_new(struct errands *errands, const struct request *request, const char *path,
			  int root)
{
	size_t size = strlen(path) + 1;
	struct errand *errand = calloc(1, sizeof(*errand) + size);

	if (!errand)
		return NULL;
	if (root != OWN_ROOT && (root = file_duplicate(root)) < 0) {
		free(errand);
		errno = -root;
		return NULL;
	}
	memcpy(errand->path, path, size);
	errand->job.request = *request;
	errand->job.fd = -1;
	errand->job.places = (struct places){
		.path = errand->path,
		.root = root,
		.symfs = errands->symfs,
		.debuginfod = errands->use_debuginfod ? &errands->debuginfod : NULL,
	};
	return errand;
}

void errands_send(struct errands *errands, struct errand *errand)
{
	errands->opening += errand->job.request.type == REQUEST_OPEN;
	worker_submit(errands->worker, &errand->job);
	if (worker_fd(errands->worker) < 0)
		errands_collect(errands);
}

void errands_collect(struct errands *errands)
{
	struct errand *errand;

	while ((errand = (struct errand *)worker_take(errands->worker))) {
		errands->opening -= errand->job.request.type == REQUEST_OPEN;
		if (errand->done)
			errand->done(errand);
		reply_clear(&errand->job.reply);
		file_close(&errand->job.places.root);
		free(errand);
	}
}

void errands_wait(struct errands *errands, const bool *waiting)
{
	struct pollfd answers = { .fd = worker_fd(errands->worker), .events = POLLIN };

	while (*waiting) {
		u64 now = clock_ns(CLOCK_MONOTONIC);

		if (now >= errands->next_keep_up) {
			errands->next_keep_up = now + KEEP_UP_INTERVAL_MS * NS_PER_MS;
			errands->keep_up.run(errands->keep_up.context);
		} else {
			poll(&answers, 1, KEEP_UP_INTERVAL_MS);
		}
		errands_collect(errands);
	}
}
