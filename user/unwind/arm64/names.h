/* What naming needs to know about arm64's machine code. */
#pragma once

#include "symbols/code_reader.h"

extern const struct code_reader a64_code_reader;
