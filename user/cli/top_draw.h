/* Lays out the view of `top`: on a screen, or once as plain text. */
#pragma once

#include <stdio.h>

#include "capture/stats.h"
#include "cli/screen.h"
#include "cli/top_view.h"

/* What the heading says beyond the profile. */
struct top_status {
	const char *target;
	const struct capture_stats *stats; /* since the start */
	bool ended;
	bool absent; /* no process has the target's name or user */
};

/* Scrolls the view so that its cursor is in sight. */
void top_draw(struct screen *screen, struct view *view, const struct top_status *status);
/* The heading and the first rows. */
void top_print(FILE *out, struct view *view, const struct top_status *status);
