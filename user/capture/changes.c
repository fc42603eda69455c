#include "capture/changes.h"

#include <string.h>
#include <sys/mman.h>

#include "profile/profile.h"

#define UNKNOWN_PATH "[unknown]"

struct mmap_event unknown_code(u64 start, u64 end)
{
	return (struct mmap_event){ .start = start,
				    .size = end - start,
				    .offset = start,
				    .path = UNKNOWN_PATH,
				    .prot = PROT_READ | PROT_EXEC,
				    .flags = MAP_PRIVATE };
}

bool mapping_is_known(const struct mapping *mapping)
{
	return mapping && strcmp(mapping->path, UNKNOWN_PATH) != 0;
}

static bool mapping_is_file(const struct mapping *mapping)
{
	return mapping_is_known(mapping) && !path_is_anonymous(mapping->path);
}

/* The first mapping that overlaps the range, or NULL. */
static const struct mapping *first_in(const struct process *process, u64 start, u64 end)
{
	const struct mapping *mapping = start < end ? process_find_from(process, start) : NULL;

	return mapping && mapping->start < end ? mapping : NULL;
}

bool process_has_mapping(const struct process *process, const struct mmap_event *mmap)
{
	const struct mapping *mapping = process_find(process, mmap->start);

	if (!mapping || mapping->end < mmap->start + mmap->size)
		return false;
	if (path_is_anonymous(mmap->path))
		return path_is_anonymous(mapping->path);
	if (mapping->start - mapping->offset != mmap->start - mmap->offset)
		return false;
	if (mmap->binary)
		return mapping->binary == mmap->binary;
	/* A file's path changes when it is renamed or deleted. */
	return mmap->inode ? mapping_to_event(mapping).inode == mmap->inode
			   : strcmp(mapping->path, mmap->path) == 0;
}

bool process_has_file_in(const struct process *process, u64 start, u64 end)
{
	for (const struct mapping *mapping; (mapping = first_in(process, start, end));
	     start = mapping->end) {
		if (mapping_is_known(mapping) && !mapping->anonymous)
			return true;
	}
	return false;
}

int changes_forget(const struct process *process, u64 start, u64 end, u64 after, mmap_list *changes)
{
	for (const struct mapping *mapping; (mapping = first_in(process, start, end));
	     start = mapping->end) {
		if (mapping_is_file(mapping) && mapping->serial > after &&
		    vec_push(changes, unknown_code(MAX_OF(start, mapping->start),
						   MIN_OF(end, mapping->end))))
			return -ENOMEM;
	}
	return 0;
}

int changes_forget_absent(const struct process *process, const mmap_list *present,
			  mmap_list *changes)
{
	u64 start = 0;

	vec_for_each(mmap, present) {
		if (!(mmap->prot & PROT_EXEC))
			continue;
		if (changes_forget(process, start, mmap->start, 0, changes))
			return -ENOMEM;
		start = mmap->start + mmap->size;
	}
	return changes_forget(process, start, UINT64_MAX, 0, changes);
}

/* What `mapping` has from address `from` on, placed at `to`. */
static struct mmap_event moved_part(const struct mapping *mapping, u64 from, u64 to, u64 size)
{
	struct mmap_event mmap = mapping_to_event(mapping);

	mmap.offset = path_is_anonymous(mmap.path) ? to : mmap.offset + (from - mmap.start);
	mmap.start = to;
	mmap.size = size;
	return mmap;
}

/* The part of the source that is tracked last also covers what the call has added to its end. */
static int follow_move(const struct process *process, const struct remap_event *remap, u64 to,
		       mmap_list *changes, bool *complete)
{
	/* An old size of 0 asks for a second mapping of the same shared memory. */
	u64 kept = MAX_OF(MIN_OF(remap->old_size, remap->new_size), 1);

	for (u64 done = 0, next; done < remap->new_size; done = next) {
		u64 from = remap->old_start + done;
		const struct mapping *mapping = first_in(process, from, remap->old_start + kept);
		bool found = mapping && mapping->start <= from;

		next = !mapping ? kept : (found ? mapping->end : mapping->start) - remap->old_start;
		if (next >= kept)
			next = remap->new_size;
		*complete &= found && mapping_is_known(mapping);
		if (vec_push(changes, found ? moved_part(mapping, from, to + done, next - done)
					    : unknown_code(to + done, to + next)))
			return -ENOMEM;
	}
	return 0;
}

int changes_follow_remap(const struct process *process, const struct remap_event *remap,
			 mmap_list *changes, bool *complete)
{
	const struct mapping *source = process_find(process, remap->old_start);
	u64 size = remap->end - remap->start;

	if (size == remap->new_size)
		return follow_move(process, remap, remap->start, changes, complete);
	/* The kernel has joined the new mapping to others of its kind, and tells only of the sum.
	 */
	if (source && path_is_anonymous(source->path))
		return vec_push(changes, moved_part(source, source->start, remap->start, size));
	if (remap->start <= remap->old_start && remap->old_start + remap->new_size <= remap->end)
		return follow_move(process, remap, remap->old_start, changes, complete);
	*complete = false;
	return vec_push(changes, unknown_code(remap->start, remap->end));
}
