/* From inputs to outputs in one call, for the command and the library. */
#pragma once

#include "pipeline/load.h"
#include "pipeline/outputs.h"

struct conversion {
	const char *const *inputs;
	size_t input_count;
	struct binary_store_options binaries;
	struct load_options load;
	struct outputs_options outputs; /* `build` and `no_symbolize` are taken from `load` */
};

enum convert_stage {
	CONVERT_CHECKING, /* a failure here is a usage error */
	CONVERT_OPENING,
	CONVERT_READING,
	CONVERT_WRITING,
};

/* `stage` is where it was when it returned. */
int convert_run(const struct conversion *conversion, enum convert_stage *stage,
		struct ktally_error *err);
