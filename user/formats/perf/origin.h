/* Where a recording was made, which decides whether this machine's files may name its frames. */
#pragma once

#include "formats/perf/recording.h"

/* Tells the binary store. `last_time` is the latest of the recording's times so far, or 0. */
void origin_tell(const struct recording *recording, u64 last_time);

/*
 * The host's name comes last in a file, so one that is unfinished or cut has none. It was made
 * here if it maps a file of this machine: same path, same inode. Says if this mapping does.
 */
bool origin_recognize(struct recording *recording, const struct mmap_event *mmap);
