/*
 * An output that appears under its name whole, or not at all. Only its owner can read it.
 * "-" is standard output; that, a pipe and a device are written in place.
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

/* Fails now if `path` could not be written. `options` may be NULL. */
int outfile_open(const char *path, const struct outfile_options *options, struct outfile **file,
		 struct ktally_error *err);

/* Owned by the file. Write errors need no check: the commit reports them. */
FILE *outfile_stream(const struct outfile *file);

int outfile_commit(struct outfile *file, struct ktally_error *err);

/* Discards what was not committed. Accepts NULL. */
void outfile_free(struct outfile *file);
