/* The layouts of the versions of Ruby that can be read. */
#pragma once

#include "base/util.h"
#include "bpf/runtimes/ruby/types.h"

struct ruby_version {
	const char *series;	   /* how its ruby_version starts */
	u32 first_serial;	   /* what its table of symbols holds in the file */
	struct ruby_layout layout; /* but for what depends on the build */
};

/* NULL for a version, such as "3.0.7", that is not known. */
const struct ruby_version *ruby_version_find(const char *text);
