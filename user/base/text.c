#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unictype.h>
#include <unistr.h>

#define REPLACEMENT 0xfffd

static char *text_copy(const u8 *bytes, size_t size, bool printable)
{
	u8 *copy = reallocarray(NULL, size + 1, 3), *out = copy;

	if (!copy)
		return NULL;
	for (size_t at = 0; at < size;) {
		ucs4_t c;

		at += (size_t)u8_mbtouc(&c, bytes + at, size - at);
		if (!c || (printable && (uc_is_cntrl(c) || uc_is_property_bidi_control(c))))
			c = REPLACEMENT;
		out += u8_uctomb(out, c, 4);
	}
	*out = '\0';
	return (char *)copy;
}

char *text_to_utf8(const void *bytes, size_t size)
{
	return text_copy(bytes, size, false);
}

char *text_to_printable(const char *text)
{
	return text_copy((const u8 *)text, strlen(text), true);
}

void text_print(FILE *out, const char *text)
{
	char *safe = text_to_printable(text);

	fputs(safe ? safe : "?", out);
	free(safe);
}

char *text_to_shell_word(const char *text)
{
	static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
				    "0123456789_-+=.,/:@%";
	char *word, *end;

	if (*text && !text[strspn(text, plain)])
		return strdup(text);
	word = end = reallocarray(NULL, strlen(text) + 1, strlen("'\\''"));
	if (!word)
		return NULL;
	for (*end++ = '\''; *text; *end++ = *text++) {
		if (*text == '\'')
			end = stpcpy(end, "'\\'");
	}
	stpcpy(end, "'");
	return word;
}

void text_to_hex(const u8 *bytes, size_t size, char *out)
{
	*out = '\0';
	for (size_t i = 0; i < size; i++)
		snprintf(out + 2 * i, 3, "%02x", bytes[i]);
}

size_t text_from_hex(const char *hex, u8 *bytes, size_t room)
{
	size_t size = 0;

	for (; size < room && isxdigit((u8)hex[0]) && isxdigit((u8)hex[1]); hex += 2)
		bytes[size++] = (u8)strtoul((char[]){ hex[0], hex[1], '\0' }, NULL, 16);
	return size;
}

static const char *skip_spaces(const char *text)
{
	while (isspace((u8)*text))
		text++;
	return text;
}

char *text_trim(char *text)
{
	size_t length;

	text += skip_spaces(text) - text;
	length = strlen(text);
	while (length && isspace((u8)text[length - 1]))
		text[--length] = '\0';
	return text;
}

bool text_parse_u64(const char *text, u64 min, u64 max, u64 *value)
{
	char *end;
	u64 number;

	text = skip_spaces(text);
	if (!isdigit((u8)*text))
		return false;
	errno = 0;
	number = strtoull(text, &end, 10);
	if (errno || *skip_spaces(end) || number < min || number > max)
		return false;
	*value = number;
	return true;
}

bool text_parse_duration(const char *text, u64 *ns)
{
	static const struct {
		const char *name;
		double ns;
	} units[] = { { "", 1e9 },     { "ns", 1 },	{ "us", 1e3 },
		      { "ms", 1e6 },   { "s", 1e9 },	{ "m", 60e9 },
		      { "min", 60e9 }, { "h", 3600e9 }, { "d", 86400e9 } };
	const char *unit;
	double number;
	char *end;

	text = skip_spaces(text);
	number = strtod(text, &end);
	if (end == text || end != text + strspn(text, "0123456789."))
		return false;
	unit = skip_spaces(end);
	for (size_t i = 0; i < ARRAY_SIZE(units); i++) {
		size_t length = strlen(units[i].name);

		if (strncasecmp(unit, units[i].name, length) != 0 || *skip_spaces(unit + length))
			continue;
		if (number * units[i].ns > 1e18)
			return false;
		*ns = (u64)(number * units[i].ns + 0.5);
		return true;
	}
	return false;
}

bool text_parse_size(const char *text, u64 *value)
{
	static const char prefixes[] = "KMG";
	const char *prefix;
	char *unit;

	if (!isdigit((u8)*text))
		return false;
	*value = strtoull(text, &unit, 10);
	unit += strspn(unit, " ");
	prefix = *unit ? strchr(prefixes, toupper((u8)*unit)) : NULL;
	if (prefix) {
		if (__builtin_mul_overflow(*value, UINT64_C(1024) << (10 * (prefix - prefixes)),
					   value))
			return false;
		unit += tolower((u8)unit[1]) == 'i' ? 2 : 1;
	}
	return !*unit || strcasecmp(unit, "B") == 0;
}
