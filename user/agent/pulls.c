#include "agent/pulls.h"

#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "agent/labels.h"
#include "analysis/heap.h"
#include "analysis/label.h"
#include "analysis/merge.h"
#include "base/clock.h"

#define SLOTS (PULLS_MAX + SERVICES_MAX)
#define RECENT_CUT NS_PER_SEC

/* Lives on the stack of the thread that waits. */
struct pull {
	u64 duration;
	const char *service;
	u64 end;      /* 0 until it has begun */
	int answered; /* an eventfd */
	struct profile *profile;
	struct ktally_error error;
};

struct pulls {
	pthread_mutex_t lock;
	int changed;		     /* an eventfd */
	struct pull *waiting[SLOTS]; /* those for one service come after the first PULLS_MAX */
	u64 last_cut;		     /* when it was due, so that pulls in a row do not drift */
	struct services services;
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
	services_free(&pulls->services);
	pthread_mutex_destroy(&pulls->lock);
	free(pulls);
}

/* Adds the pull to the waiting ones and returns its slot. Returns NULL if it is refused. */
static struct pull **pulls_enter(struct pulls *pulls, struct pull *pull)
{
	int count = pull->service ? SERVICES_MAX : PULLS_MAX;
	struct pull **slot = pulls->waiting + (pull->service ? PULLS_MAX : 0), **end = slot + count;

	pthread_mutex_lock(&pulls->lock);
	while (slot < end && *slot)
		slot++;
	if (pull->service && clock_ns(CLOCK_MONOTONIC) < pulls->last_cut + RECENT_CUT)
		pull->end = pulls->last_cut + pull->duration;
	if (pulls->closed.code)
		pull->error = pulls->closed;
	else if (slot == end)
		error_format(&pull->error, -EBUSY, "%d profiles are being taken already; try later",
			     count);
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

int pulls_wait(struct pulls *pulls, u64 duration, const char *service, int client,
	       struct profile **profile, struct ktally_error *err)
{
	struct pull pull = { .duration = duration,
			     .service = service,
			     .answered = eventfd(0, EFD_CLOEXEC) };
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

int pulls_list_targets(struct pulls *pulls, const char *address, char **json,
		       struct ktally_error *err)
{
	int ret;

	pthread_mutex_lock(&pulls->lock);
	*json = pulls->closed.code ? NULL : services_as_targets(&pulls->services, address);
	if (pulls->closed.code)
		ret = error_set(err, pulls->closed.code, "%s", pulls->closed.message);
	else
		ret = *json ? 0 : error_no_memory(err);
	pthread_mutex_unlock(&pulls->lock);
	return ret;
}

int pulls_fd(const struct pulls *pulls)
{
	return pulls->changed;
}

u64 pulls_due(struct pulls *pulls)
{
	u64 due = UINT64_MAX;

	pthread_mutex_lock(&pulls->lock);
	for (size_t i = 0; i < SLOTS; i++) {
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

/* A piece, and the service of each of its samples. */
struct sorted_piece {
	const struct profile *profile;
	const char **services;
	const char *wanted;
};

static bool is_wanted(void *context, UNUSED const struct profile *profile, u32 sample)
{
	const struct sorted_piece *piece = context;

	return piece->services[sample] && strcmp(piece->services[sample], piece->wanted) == 0;
}

static int pull_add(struct pull *pull, struct sorted_piece piece)
{
	struct merge_options options = { .keep_sample = pull->service ? is_wanted : NULL,
					 .context = &piece };
	struct profile *share = NULL;
	int ret;

	if (!pull->service && pull->profile)
		return profile_append(pull->profile, piece.profile, &pull->error);
	if (!piece.services)
		return error_no_memory(&pull->error);
	piece.wanted = pull->service;
	ret = profile_copy(piece.profile, &options, pull->profile ? &share : &pull->profile,
			   &pull->error);
	if (!ret && share)
		ret = profile_append(pull->profile, share, &pull->error);
	profile_free(share);
	return ret;
}

/* Notes the services of the piece, and returns that of each sample. The caller frees the array. */
static const char **pulls_find_services(struct pulls *pulls, const struct profile *piece, u64 time)
{
	u32 count = profile_sample_count(piece);
	const char **names = calloc((size_t)count + 1, sizeof(*names));

	for (u32 id = 1; names && id <= count; id++) {
		u32 name = profile_label_string(piece, id, SERVICE_KEY);

		names[id] = name ? profile_string(piece, name) : NULL;
		if (name && names[id] != names[id - 1])
			services_note(&pulls->services, names[id], time);
	}
	services_expire(&pulls->services, time);
	return names;
}

void pulls_feed(struct pulls *pulls, const struct profile *piece, u64 time, bool last)
{
	struct sorted_piece sorted = { .profile = piece };

	pthread_mutex_lock(&pulls->lock);
	if (piece)
		sorted.services = pulls_find_services(pulls, piece, time);
	pulls->last_cut = last ? 0 : time;
	for (size_t i = 0; i < SLOTS; i++) {
		struct pull *pull = pulls->waiting[i];

		if (pull && pull->end && piece)
			pulls->last_cut = MIN_OF(pulls->last_cut, pull->end);
		/* One that began at the last cut begins again, if sampling stopped there. */
		if (pull && !last && (!pull->end || (!piece && !pull->profile)))
			pull->end = time + pull->duration;
		else if (pull && pull->end && piece &&
			 (pull_add(pull, sorted) || last || time >= pull->end))
			answer(&pulls->waiting[i]);
	}
	pthread_mutex_unlock(&pulls->lock);
	free(sorted.services);
}

void pulls_refuse(struct pulls *pulls, const struct ktally_error *why)
{
	pthread_mutex_lock(&pulls->lock);
	for (size_t i = 0; i < SLOTS; i++) {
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

struct pull_counts pulls_get_counts(struct pulls *pulls)
{
	struct pull_counts counts = { 0 };

	pthread_mutex_lock(&pulls->lock);
	counts.served = pulls->served;
	counts.refused = pulls->refused;
	for (size_t i = 0; i < SLOTS; i++)
		counts.waiting += pulls->waiting[i] != NULL;
	pthread_mutex_unlock(&pulls->lock);
	return counts;
}
