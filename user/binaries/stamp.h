/*
 * Telling whether an open file still has the bytes that it had when it was first seen. Its times
 * alone cannot: `touch` and `mv` change them and no byte, and `cp -p` changes the bytes and puts
 * the old time back. Nor can its build-id, which leaves out the symbol table. So a stamp also has a
 * digest of the parts that names come from.
 */
#pragma once

#include <sys/stat.h>

#include "base/util.h"

enum digest_kind {
	DIGEST_NONE,
	DIGEST_PARTIAL,	   /* a different digest proves a change, but an equal one proves nothing */
	DIGEST_CONCLUSIVE, /* it covers a build-id and all symbol tables */
};

/* Plain data. */
struct file_stamp {
	u64 size;
	s64 modified_ns, changed_ns; /* mtime and ctime */
	u32 links;
	u32 digest;
	u8 digest_kind; /* enum digest_kind */
	bool settled;	/* any write since the digest was made must have moved the ctime */
};

/* A stamp without a digest. */
struct file_stamp file_stamp_from(const struct stat *status);

/*
 * Whether the file is unchanged. If so, the stamp is brought up to date and has a digest. This
 * parses the file, unless its times say that there is no need.
 */
bool file_stamp_verify(struct file_stamp *stamp, int fd);
