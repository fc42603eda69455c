/* The part of the page's data that says when each cost arose. html/timeline.js reads it. */
#pragma once

#include <stdio.h>

#include "analysis/selection.h"
#include "analysis/windows.h"

/*
 * Writes the member "timeline", or nothing if the samples have no times. The selection must have no
 * base. `records` has the page's number for each pick, counting up from 0. `windows` may be NULL.
 * Returns 0 or -ENOMEM.
 */
int html_put_timeline(const struct selection *selection, const u32 *records,
		      const struct windows *windows, FILE *out);
