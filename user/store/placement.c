#include "store/placement.h"

#include "bpf/rows.h"

/* Gives the first executable segment, or NULL; and how many there are. */
static const struct segment *find_code(const struct placement *placement, size_t *count)
{
	const struct segment *first = NULL;

	*count = 0;
	for (size_t i = 0; i < placement->segment_count; i++)
		if (placement->segments[i].executable && !(*count)++)
			first = &placement->segments[i];
	return first;
}

/* A mapping that has the size of the only code segment is that segment. */
static bool place_by_size(const struct placement *placement, const struct profile_mapping *mapping,
			  u64 *address)
{
	size_t count;
	const struct segment *code = find_code(placement, &count);

	if (count != 1)
		return false;
	/* The profile does not say which size of page its machine had. */
	for (u64 page = SMALLEST_PAGE; page <= LARGEST_PAGE; page *= 4) {
		u64 start = code->address & -page;
		u64 size = (code->address + code->size - start + page - 1) & -page;

		if (mapping->limit - mapping->start == size &&
		    (page == SMALLEST_PAGE || mapping->start % page == 0)) {
			*address += start - mapping->start;
			return true;
		}
	}
	return false;
}

static bool place_by_file_offset(const struct placement *placement, u64 offset, u64 *address)
{
	for (size_t i = 0; i < placement->segment_count; i++) {
		const struct segment *segment = &placement->segments[i];

		if (offset - segment->offset < segment->size) {
			*address = offset - segment->offset + segment->address;
			return true;
		}
	}
	return false;
}

bool placement_to_linked(const struct placement *placement, const struct profile_mapping *mapping,
			 u64 *address)
{
	u64 offset = *address - mapping->start + mapping->offset;
	const struct segment *code;
	size_t count;

	switch (placement->rule) {
	case PLACE_AS_LINKED:
		*address = offset;
		return true;
	case PLACE_FROM_FIRST_CODE:
		code = find_code(placement, &count);
		*address = code ? offset + code->address : 0;
		return code;
	case PLACE_BY_SIZE:
		return place_by_size(placement, mapping, address);
	default:
		return place_by_file_offset(placement, offset, address);
	}
}
