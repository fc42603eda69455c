/* Takes apart the code of bpf/named_code_types.h, and makes a frame of it. */
#pragma once

#include "base/arena.h"
#include "bpf/named_code_types.h"
#include "symbols/source_line.h"

/* What a name's bytes mean if they are not UTF-8. */
enum other_encoding {
	ENCODING_UNKNOWN,
	ENCODING_LATIN_1,
};

struct code_names {
	u32 kind, start_line;
	const char *scope, *name, *file; /* valid UTF-8, in the arena; may be empty */
};

/* Gives 0, -EBADMSG or -ENOMEM. Each text ends at its first NUL. */
int code_names_read(const void *code, size_t size, enum other_encoding encoding,
		    struct arena *arena, struct code_names *names);

/* Makes one line, whose function is called by the three strings joined. Gives 0 or -ENOMEM. */
int code_names_describe(const struct code_names *names, const char *const pieces[3], u32 position,
			struct arena *arena, struct source_lines *lines);
