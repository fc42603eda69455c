#include "runtimes/java/names.h"

#include <stdlib.h>
#include <string.h>
#include <unistr.h>

#include "base/text.h"

#define LAMBDA "$$Lambda"
#define HEX_DIGITS "0123456789abcdef"

static bool is_surrogate(const u8 *text, u8 half)
{
	return text[0] == 0xed && (text[1] & 0xf0) == half && (text[2] & 0xc0) == 0x80;
}

/* Takes `text` over. Java writes a character beyond U+FFFF as two halves of three bytes each. */
static char *to_utf8(char *text)
{
	u8 *out = (u8 *)text;
	char *valid;

	for (const u8 *in = out; *in;) {
		if (is_surrogate(in, 0xa0) && is_surrogate(in + 3, 0xb0)) {
			ucs4_t high = (in[1] & 0xfU) << 6 | (in[2] & 0x3fU);
			ucs4_t low = (in[4] & 0xfU) << 6 | (in[5] & 0x3fU);

			out += u8_uctomb(out, 0x10000 + (high << 10 | low), 4);
			in += 6;
		} else {
			*out++ = *in++;
		}
	}
	valid = text_to_utf8(text, (size_t)(out - (u8 *)text));
	free(text);
	return valid;
}

/* A hidden class has its address at the end of its name, and up to JDK 20 a lambda has a count. */
static size_t stable_size(const char *class)
{
	const char *end = strrchr(class, '+'), *digits;

	if (!end || strncmp(end, "+0x", 3) != 0 || !end[3] || end[3 + strspn(end + 3, HEX_DIGITS)])
		end = class + strlen(class);
	for (digits = end; digits > class && digits[-1] >= '0' && digits[-1] <= '9';)
		digits--;
	if (digits < end && (size_t)(digits - class) >= sizeof(LAMBDA) &&
	    !memcmp(digits - sizeof(LAMBDA), LAMBDA "$", sizeof(LAMBDA)))
		end = digits - 1;
	return (size_t)(end - class);
}

char *java_function_name(const char *class, const char *method)
{
	size_t size = stable_size(class);
	char *name;

	if (asprintf(&name, "%.*s.%s", (int)size, class, method) < 0)
		return NULL;
	for (size_t i = 0; i < size; i++)
		if (name[i] == '/')
			name[i] = '.';
	return to_utf8(name);
}

char *java_file_name(const char *class, const char *file)
{
	const char *slash = strrchr(class, '/');
	/* Compilers of other languages may write a whole path. */
	int size = slash && *file && !strchr(file, '/') ? (int)(slash + 1 - class) : 0;
	char *name;

	return asprintf(&name, "%.*s%s", size, class, file) < 0 ? NULL : to_utf8(name);
}
