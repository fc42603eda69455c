/* The events uprobe:PATH:SYMBOL and usdt:PATH:PROVIDER:NAME. */
#pragma once

#include <limits.h>

#include "capture/target.h"
#include "symbols/probe_sites.h"

bool uprobe_event_is_named(const char *name);
/* Checks only the form of the name. */
int uprobe_event_check(const char *name, struct ktally_error *err);

/*
 * Finds the file and the sites in it. Gives a descriptor of the file, or a negative code. A full
 * path is the one that the first target process sees, and a bare name is sought as a shell and the
 * loader would.
 */
int uprobe_event_open(const char *name, const struct target *target, probe_sites *sites,
		      struct ktally_error *err);
