#include "formats/folded.h"

#include <inttypes.h>

#include "formats/folded_stacks.h"
#include "formats/lines.h"
#include "formats/pprof.h"

/*
 * "main;Worker 1 4" may be a function called "Worker 1", or a difference from 1 to 4. Only the
 * whole file can tell, so it is read both ways until a line with a single count settles it.
 */
struct reader {
	const struct folded_options *options;
	const char *name;
	struct folded_stacks plain, difference; /* a reading that is ruled out has no profile */
	u64 lines, pairs;			/* lines with a stack; those with two numbers */
	u64 first_single, first_repeat;		/* line numbers, or 0 */
	bool ends_in_zero;			/* some line's last count is 0 */
	bool has_zero_base;			/* some line's first of two numbers is 0 */
};

/* Takes the last word off a line if it is a count. Otherwise returns what is wrong. */
static const char *cut_count(struct span *line, folded_count *count)
{
	struct span rest = *line;
	const char *problem = folded_parse_count(span_cut_last_word(&rest), count);

	if (problem)
		return problem;
	rest = span_trim(rest);
	if (!span_size(rest))
		return "it has no stack before its count";
	*line = rest;
	return NULL;
}

/* "#name" is a private method of JavaScript, not a comment. */
static bool is_blank_or_comment(struct span line)
{
	return !span_size(line) ||
	       (*line.start == '#' && (span_size(line) == 1 || byte_is_space(line.start[1])));
}

static void count_lines(struct span text, size_t *good, size_t *bad)
{
	folded_count count;
	struct span line;

	for (*good = *bad = 0; lines_cut(&text, &line);) {
		line = span_trim(line);
		if (is_blank_or_comment(line))
			continue;
		if (!cut_count(&line, &count))
			++*good;
		else if (span_size(text))
			++*bad;
	}
}

bool folded_sniff(const u8 *data, size_t size)
{
	size_t good, bad;

	if (!size || memchr(data, '\0', size) || pprof_sniff(data, size))
		return false;
	count_lines((struct span){ data, data + size }, &good, &bad);
	return good || memchr(data, ';', size);
}

bool folded_is_flawless(const u8 *data, size_t size)
{
	size_t good, bad;

	count_lines((struct span){ data, data + size }, &good, &bad);
	return good && !bad && !memchr(data, '\0', size);
}

static const char *read_line(struct reader *reader, struct span line, u64 number)
{
	folded_count base, value;
	const char *problem = cut_count(&line, &value);

	if (problem)
		return problem;
	reader->lines++;
	reader->ends_in_zero |= !value;
	if (reader->plain.profile)
		folded_stacks_add(&reader->plain, line, 0, value);
	/* The first test saves a search through the whole stack. In "main; 12 4", 12 is a name. */
	if (!folded_may_end_in_count(line) || cut_count(&line, &base) || span_ends(line, ";")) {
		reader->first_single = reader->first_single ?: number;
		if (reader->difference.profile)
			folded_stacks_free(&reader->difference);
		return reader->plain.profile ? NULL
					     : "it has one count, and --counts 2 asks for two";
	}
	reader->pairs++;
	reader->has_zero_base |= !base;
	if (reader->difference.profile && folded_stacks_add(&reader->difference, line, base, value))
		reader->first_repeat = reader->first_repeat ?: number;
	return NULL;
}

static int read_lines(struct reader *reader, struct input *input, struct ktally_error *err)
{
	struct lines lines = { .input = input };
	struct span line;
	int status;

	while ((status = lines_next(&lines, &line, err)) > 0 && !input_was_cut(input)) {
		const char *problem;

		line = span_trim(line);
		problem = is_blank_or_comment(line) ? NULL : read_line(reader, line, lines.number);
		if (problem)
			return error_set(err, -EBADMSG,
					 "%s: line %" PRIu64 " is not a folded stack: %s; "
					 "a line looks like 'main;work;leaf 42'",
					 reader->name, lines.number, problem);
		if (reader->plain.failed || reader->difference.failed)
			return error_no_memory(err);
	}
	if (status >= 0 && input_was_cut(input))
		return error_set(err, -EBADMSG, "%s is cut short; copy or fetch it again",
				 reader->name);
	return status;
}

/* Decides for a file whose lines all end in two numbers, and warns if that is a guess. */
static bool pairs_are_counts(struct reader *reader)
{
	const struct ktally_log *log = reader->options->log;

	/* No profiler lists a stack that has no samples, but a difference lists those now gone. */
	if (reader->ends_in_zero)
		return true;
	/* Callers have no counts, so a number there is part of a name. */
	if (folded_stacks_leaf_is_caller(&reader->plain))
		return false;
	if (reader->first_repeat) {
		log_warn(log,
			 "%s is ambiguous: every line ends in two numbers. The first is read as "
			 "part "
			 "of a name, since line %" PRIu64 " would otherwise repeat a stack. Add "
			 "--counts 1 to confirm that, or --counts 2 to read a difference",
			 reader->name, reader->first_repeat);
		return false;
	}
	/* A real difference nearly always has a stack that is new or gone. */
	if (!reader->has_zero_base)
		log_warn(
			log,
			"%s is ambiguous: every line ends in two numbers, which are read as a "
			"difference. Add --counts 2 to confirm that, or --counts 1 if the first is "
			"part of a name",
			reader->name);
	return true;
}

static bool is_difference(struct reader *reader)
{
	if (reader->options->counts || !reader->lines)
		return reader->options->counts == 2;
	if (!reader->first_single)
		return pairs_are_counts(reader);
	/* This may be a difference with a damaged line, or two files in one. */
	if (2 * reader->pairs > reader->lines && !folded_stacks_leaf_is_caller(&reader->plain))
		log_warn(reader->options->log,
			 "%s is ambiguous: most lines end in two numbers, as in a difference, but "
			 "line %" PRIu64
			 " has one. The first number is read as part of a name. Add "
			 "--counts 1 to confirm that, or give every line two counts",
			 reader->name, reader->first_single);
	return false;
}

int folded_read_with(struct input *input, const struct folded_options *options,
		     struct profile **profile, struct ktally_error *err)
{
	struct reader reader = { .options = options, .name = input_name(input) };
	struct folded_stacks *chosen;
	int status;

	*profile = NULL;
	reader.plain.profile = options->counts != 2 ? profile_new() : NULL;
	reader.difference.profile = options->counts != 1 ? profile_new() : NULL;
	if ((options->counts != 2 && !reader.plain.profile) ||
	    (options->counts != 1 && !reader.difference.profile))
		status = error_no_memory(err);
	else
		status = input_inflate(input, err) ?: read_lines(&reader, input, err);
	if (status)
		goto out;
	chosen = is_difference(&reader) ? &reader.difference : &reader.plain;
	status = folded_stacks_finish(chosen, chosen == &reader.difference, err);
	if (!status) {
		*profile = chosen->profile;
		chosen->profile = NULL;
	}
out:
	folded_stacks_free(&reader.plain);
	folded_stacks_free(&reader.difference);
	return status;
}

int folded_read(struct input *input, struct profile **profile, struct ktally_error *err)
{
	return folded_read_with(input, &(struct folded_options){ 0 }, profile, err);
}
