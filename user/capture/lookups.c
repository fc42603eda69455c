#include "capture/lookups.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/map.h"
#include "profile/profile.h"

void lookups_free(struct lookups *lookups)
{
	for (size_t i = 0; i < ARRAY_SIZE(lookups->recent); i++)
		free(lookups->recent[i].path);
}

static bool lookup_is_of(const struct lookups *lookups, const struct lookup *lookup,
			 const struct mapper *mapper, const struct mmap_event *mmap)
{
	return mmap->inode && lookup->inode == mmap->inode && lookup->major == mmap->major &&
	       lookup->minor == mmap->minor && lookup->incarnation == mapper->incarnation &&
	       binary_exists(lookups->store, lookup->binary);
}

void lookups_identify(struct lookups *lookups, const struct mapper *mapper, struct mmap_event *mmap)
{
	struct lookup *lookup = &lookups->recent[cache_slot(mmap->inode, LOOKUP_BITS)];
	/* Generated code belongs to the process, whichever thread has mapped it. */
	u32 owner = path_is_anonymous(mmap->path) ? mapper->pid : mapper->tid;

	if (!lookup_is_of(lookups, lookup, mapper, mmap) || mapper->time > lookup->time) {
		free(lookup->path);
		*lookup = (struct lookup){ .incarnation = mapper->incarnation,
					   .inode = mmap->inode,
					   .major = mmap->major,
					   .minor = mmap->minor,
					   .path = mmap->inode ? strdup(mmap->path) : NULL,
					   .time = clock_ns(CLOCK_MONOTONIC) };
		lookup->binary = binary_store_open_at(lookups->store, owner, mmap, mapper->time);
	}
	mmap->binary = lookup->binary;
}

bool lookups_recall(const struct lookups *lookups, const struct mapper *mapper,
		    struct mmap_event *mmap)
{
	const struct lookup *lookup = &lookups->recent[cache_slot(mmap->inode, LOOKUP_BITS)];

	if (!lookup->path || !lookup_is_of(lookups, lookup, mapper, mmap))
		return false;
	mmap->path = lookup->path;
	mmap->binary = lookup->binary;
	return true;
}
