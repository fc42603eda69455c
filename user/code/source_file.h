/*
 * Finds a source file that a profile names, and checks that it is the one that ran. Anyone may have
 * made up the path, so only regular files of text are read.
 */
#pragma once

#include "code/code_file.h"

/* What is known of the file that ran. */
struct source_wanted {
	const char *path;
	u32 last_line; /* it has at least this many lines */
	/* The binary that was made from it, or NULL; and an address of code from it. */
	struct code_file *binary;
	u64 address;
	bool binary_differs; /* another binary has taken its place */
	s64 recorded_ns;     /* it was not written after this time; 0 if unknown */
};

struct source_file {
	char *path;	     /* where it was found */
	const char *checked; /* how, in words */
	bool may_differ;     /* its date speaks against it */
	char *text;
	VEC(const char *) lines; /* without their ends; line 1 is first */
};

/* The error says why the file was refused, and what to do. Close the file after a failure too. */
int source_file_open(struct code_search *search, const struct source_wanted *wanted,
		     struct source_file *file, struct ktally_error *err);
void source_file_close(struct source_file *file);
