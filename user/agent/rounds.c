#include "agent/rounds.h"

#include <inttypes.h>
#include <string.h>

#include "analysis/summary.h"

/* Looking for the target is cheap, so it is retried sooner than loading the BPF programs. */
#define TARGET_RETRY (NS_PER_SEC / 2)
#define CAPTURE_RETRY (10 * NS_PER_SEC)

static void rounds_count_samples(struct rounds *rounds)
{
	struct capture_stats *sum = &rounds->metrics->capture, stats = { 0 };

	if (rounds->session)
		capture_get_stats(session_capture(rounds->session), &stats);
	*sum = rounds->before_session;
	capture_stats_add(sum, &stats);
	sum->map_bytes = stats.map_bytes;
	rounds->metrics->sampling = rounds->session;
}

static void rounds_stop_sampling(struct rounds *rounds)
{
	if (!rounds->session)
		return;
	rounds_count_samples(rounds);
	rounds->before_session = rounds->metrics->capture;
	session_free(rounds->session);
	rounds->session = NULL;
	rounds_count_samples(rounds);
}

/*
 * Notes why sampling cannot run. The cause is logged only when it changes, since each round's
 * result already shows that it persists.
 */
static void rounds_obstruct(struct rounds *rounds, enum round_result result,
			    const struct ktally_error *why)
{
	if (result != rounds->obstacle || strcmp(why->message, rounds->why.message) != 0)
		log_warn(rounds->log, "%s", why->message);
	rounds->obstacle = result;
	rounds->why = *why;
	rounds->why.code = -EAGAIN;
	rounds->retry_time = clock_ns(CLOCK_MONOTONIC) +
			     (result == ROUND_NO_TARGET ? TARGET_RETRY : CAPTURE_RETRY);
}

static void rounds_start_sampling(struct rounds *rounds, u64 now)
{
	struct ktally_error err;
	int ret;

	if (now >= rounds->retry_time) {
		ret = session_start(&rounds->config->sampling, &rounds->aim, rounds->warden,
				    rounds->log, &rounds->session, &err);
		if (ret)
			rounds_obstruct(rounds,
					ret == -ESRCH ? ROUND_NO_TARGET : ROUND_CAPTURE_FAILED,
					&err);
	}
	if (!rounds->session) {
		pulls_refuse(rounds->pulls, &rounds->why);
		return;
	}
	rounds->obstacle = ROUND_OK;
	rounds->stirred = true;
	pulls_feed(rounds->pulls, NULL, session_time(rounds->session), false);
}

void rounds_tidy(struct rounds *rounds)
{
	const struct agent_config *config = rounds->config;
	struct ktally_error err;
	char list[PATH_MAX];

	snprintf(list, sizeof(list), "%s/perfprofd_processed.txt", config->config_directory);
	if (spool_update(rounds->spool, list, config->max_windows, config->max_bytes, &err))
		log_debug(rounds->log, "%s", err.message);
}

static void rounds_conclude(struct rounds *rounds, enum round_result result, const char *detail)
{
	struct metrics *metrics = rounds->metrics;
	u64 iterations = rounds->config->schedule.iterations;
	enum ktally_log_level level =
		result >= ROUND_CAPTURE_FAILED ? KTALLY_LOG_WARNING : KTALLY_LOG_INFO;

	/* Do not fill the log: an agent may wait for consent for years. */
	if (result == ROUND_NO_CONSENT && metrics->last_round == result)
		level = KTALLY_LOG_DEBUG;
	metrics->rounds[result]++;
	metrics->last_round = result;
	rounds->count++;
	rounds->finished = iterations && rounds->count >= iterations;
	rounds_tidy(rounds);
	log_write(rounds->log, level, "round %" PRIu64 ": %s%s%s", rounds->count,
		  round_result_name(result), *detail ? ": " : "", detail);
}

static void rounds_discard_window(struct rounds *rounds)
{
	if (rounds->window.begun)
		rounds->metrics->samples_discarded +=
			rounds->metrics->capture.taken - rounds->taken_before_window;
	window_reset(&rounds->window);
}

static void rounds_note_written(struct rounds *rounds, char *detail, size_t size)
{
	struct summary summary = profile_summary(rounds->window.profile, 0);

	rounds->metrics->samples_written += (u64)(summary.samples + summary.lost);
	if (summary.samples)
		rounds->metrics->whole_share = summary_whole_percent(&summary) / 100;
	snprintf(detail, size,
		 "profile %" PRIu64 " has %" PRId64 " samples (%" PRId64 " truncated, %" PRId64
		 " lost)",
		 rounds->window.name.sequence, summary.samples + summary.lost, summary.truncated,
		 summary.lost);
	if (rounds->window.perf_data_error.code)
		log_warn(rounds->log, "no perf.data for this window: %s",
			 rounds->window.perf_data_error.message);
	window_reset(&rounds->window);
}

/* Writes the window and logs the result. The session must just have been cut or stopped. */
static void rounds_end_round(struct rounds *rounds)
{
	enum round_result result = rounds->metrics->consent ? rounds->obstacle : ROUND_NO_CONSENT;
	struct ktally_error detail = { 0 };
	int ret;

	rounds_count_samples(rounds);
	if (rounds->window.profile) {
		if (rounds->session)
			window_detach(&rounds->window, rounds->session);
		ret = window_write(&rounds->window, rounds->spool, &detail);
		result = ret == -ENOSPC || ret == -EDQUOT ? ROUND_DISK_FULL
			 : ret				  ? ROUND_WRITE_FAILED
							  : ROUND_OK;
		if (!ret)
			rounds_note_written(rounds, detail.message, sizeof(detail.message));
	} else if (result == ROUND_OK) {
		/* Consent came too late for this round. */
		result = ROUND_NO_CONSENT;
	}
	rounds_discard_window(rounds);
	rounds_conclude(rounds, result, detail.message);
}

/*
 * Stops after a failure. The pieces collected so far are still written, but the unfinished
 * perf.data is not.
 */
static void rounds_fail_capture(struct rounds *rounds, const struct ktally_error *why)
{
	rounds_stop_sampling(rounds);
	rounds_obstruct(rounds, ROUND_CAPTURE_FAILED, why);
	pulls_refuse(rounds->pulls, &rounds->why);
	if (!rounds->window.begun)
		return;
	if (rounds->window.perf_data)
		rounds->window.perf_data_error = *why;
	rounds_end_round(rounds);
	schedule_advance(&rounds->schedule, clock_ns(CLOCK_MONOTONIC));
}

/*
 * Cuts a piece for the pulls and the window. Returns false if that failed, which ends the session
 * and the round.
 */
static bool rounds_cut(struct rounds *rounds, bool last)
{
	struct profile *piece = NULL;
	struct ktally_error err;
	int ret = session_cut(rounds->session, &piece, &err);

	rounds->stirred = true;
	if (!ret) {
		pulls_feed(rounds->pulls, piece, session_time(rounds->session), last);
		if (rounds->window.begun)
			ret = window_add(&rounds->window, piece, &err);
		else
			profile_free(piece);
	}
	if (ret)
		rounds_fail_capture(rounds, &err);
	return !ret;
}

static void rounds_begin_window(struct rounds *rounds)
{
	rounds_count_samples(rounds);
	rounds->taken_before_window = rounds->metrics->capture.taken;
	window_begin(&rounds->window, rounds->session, rounds->spool,
		     rounds->config->sampling.perf_data);
}

static bool rounds_window_is_due(const struct rounds *rounds, u64 now)
{
	return !rounds->finished && !rounds->window.begun && now >= rounds->schedule.open;
}

/*
 * Cuts a piece if the schedule, a pull or a shortage of memory calls for it. One window closes and
 * the next opens at the same cut.
 */
static void rounds_step_sampling(struct rounds *rounds, u64 now)
{
	struct schedule *schedule = &rounds->schedule;
	bool gone = capture_target_gone(session_capture(rounds->session));
	bool closing = rounds->window.begun && (gone || now >= schedule->close);

	if (!gone && !closing && !rounds_window_is_due(rounds, now) &&
	    now < pulls_due(rounds->pulls) &&
	    !(rounds->stirred && session_is_tight(rounds->session)))
		return;
	if (!rounds_cut(rounds, gone))
		return;
	if (closing) {
		rounds_end_round(rounds);
		if (gone && schedule_is_continuous(schedule))
			schedule->next = now;
		schedule_advance(schedule, now);
	}
	if (!gone && rounds_window_is_due(rounds, now))
		rounds_begin_window(rounds);
	if (gone || (!rounds->window.begun && pulls_due(rounds->pulls) == UINT64_MAX))
		rounds_stop_sampling(rounds);
	else
		rounds->metrics->memory_trims += session_trim(rounds->session);
}

static void rounds_step_idle(struct rounds *rounds, u64 now)
{
	struct schedule *schedule = &rounds->schedule;
	bool due = rounds_window_is_due(rounds, now);

	if (rounds->metrics->consent && (due || pulls_due(rounds->pulls) != UINT64_MAX))
		rounds_start_sampling(rounds, now);
	if (rounds->session && due) {
		schedule_delay(schedule, session_time(rounds->session));
		rounds_begin_window(rounds);
	} else if (due && now >= schedule->close) {
		rounds_end_round(rounds);
		schedule_advance(schedule, now);
	}
}

static void rounds_review(struct rounds *rounds)
{
	bool changed = workloads_take_changes(rounds->aim.workloads);
	struct ktally_error err;

	if (rounds->session && capture_review(session_capture(rounds->session), changed, &err))
		rounds_fail_capture(rounds, &err);
}

u64 rounds_step(struct rounds *rounds)
{
	const struct schedule *schedule = &rounds->schedule;
	u64 now = clock_ns(CLOCK_MONOTONIC), next;

	/* The open window is discarded, as it may have samples from after consent was withdrawn. */
	if (!rounds->metrics->consent) {
		rounds_stop_sampling(rounds);
		rounds_discard_window(rounds);
	}
	if (!rounds->window.begun && !rounds_window_is_due(rounds, now) &&
	    pulls_due(rounds->pulls) == UINT64_MAX)
		rounds_stop_sampling(rounds);
	warden_tend(rounds->warden);
	rounds_review(rounds);
	if (rounds->session)
		rounds_step_sampling(rounds, now);
	if (!rounds->session)
		rounds_step_idle(rounds, now);
	if (rounds->stirred)
		rounds_count_samples(rounds);
	rounds->stirred = false;
	next = now < schedule->open ? schedule->open : schedule->close;
	if (!rounds->session && rounds->retry_time > now)
		next = MIN_OF(next, rounds->retry_time);
	return MIN_OF(next, pulls_due(rounds->pulls));
}

int rounds_fd(const struct rounds *rounds)
{
	return rounds->session ? capture_fd(session_capture(rounds->session)) : -1;
}

bool rounds_service(struct rounds *rounds)
{
	struct capture *capture = session_capture(rounds->session);
	struct ktally_error err;

	rounds->stirred = true;
	if (capture_service(capture, &err) == 0)
		return capture_target_gone(capture);
	rounds_fail_capture(rounds, &err);
	return true;
}

void rounds_interrupt(struct rounds *rounds, bool stop)
{
	if (rounds->session && rounds_cut(rounds, stop) && rounds->window.begun)
		rounds_end_round(rounds);
	if (stop)
		rounds_stop_sampling(rounds);
}

void rounds_start(struct rounds *rounds)
{
	u64 now = clock_ns(CLOCK_MONOTONIC), iterations = rounds->config->schedule.iterations;

	aim_configure(&rounds->aim, &rounds->config->sampling.processes);
	schedule_start(&rounds->schedule, &rounds->config->schedule, now);
	rounds->finished = iterations && rounds->count >= iterations;
	rounds->retry_time = 0;
	if (rounds->session && rounds_window_is_due(rounds, now))
		rounds_begin_window(rounds);
}
