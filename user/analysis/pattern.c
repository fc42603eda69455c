#include "analysis/pattern.h"

#include <regex.h>
#include <stdlib.h>
#include <string.h>

#include "base/util.h"

/* A regular expression would take "[lost]" as a set of letters, and match nearly every name. */
static bool starts_with_marker(const char *text)
{
	static const char *const markers[] = {
		LOST_NAME, TRUNCATED_NAME, NO_STACK_NAME, "[kernel]",
		"[anon]",  "[vdso]",	   "[unknown]",
	};

	for (size_t i = 0; i < ARRAY_SIZE(markers); i++) {
		if (strncmp(text, markers[i], strlen(markers[i])) == 0)
			return true;
	}
	return false;
}

static bool starts_with_runtime(const char *text, const struct profile *binaries)
{
	for (u32 id = 1; binaries && *text == '[' && id <= profile_mapping_count(binaries); id++) {
		const char *name = profile_binary_name(binaries, id);

		if (profile_mapping_is_script(binaries, id) && !strncmp(text, name, strlen(name)))
			return true;
	}
	return false;
}

static int compile(regex_t *regex, const char *pattern, const struct profile *binaries,
		   struct ktally_error *err)
{
	char *escaped = calloc(2 * strlen(pattern) + 1, 1), *to = escaped, reason[200];
	int status;

	if (!escaped)
		return error_no_memory(err);
	for (const char *at = pattern; *at; *to++ = *at++) {
		if ((starts_with_marker(at) || starts_with_runtime(at, binaries)) &&
		    (at == pattern || at[-1] != '\\'))
			*to++ = '\\';
	}
	status = regcomp(regex, escaped, REG_EXTENDED | REG_NOSUB);
	free(escaped);
	if (!status)
		return 0;
	regerror(status, regex, reason, sizeof(reason));
	return error_set(err, -EINVAL,
			 "'%s' is not a regular expression (%s); "
			 "put a backslash before a character that stands for itself",
			 pattern, reason);
}

/* Patterns do not see the file that may have been added to a function's name. */
static const char *name_at(const struct calls *calls, const struct profile *binaries, size_t index)
{
	u32 names = calls_name_count(calls);

	return index < names ? calls_plain_name(calls, (u32)index)
			     : profile_binary_name(binaries, (u32)(index - names));
}

int pattern_match(const char *pattern, const struct calls *calls, const struct profile *binaries,
		  bool **matches, struct ktally_error *err)
{
	size_t count = calls_name_count(calls) +
		       (binaries ? (size_t)profile_mapping_count(binaries) + 1 : 0);
	bool *found = calloc(count, sizeof(*found)), pasted = false;
	regex_t regex;
	int status;

	*matches = NULL;
	if (!found)
		return error_no_memory(err);
	for (size_t i = 0; i < count; i++) {
		found[i] = strcmp(name_at(calls, binaries, i), pattern) == 0 ||
			   (i < calls_name_count(calls) &&
			    strcmp(calls_name(calls, (u32)i), pattern) == 0);
		pasted |= found[i];
	}
	if (!pasted || !strpbrk(pattern, "[(*+?{|")) {
		status = compile(&regex, pattern, binaries, err);
		if (status) {
			free(found);
			return status;
		}
		for (size_t i = 0; i < count; i++)
			found[i] |= !regexec(&regex, name_at(calls, binaries, i), 0, NULL, 0);
		regfree(&regex);
	}
	*matches = found;
	return 0;
}
