/*
 * A pattern is an extended regular expression, or a name pasted from a report, such as
 * "operator[]". Names like "[lost]" and "[kernel]" are matched literally even inside an expression.
 */
#pragma once

#include "analysis/calls.h"

/*
 * Returns an array that says for each name of `calls` whether it matches. The caller frees it. If
 * `binaries` is set, the array goes on with a flag for each mapping of that profile, from mapping
 * 0.
 */
int pattern_match(const char *pattern, const struct calls *calls, const struct profile *binaries,
		  bool **matches, struct ktally_error *err);
