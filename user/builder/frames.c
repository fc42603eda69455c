#include "builder/frames.h"

#include "analysis/copier.h"
#include "base/text.h"

/* Where Google's converter puts lost samples. */
#define LOST_ADDRESS 0x9000000000000000

struct region {
	u64 binary, position, size;
};

void frame_table_free(struct frame_table *table)
{
	intern_free(&table->regions);
	vec_free(&table->mappings);
	map_for_each(binary, &table->binaries) {
		if (binary->pointer)
			map_free(binary->pointer);
		free(binary->pointer);
	}
	map_free(&table->binaries);
}

int frame_table_status(const struct frame_table *table, struct ktally_error *err)
{
	return table->failed ? error_no_memory(err) : profile_status(table->profile, err);
}

static u32 add_build_id(struct frame_table *table, const struct mapping *mapping)
{
	const struct build_id *id = mapping->build_id;
	char hex[2 * BUILD_ID_MAX + 1];

	if (!id->size)
		id = binary_build_id(table->store, mapping->binary);
	if (!id)
		return 0;
	text_to_hex(id->bytes, id->size, hex);
	return profile_add_string(table->profile, hex);
}

u32 frame_table_mapping(struct frame_table *table, const struct mapping *mapping)
{
	struct region region = {
		.binary = mapping->binary,
		.position = position_of(mapping, mapping->start),
		.size = mapping->end - mapping->start,
	};
	struct profile_mapping added;
	int fresh;
	u32 id;

	fresh = vec_reserve(&table->mappings, 1)
			? -ENOMEM
			: intern_add(&table->regions, &region, sizeof(region), &id);
	if (fresh < 0) {
		table->failed = true;
		return 0;
	}
	if (!fresh)
		return table->mappings.items[id];
	added = (struct profile_mapping){
		.start = mapping->start,
		.limit = mapping->end,
		.offset = mapping->offset,
		.binary = mapping->binary,
		.path = profile_add_string(table->profile, mapping->path),
	};
	added.build_id = add_build_id(table, mapping);
	table->mappings.count++;
	return table->mappings.items[id] = profile_add_mapping(table->profile, &added);
}

/* Where the frame of a place in a binary is noted. NULL if memory has run out. */
static struct map_entry *find_place(struct frame_table *table, u64 binary, u64 position)
{
	struct map_entry *places = map_insert(&table->binaries, binary);

	if (places && !places->pointer)
		places->pointer = calloc(1, sizeof(struct map));
	return places && places->pointer ? map_insert(places->pointer, position) : NULL;
}

u32 frame_table_frame(struct frame_table *table, const struct mapping *mapping, u64 address)
{
	struct map_entry *place =
		mapping ? find_place(table, mapping->binary, position_of(mapping, address))
			: find_place(table, 0, 0);
	struct profile_frame frame = { 0 };

	if (!place) {
		table->failed = true;
		return 0;
	}
	if (place->value)
		return (u32)place->value;
	if (mapping) {
		frame.mapping = frame_table_mapping(table, mapping);
		frame.address = profile_mapping(table->profile, frame.mapping)->start +
				(address - mapping->start);
	}
	place->value = profile_append_frame(table->profile, &frame);
	return (u32)place->value;
}

u32 frame_table_dated_frame(struct frame_table *table, const struct mapping *mapping, u64 address,
			    u64 dated_code, struct time_span when)
{
	struct profile_frame frame = { .address = address };
	struct mapping own = *mapping;

	/* Inherited memory holds the parent's code, until the child says otherwise. */
	if (!binary_settle(table->store, dated_code, address, &when) &&
	    mapping->binary != dated_code)
		return frame_table_frame(table, mapping, address);
	own.binary = dated_code;
	frame.mapping = frame_table_mapping(table, &own);
	table->has_dated_frames = true;
	return profile_add_dated_frame(table->profile, &frame, when);
}

u32 frame_table_lost(struct frame_table *table)
{
	struct profile *profile = table->profile;
	u32 name = profile_add_string(profile, LOST_NAME);
	struct profile_mapping mapping = { .start = LOST_ADDRESS,
					   .limit = LOST_ADDRESS + 1,
					   .path = name };
	struct profile_function function = { .name = name, .system_name = name };
	struct profile_line line = { .function = profile_add_function(profile, &function) };
	struct profile_frame frame = {
		.address = LOST_ADDRESS,
		.mapping = profile_add_mapping(profile, &mapping),
		.lines = profile_add_lines(profile, &line, 1),
	};

	return profile_add_frame(profile, &frame);
}

u32 frame_table_stand_in(struct frame_table *table, const char *name, const struct mapping *kernel)
{
	struct profile_mapping mapping = { .limit = 1,
					   .path = profile_add_string(table->profile, name) };

	if (kernel)
		mapping.build_id = add_build_id(table, kernel);
	return profile_add_mapping(table->profile, &mapping);
}

int profile_copy_with_main(const struct profile *source, u32 main,
			   const struct merge_options *options, struct profile **copy,
			   struct ktally_error *err)
{
	struct profile *profile = profile_new();
	struct copier *copier = profile ? copier_new(profile, source) : NULL;
	int ret = copier ? 0 : error_no_memory(err);

	if (!ret) {
		if (main && main <= profile_mapping_count(source))
			copier_mapping(copier, main);
		ret = profile_merge(profile, source, options, err);
	}
	copier_free(copier);
	if (ret)
		profile_free(profile);
	else
		*copy = profile;
	return ret;
}
