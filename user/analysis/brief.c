#include "analysis/brief.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/util.h"

static bool skip(const char **at, const char *text)
{
	bool found = strncmp(*at, text, strlen(text)) == 0;

	*at += found ? strlen(text) : 0;
	return found;
}

/* Returns the position after the bracket that closes the one at `at`, or NULL if none does. */
static const char *past_group(const char *at)
{
	char open = *at, close = open == '(' ? ')' : '>';

	for (size_t depth = 0; *at; at++) {
		depth += *at == open;
		if (*at == close && at[-1] != '-' && !--depth)
			return at + 1;
	}
	return NULL;
}

/* The length of "operator<<", "operator()" or "operator new" at `at`, or 0. */
static size_t operator_size(const char *name, const char *at)
{
	const char *end = at;

	if ((at > name && at[-1] != ':' && at[-1] != ' ') || !skip(&end, "operator") ||
	    isalnum((u8)*end) || *end == '_')
		return 0;
	if (!skip(&end, "()"))
		end += *end == ' ' ? strcspn(end, "(") : strspn(end, "<>=!+-*/%&|^~[],");
	return (size_t)(end - at);
}

/* Copies the name without what is in brackets. False if they do not pair up, or nothing is left. */
static bool drop_groups(const char *name, char *to)
{
	const char *at = name;
	bool had_parameters = false;
	size_t size = 0;

	while (at && *at) {
		size_t kept = operator_size(name, at);

		if (!kept && (skip(&at, "(anonymous namespace)::") ||
			      (had_parameters && skip(&at, " const"))))
			continue;
		if (!kept && (*at == '(' || *at == '<')) {
			had_parameters = *at == '(';
			at = past_group(at);
			/* Rust's <Type as Trait>::method */
			if (at && !size)
				skip(&at, "::");
		} else if (!kept && *at == ' ') {
			if (had_parameters)
				break;
			/* That was the return type. */
			size = at[1] == '<' ? size : 0;
			at++;
		} else {
			kept = MAX_OF(kept, 1);
			memcpy(to + size, at, kept);
			size += kept;
			at += kept;
		}
	}
	to[size] = '\0';
	return at && size;
}

char *name_brief(const char *name)
{
	const char *slash = memrchr(name, '/', strcspn(name, "(["));
	bool is_go = slash && strchr(slash, '.') && !strpbrk(name, " :");
	char *brief = strdup(is_go ? slash + 1 : name);

	if (brief && strstr(name, "::") && !drop_groups(name, brief))
		memcpy(brief, name, strlen(name) + 1);
	return brief;
}
