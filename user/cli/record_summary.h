/* What `record` says about a run: while it lasts, at its end, and as JSON. */
#pragma once

#include <stdio.h>

#include "analysis/views.h"
#include "capture/capture.h"

void summary_print_status(FILE *terminal, const struct capture_stats *stats, u64 elapsed_ns);
/* The counts, and the cure for each kind of loss. */
void summary_print(FILE *out, const struct capture_stats *stats, u64 duration_ns);
/* Only those cures. */
void summary_print_losses(FILE *out, const struct capture_stats *stats);
/* Completes "samples were lost because ", for the commonest cause. */
const char *summary_main_loss_cure(const struct capture_stats *stats);
/*
 * Whether the samples of a type all end in the same few functions, as every wait does in the
 * scheduler. Only their callers then say something.
 */
bool summary_lists_callers(const char *type);
/* For each event, the functions that have most of it. */
void summary_print_events(FILE *out, const struct profile *profile,
			  const struct capture_options *capture, enum frame_view frames);
/* What to try after a run with no samples. */
void summary_print_idle(FILE *out, const struct capture_options *capture);
int summary_write_json(FILE *out, const struct capture_stats *stats, u64 duration_ns,
		       struct ktally_error *err);
