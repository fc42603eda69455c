#pragma once

#include "symbols/symtab.h"

/*
 * The readable form of a C++ or Rust name, written to `buffer` and cut to fit; or `name` itself if
 * it is not mangled.
 */
const char *demangle(const char *name, char buffer[MAX_NAME_SIZE]);
