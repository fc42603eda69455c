#include "formats/folded.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "base/intern.h"
#include "formats/pprof.h"

#define MAX_LINE ((size_t)FOLDED_MAX_LINE_MIB << 20)
#define BOM "\xef\xbb\xbf"

struct span {
	const u8 *start, *end;
};

struct reader {
	struct profile *profile;
	struct intern tokens; /* frames as they are spelled, outermost function first */
	VEC(u32) frames;      /* by token */
	VEC(u32) stack;
	VEC(struct profile_line) lines;
	bool failed;
};

static size_t span_size(struct span span)
{
	return (size_t)(span.end - span.start);
}

static struct span trim(struct span span)
{
	while (span.start < span.end && isspace(*span.start))
		span.start++;
	while (span.start < span.end && isspace(span.end[-1]))
		span.end--;
	return span;
}

static bool cut_suffix(struct span *span, const char *suffix)
{
	size_t size = strlen(suffix);

	if (span_size(*span) <= size || memcmp(span->end - size, suffix, size) != 0)
		return false;
	span->end -= size;
	return true;
}

/* Takes what follows the last semicolon off the span, with that semicolon. */
static struct span cut_last_name(struct span *span)
{
	const u8 *semicolon = memrchr(span->start, ';', span_size(*span));
	struct span name = { semicolon ? semicolon + 1 : span->start, span->end };

	span->end = semicolon ?: span->start;
	return name;
}

/* Takes the count off a trimmed line. Returns what is wrong with it, or NULL. */
static const char *cut_count(struct span *line, s64 *count)
{
	const u8 *word = line->end, *at;

	while (word > line->start && !isspace(word[-1]))
		word--;
	*count = 0;
	for (at = word; at < line->end && isdigit(*at); at++) {
		if (__builtin_mul_overflow(*count, 10, count) ||
		    __builtin_add_overflow(*count, *at - '0', count))
			return "its count is too large";
	}
	if (at == word)
		return *at == '-' ? "its count is negative" : "it does not end in a count";
	if (at < line->end && *at == '.') {
		for (at++; at < line->end && *at == '0';)
			at++;
	}
	if (at < line->end)
		return "its count is not a plain whole number";
	*line = trim((struct span){ line->start, word });
	return line->start == line->end ? "it has no stack before its count" : NULL;
}

bool folded_sniff(const u8 *data, size_t size)
{
	if (!size || memchr(data, '\0', size) || pprof_sniff(data, size))
		return false;
	for (const u8 *at = data, *end = data + size; at < end;) {
		const u8 *newline = memchr(at, '\n', (size_t)(end - at));
		struct span line = trim((struct span){ at, newline ?: end });
		s64 count;

		if (span_size(line) && !cut_count(&line, &count))
			return true;
		at = newline ? newline + 1 : end;
	}
	return memchr(data, ';', size) != NULL;
}

/* Annotated frames get a mapping whose name tells their kind. */
static u32 cut_annotation(struct profile *profile, struct span *name)
{
	struct profile_mapping mapping = { 0 };

	if (cut_suffix(name, "_[k]"))
		mapping.path = profile_add_string(profile, "[kernel.kallsyms]");
	else if (cut_suffix(name, "_[j]"))
		mapping.path = profile_add_string(profile, "//anon");
	return mapping.path ? profile_add_mapping(profile, &mapping) : 0;
}

/* A token is a function and those inlined into it, which are annotated with _[i]. */
static u32 make_frame(struct reader *reader, struct span token)
{
	struct profile_frame frame = { 0 };

	for (reader->lines.count = 0; span_size(token);) {
		struct span name = trim(cut_last_name(&token));
		struct profile_function function = { 0 };
		struct profile_line line = { 0 };

		if (!cut_suffix(&name, "_[i]"))
			frame.mapping = cut_annotation(reader->profile, &name);
		if (!span_size(name))
			continue;
		function.name = profile_add_bytes(reader->profile, name.start, span_size(name));
		function.system_name = function.name;
		line.function = profile_add_function(reader->profile, &function);
		reader->failed |= vec_push(&reader->lines, line) != 0;
	}
	frame.lines = profile_add_lines(reader->profile, reader->lines.items, reader->lines.count);
	return frame.lines ? profile_add_frame(reader->profile, &frame) : 0;
}

static u32 find_frame(struct reader *reader, struct span token)
{
	u32 id;
	int added = intern_add(&reader->tokens, token.start, span_size(token), &id);

	if (added < 0 || (added && vec_push(&reader->frames, make_frame(reader, token)))) {
		reader->failed = true;
		return 0;
	}
	return reader->frames.items[id];
}

static void add_stack(struct reader *reader, struct span rest, s64 count)
{
	u32 stack;

	for (reader->stack.count = 0; span_size(rest) && !reader->failed;) {
		struct span token = cut_last_name(&rest), name = token;
		u32 frame;

		while (span_size(rest) && cut_suffix(&name, "_[i]")) {
			name = cut_last_name(&rest);
			token.start = name.start;
		}
		frame = find_frame(reader, token);
		if (frame && vec_push(&reader->stack, frame))
			reader->failed = true;
	}
	stack = profile_add_stack(reader->profile, reader->stack.items, reader->stack.count);
	profile_add_sample(reader->profile, stack, 0, &count);
}

static const char *read_line(struct reader *reader, struct span line)
{
	const char *problem;
	s64 count;

	/* On any line, since files get concatenated. */
	if (span_size(line) >= strlen(BOM) && memcmp(line.start, BOM, strlen(BOM)) == 0)
		line.start += strlen(BOM);
	line = trim(line);
	/* "#name" is a private method of JavaScript, not a comment. */
	if (!span_size(line) ||
	    (*line.start == '#' && (span_size(line) == 1 || isspace(line.start[1]))))
		return NULL;
	problem = cut_count(&line, &count);
	if (!problem)
		add_stack(reader, line, count);
	return problem;
}

/* The last byte of the first LF, CRLF or lone CR; NULL if that takes more bytes to tell. */
static const u8 *find_line_end(const u8 *data, size_t size)
{
	const u8 *newline = memchr(data, '\n', size);
	const u8 *last = newline ?: data + size;
	const u8 *carriage = memchr(data, '\r', (size_t)(last - data));

	return carriage && carriage + 1 < last ? carriage : newline;
}

/* The next line with its newline; 0 at the end. A line that is too long comes in part. */
static ssize_t peek_line(struct input *input, const u8 **line, struct ktally_error *err)
{
	for (size_t wanted = 4096;; wanted *= 2) {
		ssize_t got = input_peek(input, wanted, line, err);
		const u8 *newline = got > 0 ? find_line_end(*line, (size_t)got) : NULL;

		if (newline)
			return newline + 1 - *line;
		if (got < (ssize_t)wanted || wanted > MAX_LINE)
			return got;
	}
}

static int read_lines(struct reader *reader, struct input *input, struct ktally_error *err)
{
	const char *name = input_name(input);

	for (u64 number = 1; !reader->failed; number++) {
		const char *problem;
		const u8 *line;
		ssize_t size = peek_line(input, &line, err);

		if (size < 0)
			return (int)size;
		if (input_was_cut(input))
			return error_set(err, -EBADMSG, "%s is cut short; copy or fetch it again",
					 name);
		if (!size)
			return profile_status(reader->profile, err);
		if ((size_t)size > MAX_LINE)
			return error_set(err, -EFBIG,
					 "%s: line %" PRIu64 " is longer than the limit of %d MiB",
					 name, number, FOLDED_MAX_LINE_MIB);
		problem = read_line(reader, (struct span){ line, line + size });
		if (problem)
			return error_set(err, -EBADMSG,
					 "%s: line %" PRIu64 " is not a folded stack: %s; "
					 "a line looks like 'main;work;leaf 42'",
					 name, number, problem);
		input_consume(input, (size_t)size);
	}
	return error_no_memory(err);
}

int folded_read(struct input *input, struct profile **profile, struct ktally_error *err)
{
	struct reader reader = { .profile = profile_new() };
	int status = reader.profile ? input_inflate(input, err) : error_no_memory(err);

	if (!status) {
		profile_add_type(reader.profile, "samples", "count");
		status = read_lines(&reader, input, err);
	}
	intern_free(&reader.tokens);
	vec_free(&reader.frames);
	vec_free(&reader.stack);
	vec_free(&reader.lines);
	if (status)
		profile_free(reader.profile);
	*profile = status ? NULL : reader.profile;
	return status;
}
