/* Untrusted bytes as text, and typed text as numbers. */
#pragma once

#include <stdio.h>

#include "base/util.h"

/* A copy in which all that is not UTF-8, and NUL, is U+FFFD. The caller frees it. */
char *text_to_utf8(const void *bytes, size_t size);

/* A copy that is safe on a terminal and fits one line: controls are U+FFFD too. */
char *text_to_printable(const char *text);
void text_print(FILE *out, const char *text);

/* Writes 2 * size lower-case digits and a NUL. */
void text_to_hex(const u8 *bytes, size_t size, char *out);
/* Reads the leading pairs of hex digits into at most `room` bytes, and gives their number. */
size_t text_from_hex(const char *hex, u8 *bytes, size_t room);

/* Cuts white space from both ends, in place. */
char *text_trim(char *text);

/* A whole decimal number within [min, max]; white space may surround it. */
bool text_parse_u64(const char *text, u64 min, u64 max, u64 *value);

/* A duration such as 30, 1.5s, 250ms, 10us, 5m or 2h. A bare number is in seconds. */
bool text_parse_duration(const char *text, u64 *ns);
