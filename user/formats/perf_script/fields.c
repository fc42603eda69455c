#include "formats/perf_script/fields.h"

/* The widths to which perf pads its numbers. Newer versions pad process ids to 7. */
#define ADDRESS_WIDTH 16
#define PERIOD_WIDTH 10
#define ID_WIDTH 5
#define SECONDS_WIDTH 5
#define BARE_CPU_WIDTH 3
/* The kernel cuts the name of a thread to this many bytes. */
#define MAX_COMM_SIZE 15
#define MICROSECOND_DIGITS 6
#define NANOSECOND_DIGITS 9

/* The size of a word of `line` together with the white space before it. */
static size_t column_width(struct span line, struct span word)
{
	const u8 *at = word.start;

	while (at > line.start && byte_is_space(at[-1]))
		at--;
	return (size_t)(word.end - at);
}

/* Whether the word is padded to `width`. Each field but the first has one more space before it. */
static bool fills_column(struct span line, struct span word, size_t width)
{
	size_t found = column_width(line, word);

	return found > width || (found == width && word.end - found == line.start);
}

static bool is_number(struct span word)
{
	u64 value;

	return span_to_decimal(word, &value);
}

static bool consists_of(struct span word, const char *allowed)
{
	for (const u8 *at = word.start; at < word.end; at++) {
		if (!*at || !strchr(allowed, *at))
			return false;
	}
	return span_size(word) != 0;
}

/* Splits at the last `separator`, which neither part keeps. */
static bool split_at_last(struct span text, char separator, struct span *left, struct span *right)
{
	const u8 *at = span_size(text) ? memrchr(text.start, separator, span_size(text)) : NULL;

	if (!at)
		return false;
	*left = (struct span){ text.start, at };
	*right = (struct span){ at + 1, text.end };
	return true;
}

/* Removes "+0x1f" from the end of a symbol or, with -F dsoff, of a binary. */
static bool cut_offset(struct span *text)
{
	struct span name, digits;
	u64 offset;

	if (!split_at_last(*text, '+', &name, &digits) || !span_cut_prefix(&digits, "0x") ||
	    !span_to_hex(digits, &offset))
		return false;
	*text = name;
	return true;
}

/* The bracket that matches the one at the end of the text, or NULL. */
static const u8 *find_opening(struct span text)
{
	size_t depth = 0;

	for (const u8 *at = text.end; at > text.start;) {
		at--;
		depth += *at == ')';
		if (*at == '(' && !--depth)
			return at;
	}
	return NULL;
}

static const u8 *find_path(struct span text)
{
	return span_find(text, " (/") ?: span_find(text, " ([");
}

/* Removes " (BINARY)". Symbols and paths can both hold brackets and spaces of their own. */
static struct span cut_binary(struct span *text, bool expected)
{
	struct span binary = { text->end, text->end }, symbol;
	const u8 *opening, *path;

	if (!span_ends(*text, ")"))
		return binary;
	opening = find_opening(*text);
	if (opening && (opening == text->start || !byte_is_space(opening[-1])))
		opening = NULL;
	if (!opening || (opening[1] != '/' && opening[1] != '[')) {
		symbol = span_trim((struct span){ text->start, opening ?: text->start });
		path = find_path(*text);
		/* A path whose own brackets do not pair up misleads find_opening(). */
		if (path &&
		    (!opening || !span_is((struct span){ opening, text->end }, "(inlined)")))
			opening = path + 1;
		else if (!expected && !cut_offset(&symbol) && !span_ends(*text, " (inlined)"))
			opening = NULL;
	}
	if (!opening)
		return binary;
	binary = (struct span){ opening + 1, text->end - 1 };
	text->end = span_trim((struct span){ text->start, opening }).end;
	return binary;
}

bool script_parse_frame(struct span text, bool expect_binary, struct script_frame *frame)
{
	struct span word;

	text = span_trim(text);
	word = span_cut_word(&text);
	span_cut_prefix(&word, "0x");
	if (!span_to_hex(word, &frame->address))
		return false;
	frame->binary = cut_binary(&text, expect_binary);
	frame->inlined = span_is(frame->binary, "inlined");
	if (frame->inlined)
		frame->binary = cut_binary(&text, false);
	cut_offset(&frame->binary);
	frame->symbol = span_trim(text);
	cut_offset(&frame->symbol);
	return true;
}

bool script_is_chain_line(struct span line)
{
	struct span rest = line, word = span_cut_word(&rest);
	u64 address;

	if (!span_to_hex(word, &address))
		return false;
	/* An editor may have turned the tab into spaces. One space is a line without a call graph.
	 */
	return column_width(line, word) > ADDRESS_WIDTH + (*line.start != '\t');
}

/* Drops registers and instructions. perf puts them at the end of whichever line comes last. */
static struct span without_labelled_fields(struct span text)
{
	static const char *const labels[] = { " ABI:", " insn:", " ilen:", " IPC:" };

	for (size_t i = 0; i < ARRAY_SIZE(labels); i++)
		text.end = span_find(text, labels[i]) ?: text.end;
	return text;
}

bool script_parse_source(struct span line, struct script_source *source)
{
	struct span file, digits;
	const u8 *remark;
	u64 number;

	if (!span_cut_prefix(&line, "  ") || !span_size(line) || byte_is_space(*line.start))
		return false;
	line = span_trim(without_labelled_fields(line));
	*source = (struct script_source){ .inlined = span_cut_suffix(&line, " (inlined)") };
	remark = span_find(line, " (discriminator ");
	if (remark)
		line.end = remark;
	if (split_at_last(line, ':', &file, &digits) && span_to_decimal(digits, &number)) {
		if (!span_is(file, "??")) {
			source->file = file;
			source->line = (u32)number;
		}
		return true;
	}
	/* Where perf knows no line, it prints BINARY[ADDRESS]. */
	return source->inlined ||
	       (span_cut_suffix(&line, "]") && split_at_last(line, '[', &file, &digits) &&
		span_to_hex(digits, &number) && !span_ends(file, " "));
}

/* Parses "SECONDS.FRACTION:". Returns the number of digits in the fraction, or 0. */
static size_t parse_time(struct span word, u64 *time)
{
	struct span whole, fraction;
	u64 seconds, rest;

	if (!span_cut_suffix(&word, ":") || !split_at_last(word, '.', &whole, &fraction) ||
	    span_size(fraction) > NANOSECOND_DIGITS || !span_to_decimal(whole, &seconds) ||
	    !span_to_decimal(fraction, &rest) || seconds > UINT64_MAX / NS_PER_SEC)
		return 0;
	for (size_t digits = span_size(fraction); digits < NANOSECOND_DIGITS; digits++)
		rest *= 10;
	*time = seconds * NS_PER_SEC + rest;
	return span_size(fraction);
}

/* A thread may be called "job 1.5: io", so a time with all of perf's digits is preferred. */
static struct span find_time(struct span rest, struct script_header *header)
{
	struct span found = { rest.start, rest.start }, word;

	while (span_size(word = span_cut_word(&rest))) {
		u64 time;
		size_t digits = parse_time(word, &time);

		if (digits >= MICROSECOND_DIGITS || (digits && !header->has_time)) {
			header->has_time = true;
			header->has_full_time = digits >= MICROSECOND_DIGITS;
			header->time = time;
			found = word;
		}
		if (digits >= MICROSECOND_DIGITS)
			break;
	}
	return found;
}

/*
 * Where the sampled address starts within `part` of the line, or NULL. Fields such as addr and
 * weight have columns of the same width. They come before it, apart from phys_addr, which has no
 * symbol after it.
 */
static const u8 *find_address(struct span line, struct span part)
{
	const u8 *found = NULL;
	struct span word;
	bool named = false;
	u64 value;

	while (span_size(word = span_cut_word(&part))) {
		if (!span_to_hex(word, &value) || column_width(line, word) <= ADDRESS_WIDTH)
			named = found != NULL;
		else if (!named || span_size(span_trim(part)))
			found = word.start;
	}
	return found;
}

/* Drops the fields that perf prints after a frame: registers, branches, instructions and more. */
static struct span without_later_fields(struct span frame)
{
	const u8 *path, *closing;
	struct span rest, word;

	frame = without_labelled_fields(frame);
	frame.end = span_find(frame, "\t") ?: frame.end;
	for (rest = frame; span_size(word = span_cut_word(&rest));) {
		/* A branch is 0xFROM/0xTO/FLAGS. */
		if (span_starts(word, "0x") && span_find(word, "/0x")) {
			frame.end = word.start;
			break;
		}
	}
	path = find_path(frame);
	closing = path ? memrchr(path, ')', (size_t)(frame.end - path)) : NULL;
	if (closing)
		frame.end = closing + 1;
	return span_trim(frame);
}

/* Whether the text can only be a frame, and not the end of a tracepoint's payload. */
static bool is_clearly_frame(struct span text, bool in_column)
{
	struct script_frame frame;

	if (!script_parse_frame(text, false, &frame))
		return false;
	if (span_size(frame.binary) || cut_offset(&text))
		return true;
	return in_column && frame.address >> 63 && span_size(frame.symbol) &&
	       !span_find(frame.symbol, " ") && !span_find(frame.symbol, "=");
}

/* A tracepoint is GROUP:NAME. Other events have at most a few letters after a colon, as in :ppp. */
static bool has_payload(struct span event)
{
	struct span group, name;

	return split_at_last(event, ':', &group, &name) &&
	       (!consists_of(name, "ukhpPGHSDIWebR") || span_find(group, ":"));
}

/* Looks for a frame in what follows the event's name. */
static void take_frame(struct span line, struct span rest, struct script_header *header)
{
	const u8 *address = find_address(line, rest);
	struct script_frame parsed;
	struct span frame;

	/* Text that was pasted from a web page has lost its columns, and so has no such address. */
	rest = span_trim(rest);
	frame = without_later_fields((struct span){ address ?: rest.start, rest.end });
	if (has_payload(header->event) ? address == rest.start || is_clearly_frame(frame, address)
				       : script_parse_frame(frame, true, &parsed) &&
						 (address || span_size(parsed.symbol)))
		header->frame = frame;
	header->frame_in_column = address != NULL;
}

static bool is_event(struct span word)
{
	return span_size(word) > 1 && word.end[-1] == ':';
}

/* Parses "PERIOD EVENT: ...". Returns false if the period is not padded as perf pads it. */
static bool take_after_time(struct span line, struct span rest, struct script_header *header)
{
	struct span ahead = rest, word = span_cut_word(&ahead);
	bool padded = true;

	if (column_width(line, word) <= ADDRESS_WIDTH && span_to_decimal(word, &header->period)) {
		header->has_period = true;
		padded = fills_column(line, word, PERIOD_WIDTH);
		rest = ahead;
		word = span_cut_word(&ahead);
	}
	/* The only name with a space in it is that of a raw event, as in "raw 0x3c:". */
	if (span_is(word, "raw"))
		word.end = span_cut_word(&ahead).end;
	if (is_event(word)) {
		header->event = (struct span){ word.start, word.end - 1 };
		rest = ahead;
	}
	take_frame(line, rest, header);
	return padded;
}

/* In a line without a time. Threads have names such as "tmux: server", which are no events. */
static struct span find_event(struct span text)
{
	struct span rest = span_trim(text), previous = { 0 }, word;
	const u8 *start = rest.start;

	for (; span_size(word = span_cut_word(&rest)); previous = word) {
		if (is_event(word) && (word.end - start > MAX_COMM_SIZE || !span_size(rest) ||
				       is_number(previous) || span_ends(previous, "]") ||
				       span_find((struct span){ word.start, word.end - 1 }, ":")))
			return word;
	}
	return (struct span){ 0 };
}

/* perf prints -1 for a task that it does not know. */
static bool parse_id(struct span word, u32 *id)
{
	u64 value = UINT32_MAX;

	if (!span_is(word, "-1") && (!span_to_decimal(word, &value) || value > INT32_MAX))
		return false;
	*id = (u32)value;
	return true;
}

static bool parse_ids(struct span word, struct script_header *header)
{
	struct span pid, tid;

	return split_at_last(word, '/', &pid, &tid) && parse_id(pid, &header->pid) &&
	       parse_id(tid, &header->tid);
}

static bool parse_cpu(struct span word, struct script_header *header)
{
	return span_cut_prefix(&word, "[") && span_cut_suffix(&word, "]") &&
	       (span_is(word, "-01") || parse_id(word, &header->cpu));
}

/* With --Latency the CPU has no brackets. `before` is the text up to it. */
static bool parse_bare_cpu(struct span line, struct span before, struct span word,
			   struct script_header *header)
{
	struct span ids = span_cut_last_word(&before);

	return column_width(line, word) == BARE_CPU_WIDTH + 1 && is_number(ids) &&
	       fills_column(line, ids, ID_WIDTH) && parse_id(word, &header->cpu);
}

/* Removes the two words of -F tod, and the letters of -F misc, which follow the ids or the CPU. */
static void cut_rare_fields(struct span *text)
{
	struct span rest = *text, word = span_cut_last_word(&rest);
	struct span before = rest, previous = span_cut_last_word(&before);

	if (consists_of(word, "0123456789:.") && span_find(word, ":") &&
	    consists_of(previous, "0123456789-") && span_find(previous, "-")) {
		*text = rest = before;
		word = span_cut_last_word(&rest);
		before = rest;
		previous = span_cut_last_word(&before);
	}
	if (span_size(word) <= 3 && consists_of(word, "KUHGgMESp") &&
	    consists_of(previous, "0123456789/[]-"))
		*text = rest;
}

/*
 * Parses "COMM PID/TID [CPU]" from its end, since only the name can have any shape. If the line
 * is `aligned` as perf printed it, a number that does not fill a column belongs to the name.
 */
static void take_task(struct span line, struct span text, bool aligned,
		      struct script_header *header)
{
	struct span rest, word;

	cut_rare_fields(&text);
	rest = text;
	word = span_cut_last_word(&rest);
	if (parse_cpu(word, header) || (aligned && parse_bare_cpu(line, rest, word, header))) {
		header->has_cpu = !span_find(word, "-");
		aligned = false;
		text = rest;
		word = span_cut_last_word(&rest);
	}
	header->has_pid = parse_ids(word, header);
	header->has_tid = header->has_pid || (parse_id(word, &header->tid) &&
					      (!aligned || fills_column(line, word, ID_WIDTH)));
	if (header->has_tid)
		text = rest;
	header->comm = span_trim(text);
}

/* perf puts a space after every field of a header, unless a frame ends it. */
static bool ends_as_printed(struct span line, const struct script_header *header)
{
	return span_ends(line, " ") || span_size(header->frame);
}

/* Parses "COMM PID/TID [CPU] PERIOD EVENT: ...", of which any part may be missing. */
static void take_untimed(struct span line, struct script_header *header)
{
	const u8 *address = find_address(line, line);
	struct span text = span_trim((struct span){ line.start, address ?: line.end });
	struct span event = find_event(text), rest, word, before, previous;

	if (span_size(event)) {
		header->event = (struct span){ event.start, event.end - 1 };
		text.end = event.start;
	}
	take_frame(line, (struct span){ span_size(event) ? event.end : text.end, line.end },
		   header);
	rest = text;
	word = span_cut_last_word(&rest);
	before = rest;
	previous = span_cut_last_word(&before);
	if (span_to_decimal(word, &header->period) &&
	    (fills_column(line, word, PERIOD_WIDTH) || parse_ids(previous, header) ||
	     (span_size(previous) >= strlen("[000]") && parse_cpu(previous, header)))) {
		header->has_period = true;
		text = rest;
	}
	take_task(line, text,
		  !span_size(event) || header->has_period || ends_as_printed(line, header), header);
}

void script_parse_header(struct span line, struct script_header *header)
{
	struct span time, seconds, fraction;
	bool aligned;

	*header = (struct script_header){ 0 };
	time = find_time(line, header);
	if (!header->has_time) {
		take_untimed(without_labelled_fields(line), header);
		return;
	}
	aligned = take_after_time(line, (struct span){ time.end, line.end }, header) &&
		  split_at_last(time, '.', &seconds, &fraction) &&
		  fills_column(line, seconds, SECONDS_WIDTH) && ends_as_printed(line, header);
	take_task(line, (struct span){ line.start, time.start }, aligned, header);
}
