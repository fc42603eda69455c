#include "formats/perfetto/spelling.h"

#include <string.h>

#include "base/util.h"

static bool take(const char **from, const char *text)
{
	if (strncmp(*from, text, strlen(text)) != 0)
		return false;
	*from += strlen(text);
	return true;
}

void respell_as_llvm(char *name)
{
	static const char null_type[] = "std::nullptr_t";
	const char *from = name;
	bool in_clone = false;
	char *to = name;

	while (*from) {
		if (take(&from, "decltype(nullptr)")) {
			to = mempcpy(to, null_type, strlen(null_type));
		} else if (take(&from, " [clone ")) {
			to = mempcpy(to, " (", 2);
			in_clone = true;
		} else if (in_clone && take(&from, "] [clone ")) {
			continue;
		} else if (in_clone && take(&from, "]")) {
			*to++ = ')';
			in_clone = false;
		} else if (to > name && to[-1] == '>' && take(&from, " >")) {
			*to++ = '>';
		} else {
			*to++ = *from++;
		}
	}
	*to = '\0';
}
