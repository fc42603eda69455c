#include "agent/pusher.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "agent/split.h"
#include "base/clock.h"
#include "base/input.h"
#include "formats/pprof.h"

#define FIRST_BACKOFF (500 * NS_PER_MS)
#define LONGEST_BACKOFF (30 * NS_PER_SEC)
#define LAST_CALL (3 * NS_PER_SEC)

struct pusher {
	struct spool *spool;
	const struct ktally_log *log;
	pthread_t thread;

	/* Never held during a request. */
	pthread_mutex_t lock;
	pthread_cond_t changed;
	struct push_config wanted;
	bool allowed, has_work;
	u64 not_before; /* the next request */
	u64 backoff;
	u64 deadline; /* set once the agent is ending */
	struct push_stats stats;

	/* The thread's own. */
	struct push_config config;
	struct uploader *uploader;
	struct spool_job job;
	enum upload_result last_failure; /* UPLOAD_ACCEPTED while all is well */
	long last_cause;
};

static bool past_deadline(const struct pusher *pusher)
{
	return pusher->deadline && clock_ns(CLOCK_MONOTONIC) >= pusher->deadline;
}

static bool pusher_cancelled(void *context)
{
	struct pusher *pusher = context;
	bool cancelled;

	pthread_mutex_lock(&pusher->lock);
	cancelled = past_deadline(pusher) || !pusher->allowed ||
		    strcmp(pusher->wanted.url, pusher->config.url) != 0;
	pthread_mutex_unlock(&pusher->lock);
	return cancelled;
}

/* With the lock held. False if the agent ends before a request may be made. */
static bool pusher_await_turn(struct pusher *pusher)
{
	while (clock_ns(CLOCK_MONOTONIC) < pusher->not_before) {
		struct timespec until = { (time_t)(pusher->not_before / NS_PER_SEC),
					  (long)(pusher->not_before % NS_PER_SEC) };

		if (pusher->deadline && pusher->not_before >= pusher->deadline)
			return false;
		pthread_cond_clockwait(&pusher->changed, &pusher->lock, CLOCK_MONOTONIC, &until);
	}
	return !past_deadline(pusher);
}

/* New settings deserve a try at once, so they are not held up. */
static void pusher_pause(struct pusher *pusher, u64 pause)
{
	if (memcmp(&pusher->config, &pusher->wanted, sizeof(pusher->config)) == 0)
		pusher->not_before = clock_ns(CLOCK_MONOTONIC) + pause;
}

static void pusher_back_off(struct pusher *pusher, u64 at_least)
{
	u64 pause;

	pthread_mutex_lock(&pusher->lock);
	/* Jitter keeps a fleet from returning all at once. */
	pause = pusher->backoff / 2 + pusher->backoff / 2000 * arc4random_uniform(1000);
	pusher_pause(pusher, pusher->deadline ? LAST_CALL : MAX_OF(pause, at_least));
	pusher->backoff = MIN_OF(2 * pusher->backoff, LONGEST_BACKOFF);
	pthread_mutex_unlock(&pusher->lock);
}

static void pusher_account(struct pusher *pusher, const struct part *part,
			   enum upload_result result)
{
	pthread_mutex_lock(&pusher->lock);
	pusher->stats.requests[result]++;
	if (result == UPLOAD_ACCEPTED) {
		pusher->stats.samples += part->samples;
		pusher->stats.bytes += part->size;
	}
	if (result == UPLOAD_ACCEPTED || result == UPLOAD_REFUSED) {
		pusher->backoff = FIRST_BACKOFF;
		pusher_pause(pusher, part->plain_size * NS_PER_SEC / pusher->config.rate);
	}
	pthread_mutex_unlock(&pusher->lock);
}

/* An outage is logged when it begins, changes and ends. */
static void pusher_report(struct pusher *pusher, enum upload_result result, const char *why)
{
	long cause = uploader_cause(pusher->uploader);

	if (result == UPLOAD_REFUSED)
		log_warn(pusher->log, "push: the server refused profile %" PRIu64 ": %s",
			 pusher->job.name.sequence, why);
	else if (result == UPLOAD_ACCEPTED && pusher->last_failure != UPLOAD_ACCEPTED)
		log_info(pusher->log, "push: %s accepts profiles again", pusher->config.url);
	else if (result != UPLOAD_ACCEPTED &&
		 (result != pusher->last_failure || cause != pusher->last_cause))
		log_warn(pusher->log, "push to %s failed, and will be retried from the spool: %s",
			 pusher->config.url, why);
	if (result != UPLOAD_REFUSED) {
		pusher->last_failure = result;
		pusher->last_cause = cause;
	}
}

/* Gives -EAGAIN if the rest of the window must wait. */
static int pusher_send_part(void *context, const struct part *part, struct ktally_error *err)
{
	struct pusher *pusher = context;
	enum upload_result result;
	u64 retry_after;
	bool go;

	pthread_mutex_lock(&pusher->lock);
	go = pusher_await_turn(pusher);
	pthread_mutex_unlock(&pusher->lock);
	if (!go || pusher_cancelled(pusher))
		return -EAGAIN;
	result = uploader_send(pusher->uploader, &pusher->config, part->body, part->size,
			       &retry_after, err);
	pusher_account(pusher, part, result);
	pusher_report(pusher, result, err->message);
	if (result == UPLOAD_ACCEPTED || result == UPLOAD_REFUSED) {
		pusher->job.parts_done = part->index + 1;
		pusher->job.refused |= result == UPLOAD_REFUSED;
		spool_note_progress(pusher->spool, &pusher->job);
		return 0;
	}
	pusher_back_off(pusher, retry_after);
	/* These may be this very profile's doing. */
	if (result != UPLOAD_DENIED && result != UPLOAD_UNREACHABLE)
		spool_note_failure(pusher->spool, &pusher->job);
	return -EAGAIN;
}

static int pusher_read(struct pusher *pusher, struct profile **window, struct ktally_error *err)
{
	struct input *input = NULL;
	char path[PATH_MAX];
	int ret;

	ret = input_open(spool_path(pusher->spool, &pusher->job.name, SPOOL_WAITING, path), &input,
			 err);
	if (!ret)
		ret = input_inflate(input, err);
	if (!ret)
		ret = pprof_read(input, window, err);
	input_free(input);
	return ret;
}

static int pusher_send_window(struct pusher *pusher, enum push_fate *fate, struct ktally_error *err)
{
	struct profile *window = NULL;
	int ret = pusher_read(pusher, &window, err);
	s64 age;

	if (ret) {
		*fate = PUSH_UNREADABLE;
		return ret == -ENOMEM || ret == -EMFILE || ret == -ENFILE || ret == -ENOENT ? ret
											    : 0;
	}
	age = (s64)clock_ns(CLOCK_REALTIME) - profile_header(window)->time_ns;
	if (pusher->config.max_age && age > (s64)pusher->config.max_age) {
		*fate = PUSH_EXPIRED;
		error_format(err, -ETIME, "it is older than push_max_age");
	} else {
		ret = split_window(window, &pusher->job.name, pusher->job.parts_done,
				   pusher_send_part, pusher, err);
		*fate = pusher->job.refused ? PUSH_REFUSED : PUSH_DELIVERED;
	}
	profile_free(window);
	return ret;
}

static void pusher_run_job(struct pusher *pusher)
{
	struct ktally_error err = { 0 };
	enum push_fate fate;
	int ret = pusher_send_window(pusher, &fate, &err);

	if (ret == -EAGAIN)
		return;
	if (ret && ret != -ENOENT) {
		log_warn(pusher->log, "push: %s", err.message);
		pusher_back_off(pusher, 0);
		return;
	}
	if (!ret && (fate == PUSH_EXPIRED || fate == PUSH_UNREADABLE))
		log_warn(pusher->log, "push: profile %" PRIu64 " is set aside: %s",
			 pusher->job.name.sequence, err.message);
	pusher->job.refused = fate != PUSH_DELIVERED;
	spool_finish_job(pusher->spool, &pusher->job, pusher->config.keep);
	pthread_mutex_lock(&pusher->lock);
	pusher->stats.windows[fate] += !ret;
	pthread_mutex_unlock(&pusher->lock);
}

/* False when the thread is to end. */
static bool pusher_await_job(struct pusher *pusher)
{
	bool found = false;

	pthread_mutex_lock(&pusher->lock);
	while (!found && pusher_await_turn(pusher)) {
		if (pusher->has_work && pusher->allowed && *pusher->wanted.url) {
			pusher->has_work = false;
			pusher->config = pusher->wanted;
			pthread_mutex_unlock(&pusher->lock);
			found = spool_next_job(pusher->spool, &pusher->job);
			pthread_mutex_lock(&pusher->lock);
			pusher->has_work |= found;
		} else if (pusher->deadline) {
			break;
		} else {
			pthread_cond_wait(&pusher->changed, &pusher->lock);
		}
	}
	pthread_mutex_unlock(&pusher->lock);
	return found;
}

static void *pusher_main(void *context)
{
	struct pusher *pusher = context;

	while (pusher_await_job(pusher))
		pusher_run_job(pusher);
	return NULL;
}

static void pusher_destroy(struct pusher *pusher)
{
	uploader_free(pusher->uploader);
	pthread_cond_destroy(&pusher->changed);
	pthread_mutex_destroy(&pusher->lock);
	free(pusher);
}

int pusher_new(struct spool *spool, const struct ktally_log *log, struct pusher **out,
	       struct ktally_error *err)
{
	struct pusher *pusher = calloc(1, sizeof(*pusher));

	if (!pusher)
		return error_no_memory(err);
	pusher->spool = spool;
	pusher->log = log;
	pthread_mutex_init(&pusher->lock, NULL);
	pthread_cond_init(&pusher->changed, NULL);
	pusher->uploader = uploader_new(pusher_cancelled, pusher);
	errno = pusher->uploader ? pthread_create(&pusher->thread, NULL, pusher_main, pusher)
				 : ENOMEM;
	if (errno) {
		int ret = error_errno(err, "cannot start the thread that pushes");

		pusher_destroy(pusher);
		return ret;
	}
	*out = pusher;
	return 0;
}

static void pusher_unlock_and_signal(struct pusher *pusher)
{
	pusher->has_work = true;
	pthread_cond_signal(&pusher->changed);
	pthread_mutex_unlock(&pusher->lock);
}

void pusher_configure(struct pusher *pusher, const struct push_config *config)
{
	pthread_mutex_lock(&pusher->lock);
	pusher->wanted = *config;
	pusher->backoff = FIRST_BACKOFF;
	pusher->not_before = 0;
	pusher_unlock_and_signal(pusher);
}

void pusher_allow(struct pusher *pusher, bool allowed)
{
	pthread_mutex_lock(&pusher->lock);
	pusher->allowed = allowed;
	pusher_unlock_and_signal(pusher);
}

void pusher_wake(struct pusher *pusher)
{
	pthread_mutex_lock(&pusher->lock);
	pusher_unlock_and_signal(pusher);
}

struct push_stats pusher_get_stats(struct pusher *pusher)
{
	struct push_stats stats;

	pthread_mutex_lock(&pusher->lock);
	stats = pusher->stats;
	pthread_mutex_unlock(&pusher->lock);
	return stats;
}

void pusher_free(struct pusher *pusher)
{
	if (!pusher)
		return;
	pthread_mutex_lock(&pusher->lock);
	pusher->deadline = clock_ns(CLOCK_MONOTONIC) + LAST_CALL;
	pusher->not_before = 0;
	pusher_unlock_and_signal(pusher);
	pthread_join(pusher->thread, NULL);
	pusher_destroy(pusher);
}
