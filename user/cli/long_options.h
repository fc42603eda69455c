/*
 * Parses options as getopt_long() does, but takes long ones only by their full names. So a new
 * option never changes what a command line means. The abbreviations of ktally 0.1 still work.
 */
#pragma once

#include <getopt.h>

/* What cli_getopt() returns once it has printed what is wrong. The exit status is EXIT_USAGE. */
#define OPTION_WRONG '?'

/* `shorts` must start with ":" or "+:". */
int cli_getopt(const char *command, int argc, char **argv, const char *shorts,
	       const struct option *longs);
