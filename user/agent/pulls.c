#include "agent/pulls.h"

#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "profile/merge.h"

/* Lives on the stack of the thread that waits. */
struct pull {
	u64 duration;
	u64 end;      /* 0 until it has begun */
	int answered; /* an eventfd */
	struct profile *profile;
	struct ktally_error error;
};

struct pulls {
	pthread_mutex_t lock;
	int changed; /* an eventfd */
	struct pull *waiting[PULLS_MAX];
	struct ktally_error closed;
	u64 served, refused;
};

struct pulls *pulls_new(void)
{
	struct pulls *pulls = calloc(1, sizeof(*pulls));

	if (!pulls)
		return NULL;
	pthread_mutex_init(&pulls->lock, NULL);
	pulls->changed = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (pulls->changed >= 0)
		return pulls;
	free(pulls);
	return NULL;
}

void pulls_free(struct pulls *pulls)
{
	if (!pulls)
		return;
	close(pulls->changed);
	pthread_mutex_destroy(&pulls->lock);
	free(pulls);
}

/* Gives the slot, or NULL. */
static struct pull **pulls_enter(struct pulls *pulls, struct pull *pull)
{
	struct pull **slot = pulls->waiting;

	pthread_mutex_lock(&pulls->lock);
	while (slot < pulls->waiting + PULLS_MAX && *slot)
		slot++;
	if (pulls->closed.code)
		pull->error = pulls->closed;
	else if (slot == pulls->waiting + PULLS_MAX)
		error_format(&pull->error, -EBUSY, "%d profiles are being taken already; try later",
			     PULLS_MAX);
	else
		*slot = pull;
	pthread_mutex_unlock(&pulls->lock);
	return pull->error.code ? NULL : slot;
}

static void pulls_await(struct pulls *pulls, struct pull *pull, struct pull **slot, int client)
{
	struct pollfd watched[] = { { pull->answered, POLLIN, 0 }, { client, POLLRDHUP, 0 } };

	eventfd_write(pulls->changed, 1);
	while (poll(watched, ARRAY_SIZE(watched), -1) < 0 && errno == EINTR)
		;
	pthread_mutex_lock(&pulls->lock);
	if (*slot == pull) {
		*slot = NULL;
		error_format(&pull->error, -ECONNRESET, "the client closed its connection");
		eventfd_write(pulls->changed, 1);
	}
	pthread_mutex_unlock(&pulls->lock);
}

int pulls_wait(struct pulls *pulls, u64 duration, int client, struct profile **profile,
	       struct ktally_error *err)
{
	struct pull pull = { .duration = duration, .answered = eventfd(0, EFD_CLOEXEC) };
	struct pull **slot;

	if (pull.answered < 0)
		return error_errno(err, "cannot wait for the profile");
	slot = pulls_enter(pulls, &pull);
	if (slot)
		pulls_await(pulls, &pull, slot, client);
	close(pull.answered);
	pthread_mutex_lock(&pulls->lock);
	pulls->served += !pull.error.code;
	pulls->refused += !!pull.error.code;
	pthread_mutex_unlock(&pulls->lock);
	if (pull.error.code) {
		profile_free(pull.profile);
		return error_set(err, pull.error.code, "%s", pull.error.message);
	}
	*profile = pull.profile;
	return 0;
}

int pulls_fd(const struct pulls *pulls)
{
	return pulls->changed;
}

u64 pulls_due(struct pulls *pulls)
{
	u64 due = UINT64_MAX;

	pthread_mutex_lock(&pulls->lock);
	for (size_t i = 0; i < PULLS_MAX; i++) {
		if (pulls->waiting[i])
			due = MIN_OF(due, pulls->waiting[i]->end);
	}
	pthread_mutex_unlock(&pulls->lock);
	return due;
}

static void answer(struct pull **slot)
{
	eventfd_write((*slot)->answered, 1);
	*slot = NULL;
}

static int pull_add(struct pull *pull, const struct profile *piece)
{
	return pull->profile ? profile_merge(pull->profile, piece, NULL, &pull->error)
			     : profile_copy(piece, NULL, &pull->profile, &pull->error);
}

void pulls_feed(struct pulls *pulls, const struct profile *piece, u64 time, bool last)
{
	pthread_mutex_lock(&pulls->lock);
	for (size_t i = 0; i < PULLS_MAX; i++) {
		struct pull *pull = pulls->waiting[i];

		if (pull && !pull->end && !last)
			pull->end = time + pull->duration;
		else if (pull && pull->end && piece &&
			 (pull_add(pull, piece) || last || time >= pull->end))
			answer(&pulls->waiting[i]);
	}
	pthread_mutex_unlock(&pulls->lock);
}

void pulls_refuse(struct pulls *pulls, const struct ktally_error *why)
{
	pthread_mutex_lock(&pulls->lock);
	for (size_t i = 0; i < PULLS_MAX; i++) {
		if (pulls->waiting[i]) {
			pulls->waiting[i]->error = *why;
			answer(&pulls->waiting[i]);
		}
	}
	pthread_mutex_unlock(&pulls->lock);
}

void pulls_close(struct pulls *pulls, const struct ktally_error *why)
{
	pthread_mutex_lock(&pulls->lock);
	pulls->closed = why ? *why : (struct ktally_error){ 0 };
	pthread_mutex_unlock(&pulls->lock);
	if (why)
		pulls_refuse(pulls, why);
}

void pulls_get_counts(struct pulls *pulls, u64 *served, u64 *refused)
{
	pthread_mutex_lock(&pulls->lock);
	*served = pulls->served;
	*refused = pulls->refused;
	pthread_mutex_unlock(&pulls->lock);
}
