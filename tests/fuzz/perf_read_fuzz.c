/* perf.data, simpleperf and PerfDataProto. Whatever is read must survive being written again. */
#include <stdlib.h>

#include "formats/perf/reader.h"
#include "formats/perf/writer.h"

struct tally {
	struct event_sink next; /* may be all zeroes */
	u64 samples, weight;
};

static int tally_begin(void *context, const struct stream_info *info, struct ktally_error *err)
{
	const struct tally *tally = context;

	return tally->next.begin ? tally->next.begin(tally->next.context, info, err) : 0;
}

static int tally_event(void *context, const struct event *event, struct ktally_error *err)
{
	struct tally *tally = context;

	if (event->type == EVENT_SAMPLE) {
		tally->samples += event->sample.count;
		tally->weight += event->sample.weight;
	}
	return tally->next.event ? tally->next.event(tally->next.context, event, err) : 0;
}

static int tally_end(void *context, u64 time, struct ktally_error *err)
{
	const struct tally *tally = context;

	return tally->next.end ? tally->next.end(tally->next.context, time, err) : 0;
}

static int read_into(const void *data, size_t size, struct tally *tally)
{
	struct event_sink sink = { tally, tally_begin, tally_event, tally_end };
	struct perf_read_options options = { 0 };
	struct ktally_error err;
	struct input *input;
	int status;

	if (input_from_memory(data, size, "the input", &input, &err))
		abort();
	status = perf_read(input, &options, &sink, &err);
	input_free(input);
	if (status && status != -EBADMSG)
		abort();
	return status;
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	struct tally original = { 0 }, again = { 0 };
	size_t copy_size;
	char *copy;
	FILE *out = open_memstream(&copy, &copy_size);
	struct perf_writer *writer = out ? perf_writer_new(out, NULL) : NULL;
	int status;

	if (!writer)
		abort();
	original.next = perf_writer_sink(writer);
	status = read_into(data, size, &original);
	perf_writer_free(writer);
	fclose(out);
	if (!status && (read_into(copy, copy_size, &again) || again.samples != original.samples ||
			again.weight != original.weight))
		abort();
	free(copy);
	return 0;
}
