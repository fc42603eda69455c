/* The flame graph: one page that holds its data, script and style, and needs no network. */
#pragma once

#include <stdio.h>

#include "analysis/selection.h"
#include "analysis/windows.h"

struct html_options {
	const char *title; /* may be NULL */
	/* The strip of time shows these, if there are any, or else the labels timestamp_ns. */
	const struct windows *windows;
	/*
	 * The page holds all frames, and every type that the profile and the base share. It opens
	 * on the type and the view that are chosen here; the default view is that of the script.
	 */
	struct selection_options select;
};

/* `options` may be NULL. The page's list of processes comes from the labels pid and comm. */
int html_write(const struct profile *profile, const struct html_options *options, FILE *out,
	       struct ktally_error *err);
