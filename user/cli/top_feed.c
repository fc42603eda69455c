#include "cli/top_feed.h"

#include <malloc.h>

#include "base/clock.h"
#include "store/symbolize.h"

/* With the capture's own limit on tables, these bound the memory of a run of any length. */
#define MAX_RECENT_SIZE (4 << 20)
#define MAX_SYMBOL_BYTES (128 << 20)
#define MAX_HEAP_BLOCKS (1 << 18)

int feed_start(struct feed *feed, struct sampling_options *options, bool no_lines,
	       struct ktally_error *err)
{
	const struct ktally_log *log = options->capture.log;
	/* No debuginfod, because a download would freeze the view. */
	struct binary_store_options store = { .log = log,
					      .no_lines = no_lines,
					      .no_debuginfod = true };
	struct builder_options build = {
		.labels = LABEL_BIT(LABEL_PID) | LABEL_BIT(LABEL_COMM) | LABEL_BIT(LABEL_TID) |
			  LABEL_BIT(LABEL_THREAD_COMM),
		.max_blocks = MAX_HEAP_BLOCKS,
		.log = log,
	};
	struct event_sink sink;
	int ret;

	feed->recent.max_size = MAX_RECENT_SIZE;
	feed->store = binary_store_new(&store);
	feed->builder = feed->store ? builder_new(&build, feed->store) : NULL;
	if (!feed->builder)
		return error_no_memory(err);
	sink = builder_sink(feed->builder);
	ret = sampling_open(options, feed->store, &feed->capture, err)
		      ?: capture_start(feed->capture, &sink, err);
	feed->time = clock_ns(CLOCK_MONOTONIC);
	return ret;
}

/* `time` is as builder_take() wants it. */
static int feed_take(struct feed *feed, u64 time, struct ktally_error *err)
{
	struct profile_list list = { 0 };
	int ret = builder_take(feed->builder, time, &list, err);

	if (!ret) {
		struct profile **piece = &list.entries.items[0].profile;

		ret = symbolize_profile(feed->store, *piece, err);
		if (!ret) {
			ret = recent_add(&feed->recent, *piece, err);
			*piece = NULL;
		}
	}
	profile_list_free(&list);
	binary_store_trim(feed->store, MAX_SYMBOL_BYTES);
	malloc_trim(0);
	return ret;
}

int feed_cut(struct feed *feed, struct ktally_error *err)
{
	u64 time;
	int ret = capture_flush_ready(feed->capture, &time, err);

	capture_get_stats(feed->capture, &feed->stats);
	/* Time stands still while the oldest sample waits for an unwind table. */
	if (ret || time <= feed->time)
		return ret;
	feed->time = time;
	return feed_take(feed, time, err);
}

int feed_stop(struct feed *feed, struct ktally_error *err)
{
	int ret = capture_stop(feed->capture, err);

	capture_get_stats(feed->capture, &feed->stats);
	capture_free(feed->capture);
	feed->capture = NULL;
	return ret ?: feed_take(feed, 0, err);
}

void feed_free(struct feed *feed)
{
	capture_free(feed->capture);
	recent_clear(&feed->recent);
	builder_free(feed->builder);
	binary_store_free(feed->store);
}
