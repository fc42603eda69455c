/* LLVM's sample profile, as text: what `clang -fprofile-sample-use` and llvm-profdata take. */
#pragma once

#include <stdio.h>

#include "code/hits.h"

int llvm_sample_write(const struct profile *profile, const struct hits_options *options, FILE *out,
		      struct ktally_error *err);
