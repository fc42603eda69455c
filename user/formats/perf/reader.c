#include "formats/perf/reader.h"

#include <inttypes.h>

#include "formats/perf/decoder.h"
#include "formats/perf/metadata.h"
#include "formats/perf/parts.h"
#include "formats/perf/quipper.h"
#include "formats/perf/simpleperf.h"

/*
 * How many bytes of records may be buffered to put them in time order. The recorder empties each
 * CPU's buffer in turn, so the disorder grows with the number of CPUs. If the recorder marks its
 * rounds, those decide when to deliver, and the limit only guards memory.
 */
#define WINDOW_MIN ((size_t)32 << 20)
#define WINDOW_PER_CPU ((size_t)4 << 20)
#define WINDOW_MAX ((size_t)512 << 20)
/* How many bytes of records are read from one part before the next has its turn. */
#define TURN_SIZE ((size_t)64 << 10)

struct reader {
	struct recording *recording;
	struct input *input;
	struct layout layout;
	struct parts parts;
	bool described; /* a first pass has taken in the records that describe the recording */

	struct decoder decoder;
	struct order order;
	size_t attrs_checked;
	bool untimed; /* not all records have a time, so they stay in the order of the file */
	bool has_rounds, overflowed;
	u64 newest, round_newest; /* the greatest time so far, and as of the last round */
	u64 delivered;		  /* the greatest time passed on */

	u64 late, unknown, aux_traces;
	struct record first_unknown;
};

/* Makes later messages name this part's file. */
static void speak_of(struct reader *reader, u32 part)
{
	if (reader->recording->in_parts)
		reader->recording->name = input_name(reader->parts.list.items[part].input);
}

static int deliver(struct reader *reader, u64 until_time, size_t until_size,
		   struct ktally_error *err)
{
	const struct timed_record *record;
	int status = 0;

	while (!status && reader->order.size > until_size &&
	       (record = order_take(&reader->order, until_time))) {
		reader->late +=
			reader->overflowed && record->time && record->time < reader->delivered;
		reader->delivered = MAX_OF(reader->delivered, record->time);
		speak_of(reader, record->part);
		status = decoder_deliver(&reader->decoder, record, err);
	}
	return status;
}

/*
 * In each round the recorder empties every buffer. So once a round ends, no record can still come
 * that is older than the end of the round before.
 */
static int finish_round(struct reader *reader, struct ktally_error *err)
{
	u64 limit = reader->round_newest;
	bool first = !reader->has_rounds;

	reader->has_rounds = true;
	reader->round_newest = reader->newest;
	return first ? 0 : deliver(reader, limit, 0, err);
}

static size_t window_size(const struct reader *reader)
{
	size_t size = reader->recording->cpu_count * WINDOW_PER_CPU;

	return reader->has_rounds ? WINDOW_MAX : MIN_OF(MAX_OF(size, WINDOW_MIN), WINDOW_MAX);
}

static void check_new_attrs(struct reader *reader)
{
	while (reader->attrs_checked < reader->recording->attrs.count) {
		const struct attr *attr = &reader->recording->attrs.items[reader->attrs_checked++];

		reader->untimed |= !attr_times_all(attr);
	}
}

static int queue_record(struct reader *reader, struct timed_record *timed, struct ktally_error *err)
{
	int status;

	check_new_attrs(reader);
	if (!reader->attrs_checked)
		return recording_damaged(reader->recording, timed->record.offset, err,
					 "records begin before any event is described");
	status = decoder_identify(&reader->decoder, timed, err);
	if (status <= 0)
		return status;
	if (reader->untimed)
		timed->time = reader->newest;
	reader->newest = MAX_OF(reader->newest, timed->time);
	/* perf's sums of losses belong at the end, but have no time. */
	if (!timed->time && timed->record.type == PERF_RECORD_LOST_SAMPLES)
		timed->time = reader->recording->in_parts ? UINT64_MAX : reader->newest;
	if (order_add(&reader->order, timed))
		return error_no_memory(err);
	if (reader->order.size <= WINDOW_MIN || reader->order.size <= window_size(reader))
		return 0;
	reader->overflowed = true;
	return deliver(reader, UINT64_MAX, window_size(reader) / 8 * 7, err);
}

static bool is_known(u32 type)
{
	return (type >= PERF_RECORD_MMAP && type <= RECORD_CALLCHAIN_DEFERRED) ||
	       (type >= RECORD_ATTR && type <= RECORD_LAST_OF_PERF) ||
	       (type > RECORD_SIMPLEPERF && type <= RECORD_LAST_OF_SIMPLEPERF);
}

static int take_record(struct reader *reader, struct timed_record *timed, struct ktally_error *err)
{
	const struct record *record = &timed->record;

	if (!is_known(record->type)) {
		if (!reader->unknown++)
			reader->first_unknown = *record;
		return 0;
	}
	if (record->type < RECORD_ATTR)
		return queue_record(reader, timed, err);
	if (record->type == RECORD_FINISHED_ROUND)
		return reader->recording->in_parts ? 0 : finish_round(reader, err);
	reader->aux_traces += record->type == RECORD_AUXTRACE;
	return reader->described ? 0 : metadata_apply(reader->recording, record, err);
}

/*
 * Makes a first pass for the records that describe the recording. simpleperf's symbols, and the
 * build-ids of the pipe layout, come after the mappings that they belong to. A file that perf has
 * finished needs no such pass, because its header has all of that.
 */
static int read_descriptions(struct reader *reader, struct ktally_error *err)
{
	struct scanner *scanner;
	struct record record;
	int status;

	if (!input_seekable(reader->input) ||
	    (reader->recording->version && !reader->layout.data.pipe))
		return 0;
	/* perf compresses only the kernel's records, but simpleperf its own too. */
	status = scanner_new(reader->input, reader->recording, &reader->layout.data,
			     !reader->recording->simpleperf, &scanner, err);
	if (status)
		return status;
	while (!status && (status = scanner_next(scanner, &record, err)) > 0)
		status = record.type < RECORD_ATTR
				 ? 0
				 : metadata_apply(reader->recording, &record, err);
	scanner_free(scanner);
	reader->described = true;
	return status;
}

static void report_cut_parts(struct reader *reader)
{
	u64 offset;

	for (u32 i = 1; i < reader->parts.list.count; i++) {
		speak_of(reader, i);
		if (scanner_was_cut(reader->parts.list.items[i].scanner, &offset))
			recording_warn_cut(reader->recording, offset);
	}
	speak_of(reader, 0);
}

static void report_shortcomings(const struct reader *reader)
{
	const struct scanner *scanner = reader->parts.list.items->scanner;
	const struct recording *recording = reader->recording;
	const struct ktally_log *log = recording->options->log;
	u64 offset;

	if (reader->layout.unfinished)
		log_warn(log,
			 "%s was never finished, as when perf is killed: using all its whole "
			 "records, without the event names and build-ids that come last",
			 recording->name);
	else if (scanner_was_cut(scanner, &offset))
		recording_warn_cut(recording, offset);
	else if (reader->layout.cut || input_was_cut(reader->input))
		recording_warn_cut(recording,
				   MAX_OF(input_size(reader->input), input_offset(reader->input)));
	if (reader->unknown)
		log_warn(log,
			 "%s: skipped %" PRIu64
			 " records of unknown types; the first has type %" PRIu32
			 ", at offset %" PRIu64,
			 recording->name, reader->unknown, reader->first_unknown.type,
			 reader->first_unknown.offset);
	if (reader->late)
		log_warn(log,
			 "%s: %" PRIu64 " records came too late to be put in time order, so some "
			 "addresses may have the wrong mapping",
			 recording->name, reader->late);
	if (reader->aux_traces)
		log_warn(log,
			 "%s: its hardware trace is not decoded; `perf inject --itrace` turns it "
			 "into samples",
			 recording->name);
}

/* Takes at least `size` bytes of the part's records, or all that are left. */
static int read_part(struct reader *reader, struct part *part, u64 size, struct ktally_error *err)
{
	struct timed_record timed = { .part = (u32)(part - reader->parts.list.items) };

	for (u64 taken = 0; taken < size; taken += timed.record.size + 1) {
		int status;

		speak_of(reader, timed.part);
		status = scanner_next(part->scanner, &timed.record, err);
		part->ended = !status;
		if (status <= 0)
			return status;
		status = take_record(reader, &timed, err);
		if (status)
			return status;
		if (timed.time != UINT64_MAX)
			part->newest = MAX_OF(part->newest, timed.time);
	}
	return 0;
}

/*
 * Each part is in time order, except where one write interrupted another. To allow for that, a part
 * counts as complete only up to the time that it had reached in its previous turn.
 */
static int merge_parts(struct reader *reader, struct ktally_error *err)
{
	struct part *part;
	int status = 0;

	reader->has_rounds = true;
	input_pause_progress(reader->input, true);
	while (!status && (part = parts_laggard(&reader->parts))) {
		status = deliver(reader, part->settled, 0, err);
		part->settled = part->newest;
		status = status ?: read_part(reader, part, TURN_SIZE, err);
		parts_report_progress(&reader->parts);
	}
	return status;
}

static int read_records(struct reader *reader, struct ktally_error *err)
{
	struct recording *recording = reader->recording;
	int status =
		parts_open(&reader->parts, reader->input, recording, &reader->layout.data, err);

	if (status)
		return status;
	status = recording->in_parts ? merge_parts(reader, err)
				     : read_part(reader, reader->parts.list.items, UINT64_MAX, err);
	if (!status && !recording->attrs.count)
		status = recording_damaged(recording, input_offset(reader->input), err,
					   "it ends before any event is described");
	status = status ?: deliver(reader, UINT64_MAX, 0, err);
	status = status ?: decoder_finish(&reader->decoder, err);
	if (status)
		return status;
	report_cut_parts(reader);
	report_shortcomings(reader);
	return stream_end(reader->decoder.stream, err);
}

static int read_perf_data(struct recording *recording, struct input *input,
			  const struct event_sink *sink, struct ktally_error *err)
{
	struct reader reader = { .recording = recording, .input = input };
	int status;

	reader.decoder.recording = recording;
	reader.decoder.stream = stream_new(recording, sink, false);
	if (!reader.decoder.stream)
		return error_no_memory(err);
	input_pause_progress(input, true);
	status = metadata_read(recording, input, &reader.layout, err);
	recording->written_ns = input_modified_ns(input);
	if (!recording->written_ns && !input_seekable(input))
		recording->written_ns = WRITTEN_NOW;
	status = status ?: read_descriptions(&reader, err);
	input_pause_progress(input, false);
	status = status ?: read_records(&reader, err);
	parts_free(&reader.parts);
	order_free(&reader.order);
	decoder_free(&reader.decoder);
	stream_free(reader.decoder.stream);
	return status;
}

int perf_read(struct input *input, const struct perf_read_options *options,
	      const struct event_sink *sink, struct ktally_error *err)
{
	struct recording recording = { .name = input_name(input), .options = options, .clock = -1 };
	const u8 *start;
	ssize_t size = input_peek(input, PERF_DETECT_SIZE, &start, err);
	int status;

	if (size < 0)
		return (int)size;
	if (perf_data_detect(start, (size_t)size))
		status = read_perf_data(&recording, input, sink, err);
	else if (perf_proto_detect(start, (size_t)size))
		status = quipper_read(&recording, input, sink, err);
	else
		status = error_set(err, -EBADMSG,
				   "%s is not a perf.data: it lacks PERFILE2 at offset 0",
				   recording.name);
	simpleperf_free(&recording);
	recording_free(&recording);
	return status;
}
