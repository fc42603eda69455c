/* Names a frame as the backtraces of Ruby 3.4 and later do, such as "block in Cart#price". */
#pragma once

#include "base/arena.h"
#include "symbols/source_line.h"

/* `code` is a struct ruby_code with its texts. Gives 0, -EBADMSG or -ENOMEM. */
int ruby_describe_code(const void *code, size_t size, u32 line, struct arena *arena,
		       struct source_lines *lines);
