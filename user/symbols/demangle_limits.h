/* Tells which names would make libiberty's demanglers run for too long, or overflow the stack. */
#pragma once

#include "base/util.h"

/* After base/util.h, because it defines ARRAY_SIZE again. */
#include <libiberty/demangle.h>

bool rust_name_is_safe(const char *name);

/* A C++ name is checked twice: as text before it is parsed, and as a tree before it is printed. */
bool cxx_name_is_safe(const char *name);
bool cxx_tree_is_safe(const char *name, const struct demangle_component *tree);
