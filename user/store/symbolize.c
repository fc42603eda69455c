#include "store/symbolize.h"

#include <string.h>

#include "base/sort.h"
#include "base/text.h"
#include "store/registry.h"
#include "symbols/demangle.h"
#include "symbols/kernel.h"

/* A frame that waits for its name. */
struct nameless {
	u64 binary, address;
	u32 frame, mapping;
};

/* Which frames are to be named. */
enum choice {
	ALL_FRAMES,
	SCRIPT_FRAMES,
	DATED_FRAMES,
};

struct symbolizer {
	struct binary_store *store;
	struct profile *profile;
	enum choice choice;
	VEC(struct nameless) frames;
	VEC(struct question) batch;
	struct source_lines found;
};

static struct build_id parse_build_id(const char *hex)
{
	struct build_id id = { 0 };

	id.size = (u8)text_from_hex(hex, id.bytes, BUILD_ID_MAX);
	return id;
}

static u64 binary_of_mapping(struct binary_store *store, const struct profile *profile, u32 id)
{
	const struct profile_mapping *mapping = profile_mapping(profile, id);
	struct mmap_event mmap = {
		.start = mapping->start,
		.size = mapping->limit - mapping->start,
		.offset = mapping->offset,
		.path = profile_string(profile, mapping->path),
		.build_id = parse_build_id(profile_string(profile, mapping->build_id)),
	};

	return binary_store_refer(
		store, profile_mapping_kind(profile, id) == MAPPING_KERNEL ? KERNEL_PID : 0, &mmap);
}

static bool is_chosen(const struct symbolizer *symbolizer, u32 id, u32 mapping)
{
	struct time_span when;

	if (symbolizer->choice == SCRIPT_FRAMES)
		return profile_mapping_is_script(symbolizer->profile, mapping);
	if (profile_frame_date(symbolizer->profile, id, &when))
		return when.from <= when.until;
	return symbolizer->choice == ALL_FRAMES;
}

static int collect_frames(struct symbolizer *symbolizer)
{
	const struct profile *profile = symbolizer->profile;

	for (u32 id = 1; id <= profile_frame_count(profile); id++) {
		struct profile_frame frame = profile_frame(profile, id);
		struct nameless nameless = {
			.binary = profile_mapping(profile, frame.mapping)->binary,
			.address = frame.address,
			.frame = id,
			.mapping = frame.mapping
		};

		if (frame.lines || !frame.mapping || !is_chosen(symbolizer, id, frame.mapping))
			continue;
		if (!nameless.binary)
			nameless.binary =
				binary_of_mapping(symbolizer->store, profile, frame.mapping);
		if (!nameless.binary || vec_push(&symbolizer->frames, nameless))
			return -ENOMEM;
	}
	return 0;
}

static u32 add_lines(struct profile *profile, const struct source_lines *found)
{
	struct profile_line lines[MAX_INLINE_DEPTH];
	char buffer[MAX_NAME_SIZE];

	for (size_t i = 0; i < found->count; i++) {
		const struct source_line *line = &found->items[i];
		struct profile_function function = { .start_line = line->start_line };

		function.name = profile_add_string(
			profile, line->name ? line->name : demangle(line->system_name, buffer));
		function.system_name = profile_add_string(profile, line->system_name);
		function.file = profile_add_string(profile, line->file);
		lines[i] = (struct profile_line){ profile_add_function(profile, &function),
						  line->line };
	}
	return found->count ? profile_add_lines(profile, lines, found->count) : 0;
}

static bool is_text(const struct profile *profile, u32 string, const char *text)
{
	return !strcmp(profile_string(profile, string), text ? text : "");
}

/* Frames come by address, so one often has the lines of the one before. This is quicker to see. */
static bool has_same_lines(const struct profile *profile, u32 id, const struct source_lines *found)
{
	const struct source_line *line = found->items;
	size_t count;
	const struct profile_line *known = profile_lines(profile, id, &count);
	const struct profile_function *function = profile_function(profile, known->function);

	return count == 1 && found->count == 1 && line->name && known->line == line->line &&
	       function->start_line == line->start_line &&
	       is_text(profile, function->name, line->name) &&
	       is_text(profile, function->system_name, line->system_name) &&
	       is_text(profile, function->file, line->file);
}

static int name_batch(struct symbolizer *symbolizer, struct binary *binary,
		      const struct nameless *frames, size_t count)
{
	struct source_lines *found = &symbolizer->found;
	struct profile *profile = symbolizer->profile;
	const struct binary_kind *kind = binary->kind;
	int status = vec_reserve(&symbolizer->batch, count);
	struct question *questions = symbolizer->batch.items;
	u32 lines = 0;

	if (status)
		return status;
	for (size_t i = 0; i < count; i++) {
		questions[i] =
			(struct question){ frames[i].address,
					   profile_mapping(profile, frames[i].mapping), ANY_TIME };
		profile_frame_date(profile, frames[i].frame, &questions[i].when);
	}
	binary_touch(binary);
	if (kind->begin) {
		store_make_room(symbolizer->store, true);
		status = kind->begin(binary, questions, count);
	}
	for (size_t i = 0; i < count && !status; i++) {
		found->count = found->inset = 0;
		status = kind->find(binary, &questions[i], i, found);
		if (status || !has_same_lines(profile, lines, found))
			lines = status ? 0 : add_lines(profile, found);
		profile_name_frame(profile, frames[i].frame, lines);
		profile_set_inset(profile, frames[i].frame, found->inset);
		if (binary->build_id_misleads)
			profile_drop_build_id(profile, frames[i].mapping);
	}
	if (kind->end)
		kind->end(binary);
	return status;
}

static int name_frames(struct symbolizer *symbolizer)
{
	const struct nameless *frames = symbolizer->frames.items;
	struct binary_store *store = symbolizer->store;
	size_t count = symbolizer->frames.count, grown = 0;
	int status = 0;

	for (size_t first = 0, end = 0; first < count && !status; first = end) {
		struct binary *binary = store_get(store, frames[first].binary);
		size_t before;

		while (end < count && end - first < MAX_REQUEST_ADDRESSES &&
		       frames[end].binary == frames[first].binary)
			end++;
		if (!binary)
			continue;
		before = binary_memory(binary);
		status = name_batch(symbolizer, binary, frames + first, end - first);
		grown += binary_memory(binary) - MIN_OF(before, binary_memory(binary));
		if (grown > store->budget / 4) {
			store_shrink(store);
			grown = 0;
		}
	}
	return status;
}

static int name_chosen(struct binary_store *store, struct profile *profile, enum choice choice,
		       struct ktally_error *err)
{
	struct symbolizer symbolizer = { .store = store, .profile = profile, .choice = choice };
	int status = collect_frames(&symbolizer);

	status = status ?: vec_sort_by(&symbolizer.frames, address)
			   ?: vec_sort_by(&symbolizer.frames, binary);
	status = status ?: name_frames(&symbolizer);
	vec_free(&symbolizer.frames);
	vec_free(&symbolizer.batch);
	return status ? error_no_memory(err) : profile_status(profile, err);
}

int symbolize_scripts(struct binary_store *store, struct profile *profile, struct ktally_error *err)
{
	if (!profile_has_scripts(profile))
		return 0;
	for (u32 id = 1; id <= profile_mapping_count(profile); id++) {
		const struct profile_mapping *mapping = profile_mapping(profile, id);

		if (binary_is_interpreter(store, mapping->binary))
			profile_mark_interpreter(profile, mapping->path);
	}
	return name_chosen(store, profile, SCRIPT_FRAMES, err);
}

int symbolize_dated(struct binary_store *store, struct profile *profile, struct ktally_error *err)
{
	return name_chosen(store, profile, DATED_FRAMES, err);
}

int symbolize_profile(struct binary_store *store, struct profile *profile, struct ktally_error *err)
{
	int status;

	kernel_expire(store->kernel);
	status = name_chosen(store, profile, ALL_FRAMES, err);
	kernel_expire(store->kernel);
	store_sum_up_warnings(store);
	return status;
}
