/* Turns the names that C++ and Rust compilers store into those that people wrote. */
#pragma once

#include "symbols/symtab.h"

/*
 * The readable form of a C++ or Rust name, written to `buffer` and cut to fit. Gives `name` itself
 * if it is not mangled, has MAX_MANGLED_SIZE bytes or more, or would take too much time or memory.
 * A hostile name can use up to 4.5 MB of stack.
 */
const char *demangle(const char *name, char buffer[MAX_NAME_SIZE]);

static inline bool is_mangled(const char *name)
{
	return name[0] == '_' && (name[1] == 'Z' || name[1] == 'R');
}
