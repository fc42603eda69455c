#include "agent/pusher.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/thread.h"

#define LAST_CALL (3 * NS_PER_SEC)
/* A request that is cut off may be counted twice, so the last ones get time for their answers. */
#define LAST_ANSWER NS_PER_SEC

struct orders {
	struct push_config config;
	u32 version; /* of the settings */
	bool allowed;
	u64 deadline; /* for the last request; set once the agent is ending */
};

struct pusher {
	pthread_t thread;
	struct uploader *uploader;

	pthread_mutex_t lock;
	struct orders wanted;
	struct push_stats published;

	/* Only the pushing thread uses the members from here on. */
	struct orders orders;
	struct courier *courier;
	struct push_stats stats;
};

/* Publishes the counts, and takes any new orders. */
static void pusher_sync(struct pusher *pusher)
{
	struct orders *orders = &pusher->orders;
	u32 version = orders->version;
	bool was_ending = orders->deadline;

	pthread_mutex_lock(&pusher->lock);
	pusher->published = pusher->stats;
	*orders = pusher->wanted;
	pthread_mutex_unlock(&pusher->lock);
	if (orders->version != version)
		courier_configure(pusher->courier, &orders->config);
	if (orders->deadline && !was_ending)
		courier_begin_last_call(pusher->courier);
	if (!orders->allowed)
		courier_cancel(pusher->courier);
}

/* Returns false when the thread should end. */
static bool pusher_step(struct pusher *pusher)
{
	const struct orders *orders = &pusher->orders;
	u64 now = clock_ns(CLOCK_MONOTONIC), deadline = orders->deadline, next = UINT64_MAX;

	if (orders->allowed && *orders->config.url && (!deadline || now < deadline))
		next = courier_step(pusher->courier);
	if (deadline && next >= deadline) {
		next = deadline + LAST_ANSWER;
		if (!courier_is_busy(pusher->courier) || now >= next)
			return false;
	}
	uploader_run(pusher->uploader, next);
	courier_collect(pusher->courier);
	return true;
}

static void *pusher_main(void *context)
{
	do
		pusher_sync(context);
	while (pusher_step(context));
	return NULL;
}

static void pusher_destroy(struct pusher *pusher)
{
	courier_free(pusher->courier);
	uploader_free(pusher->uploader);
	pthread_mutex_destroy(&pusher->lock);
	free(pusher);
}

int pusher_new(const struct backend *backend, struct spool *spool, const struct ktally_log *log,
	       const struct push_stats *stats, struct pusher **out, struct ktally_error *err)
{
	struct pusher *pusher = calloc(1, sizeof(*pusher));

	if (!pusher)
		return error_no_memory(err);
	pthread_mutex_init(&pusher->lock, NULL);
	pusher->stats = pusher->published = *stats;
	pusher->uploader = uploader_new(backend);
	if (pusher->uploader)
		pusher->courier =
			courier_new(backend, spool, pusher->uploader, log, &pusher->stats);
	errno = pusher->courier ? -thread_start(&pusher->thread, pusher_main, pusher) : ENOMEM;
	if (errno) {
		int ret = error_errno(err, "cannot start the thread that pushes");

		pusher_destroy(pusher);
		return ret;
	}
	*out = pusher;
	return 0;
}

void pusher_wake(struct pusher *pusher)
{
	uploader_wake(pusher->uploader);
}

void pusher_configure(struct pusher *pusher, const struct push_config *config)
{
	pthread_mutex_lock(&pusher->lock);
	pusher->wanted.config = *config;
	pusher->wanted.version++;
	pthread_mutex_unlock(&pusher->lock);
	pusher_wake(pusher);
}

void pusher_allow(struct pusher *pusher, bool allowed)
{
	pthread_mutex_lock(&pusher->lock);
	pusher->wanted.allowed = allowed;
	pthread_mutex_unlock(&pusher->lock);
	pusher_wake(pusher);
}

struct push_stats pusher_get_stats(struct pusher *pusher)
{
	struct push_stats stats;

	pthread_mutex_lock(&pusher->lock);
	stats = pusher->published;
	pthread_mutex_unlock(&pusher->lock);
	return stats;
}

void pusher_finish(struct pusher *pusher)
{
	pthread_mutex_lock(&pusher->lock);
	if (!pusher->wanted.deadline)
		pusher->wanted.deadline = clock_ns(CLOCK_MONOTONIC) + LAST_CALL;
	pthread_mutex_unlock(&pusher->lock);
	pusher_wake(pusher);
}

void pusher_free(struct pusher *pusher)
{
	if (!pusher)
		return;
	pusher_finish(pusher);
	pthread_join(pusher->thread, NULL);
	pusher_destroy(pusher);
}
