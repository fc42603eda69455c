/* What naming needs to know about x86-64: the forms of PLT stubs, and where a function ends. */
#pragma once

#include "symbols/code_reader.h"

extern const struct code_reader x86_code_reader;
