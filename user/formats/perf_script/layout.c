#include "formats/perf_script/layout.h"

#include "formats/lines.h"

#define ENOUGH_FRAMES 500
/* The survey gives up if this many bytes, not counting comments, have nothing of perf script's. */
#define MAX_FOREIGN_SIZE ((size_t)16 << 10)
/*
 * Any long text has a line or two that look right by chance, so one line in this many must. The
 * others may be headers without a time, source lines, instructions and perf's warnings.
 */
#define LINES_PER_PROOF 4

struct survey {
	struct script_layout layout;
	size_t lines, frames, binaries;
	size_t proofs; /* lines that are clearly a header or a frame */
	bool has_clear_header;
	bool after_event; /* the last line that was not blank was a header with a time or an event
			   */
};

bool script_is_comment(struct span line)
{
	return span_is(line, "#") || span_starts(line, "# ") || span_starts(line, "#\t");
}

static void count_frame(struct survey *survey, const struct script_frame *frame)
{
	survey->frames++;
	survey->binaries += span_size(frame->binary) || frame->inlined;
}

/* A line of folded stacks can have a number in a wide column too, but only at its end. */
static bool could_be_folded(struct span line)
{
	struct span last = span_cut_last_word(&line);

	return span_size(span_trim(line)) && byte_is_digit(last.end[-1]) &&
	       (span_find(line, ";") || (byte_is_digit(*last.start) && span_size(last) < 12));
}

/* Tables of symbols have addresses too, but several columns follow those. */
static bool is_clearly_frame(struct span line, struct span text, bool in_column)
{
	struct script_frame frame;

	if (!script_parse_frame(text, !in_column, &frame) || span_find(frame.symbol, "  "))
		return false;
	return in_column ? span_size(frame.binary) || !could_be_folded(line)
			 : span_size(frame.binary) && span_size(frame.symbol);
}

/* The name of a function in folded stacks can hold something like a time, too. */
static bool is_clearly_header(const struct script_header *header)
{
	if (span_find(header->comm, ";") || !header->has_time)
		return false;
	return header->has_full_time || (span_size(header->event) && header->has_tid);
}

static void survey_header(struct survey *survey, struct span line,
			  const struct script_header *header)
{
	struct script_layout *layout = &survey->layout;
	bool is_proof = is_clearly_header(header);
	struct script_frame frame;

	if (script_parse_frame(header->frame, true, &frame)) {
		count_frame(survey, &frame);
		is_proof |= is_clearly_frame(line, header->frame, header->frame_in_column);
	}
	if (header->has_time)
		layout->anchor = ANCHOR_TIME;
	else if (is_proof && span_size(header->event))
		layout->anchor = MAX_OF(layout->anchor, ANCHOR_EVENT);
	survey->proofs += is_proof;
	survey->has_clear_header |= is_clearly_header(header);
	survey->after_event = header->has_time || span_size(header->event);
}

static void survey_line(struct survey *survey, struct span line)
{
	bool is_indented_by_tab = span_starts(line, "\t"), in_column = script_is_chain_line(line);
	struct script_header header;
	struct script_frame frame;

	script_parse_header(line, &header);
	if ((is_indented_by_tab || !header.has_time) && script_parse_frame(line, true, &frame) &&
	    (in_column || (survey->after_event && span_size(frame.binary)))) {
		count_frame(survey, &frame);
		survey->proofs += is_clearly_frame(line, line, in_column);
		if (survey->after_event)
			survey->layout.anchor = MAX_OF(survey->layout.anchor, ANCHOR_EVENT);
		survey->after_event = false;
	} else if (is_indented_by_tab && survey->has_clear_header) {
		/* Payloads and branch records can go on for many such lines. */
		return;
	} else {
		survey_header(survey, line, &header);
	}
	survey->lines++;
}

struct script_layout script_find_layout(struct span text)
{
	bool has_perf_header = span_find(text, "# captured on");
	struct survey survey = { 0 };
	struct span line;
	size_t size = 0;

	while (survey.frames < ENOUGH_FRAMES && (size <= MAX_FOREIGN_SIZE || survey.proofs) &&
	       lines_cut(&text, &line)) {
		if (!span_size(span_trim(line)) || script_is_comment(line))
			continue;
		survey_line(&survey, line);
		size += span_size(line);
	}
	/* Comments alone are what --header prints of a recording without samples. */
	survey.layout.recognized =
		survey.lines ? survey.proofs * LINES_PER_PROOF >= survey.lines : has_perf_header;
	/* Some symbols end in brackets, and with -F srcline an inlined frame has no binary. */
	survey.layout.has_binaries = 2 * survey.binaries > survey.frames;
	return survey.layout;
}
