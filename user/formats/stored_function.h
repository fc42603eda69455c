/* What the readers of pprof and OTLP both do to a function that another program has stored. */
#pragma once

#include "profile/profile.h"
#include "symbols/demangle.h"

/* A line number that makes no sense counts as unknown. */
static inline u32 stored_line(s64 line)
{
	return line > 0 && line <= UINT32_MAX ? (u32)line : 0;
}

/* Some writers leave demangling to the reader. */
static inline void stored_function_demangle(struct profile *profile,
					    struct profile_function *function)
{
	u32 stored = function->name ?: function->system_name;
	char buffer[MAX_NAME_SIZE];

	if (function->name && function->system_name && function->name != function->system_name)
		return;
	if (demangle(profile_string(profile, stored), buffer) == buffer) {
		function->name = profile_add_string(profile, buffer);
		function->system_name = stored;
	}
}
