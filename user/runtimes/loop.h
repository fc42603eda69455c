/* Finds the code of an interpreter's loop, also in a stripped binary. */
#pragma once

#include "bpf/layout_types.h"
#include "runtimes/symbol_finder.h"

/* Finds the function `name`. What is not found stays empty. Gives 0 or -ENOMEM. */
int loop_code_find(const struct symbol_finder *finder, const char *name, struct loop_code *loop);
/* The same for a function that has no symbol. */
int loop_code_at(const struct symbol_finder *finder, u64 address, u64 size, struct loop_code *loop);

/* Whether this offset in the file is part of it. */
bool loop_code_holds(const struct loop_code *loop, u64 offset);
