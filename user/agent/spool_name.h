/*
 * A window's files are named ktally-SEQUENCE-START-TAG plus a suffix. TAG is a checksum of the rest
 * of the name and of a key that is stored in the folder. The agent removes only files with the
 * right tag, so it never removes anyone else's.
 */
#pragma once

#include "base/util.h"

#define SPOOL_NAME_SIZE 80

enum spool_kind {
	SPOOL_WAITING, /* pprof that some exporter has yet to finish, or that none takes */
	SPOOL_PUSHED,
	SPOOL_REFUSED,
	SPOOL_PERF_DATA,
	SPOOL_KIND_COUNT,
};

struct spool_name {
	u64 sequence;
	u32 tag;
	char start[20];
};

/* `start_ns` is the window's start by the wall clock. */
struct spool_name spool_name_make(u32 key, u64 sequence, u64 start_ns);
/* To the second; 0 if it is no valid time. */
u64 spool_name_start_ns(const struct spool_name *name);

const char *spool_name_text(const struct spool_name *name, enum spool_kind kind,
			    char text[static SPOOL_NAME_SIZE]);
/* Gives whether `text` names a file that was written with this key. */
bool spool_name_parse(u32 key, const char *text, struct spool_name *name, enum spool_kind *kind);
