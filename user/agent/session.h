/* One unbroken run of sampling, from which pieces are cut with no gap between them. */
#pragma once

#include "agent/aim.h"
#include "base/clock.h"
#include "capture/capture.h"
#include "profile/profile.h"

struct session;

/* A MONOTONIC time plus this is wall-clock time, as the clock stands now. */
static inline s64 realtime_offset(void)
{
	return (s64)(clock_ns(CLOCK_REALTIME) - clock_ns(CLOCK_MONOTONIC));
}

/* For the keys events and sample_labels. */
int session_check_events(const char *list, struct ktally_error *err);
int session_check_labels(const char *list, struct ktally_error *err);

/* Starts sampling. Fails with -ESRCH if the target is not there. */
int session_start(const struct sampling_config *config, const struct aim *aim,
		  const struct ktally_log *log, struct session **session, struct ktally_error *err);
/* Drops what was sampled since the last cut, and leaves nothing in the kernel. Accepts NULL. */
void session_free(struct session *session);

struct capture *session_capture(const struct session *session);
/* When the piece in the making began. */
u64 session_time(const struct session *session);

/* Ends that piece, and gives it with names and labels. The caller frees it. */
int session_cut(struct session *session, const struct label_config *labels, struct profile **piece,
		struct ktally_error *err);

/* Whether memory has grown so near the budget that a cut and a trim should come early. */
bool session_is_tight(const struct session *session);
/* Right after a cut: frees caches, and more of them if memory is short, which it then reports. */
bool session_trim(struct session *session);

/* Right after a cut or the start: copies the stream to `out` too, as perf.data. */
void session_begin_recording(struct session *session, FILE *out);
/* Right after a cut: ends that. A failure of the recording shows only here. */
int session_end_recording(struct session *session, struct ktally_error *err);
