#include "agent/courier.h"

#include <inttypes.h>
#include <string.h>

#include "agent/job.h"
#include "base/clock.h"
#include "base/text.h"

#define FIRST_BACKOFF (500 * NS_PER_MS)
#define LONGEST_BACKOFF (30 * NS_PER_SEC)
#define NEVER UINT64_MAX
/* When this many series in a row are newly over their limit, the limit is that of the tenant. */
#define TENANT_LIMIT_SIGNS 3
/* After the tenant's rate limit was met, so many accepted requests in a row double their size. */
#define CALM_REQUESTS 8

struct backoff {
	u64 until, length;
};

/* How much may be under way, which depends on the last answers. */
enum caution {
	CAUTION_NONE,
	CAUTION_ONE_REQUEST,
	/* A request with several parts that meets a limit cannot be repeated, so try with one. */
	CAUTION_ONE_PART,
};

struct courier {
	const struct backend *backend;
	const char *name;
	struct spool *spool;
	struct uploader *uploader;
	const struct ktally_log *log;
	struct push_stats *stats;
	struct push_config config;

	struct job jobs[UPLOAD_SLOTS];
	struct job *current; /* the one job that has its window in memory, or NULL */
	struct batch batches[UPLOAD_SLOTS];
	size_t under_way;
	u64 last_held; /* the held window that had the last turn */

	struct isolation isolation;
	enum caution caution;
	u32 newly_limited; /* series, since a request was last accepted */
	size_t max_parts, max_weight;
	u32 calm; /* requests accepted since max_parts last changed */
	u64 paced_until;
	struct backoff outage;	/* delays all requests */
	struct backoff limited; /* delays those of series that are over their limit */
	bool is_last_call;

	bool is_failing, has_warned;
	long last_cause;
};

/* Requests that fail together count as one failure. */
static void back_off(const struct courier *courier, struct backoff *backoff, u64 at_least)
{
	u64 now = clock_ns(CLOCK_MONOTONIC);

	if (now >= backoff->until) {
		backoff->length =
			MIN_OF(MAX_OF(2 * backoff->length, FIRST_BACKOFF), LONGEST_BACKOFF);
		/* It is partly random, so that many agents do not all retry at the same moment. */
		backoff->until = now + backoff->length / 2 +
				 backoff->length / 2000 * arc4random_uniform(1000);
	}
	backoff->until = courier->is_last_call ? NEVER : MAX_OF(backoff->until, now + at_least);
}

static void courier_end_job(struct courier *courier, struct job *job, enum push_fate fate)
{
	job->spool.progress.finished = true;
	job->spool.progress.refused = fate != PUSH_DELIVERED;
	spool_note_progress(courier->spool, &job->spool);
	courier->stats->windows[fate]++;
	job_free(job);
}

/* Saves the job's progress, and closes it if it has nothing more to hand out or to wait for. */
static void courier_settle(struct courier *courier, struct job *job, bool changed)
{
	struct progress *progress = &job->spool.progress;
	bool is_over = !job->division && !job->requests;

	if (is_over && !job->left) {
		courier_end_job(courier, job, progress->refused ? PUSH_REFUSED : PUSH_DELIVERED);
		return;
	}
	if (is_over && !job->interrupted && !progress->held)
		progress->held = changed = true;
	if (changed)
		spool_note_progress(courier->spool, &job->spool);
	if (is_over)
		job_free(job);
}

static void courier_drop_current(struct courier *courier)
{
	struct job *job = courier->current;

	if (!job)
		return;
	courier->current = NULL;
	job->interrupted |= job->next < job->queue.count;
	job_drop_window(job);
	courier_settle(courier, job, false);
}

/* Logs an outage when it begins and when its cause changes, and not for each retry. */
static void courier_fail(struct courier *courier, long cause, const char *why, u64 retry_after)
{
	if (!courier->is_failing || cause != courier->last_cause)
		log_warn(courier->log, "%s to %s failed, and will be retried from the spool: %s",
			 courier->name, courier->config.url, why);
	courier->is_failing = true;
	courier->last_cause = cause;
	courier->caution = MAX_OF(courier->caution, CAUTION_ONE_REQUEST);
	back_off(courier, &courier->outage, retry_after);
	courier_drop_current(courier);
}

static void courier_accept(struct courier *courier, struct job *job, const struct sent_part *part)
{
	bool was_limited = isolation_is_limited(&courier->isolation, part->key);

	if (was_limited)
		log_info(courier->log, "%s: the server accepts profiles again from %s",
			 courier->name, part->service);
	if (was_limited || job->spool.progress.held)
		courier->limited = (struct backoff){ 0 };
	if (courier->backend->isolates)
		isolation_clear(&courier->isolation, part->key);
	if (courier->is_failing)
		log_info(courier->log, "%s: %s accepts profiles again", courier->name,
			 courier->config.url);
	courier->is_failing = false;
	courier->caution = CAUTION_NONE;
	courier->newly_limited = 0;
	courier->outage.length = 0;
	courier->stats->samples += part->samples;
	job_mark(job, part);
}

static void courier_give_up(struct courier *courier, struct job *job, const struct sent_part *part,
			    const struct verdict *verdict)
{
	bool is_known = verdict->extent != EXTENT_UNKNOWN;

	if (!job->warned)
		log_warn(courier->log, "%s: the server refused %sprofile %" PRIu64 ": %s",
			 courier->name, is_known ? "" : "some of ", job->spool.name.sequence,
			 verdict->why.message);
	job->warned = job->spool.progress.refused = true;
	if (is_known)
		courier->stats->refused_samples += part->samples;
	else
		courier->stats->unconfirmed_samples += part->samples;
	job_mark(job, part);
}

/* The part stays in the spool, and its series is sent alone from now on. */
static void courier_hold(struct courier *courier, const struct sent_part *part,
			 const struct verdict *verdict, u64 retry_after)
{
	if (!isolation_is_limited(&courier->isolation, part->key)) {
		courier->newly_limited++;
		courier->caution = CAUTION_ONE_PART;
	}
	if (isolation_limit(&courier->isolation, part->key))
		log_warn(courier->log,
			 "%s: the profiles of %s are held back, and will be retried: %s",
			 courier->name, part->service, verdict->why.message);
	back_off(courier, &courier->limited, retry_after);
}

static void courier_suspect(struct courier *courier, const struct batch *batch)
{
	vec_for_each(part, &batch->parts)
		isolation_suspect(&courier->isolation, part->key, batch->parts.count);
}

static bool applies_to(const struct verdict *verdict, size_t part)
{
	return verdict->result != UPLOAD_ACCEPTED &&
	       (verdict->extent != EXTENT_NAMED || verdict->failed[part]);
}

/* For an answer that says something about each of the parts. */
static void courier_apply(struct courier *courier, const struct batch *batch,
			  const struct verdict *verdict, u64 retry_after)
{
	bool is_unknown = verdict->extent == EXTENT_UNKNOWN;

	for (size_t i = 0; i < batch->parts.count; i++) {
		const struct sent_part *part = &batch->parts.items[i];

		if (applies_to(verdict, i) && (is_unknown || verdict->result == UPLOAD_REFUSED))
			courier_give_up(courier, batch->job, part, verdict);
		else if (applies_to(verdict, i))
			courier_hold(courier, part, verdict, retry_after);
	}
	if (is_unknown && courier->backend->isolates)
		courier_suspect(courier, batch);
	if (is_unknown && verdict->result == UPLOAD_THROTTLED)
		courier->caution = CAUTION_ONE_PART;
	/* These come last, because they show that the server is not refusing everything. */
	for (size_t i = 0; i < batch->parts.count; i++) {
		if (!applies_to(verdict, i))
			courier_accept(courier, batch->job, &batch->parts.items[i]);
	}
	if (verdict->result == UPLOAD_ACCEPTED)
		courier->stats->bytes += batch->size;
}

/* Whether the failure is the server's as a whole, so that all parts are to be sent again. */
static bool is_outage(const struct verdict *verdict, size_t count)
{
	if (verdict->result == UPLOAD_ACCEPTED || verdict->result == UPLOAD_REFUSED)
		return false;
	if (verdict->result == UPLOAD_THROTTLED || verdict->extent == EXTENT_ALL)
		return verdict->extent == EXTENT_ALL;
	return count > 1 && !memchr(verdict->failed, false, count);
}

static void courier_judge(struct courier *courier, const struct batch *batch,
			  const struct upload_outcome *outcome, struct verdict *verdict)
{
	const struct backend *backend = courier->backend;
	long status = outcome->answer.status;
	char *message = verdict->why.message;

	if (outcome->why) {
		verdict->result = outcome->failure;
		error_format(&verdict->why, -EIO, "%s", outcome->why);
		return;
	}
	backend->judge(&outcome->answer, batch->parts.count, verdict);
	text_trim(message);
	if (verdict->result == UPLOAD_DENIED || status == 401 || status == 403 || status == 404)
		snprintf(message + strlen(message), sizeof(verdict->why.message) - strlen(message),
			 "; check %s_url, the tenant and the credentials", courier->name);
	if (verdict->extent == EXTENT_UNKNOWN && batch->parts.count == 1 && backend->isolates) {
		verdict->extent = EXTENT_NAMED;
		verdict->failed[0] = true;
	}
	if (verdict->result == UPLOAD_ACCEPTED && *message && !courier->has_warned) {
		log_warn(courier->log, "%s: the server warns: %s", courier->name, message);
		courier->has_warned = true;
	}
}

/*
 * The rate limiter refuses any series that comes at the wrong moment, and lets the next one pass.
 * Only a request with one part can then be repeated, so requests grow slowly from that.
 */
static void courier_resize(struct courier *courier, const struct verdict *verdict)
{
	size_t most = courier->backend->max_parts;

	if (verdict->too_fast) {
		courier->max_parts = 1;
		courier->calm = 0;
	} else if (verdict->result == UPLOAD_ACCEPTED && courier->max_parts < most &&
		   ++courier->calm == CALM_REQUESTS) {
		courier->max_parts = MIN_OF(2 * courier->max_parts, most);
		courier->calm = 0;
	}
}

static void courier_release(struct courier *courier, size_t slot, bool changed)
{
	struct job *job = courier->batches[slot].job;

	uploader_release(courier->uploader, slot);
	courier->batches[slot].job = NULL;
	courier->under_way--;
	job->requests--;
	courier_settle(courier, job, changed);
}

static void courier_conclude(struct courier *courier, const struct upload_outcome *outcome)
{
	struct batch *batch = &courier->batches[outcome->slot];
	struct verdict verdict = { .failed = batch->failed.items };
	u64 retry_after = outcome->answer.retry_after;
	struct job *job = batch->job;
	size_t left = job->left;

	memset(verdict.failed, 0, batch->parts.count);
	courier_judge(courier, batch, outcome, &verdict);
	courier->stats->requests[verdict.result]++;
	courier_resize(courier, &verdict);
	if (verdict.too_large) {
		courier->max_weight = MIN_OF(courier->max_weight, batch->weight / 2);
		job->interrupted = true;
	} else if (is_outage(&verdict, batch->parts.count)) {
		job->interrupted = true;
		/* If each series failed on its own, the fault may yet be theirs. */
		if (verdict.extent == EXTENT_NAMED)
			courier_suspect(courier, batch);
		/* A failure that is not the address's may be caused by this particular window. */
		if (verdict.result != UPLOAD_DENIED && verdict.result != UPLOAD_UNREACHABLE)
			spool_note_failure(courier->spool, &job->spool);
		courier_fail(courier, outcome->cause, verdict.why.message, retry_after);
	} else {
		courier_apply(courier, batch, &verdict, retry_after);
		if (verdict.result != UPLOAD_REFUSED &&
		    courier->newly_limited >= TENANT_LIMIT_SIGNS)
			courier_fail(courier, outcome->cause, verdict.why.message, retry_after);
	}
	courier_release(courier, outcome->slot, job->left != left);
}

void courier_collect(struct courier *courier)
{
	struct upload_outcome outcome;

	while (uploader_next(courier->uploader, &outcome))
		courier_conclude(courier, &outcome);
}

void courier_cancel(struct courier *courier)
{
	courier_drop_current(courier);
	for (size_t slot = 0; slot < UPLOAD_SLOTS; slot++) {
		if (!courier->batches[slot].job)
			continue;
		courier->batches[slot].job->interrupted = true;
		courier_release(courier, slot, false);
	}
}

static void courier_open(struct courier *courier, struct job *job)
{
	struct ktally_error err;
	int ret = job_open(job, courier->spool, courier->backend, courier->config.max_age,
			   &courier->isolation, &err);

	if (!ret) {
		job->is_open = true;
		courier->current = job;
	} else if (ret == -ENOENT) {
		spool_note_missing(courier->spool, &job->spool);
		job_free(job);
	} else if (ret == -ENOMEM || ret == -EMFILE || ret == -ENFILE) {
		job_free(job);
		courier_fail(courier, 0, err.message, 0);
	} else {
		log_warn(courier->log, "%s: profile %" PRIu64 " is set aside: %s", courier->name,
			 job->spool.name.sequence, err.message);
		courier_end_job(courier, job, ret == -ETIME ? PUSH_EXPIRED : PUSH_UNREADABLE);
	}
}

/* Held windows get a turn only when no other is waiting. Returns the time for the next step. */
static u64 courier_find_job(struct courier *courier, u64 now)
{
	u64 busy[UPLOAD_SLOTS];
	struct spool_wish wish = { .exporter = courier->backend->exporter, .busy = busy };
	struct job *job = courier->jobs;

	for (size_t i = 0; i < UPLOAD_SLOTS; i++) {
		if (courier->jobs[i].is_open)
			busy[wish.busy_count++] = courier->jobs[i].spool.name.sequence;
		else
			job = &courier->jobs[i];
	}
	if (!spool_next_job(courier->spool, &wish, &job->spool)) {
		if (now < courier->limited.until)
			return courier->limited.until;
		wish.held = true;
		wish.after = courier->last_held;
		if (!spool_next_job(courier->spool, &wish, &job->spool))
			return NEVER;
		courier->last_held = job->spool.name.sequence;
	}
	courier_open(courier, job);
	return now;
}

/* Takes ownership of the request's body. */
static int courier_start(struct courier *courier, size_t slot, struct push_request *request,
			 struct ktally_error *err)
{
	struct batch *batch = &courier->batches[slot];
	int ret = uploader_start(courier->uploader, slot, &courier->config, request->body, err);

	if (ret) {
		courier->stats->requests[UPLOAD_DENIED]++;
		return ret;
	}
	batch->job = courier->current;
	batch->size = request->body.size;
	batch->job->requests++;
	courier->under_way++;
	courier->paced_until =
		clock_ns(CLOCK_MONOTONIC) + request->plain_size * NS_PER_SEC / courier->config.rate;
	return 0;
}

static void courier_send(struct courier *courier, u64 now)
{
	struct batch_limits limits = {
		.parts = courier->caution == CAUTION_ONE_PART ? 1 : courier->max_parts,
		.weight = courier->max_weight,
		.with_limited = now >= courier->limited.until,
	};
	struct job *job = courier->current;
	struct push_request request = { 0 };
	struct ktally_error err;
	size_t slot = 0;
	int ret;

	while (courier->batches[slot].job)
		slot++;
	ret = job_take(job, courier->backend, &courier->isolation, limits, &courier->batches[slot],
		       &request, &err);
	if (ret)
		free(request.body.data);
	else if (request.body.size)
		ret = courier_start(courier, slot, &request, &err);
	else
		vec_for_each(part, &courier->batches[slot].parts)
			job_mark(job, part);
	if (ret && ret != -ENODATA) {
		job->interrupted = true;
		courier_fail(courier, 0, err.message, 0);
	} else if (job->next == job->queue.count) {
		courier_drop_current(courier);
	}
}

u64 courier_step(struct courier *courier)
{
	u64 now = clock_ns(CLOCK_MONOTONIC);
	u64 turn = MAX_OF(courier->paced_until, courier->outage.until);

	if (courier->under_way >= (courier->caution ? 1 : UPLOAD_SLOTS))
		return NEVER;
	if (now < turn)
		return turn;
	if (!courier->current)
		return courier_find_job(courier, now);
	courier_send(courier, now);
	return now;
}

bool courier_is_busy(const struct courier *courier)
{
	return courier->under_way;
}

static void courier_end_waits(struct courier *courier)
{
	courier->paced_until = 0;
	courier->outage = courier->limited = (struct backoff){ 0 };
}

void courier_configure(struct courier *courier, const struct push_config *config)
{
	if (strcmp(config->url, courier->config.url) != 0) {
		courier_cancel(courier);
		courier->caution = CAUTION_ONE_REQUEST;
		courier->max_parts = courier->backend->max_parts;
	}
	courier->config = *config;
	courier->max_weight = courier->backend->max_weight;
	courier_end_waits(courier);
}

void courier_begin_last_call(struct courier *courier)
{
	courier->is_last_call = true;
	courier_end_waits(courier);
}

struct courier *courier_new(const struct backend *backend, struct spool *spool,
			    struct uploader *uploader, const struct ktally_log *log,
			    struct push_stats *stats)
{
	struct courier *courier = calloc(1, sizeof(*courier));

	if (!courier)
		return NULL;
	courier->backend = backend;
	courier->name = exporter_name(backend->exporter);
	courier->spool = spool;
	courier->uploader = uploader;
	courier->log = log;
	courier->stats = stats;
	return courier;
}

void courier_free(struct courier *courier)
{
	if (!courier)
		return;
	courier_cancel(courier);
	for (size_t slot = 0; slot < UPLOAD_SLOTS; slot++) {
		vec_free(&courier->batches[slot].parts);
		vec_free(&courier->batches[slot].failed);
		job_free(&courier->jobs[slot]);
	}
	isolation_free(&courier->isolation);
	free(courier);
}
