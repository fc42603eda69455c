#include "symbols/symbolize.h"

#include <string.h>

#include "base/text.h"
#include "symbols/demangle.h"
#include "symbols/kernel.h"
#include "symbols/store.h"

/* A frame that waits for its name. */
struct question {
	u64 binary, address;
	u32 frame, mapping;
	u32 lines, inset; /* the answer */
};

struct symbolizer {
	struct binary_store *store;
	struct profile *profile;
	VEC(struct question) questions;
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

static int collect_questions(struct symbolizer *symbolizer)
{
	const struct profile *profile = symbolizer->profile;

	for (u32 id = 1; id <= profile_frame_count(profile); id++) {
		struct profile_frame frame = profile_frame(profile, id);
		struct question question = {
			.binary = profile_mapping(profile, frame.mapping)->binary,
			.address = frame.address,
			.frame = id,
			.mapping = frame.mapping
		};

		if (frame.lines || !frame.mapping)
			continue;
		if (!question.binary)
			question.binary =
				binary_of_mapping(symbolizer->store, profile, frame.mapping);
		if (!question.binary || vec_push(&symbolizer->questions, question))
			return -ENOMEM;
	}
	return 0;
}

static int compare_questions(const void *left, const void *right)
{
	const struct question *a = left, *b = right;

	if (a->binary != b->binary)
		return COMPARE(a->binary, b->binary);
	return a->address != b->address ? COMPARE(a->address, b->address)
					: COMPARE(a->frame, b->frame);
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

/* Frames get their names only at the end, once it is known that the file held still. */
static int ask_binary(struct symbolizer *symbolizer, struct binary *binary,
		      struct question *questions, size_t count)
{
	struct profile *profile = symbolizer->profile;
	const struct binary_kind *kind = binary->kind;
	int status;

	binary_touch(binary);
	if (kind->begin) {
		store_make_room(symbolizer->store, true);
		status = kind->begin(binary);
		if (status)
			return status;
	}
	status = 0;
	for (struct question *at = questions; at < questions + count && !status; at++) {
		symbolizer->found.count = symbolizer->found.inset = 0;
		status = kind->find(binary, profile_mapping(profile, at->mapping), at->address,
				    &symbolizer->found);
		at->lines = status ? 0 : add_lines(profile, &symbolizer->found);
		at->inset = symbolizer->found.inset;
	}
	if (kind->end && !kind->end(binary))
		return status;
	for (size_t i = 0; i < count; i++) {
		profile_name_frame(profile, questions[i].frame, questions[i].lines);
		profile_set_inset(profile, questions[i].frame, questions[i].inset);
	}
	return status;
}

static int answer_questions(struct symbolizer *symbolizer)
{
	struct question *questions = symbolizer->questions.items;
	struct binary_store *store = symbolizer->store;
	size_t count = symbolizer->questions.count, grown = 0;
	int status = 0;

	for (size_t first = 0, end = 0; first < count && !status; first = end) {
		struct binary *binary = store_get(store, questions[first].binary);
		size_t before;

		while (end < count && questions[end].binary == questions[first].binary)
			end++;
		if (!binary)
			continue;
		before = binary_memory(binary);
		status = ask_binary(symbolizer, binary, questions + first, end - first);
		grown += binary_memory(binary) - MIN_OF(before, binary_memory(binary));
		if (grown > store->budget / 4) {
			store_shrink(store);
			grown = 0;
		}
	}
	return status;
}

int symbolize_profile(struct binary_store *store, struct profile *profile, struct ktally_error *err)
{
	struct symbolizer symbolizer = { .store = store, .profile = profile };
	int status = collect_questions(&symbolizer);

	kernel_expire(store->kernel);
	vec_sort(&symbolizer.questions, compare_questions);
	if (!status)
		status = answer_questions(&symbolizer);
	kernel_expire(store->kernel);
	store_sum_up_warnings(store);
	vec_free(&symbolizer.questions);
	return status ? error_no_memory(err) : profile_status(profile, err);
}
