#include "formats/perf_script/reader.h"

#include <inttypes.h>
#include <stdio.h>

#include "formats/lines.h"
#include "formats/perf_script/layout.h"
#include "formats/perf_script/tally.h"

#define MAX_COMMENTS 16

enum place {
	BETWEEN_SAMPLES,
	AFTER_HEADER, /* the stack holds the header's own frame, if it has one */
	IN_CALL_GRAPH,
};

struct reader {
	const struct perf_script_options *options;
	struct lines lines;
	struct script_layout layout;
	struct script_stack stack;
	struct script_tally tally;

	enum place place;
	struct script_sample sample; /* the current one, unless we are between samples */
	/* A blank line ends a sample, unless the file has gained some after every line. */
	u64 blanks, usual_blanks;
	u64 skipped, first_skipped;
	bool has_frames, cut;
};

bool perf_script_sniff(const u8 *data, size_t size)
{
	return size && !memchr(data, '\0', size) &&
	       script_find_layout((struct span){ data, data + size }).recognized;
}

static int end_sample(struct reader *reader)
{
	if (reader->place == BETWEEN_SAMPLES)
		return 0;
	reader->place = BETWEEN_SAMPLES;
	reader->has_frames |= reader->stack.calls.count != 0;
	return script_tally_add(&reader->tally, &reader->sample, &reader->stack);
}

static int begin_sample(struct reader *reader, const struct script_header *header)
{
	int status =
		end_sample(reader) ?: script_tally_begin(&reader->tally, header, &reader->sample);

	if (status)
		return status;
	reader->place = AFTER_HEADER;
	if (span_size(header->frame))
		status = script_stack_push(&reader->stack, header->frame);
	return MIN_OF(status, 0);
}

static void skip_line(struct reader *reader)
{
	if (!reader->skipped++)
		reader->first_skipped = reader->lines.number;
}

static int take_frame(struct reader *reader, struct span line)
{
	static const struct script_header no_header;
	int status = 0;

	if (reader->place == IN_CALL_GRAPH && reader->blanks > reader->usual_blanks)
		status = end_sample(reader);
	/* With -F ip,sym a sample has no header. Otherwise it has been lost. */
	if (!status && reader->place == BETWEEN_SAMPLES) {
		if (reader->layout.anchor != ANCHOR_NONE) {
			skip_line(reader);
			return 0;
		}
		status = begin_sample(reader, &no_header);
	} else if (reader->place == AFTER_HEADER) {
		reader->usual_blanks = reader->blanks;
	}
	if (status)
		return status;
	/* What looked like a frame in the header was then a data address. */
	if (reader->place == AFTER_HEADER)
		reader->stack.calls.count = 0;
	reader->place = IN_CALL_GRAPH;
	status = script_stack_push(&reader->stack, line);
	return MIN_OF(status, 0);
}

static void add_comment(struct reader *reader, const char *key, struct span value)
{
	char text[4096];
	size_t count;

	profile_comments(reader->tally.profile, &count);
	value = span_trim(value);
	snprintf(text, sizeof(text), "%s%.*s", key, (int)span_size(value), value.start);
	if (count < MAX_COMMENTS)
		profile_add_comment(reader->tally.profile, text);
}

/* Cuts "... = SECONDS.FRACTION" from the start of the line. */
static bool cut_moment(struct span *line, u64 *ns)
{
	struct span whole, fraction;
	u64 seconds;

	line->start = span_find(*line, "= ") ?: line->end;
	span_cut_word(line);
	whole = fraction = span_cut_word(line);
	whole.end = fraction.start = span_find(whole, ".") ?: whole.end;
	if (!span_cut_prefix(&fraction, ".") || span_size(fraction) > 9 ||
	    !span_to_decimal(whole, &seconds) || !span_to_decimal(fraction, ns))
		return false;
	for (size_t digits = span_size(fraction); digits < 9; digits++)
		*ns *= 10;
	*ns += seconds * NS_PER_SEC;
	return true;
}

/* "DATE = WALL (TOD) = TIME (CLOCK)", which --header prints for a recording made with -k. */
static void take_reference_time(struct reader *reader, struct span line)
{
	u64 wall, time;

	if (cut_moment(&line, &wall) && cut_moment(&line, &time))
		reader->tally.realtime_offset = wall - time;
}

static int take_comment(struct reader *reader, struct span line)
{
	u32 event;

	if (span_cut_prefix(&line, "# perf version :")) {
		add_comment(reader, "perf-version:", line);
	} else if (span_cut_prefix(&line, "# cmdline :")) {
		add_comment(reader, "perf-command:", line);
	} else if (span_cut_prefix(&line, "# reference time:")) {
		take_reference_time(reader, line);
	} else if (span_cut_prefix(&line, "# event : name = ") &&
		   reader->tally.events.count < SCRIPT_MAX_EVENTS / 2) {
		/* The first event is the default one, even if another has the first sample. */
		line.end = span_find(line, ", ") ?: line.end;
		if (!span_starts(line, "dummy"))
			return script_tally_declare(&reader->tally, line, &event);
	}
	return 0;
}

/* The options --show-...-events print perf's other records among the samples. */
static int take_record(struct reader *reader, struct span record)
{
	u64 count;

	if (!reader->options->drop_lost && span_cut_prefix(&record, "PERF_RECORD_LOST lost") &&
	    span_to_decimal(span_trim(record), &count) &&
	    __builtin_add_overflow(reader->tally.lost, count, &reader->tally.lost))
		reader->tally.lost = UINT64_MAX;
	return end_sample(reader);
}

/* Lines that -F adds below a sample: registers, instructions, source code and branches. */
static bool is_remark(struct span line)
{
	struct span text = span_trim(line);

	return span_starts(line, "\t") || span_starts(text, "|") || span_starts(text, "ABI:") ||
	       span_starts(text, "insn:") || span_starts(text, "ilen:");
}

static bool is_anchored(const struct reader *reader, const struct script_header *header)
{
	if (reader->layout.anchor == ANCHOR_EVENT)
		return span_size(header->event);
	return header->has_time;
}

/* A frame in text that has lost its columns. A header would have been recognized before. */
static bool is_loose_frame(const struct reader *reader, struct span line)
{
	struct script_frame frame;

	return script_parse_frame(line, reader->layout.has_binaries, &frame) &&
	       (span_size(frame.binary) || frame.inlined ||
		(!reader->layout.has_binaries && byte_is_space(*line.start)));
}

static int take_other_line(struct reader *reader, struct span line)
{
	bool anchors = reader->layout.anchor != ANCHOR_NONE;
	const u8 *record = span_find(line, "PERF_RECORD_");
	struct script_source source;
	struct script_header header;

	if (record && (record == line.start || record[-1] == ' '))
		return take_record(reader, (struct span){ record, line.end });
	script_parse_header(line, &header);
	/* -F metric repeats the start of the header on a line of its own. */
	if (span_is(header.event, "metric"))
		return 0;
	if (anchors && is_anchored(reader, &header) && !is_remark(line))
		return begin_sample(reader, &header);
	if (!span_size(header.frame) && script_parse_source(line, &source)) {
		script_stack_set_source(&reader->stack, &source);
		return 0;
	}
	if ((anchors || span_starts(line, "\t")) && is_loose_frame(reader, line))
		return take_frame(reader, line);
	if (is_remark(line) || (anchors && byte_is_space(*line.start) && !reader->blanks &&
				reader->place != BETWEEN_SAMPLES))
		return 0;
	if (!anchors)
		return begin_sample(reader, &header);
	/* If this was a damaged header, its frames must not become callers of the last sample. */
	skip_line(reader);
	return reader->blanks ? end_sample(reader) : 0;
}

/* -F brstackinsn prints an address, a tab and an instruction. */
static bool is_instruction(struct span line)
{
	span_cut_word(&line);
	return span_starts(line, "\t") && span_find(line, "insn:");
}

static int take_line(struct reader *reader, struct span line)
{
	int status = 0;

	if (!span_size(span_trim(line))) {
		reader->blanks++;
		return 0;
	}
	if (script_is_comment(line))
		return take_comment(reader, line);
	if (is_instruction(line))
		return 0;
	status = script_is_chain_line(line) ? take_frame(reader, line)
					    : take_other_line(reader, line);
	reader->blanks = 0;
	return status;
}

/* A last line without a line break may only lack that, or may end in the middle of a name. */
static bool is_cut_line(const struct reader *reader, struct span line)
{
	struct script_source source;

	if (!reader->lines.unterminated || !span_size(span_trim(line)))
		return false;
	if (input_was_cut(reader->lines.input))
		return true;
	return reader->layout.has_binaries && !span_ends(span_trim(line), ")") &&
	       !script_is_comment(line) && !span_find(line, "PERF_RECORD_") &&
	       !script_parse_source(line, &source);
}

static int read_lines(struct reader *reader, struct ktally_error *err)
{
	struct span line;
	int status;

	while ((status = lines_next(&reader->lines, &line, err)) > 0) {
		reader->cut = is_cut_line(reader, line);
		status = reader->cut ? 0 : take_line(reader, line);
		if (status == -E2BIG)
			return error_set(err, status,
					 "%s has more than %d events; write each to its own file "
					 "with 'perf script --per-event-dump'",
					 input_name(reader->lines.input), SCRIPT_MAX_EVENTS);
		if (status)
			return error_no_memory(err);
	}
	if (status)
		return status;
	reader->cut |= input_was_cut(reader->lines.input);
	/* The last sample of a cut text may lack callers, unless something shows that it ended. */
	if (reader->cut && !reader->blanks &&
	    (reader->place == IN_CALL_GRAPH || !reader->stack.calls.count))
		reader->place = BETWEEN_SAMPLES;
	if (end_sample(reader) || script_tally_finish(&reader->tally, &reader->stack))
		return error_no_memory(err);
	return profile_status(reader->tally.profile, err);
}

static void warn_of_flaws(const struct reader *reader)
{
	const struct ktally_log *log = reader->options->log;
	const char *name = input_name(reader->lines.input);

	if (reader->cut)
		log_warn(log, "%s is cut short at line %" PRIu64 ": using its whole samples", name,
			 reader->lines.number);
	if (reader->skipped)
		log_warn(log,
			 "%s: skipped %" PRIu64
			 " line%s that belong%s to no sample, first line %" PRIu64,
			 name, reader->skipped, reader->skipped == 1 ? "" : "s",
			 reader->skipped == 1 ? "s" : "", reader->first_skipped);
	if (!reader->has_frames && reader->tally.counts.count)
		log_warn(log,
			 "%s has no addresses or functions; print them with "
			 "'perf script -F +ip,+sym,+dso'",
			 name);
}

int perf_script_read(struct input *input, const struct perf_script_options *options,
		     struct profile **result, struct ktally_error *err)
{
	struct reader reader = { .options = options, .lines.input = input };
	int status = input_inflate(input, err);
	struct profile *profile;
	const u8 *data;
	ssize_t size;

	*result = NULL;
	if (status)
		return status;
	size = input_peek(input, PERF_SCRIPT_SNIFF_SIZE, &data, err);
	if (size < 0)
		return (int)size;
	profile = profile_new();
	if (!profile)
		return error_no_memory(err);
	reader.layout = script_find_layout((struct span){ data, data + size });
	reader.stack = (struct script_stack){ .profile = profile,
					      .expect_binaries = reader.layout.has_binaries };
	reader.tally = (struct script_tally){ .profile = profile,
					      .labels = options->labels,
					      .rounds_times = options->rounds_times };
	status = read_lines(&reader, err);
	if (status) {
		profile_free(profile);
	} else {
		warn_of_flaws(&reader);
		*result = profile;
	}
	script_stack_free(&reader.stack);
	script_tally_free(&reader.tally);
	return status;
}
