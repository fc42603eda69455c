/*
 * A pattern is an extended regular expression, or a name pasted from a report as it stands there,
 * such as "operator[]". Names like "[lost]" and "[kernel]" stand for themselves within one too.
 */
#pragma once

#include "profile/calls.h"

/*
 * Makes a flag for each name of `calls`, which the caller frees. With `binaries`, a flag for each
 * mapping of that profile follows, from mapping 0 on.
 */
int pattern_match(const char *pattern, const struct calls *calls, const struct profile *binaries,
		  bool **matches, struct ktally_error *err);
