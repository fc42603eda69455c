/*
 * A session is one unbroken run of sampling. Its samples are taken out in pieces: each cut ends one
 * piece and begins the next, with no gap.
 */
#pragma once

#include <stdio.h>

#include "agent/aim.h"
#include "base/clock.h"
#include "capture/capture.h"
#include "profile/profile.h"
#include "server/warden.h"

struct session;

/* What to add to a MONOTONIC time to get the wall-clock time, as the clock is set now. */
static inline s64 realtime_offset(void)
{
	return (s64)(clock_ns(CLOCK_REALTIME) - clock_ns(CLOCK_MONOTONIC));
}

/* Starts sampling, and the warden's child for as long. Fails with -ESRCH if the target is not
 * there. */
int session_start(const struct sampling_config *config, const struct aim *aim,
		  struct warden *warden, const struct ktally_log *log, struct session **session,
		  struct ktally_error *err);
/* Drops what was sampled since the last cut, and leaves nothing in the kernel. Accepts NULL. */
void session_free(struct session *session);

struct capture *session_capture(const struct session *session);
/* When the current piece began. */
u64 session_time(const struct session *session);

/*
 * Ends the current piece, and returns it as a profile with names and labels. The caller frees it.
 */
int session_cut(struct session *session, struct profile **piece, struct ktally_error *err);

/* Whether memory use is so close to the budget that the caller should cut and trim now. */
bool session_is_tight(const struct session *session);
/*
 * Shrinks the caches; call it right after a cut. Returns true if memory was so short that they had
 * to shrink below their usual shares.
 */
bool session_trim(struct session *session);

/* Starts to write the events to `out` as perf.data too. Call it right after a cut or the start. */
void session_begin_recording(struct session *session, FILE *out);
/*
 * Finishes that perf.data; call it right after a cut. Any earlier failure to write is returned
 * here.
 */
int session_end_recording(struct session *session, struct ktally_error *err);
