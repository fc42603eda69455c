/*
 * An output that appears under its name whole, or not at all. Only its owner can read it.
 * A descriptor, a pipe and a character device are written in place.
 */
#pragma once

#include <stdio.h>
#include <sys/types.h>

#include "base/error.h"

struct outfile;

struct outfile_options {
	bool durable; /* the file and its name are on disk when the commit returns */
	bool chown;   /* give it to this owner */
	uid_t uid;
	gid_t gid;
};

/* The descriptor that "-", /dev/stderr, /dev/fd/3 and the like stand for; otherwise -1. */
int outfile_named_descriptor(const char *path);

/* Waits for the reader of a FIFO. Fails now if `path` could not be written. `options` may be NULL.
 */
int outfile_open(const char *path, const struct outfile_options *options, struct outfile **file,
		 struct ktally_error *err);

/* Owned by the file. Write errors need no check: the commit reports them. */
FILE *outfile_stream(const struct outfile *file);

int outfile_commit(struct outfile *file, struct ktally_error *err);

/* Discards what was not committed. Accepts NULL. */
void outfile_free(struct outfile *file);
