/* What `record` says about a run: while it lasts, at its end, and as JSON. */
#pragma once

#include <stdio.h>

#include "capture/capture.h"
#include "profile/profile.h"

void summary_print_status(FILE *terminal, const struct capture_stats *stats, u64 elapsed_ns);
/* `profile` may be NULL. */
void summary_print(FILE *out, const struct capture_stats *stats, u64 duration_ns,
		   const struct profile *profile);
int summary_write_json(FILE *out, const struct capture_stats *stats, u64 duration_ns,
		       struct ktally_error *err);
