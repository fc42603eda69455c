#include "formats/perf/origin.h"

#include <sys/stat.h>
#include <sys/utsname.h>

#include "base/clock.h"

/* The most files of a recording that are looked for on this machine. */
#define MAX_TRIALS 64

void origin_tell(const struct recording *recording, u64 last_time)
{
	const char *hostname = recording->hostname, *release = recording->os_release;
	s64 time = recording->written_ns;
	struct utsname here;

	if (time == WRITTEN_NOW)
		time = (s64)clock_ns(CLOCK_REALTIME);
	if (recording->realtime_offset && last_time)
		time = (s64)(last_time + (u64)recording->realtime_offset);
	if (recording->recognized && !uname(&here)) {
		hostname = hostname ?: here.nodename;
		release = release ?: here.release;
	}
	if (!recording->options->store)
		return;
	binary_store_set_recording(recording->options->store, hostname, release, time);
	binary_store_set_clock(recording->options->store, recording->realtime_offset
								  ?: last_time
								     ? (s64)((u64)time - last_time)
								     : 0);
}

bool origin_recognize(struct recording *recording, const struct mmap_event *mmap)
{
	struct stat status;

	if ((recording->hostname && recording->os_release) || recording->recognized ||
	    !recording->written_ns || !mmap->inode || recording->trials == MAX_TRIALS)
		return false;
	recording->trials++;
	/*
	 * Compare only the low half of the inode. On overlayfs, stat reports another device than
	 * perf does, and puts the layer in the inode's top bits.
	 */
	recording->recognized =
		!stat(mmap->path, &status) && (u32)status.st_ino == (u32)mmap->inode;
	return recording->recognized;
}
