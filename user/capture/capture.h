/* Live sampling: BPF programs and perf events in, an event stream out. Serves one thread. */
#pragma once

#include "capture/options.h"
#include "capture/stats.h"
#include "store/store.h"

struct capture;

/*
 * Checks the target, events and privileges, and loads everything; samples nothing yet.
 * What `options` points to, and `store`, must outlive the capture. For as long, the store's server
 * has a thread of its own.
 */
int capture_new(const struct capture_options *options, struct binary_store *store,
		struct capture **capture, struct ktally_error *err);
/* Leaves nothing in the kernel. Accepts NULL. */
void capture_free(struct capture *capture);

/* Begins the stream, with what is running already, and starts sampling. Times are MONOTONIC. */
int capture_start(struct capture *capture, const struct event_sink *sink, struct ktally_error *err);

/* Becomes readable when capture_service() has work, timed work included. */
int capture_fd(const struct capture *capture);
/* Does that work, which may send events to the sink. Does not wait. */
int capture_service(struct capture *capture, struct ktally_error *err);

/*
 * Sends the sink all samples up to now, and gives that time. It waits for the unwind tables that
 * they need. Sampling goes on with no gap.
 */
int capture_flush(struct capture *capture, u64 *time, struct ktally_error *err);
/* The same without waiting. The time is earlier if a sample lacks its table. */
int capture_flush_ready(struct capture *capture, u64 *time, struct ktally_error *err);

/*
 * Asks the judge again: about all its verdicts, or only about the provisional ones that are due. An
 * undecided one stays so until this is called.
 */
int capture_review(struct capture *capture, bool everything, struct ktally_error *err);

/* Stops sampling, flushes, and ends the stream. */
int capture_stop(struct capture *capture, struct ktally_error *err);

/*
 * Whether all target processes have ended, or the target cgroup has been removed. Call it after
 * each capture_service(): the end of a process keeps capture_fd() readable until then.
 */
bool capture_target_gone(struct capture *capture);

void capture_get_stats(const struct capture *capture, struct capture_stats *stats);
