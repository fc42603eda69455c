/*
 * How code that parses a binary asks for a further file, such as its debug file. That code opens
 * nothing itself. It sends a query, is offered one candidate after another, and checks each.
 */
#pragma once

#include <limits.h>

#include "profile/event.h"

enum file_kind {
	FILE_KIND_BINARY,  /* the binary itself, known only by its build-id */
	FILE_KIND_DEBUG,   /* its separate debug file */
	FILE_KIND_SHARED,  /* the file to which dwz has moved DWARF that several binaries share */
	FILE_KIND_SPLIT,   /* the .dwo file of one of its units */
	FILE_KIND_PACKAGE, /* the .dwp file that holds all of those */
	FILE_KIND_SCRATCH, /* an empty file in memory, to write to until the request is answered */
};

/* Plain data, so that it can cross from one process to another. */
struct file_query {
	u32 kind; /* enum file_kind */
	u32 next; /* the first place to try: 0 at first, and moved on by the finder */
	struct build_id build_id; /* the size is 0 if it is not known */
	char name[PATH_MAX];	  /* what the binary calls the file; may be empty */
	char folder[PATH_MAX];	  /* for a .dwo file: where it was compiled; may be empty */
};

struct file_finder {
	/* Gives a new descriptor of the next candidate; or, if none is left, -ENOENT or why not. */
	int (*open_next)(void *context, struct file_query *query);
	void *context;
};
