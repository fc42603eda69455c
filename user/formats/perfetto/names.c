#include "formats/perfetto/names.h"

#include <string.h>

#include "base/text.h"
#include "store/symbolize.h"
#include "symbols/demangle.h"
#include "symbols/source_line.h"

/* An id of this size is a Breakpad module's, and is text already. */
#define TEXT_BUILD_ID_SIZE 33
#define LONGEST_BUILD_ID 128

struct address_key {
	u64 address;
	u32 path, build_id;
};

void names_free(struct names *names)
{
	profile_free(names->profile);
	intern_free(&names->addresses);
	map_free(&names->lines);
	vec_free(&names->frames);
}

static struct profile_line make_line(struct names *names, u32 name, u32 file, u32 line)
{
	const char *stored = reading_text(names->reading, name);
	struct profile *profile = names->profile;
	struct profile_function function = { 0 };
	char buffer[MAX_NAME_SIZE];

	function.name = profile_add_string(profile, demangle(stored, buffer));
	function.system_name = profile_add_string(profile, stored);
	function.file = profile_add_string(profile, reading_text(names->reading, file));
	return (struct profile_line){ profile_add_function(profile, &function), line };
}

void names_add_symbols(struct names *names, const Pfread__Symbols *symbols)
{
	struct reading *reading = names->reading;
	struct address_key key = {
		.path = reading_string(reading, symbols->path),
		.build_id = reading_string(reading, symbols->build_id),
	};

	for (size_t i = 0; i < symbols->n_addresses; i++) {
		const Pfread__Symbols__Address *address = symbols->addresses[i];
		size_t count = MIN_OF(address->n_lines, MAX_INLINE_DEPTH);
		struct profile_line lines[MAX_INLINE_DEPTH];
		u32 number;

		if (!count)
			continue;
		for (size_t j = 0; j < count; j++) {
			const Pfread__Symbols__Line *line =
				address->lines[address->n_lines - count + j];
			u32 name = reading_string(reading, line->name);

			lines[j] = make_line(names, name, reading_string(reading, line->file),
					     line->line);
		}
		key.address = address->address;
		number = reading_number(reading, &names->addresses, &key, sizeof(key));
		reading_slot(reading, &names->lines, number)->value =
			profile_add_lines(names->profile, lines, count);
	}
}

static u32 lines_in_trace(struct names *names, const struct catalog_frame *frame,
			  const struct catalog_mapping *mapping)
{
	struct address_key key = { frame->address, mapping->path, mapping->build_id };
	struct profile_line line;
	u32 id;

	if (intern_find(&names->addresses, &key, sizeof(key), &id))
		return (u32)map_find(&names->lines, id + 1)->value;
	if (!frame->name)
		return 0;
	line = make_line(names, frame->name, frame->file, frame->line);
	return profile_add_lines(names->profile, &line, 1);
}

static struct profile_mapping spell_mapping(struct names *names,
					    const struct catalog_mapping *given)
{
	const char *path = reading_text(names->reading, given->path);
	const char *id = reading_text(names->reading, given->build_id);
	size_t size = MIN_OF(reading_text_size(names->reading, given->build_id), LONGEST_BUILD_ID);
	struct profile_mapping mapping = { given->start, given->end, given->offset, 0, 0, 0 };
	char hex[2 * LONGEST_BUILD_ID + 1];

	/*
	 * [vdso] and similar names are not files. Their slash comes only from the way paths are
	 * stored.
	 */
	mapping.path = profile_add_string(names->profile, path + (strncmp(path, "/[", 2) == 0));
	if (given->is_interpreter)
		profile_mark_interpreter(names->profile, mapping.path);
	text_to_hex((const u8 *)id, size, hex);
	mapping.build_id =
		profile_add_string(names->profile, size == TEXT_BUILD_ID_SIZE ? id : hex);
	return mapping;
}

/*
 * Gives a frame with no name the address that pprof expects: the one that the process saw. Where
 * the mapping cannot tell that, as for a library inside an APK, the binary is asked by the address
 * as linked.
 */
static u64 locate(struct names *names, const struct catalog_frame *frame,
		  const struct catalog_mapping *given, struct profile_mapping *mapping)
{
	struct binary_store *store = names->reading->options->store;
	size_t size = reading_text_size(names->reading, given->build_id);
	u64 distance = frame->address - given->load_bias - given->offset;
	struct build_id id = { .size = (u8)size };

	if (distance < given->end - given->start)
		return given->start + distance;
	if (store && size && size <= BUILD_ID_MAX) {
		memcpy(id.bytes, reading_text(names->reading, given->build_id), size);
		mapping->binary = binary_store_refer_linked(
			store, profile_string(names->profile, mapping->path), &id);
		reading_ok(names->reading, mapping->binary ? 0 : -ENOMEM);
	}
	return given->start + frame->address - given->offset;
}

static u32 add_frame(struct names *names, const struct catalog *catalog, u32 id)
{
	const struct catalog_frame *given = catalog_frame(catalog, id);
	const struct catalog_mapping *place = catalog_mapping(catalog, given->mapping);
	struct profile_mapping mapping = spell_mapping(names, place);
	struct profile_frame frame = { .lines = lines_in_trace(names, given, place) };

	/* Named frames get no address, so that the calls from one function are one location. */
	if (!frame.lines)
		frame.address = locate(names, given, place, &mapping);
	if (mapping.path || mapping.build_id || mapping.limit)
		frame.mapping = profile_add_mapping(names->profile, &mapping);
	return profile_add_frame(names->profile, &frame);
}

static enum frame_role find_role(const struct names *names, const struct catalog *catalog, u32 id)
{
	const struct catalog_frame *given = catalog_frame(catalog, id);
	struct profile_frame frame =
		profile_frame(names->profile, names->frames.items[id - 1].frame);
	const char *name = reading_text(names->reading, given->name);
	size_t count;
	const struct profile_line *lines = profile_lines(names->profile, frame.lines, &count);

	if (!*name && count)
		name = profile_string(
			names->profile,
			profile_function(names->profile, lines[count - 1].function)->system_name);
	return annotation_role(
		reading_text(names->reading, catalog_mapping(catalog, given->mapping)->path), name);
}

void names_find(struct names *names, const struct catalog *catalog)
{
	struct reading *reading = names->reading;
	u32 count = intern_count(&catalog->frames);

	if (!reading_ok(reading, vec_reserve(&names->frames, count)))
		return;
	for (u32 id = 1; id <= count; id++)
		names->frames.items[names->frames.count++] =
			(struct named_frame){ .frame = add_frame(names, catalog, id) };
	if (reading->options->store)
		reading_ok(reading,
			   symbolize_profile(reading->options->store, names->profile, NULL));
	if (!reading_ok(reading, profile_status(names->profile, NULL)))
		return;
	for (u32 id = 1; reading->options->annotate_frames && id <= count; id++)
		names->frames.items[id - 1].role = find_role(names, catalog, id);
}
