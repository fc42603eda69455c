/* Tables of costs, as text or JSON. */
#pragma once

#include <stdio.h>

#include "formats/report_options.h"

/* `options` may be NULL. Nothing is written if the options do not fit the profile. */
int report_write(const struct profile *profile, const struct report_options *options, FILE *out,
		 struct ktally_error *err);
