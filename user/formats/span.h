/* A piece of text that lies in someone else's buffer and has no NUL at its end. */
#pragma once

#include <string.h>

#include "base/util.h"

struct span {
	const u8 *start, *end;
};

static inline size_t span_size(struct span span)
{
	return (size_t)(span.end - span.start);
}

/* These two ignore the locale, which a program that uses the library may have set. */
static inline bool byte_is_space(u8 byte)
{
	return byte == ' ' || (byte >= '\t' && byte <= '\r');
}

static inline bool byte_is_digit(u8 byte)
{
	return byte >= '0' && byte <= '9';
}

static inline struct span span_trim(struct span span)
{
	while (span.start < span.end && byte_is_space(*span.start))
		span.start++;
	while (span.start < span.end && byte_is_space(span.end[-1]))
		span.end--;
	return span;
}

static inline bool span_starts(struct span span, const char *prefix)
{
	return span_size(span) >= strlen(prefix) && !memcmp(span.start, prefix, strlen(prefix));
}

static inline bool span_ends(struct span span, const char *suffix)
{
	size_t size = strlen(suffix);

	return span_size(span) >= size && !memcmp(span.end - size, suffix, size);
}

static inline bool span_is(struct span span, const char *text)
{
	return span_size(span) == strlen(text) && span_starts(span, text);
}

/* Where `text` first occurs in the span, or NULL. */
static inline const u8 *span_find(struct span span, const char *text)
{
	return span_size(span) ? memmem(span.start, span_size(span), text, strlen(text)) : NULL;
}

/* These two remove the text if it is there, and say whether it was. */
static inline bool span_cut_prefix(struct span *span, const char *prefix)
{
	bool found = span_starts(*span, prefix);

	if (found)
		span->start += strlen(prefix);
	return found;
}

static inline bool span_cut_suffix(struct span *span, const char *suffix)
{
	bool found = span_ends(*span, suffix);

	if (found)
		span->end -= strlen(suffix);
	return found;
}

/* Removes the first word and the white space before it. The result is empty if there is none. */
static inline struct span span_cut_word(struct span *span)
{
	struct span word;

	while (span->start < span->end && byte_is_space(*span->start))
		span->start++;
	word.start = span->start;
	while (span->start < span->end && !byte_is_space(*span->start))
		span->start++;
	word.end = span->start;
	return word;
}

/* The same for the last word. */
static inline struct span span_cut_last_word(struct span *span)
{
	struct span word;

	while (span->start < span->end && byte_is_space(span->end[-1]))
		span->end--;
	word.end = span->end;
	while (span->start < span->end && !byte_is_space(span->end[-1]))
		span->end--;
	word.start = span->end;
	return word;
}

/* Whether the whole span is a number of at most 19 decimal digits, which always fits. */
static inline bool span_to_decimal(struct span span, u64 *value)
{
	u64 sum = 0;

	if (!span_size(span) || span_size(span) > 19)
		return false;
	for (const u8 *at = span.start; at < span.end; at++) {
		if (!byte_is_digit(*at))
			return false;
		sum = sum * 10 + (*at - '0');
	}
	*value = sum;
	return true;
}

/* Whether the whole span is a number of at most 16 lower-case hex digits, without 0x. */
static inline bool span_to_hex(struct span span, u64 *value)
{
	u64 sum = 0;

	if (!span_size(span) || span_size(span) > 16)
		return false;
	for (const u8 *at = span.start; at < span.end; at++) {
		if (!byte_is_digit(*at) && (*at < 'a' || *at > 'f'))
			return false;
		sum = sum << 4 | (u64)(byte_is_digit(*at) ? *at - '0' : *at - 'a' + 10);
	}
	*value = sum;
	return true;
}
