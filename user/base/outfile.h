/*
 * An output file that appears under its name complete, or not at all. Only its owner can read it.
 * If the path names a descriptor, a pipe or a character device, that is written directly.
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

/*
 * Fails at once if `path` could not be written later. For a FIFO, it waits until there is a reader.
 * `options` may be NULL.
 */
int outfile_open(const char *path, const struct outfile_options *options, struct outfile **file,
		 struct ktally_error *err);

/* The stream belongs to `file`. Writes to it need no checks, as the commit reports any error. */
FILE *outfile_stream(const struct outfile *file);

int outfile_commit(struct outfile *file, struct ktally_error *err);

/* Discards what was not committed. Accepts NULL. */
void outfile_free(struct outfile *file);
