#include "pipeline/frames.h"

#include "base/text.h"
#include "profile/copier.h"

/* Where Google's converter puts lost samples. */
#define LOST_ADDRESS 0x9000000000000000

struct region {
	u64 binary, position, size;
};

struct place {
	u64 binary, position;
};

void frame_table_free(struct frame_table *table)
{
	intern_free(&table->regions);
	intern_free(&table->places);
	vec_free(&table->mappings);
	vec_free(&table->frames);
}

int frame_table_status(const struct frame_table *table, struct ktally_error *err)
{
	return table->failed ? error_no_memory(err) : profile_status(table->profile, err);
}

/* An offset in the file; but generated code and the kernel go by their addresses. */
static u64 position_of(const struct mapping *mapping, u64 address)
{
	return mapping->anonymous || address >> 63 ? address
						   : address - mapping->start + mapping->offset;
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

u32 frame_table_frame(struct frame_table *table, const struct mapping *mapping, u64 address)
{
	struct profile_frame frame = { 0 };
	struct place place = { 0 };
	int fresh;
	u32 id;

	if (mapping)
		place = (struct place){ mapping->binary, position_of(mapping, address) };
	fresh = vec_reserve(&table->frames, 1)
			? -ENOMEM
			: intern_add(&table->places, &place, sizeof(place), &id);
	if (fresh < 0) {
		table->failed = true;
		return 0;
	}
	if (!fresh)
		return table->frames.items[id];
	if (mapping) {
		frame.mapping = frame_table_mapping(table, mapping);
		frame.address = profile_mapping(table->profile, frame.mapping)->start +
				(address - mapping->start);
	}
	table->frames.count++;
	return table->frames.items[id] = profile_add_frame(table->profile, &frame);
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
