#include "capture/live_mappings.h"

#include <sys/mman.h>

#include "capture/changes.h"

/* How often memory that lies over a file's code is compared with the file, if it never matches. */
#define COMPARISONS 3

/* Whether a new mapping lies where a file's code was, and so may be a copy of that code. */
static bool live_suspects_copy(struct live *live, u32 pid, const struct mmap_event *mmap)
{
	struct known_process *known = map_get(&live->known, pid);
	u64 end = mmap->start + mmap->size;

	if (!known || !mapping_may_be_copy(mmap))
		return false;
	if (process_has_file_in(tracker_process(live->tracker, pid), mmap->start, end)) {
		known->covered_start = mmap->start;
		known->covered_end = end;
		known->comparisons_left = COMPARISONS;
	}
	if (mmap->prot & PROT_WRITE || !known->comparisons_left ||
	    mmap->start >= known->covered_end || end <= known->covered_start)
		return false;
	known->comparisons_left--;
	return true;
}

int live_map(struct live *live, const struct mapper *mapper, const struct mmap_event *mmap,
	     struct ktally_error *err)
{
	struct known_process *known = map_get(&live->known, mapper->pid);
	struct listing listing = { 0 };
	mmap_list pieces = { 0 };
	int ret;

	if (!live_suspects_copy(live, mapper->pid, mmap))
		return live_apply_mapping(live, mapper, mmap, err);
	ret = copied_text_split(&live->copied_text, mapper, &listing, mmap, &pieces)
		      ? error_no_memory(err)
		      : live_read_records(live, err);
	if (ret)
		goto out;
	if (pieces.count)
		known->comparisons_left = COMPARISONS;
	if (pieces.count && !live_has_moved_on(live, mapper->pid, mapper->time, mmap->start,
					       mmap->start + mmap->size))
		ret = live_apply_mappings(live, mapper, &pieces, err);
	else
		ret = live_apply_mapping(live, mapper, mmap, err);
out:
	vec_free(&pieces);
	listing_free(&listing);
	return ret;
}

/* BPF reports one call several times. The first report is the one about the new place. */
static bool repeats_remap(const struct remap_event *last, const struct remap_event *remap)
{
	return remap->old_size && !remap->keeps_source && last->old_start == remap->old_start &&
	       last->old_size == remap->old_size && last->new_size == remap->new_size &&
	       last->fixed == remap->fixed && (!remap->fixed || last->start == remap->start);
}

/*
 * Code that moves faster than /proc can be read is never found there at the right time. But the
 * report names its file, and if that file is known, this makes it the only one of the changes.
 */
static bool live_recall_moved(const struct live *live, const struct mapper *mapper,
			      const struct remap_event *remap, mmap_list *changes)
{
	struct mmap_event mmap = unknown_code(remap->start, remap->end);

	mmap.offset = remap->offset;
	mmap.inode = remap->inode;
	mmap.major = remap->major;
	mmap.minor = remap->minor;
	if (!changes->count || !lookups_recall(&live->lookups, mapper, &mmap))
		return false;
	changes->items[0] = mmap;
	changes->count = 1;
	return true;
}

int live_remap(struct live *live, struct known_process *known, const struct mapper *mapper,
	       const struct remap_event *remap, struct ktally_error *err)
{
	struct arena paths = { 0 };
	mmap_list changes = { 0 };
	bool complete = true;
	int ret = 0;

	if (repeats_remap(&known->last_remap, remap))
		return 0;
	known->last_remap = *remap;
	if (changes_follow_remap(tracker_process(live->tracker, mapper->pid), remap, &changes,
				 &complete))
		ret = error_no_memory(err);
	/* The report may have been about the mapping that the call replaces. The last one counts.
	 */
	if (!complete && remap->fixed)
		known->last_remap = (struct remap_event){ 0 };
	if (!ret && !complete && !live_recall_moved(live, mapper, remap, &changes)) {
		known->doubt = MAX_OF(known->doubt, DOUBT_INCOMPLETE);
		known->next_read = MIN_OF(known->next_read, known->next_retry);
	}
	/* The paths belong to mappings that the changes may replace. */
	vec_for_each(mmap, &changes) {
		mmap->path = arena_strdup(&paths, mmap->path);
		if (!mmap->path)
			ret = error_no_memory(err);
	}
	for (size_t i = 0; !ret && i < changes.count; i++)
		ret = live_map(live, mapper, &changes.items[i], err);
	vec_free(&changes);
	arena_free(&paths);
	return ret;
}
