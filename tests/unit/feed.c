#include "tests/unit/feed.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

void feed_begin(struct feed *feed, const struct stream_info *info)
{
	assert_int_equal(feed->sink.begin(feed->sink.context, info, NULL), 0);
}

void feed_event(struct feed *feed, u32 pid, u32 tid, struct event event)
{
	event.pid = pid;
	event.tid = tid;
	event.time = ++feed->time;
	assert_int_equal(feed->sink.event(feed->sink.context, &event, NULL), 0);
}

void feed_end(struct feed *feed)
{
	assert_int_equal(feed->sink.end(feed->sink.context, 0, NULL), 0);
}

void feed_mmap(struct feed *feed, u32 pid, u64 start, u64 size, u64 offset, const char *path)
{
	struct mmap_event mmap = { .start = start, .size = size, .offset = offset, .path = path };

	feed_event(feed, pid, pid, (struct event){ .type = EVENT_MMAP, .mmap = mmap });
}

void feed_comm(struct feed *feed, u32 pid, u32 tid, const char *name)
{
	feed_event(feed, pid, tid, (struct event){ .type = EVENT_COMM, .comm.name = name });
}

void feed_exec(struct feed *feed, u32 pid, const char *name)
{
	feed_event(feed, pid, pid,
		   (struct event){ .type = EVENT_COMM, .comm = { .name = name, .exec = true } });
}

void feed_fork(struct feed *feed, u32 parent_pid, u32 parent_tid, u32 pid, u32 tid)
{
	feed_event(feed, pid, tid,
		   (struct event){ .type = EVENT_FORK, .task = { parent_pid, parent_tid } });
}

void feed_exit(struct feed *feed, u32 pid, u32 tid)
{
	feed_event(feed, pid, tid, (struct event){ .type = EVENT_EXIT });
}

void feed_sample(struct feed *feed, u32 pid, struct sample_event sample)
{
	sample.fields |= SAMPLE_HAS_TASK | SAMPLE_HAS_TIME;
	sample.mode = sample.mode ? sample.mode : MODE_USER;
	sample.count = sample.count ? sample.count : 1;
	feed_event(feed, pid, pid, (struct event){ .type = EVENT_SAMPLE, .sample = sample });
}

static void print_frame(FILE *out, const struct profile *profile, struct profile_frame frame)
{
	const struct profile_mapping *mapping = profile_mapping(profile, frame.mapping);
	size_t count;
	const struct profile_line *lines = profile_lines(profile, frame.lines, &count);

	if (count)
		fprintf(out, "%s ",
			profile_string(profile, profile_function(profile, lines->function)->name));
	else if (frame.mapping)
		fprintf(out, "%s+%" PRIx64 " ", profile_string(profile, mapping->path),
			frame.address - mapping->start + mapping->offset);
	else
		fputs("? ", out);
}

static void print_sample(FILE *out, const struct profile *profile, struct profile_sample sample)
{
	size_t depth, label_count, width;
	const u32 *frames = profile_stack(profile, sample.stack, &depth);
	const struct profile_label *labels = profile_labels(profile, sample.labels, &label_count);

	for (size_t i = 0; i < depth; i++)
		print_frame(out, profile, profile_frame(profile, frames[i]));
	for (const struct profile_label *label = labels; label < labels + label_count; label++) {
		fprintf(out, "{%s=", profile_string(profile, label->key));
		if (!label->text)
			fprintf(out, "%" PRId64, label->number);
		fprintf(out, "%s} ", profile_string(profile, label->text ?: label->unit));
	}
	profile_types(profile, &width);
	for (size_t i = 0; i < width; i++)
		fprintf(out, "%" PRId64 "%c", sample.values[i], i + 1 < width ? ' ' : '\n');
}

void assert_samples(const struct profile *profile, const char *expected)
{
	char text[8192] = "";
	FILE *out = fmemopen(text, sizeof(text), "w");

	assert_non_null(out);
	for (u32 id = 1; id <= profile_sample_count(profile); id++)
		print_sample(out, profile, profile_sample(profile, id));
	fclose(out);
	assert_string_equal(text, expected);
}

void assert_types(const struct profile *profile, const char *expected)
{
	char text[1024] = "";
	size_t count, used = 0;
	const struct profile_type *types = profile_types(profile, &count);

	for (size_t i = 0; i < count && used < sizeof(text); i++)
		used += snprintf(text + used, sizeof(text) - used, "%s%s/%s%s", i ? " " : "",
				 profile_string(profile, types[i].name),
				 profile_string(profile, types[i].unit),
				 i == profile_default_type(profile) ? "*" : "");
	assert_string_equal(text, expected);
}
