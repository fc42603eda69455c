/* Makes untrusted bytes safe to show, and parses the numbers that users type. */
#pragma once

#include <stdio.h>
#include <string.h>

#include "base/util.h"

/* Returns a copy in which invalid UTF-8 and NUL are replaced by U+FFFD. The caller frees it. */
char *text_to_utf8(const void *bytes, size_t size);

/*
 * The same, and control characters are replaced too, so the copy is one line that is safe on a
 * terminal.
 */
char *text_to_printable(const char *text);
void text_print(FILE *out, const char *text);

/* Returns a copy that a shell reads as this one word, quoted if need be. The caller frees it. */
char *text_to_shell_word(const char *text);

/* Writes 2 * size lower-case digits and a NUL. */
void text_to_hex(const u8 *bytes, size_t size, char *out);
/* Reads the leading pairs of hex digits into at most `room` bytes, and gives their number. */
size_t text_from_hex(const char *hex, u8 *bytes, size_t room);

static inline bool text_starts_with(const char *text, const char *start)
{
	return !strncmp(text, start, strlen(start));
}

/* Cuts white space from both ends, in place. */
char *text_trim(char *text);

/* A whole decimal number within [min, max]; white space may surround it. */
bool text_parse_u64(const char *text, u64 min, u64 max, u64 *value);

/* A duration such as 30, 1.5s, 250ms, 10us, 5m or 2h. A bare number is in seconds. */
bool text_parse_duration(const char *text, u64 *ns);

/* A size such as 4096, 64K, 128 MB, 1Gi or 1GiB. All are powers of 1024. */
bool text_parse_size(const char *text, u64 *value);
