/* Finds the parts of a Ruby binary that it does not export, and that stripping leaves unnamed. */
#pragma once

#include "runtimes/ruby/layouts.h"
#include "runtimes/symbol_finder.h"

/* Fills in what depends on the build. Gives 0, -ENOENT if something cannot be found, or -ENOMEM. */
int ruby_find_internals(const struct symbol_finder *exports, const struct ruby_version *version,
			struct ruby_layout *layout);
