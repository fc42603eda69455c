/* The flame graph: one page that holds its data, script and style, and needs no network. */
#pragma once

#include <stdio.h>

#include "profile/selection.h"

struct html_options {
	const char *title; /* may be NULL */
	/* The page holds every type that the profile and the base share, and opens on this one. */
	struct selection_options select;
};

/* `options` may be NULL. The page's choice of process comes from the labels pid and comm. */
int html_write(const struct profile *profile, const struct html_options *options, FILE *out,
	       struct ktally_error *err);
