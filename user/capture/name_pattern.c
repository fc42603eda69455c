#include "capture/name_pattern.h"

#include <regex.h>
#include <stdlib.h>
#include <string.h>

struct name_pattern {
	const char *text;
	regex_t regex;
	char literal[PROCESS_NAME_SIZE];
};

static void find_literal(struct name_pattern *pattern)
{
	const char *start = pattern->text + (*pattern->text == '^');
	size_t length = strcspn(start, "^$*+?()[]{}|\\");

	if (!start[length] || strcmp(start + length, "$") == 0)
		memcpy(pattern->literal, start, MIN_OF(length, sizeof(pattern->literal) - 1));
}

int name_pattern_new(const char *text, struct name_pattern **out, struct ktally_error *err)
{
	struct name_pattern *pattern;
	char problem[128];
	int code;

	if (!*text)
		return error_set(err, -EINVAL, "the pattern is empty; for all processes, use -a");
	pattern = calloc(1, sizeof(*pattern));
	if (!pattern)
		return error_no_memory(err);
	code = regcomp(&pattern->regex, text, REG_EXTENDED | REG_NOSUB);
	if (code) {
		regerror(code, &pattern->regex, problem, sizeof(problem));
		free(pattern);
		return error_set(
			err, -EINVAL,
			"'%s' is no extended regular expression: %s; any text is .*, and a "
			"backslash makes the next character plain",
			text, problem);
	}
	pattern->text = text;
	find_literal(pattern);
	*out = pattern;
	return 0;
}

void name_pattern_free(struct name_pattern *pattern)
{
	if (pattern)
		regfree(&pattern->regex);
	free(pattern);
}

const char *name_pattern_text(const struct name_pattern *pattern)
{
	return pattern->text;
}

const char *name_pattern_literal(const struct name_pattern *pattern)
{
	return pattern->literal;
}

bool name_pattern_matches(const struct name_pattern *pattern, const char *name)
{
	return (*name && strcmp(name, pattern->literal) == 0) ||
	       regexec(&pattern->regex, name, 0, NULL, 0) == 0;
}
