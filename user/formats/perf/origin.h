/* Where a recording was made, which decides whether this machine's files may name its frames. */
#pragma once

#include "formats/perf/recording.h"

/*
 * Tells the binary store where and when the recording was made. `last_time` is the latest time in
 * the recording so far, or 0.
 */
void origin_tell(const struct recording *recording, u64 last_time);

/*
 * The host's name comes at the end of a file, so an unfinished or cut file has none. Such a
 * recording counts as made here if it maps a file with the same path and inode as on this machine.
 * Returns true if this mapping proves that.
 */
bool origin_recognize(struct recording *recording, const struct mmap_event *mmap);
