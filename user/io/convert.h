/* From inputs to outputs in one call, for the command and the library. */
#pragma once

#include "io/load.h"
#include "io/outputs.h"

struct conversion {
	const char *const *inputs;
	size_t input_count;
	struct binary_store_options binaries;
	struct load_options load;
	struct outputs_options
		outputs; /* `build`, `no_symbolize`, `frames` and `symfs` come from the others */
};

enum convert_stage {
	CONVERT_CHECKING, /* a failure here is a usage error */
	CONVERT_OPENING,
	CONVERT_READING,
	CONVERT_WRITING,
};

/* `stage` says how far the conversion got. */
int convert_run(const struct conversion *conversion, enum convert_stage *stage,
		struct ktally_error *err);
