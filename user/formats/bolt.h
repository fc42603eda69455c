/* The profile that llvm-bolt takes when there are no branch records: samples by symbol and offset.
 */
#pragma once

#include <stdio.h>

#include "code/hits.h"

int bolt_write(const struct profile *profile, const struct hits_options *options, FILE *out,
	       struct ktally_error *err);
