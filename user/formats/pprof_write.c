/*
 * Protobuf reads concatenated messages as a single one. So the profile is written as many small
 * Profile messages with one entry each, and never exists as a tree of messages.
 */
#include "formats/pprof.h"

#include <inttypes.h>
#include <libdeflate.h>
#include <pprof.pb-c.h>
#include <string.h>

#include "base/map.h"
#include "base/sort.h"
#include "base/vec.h"
#include "base/wire.h"

/* The quickest level. It has the least to set up, and makes the file up to a tenth larger. */
#define GZIP_LEVEL 1
#define FRAMES_AT_ONCE 8

/* Samples and locations are most of a profile, and protobuf-c is slow. These are their fields. */
enum field {
	PROFILE_SAMPLES = 2,
	PROFILE_LOCATIONS = 4,
	SAMPLE_LOCATIONS = 1,
	SAMPLE_VALUES,
	SAMPLE_LABELS,
	LABEL_KEY = 1,
	LABEL_TEXT,
	LABEL_NUMBER,
	LABEL_UNIT,
	LOCATION_ID = 1,
	LOCATION_MAPPING,
	LOCATION_ADDRESS,
	LOCATION_LINES,
	LINE_FUNCTION = 1,
	LINE_LINE,
};

struct writer {
	const struct profile *profile;
	bool gzip, failed;
	VEC(u8) pending;
	size_t own_comments;
	bool *is_script; /* by function */
};

/* Makes room for so many fields, and gives its start. NULL if memory has run out. */
static u8 *make_room(struct writer *writer, size_t fields)
{
	writer->failed |= vec_reserve(&writer->pending, fields * WIRE_HEADER_MAX) != 0;
	return writer->failed ? NULL : writer->pending.items + writer->pending.count;
}

static void put(struct writer *writer, const Pprof__Profile *piece)
{
	if (vec_reserve(&writer->pending, pprof__profile__get_packed_size(piece))) {
		writer->failed = true;
		return;
	}
	writer->pending.count +=
		pprof__profile__pack(piece, writer->pending.items + writer->pending.count);
}

/* Writes one entry of a repeated field. */
#define put_entry(writer, field, entry)                                                            \
	do {                                                                                       \
		Pprof__Profile piece_ = PPROF__PROFILE__INIT;                                      \
		__typeof__(*piece_.field) entry_ = (entry);                                        \
		piece_.n_##field = 1;                                                              \
		piece_.field = &entry_;                                                            \
		put(writer, &piece_);                                                              \
	} while (0)

static Pprof__Type type_message(struct profile_type type)
{
	Pprof__Type message = PPROF__TYPE__INIT;

	message.name = type.name;
	message.unit = type.unit;
	return message;
}

static void put_header(struct writer *writer)
{
	const struct profile_header *header = profile_header(writer->profile);
	Pprof__Type period_type = type_message(header->period_type);
	Pprof__Profile piece = PPROF__PROFILE__INIT;
	const struct profile_type *types;
	const u32 *comments;
	size_t count;

	types = profile_types(writer->profile, &count);
	for (size_t i = 0; i < count; i++) {
		Pprof__Type type = type_message(types[i]);

		put_entry(writer, types, &type);
	}
	piece.time_ns = header->time_ns;
	piece.duration_ns = header->duration_ns;
	piece.period_type = period_type.name || period_type.unit ? &period_type : NULL;
	piece.period = header->period;
	piece.default_type = header->default_type;
	put(writer, &piece);
	comments = profile_comments(writer->profile, &count);
	for (size_t i = 0; i < count; i++)
		put_entry(writer, comments, comments[i]);
}

static u8 *put_label(u8 *at, const struct profile_label *label)
{
	u8 *body = wire_open(at, SAMPLE_LABELS);

	at = wire_put_number(body, LABEL_KEY, label->key);
	at = wire_put_number(at, LABEL_TEXT, label->text);
	at = wire_put_number(at, LABEL_NUMBER, label->text ? 0 : (u64)label->number);
	return wire_close(body, wire_put_number(at, LABEL_UNIT, label->unit));
}

static void put_sample(struct writer *writer, u32 id)
{
	struct profile_sample sample = profile_sample(writer->profile, id);
	size_t depth, label_count, width;
	const u32 *frames = profile_stack(writer->profile, sample.stack, &depth);
	const struct profile_label *labels =
		profile_labels(writer->profile, sample.labels, &label_count);
	u8 *at, *body, *list;

	profile_types(writer->profile, &width);
	at = make_room(writer, 3 + depth + width + 5 * label_count);
	if (!at)
		return;
	at = body = wire_open(at, PROFILE_SAMPLES);
	if (depth) {
		at = list = wire_open(at, SAMPLE_LOCATIONS);
		for (size_t i = 0; i < depth; i++)
			at = wire_put_varint(at, frames[i]);
		at = wire_close(list, at);
	}
	if (width) {
		at = list = wire_open(at, SAMPLE_VALUES);
		for (size_t i = 0; i < width; i++)
			at = wire_put_varint(at, (u64)sample.values[i]);
		at = wire_close(list, at);
	}
	for (size_t i = 0; i < label_count; i++)
		at = put_label(at, &labels[i]);
	writer->pending.count = (size_t)(wire_close(body, at) - writer->pending.items);
}

struct sorted_sample {
	u64 roots; /* the two outermost frames */
	const u32 *frames;
	u32 depth, id;
};

static int compare_from_root(const void *left, const void *right)
{
	const struct sorted_sample *a = left, *b = right;
	const u32 *in_a = a->frames + a->depth, *in_b = b->frames + b->depth;
	u32 rest = a->frames == b->frames ? 0 : MIN_OF(a->depth, b->depth);

	if (a->roots != b->roots)
		return COMPARE(a->roots, b->roots);
	/* Most stacks share dozens of callers. */
	for (; rest >= FRAMES_AT_ONCE; rest -= FRAMES_AT_ONCE) {
		if (memcmp(in_a - FRAMES_AT_ONCE, in_b - FRAMES_AT_ONCE,
			   FRAMES_AT_ONCE * sizeof(*in_a)) != 0)
			break;
		in_a -= FRAMES_AT_ONCE;
		in_b -= FRAMES_AT_ONCE;
	}
	for (; rest; rest--) {
		if (*--in_a != *--in_b)
			return COMPARE(*in_a, *in_b);
	}
	return a->depth != b->depth ? COMPARE(a->depth, b->depth) : COMPARE(a->id, b->id);
}

/*
 * Writes stacks that share their callers next to each other, so that gzip's short window finds the
 * repeats.
 */
static void put_samples(struct writer *writer)
{
	u32 count = profile_sample_count(writer->profile);
	VEC(struct sorted_sample) order = { 0 };

	if (vec_reserve(&order, count)) {
		writer->failed = true;
		return;
	}
	for (u32 id = 1; id <= count; id++) {
		u32 stack = profile_sample(writer->profile, id).stack;
		size_t depth;
		const u32 *frames = profile_stack(writer->profile, stack, &depth);
		u64 roots = (depth ? (u64)frames[depth - 1] << 32 : 0) |
			    (depth > 1 ? frames[depth - 2] : 0);

		order.items[order.count++] =
			(struct sorted_sample){ roots, frames, (u32)depth, id };
	}
	if (writer->gzip)
		vec_sort_first_by(&order, roots, compare_from_root);
	vec_for_each(sample, &order)
		put_sample(writer, sample->id);
	vec_free(&order);
}

/* What the frames of a mapping have already, so that pprof need not look it up. */
struct knowledge {
	bool functions, files, lines, inlines;
};

static void put_location(struct writer *writer, u32 id, struct knowledge *by_mapping)
{
	struct profile_frame frame = profile_frame(writer->profile, id);
	struct knowledge *known = &by_mapping[frame.mapping];
	bool is_script = profile_mapping_is_script(writer->profile, frame.mapping);
	size_t count;
	const struct profile_line *lines = profile_lines(writer->profile, frame.lines, &count);
	u8 *at = make_room(writer, 4 + 3 * count), *body;

	if (!at)
		return;
	body = wire_open(at, PROFILE_LOCATIONS);
	at = wire_put_number(body, LOCATION_ID, id);
	at = wire_put_number(at, LOCATION_MAPPING, frame.mapping);
	at = wire_put_number(at, LOCATION_ADDRESS, frame.address);
	for (size_t i = 0; i < count; i++) {
		u8 *line = wire_open(at, LOCATION_LINES);

		at = wire_put_number(line, LINE_FUNCTION, lines[i].function);
		at = wire_close(line, wire_put_number(at, LINE_LINE, lines[i].line));
		writer->is_script[lines[i].function] |= is_script;
		known->functions = true;
		known->files |= profile_function(writer->profile, lines[i].function)->file != 0;
		known->lines |= lines[i].line != 0;
		known->inlines |= lines[i].line != 0 || i > 0;
	}
	writer->pending.count = (size_t)(wire_close(body, at) - writer->pending.items);
}

static void put_mapping(struct writer *writer, u32 id, struct knowledge known)
{
	const struct profile_mapping *mapping = profile_mapping(writer->profile, id);
	Pprof__Mapping message = PPROF__MAPPING__INIT;

	message.id = id;
	message.start = mapping->start;
	message.limit = mapping->limit;
	message.offset = mapping->offset;
	message.path = mapping->path;
	message.build_id = mapping->build_id;
	message.has_functions = known.functions;
	message.has_files = known.files;
	message.has_lines = known.lines;
	message.has_inlines = known.inlines;
	put_entry(writer, mappings, &message);
}

static void put_locations_and_mappings(struct writer *writer)
{
	u32 mappings = profile_mapping_count(writer->profile);
	struct knowledge *known = calloc((size_t)mappings + 1, sizeof(*known));

	if (!known) {
		writer->failed = true;
		return;
	}
	for (u32 id = 1; id <= profile_frame_count(writer->profile); id++)
		put_location(writer, id, known);
	for (u32 id = 1; id <= mappings; id++)
		put_mapping(writer, id, known[id]);
	free(known);
}

static void put_functions(struct writer *writer)
{
	for (u32 id = 1; id <= profile_function_count(writer->profile); id++) {
		const struct profile_function *function = profile_function(writer->profile, id);
		Pprof__Function message = PPROF__FUNCTION__INIT;

		message.id = id;
		message.name = function->name;
		/*
		 * If the two names are equal, pprof takes "<module>" for a C++ template and cuts it
		 * down to nothing.
		 */
		if (!writer->is_script[id] || function->system_name != function->name)
			message.system_name = function->system_name;
		message.file = function->file;
		message.start_line = function->start_line;
		put_entry(writer, functions, &message);
	}
}

static void put_strings(struct writer *writer)
{
	for (u32 id = 0; id <= profile_string_count(writer->profile); id++) {
		const char *text = profile_string(writer->profile, id);
		ProtobufCBinaryData bytes = { .len = strlen(text), .data = (u8 *)text };

		put_entry(writer, strings, bytes);
	}
}

/* Such a comment brings its own string, which follows those of the profile. */
static void put_own_comment(struct writer *writer, char *text)
{
	put_entry(writer, strings, ((ProtobufCBinaryData){ strlen(text), (u8 *)text }));
	writer->own_comments++;
	put_entry(writer, comments, profile_string_count(writer->profile) + writer->own_comments);
}

static void put_start(struct writer *writer)
{
	u64 start = profile_header(writer->profile)->start_timestamp;
	char text[sizeof(PPROF_START_COMMENT) + 20];

	snprintf(text, sizeof(text), PPROF_START_COMMENT "%" PRIu64, start);
	if (start)
		put_own_comment(writer, text);
}

static void put_interpreters(struct writer *writer)
{
	const struct profile *profile = writer->profile;
	struct map written = { 0 };

	for (u32 id = 1; id <= profile_mapping_count(profile); id++) {
		u32 path = profile_mapping(profile, id)->path;
		char *text;

		if (profile_mapping_kind(profile, id) != MAPPING_INTERPRETER ||
		    map_find(&written, path))
			continue;
		if (!map_insert(&written, path) || asprintf(&text, PPROF_INTERPRETER_COMMENT "%s",
							    profile_string(profile, path)) < 0) {
			writer->failed = true;
			break;
		}
		put_own_comment(writer, text);
		free(text);
	}
	map_free(&written);
}

static int write_gzipped(const u8 *bytes, size_t size, FILE *out)
{
	struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(GZIP_LEVEL);
	size_t room = compressor ? libdeflate_gzip_compress_bound(compressor, size) : 0;
	u8 *packed = room ? malloc(room) : NULL;

	size = packed ? libdeflate_gzip_compress(compressor, bytes, size, packed, room) : 0;
	if (size)
		fwrite(packed, 1, size, out);
	free(packed);
	libdeflate_free_compressor(compressor);
	return size ? 0 : -ENOMEM;
}

int pprof_write(const struct profile *profile, FILE *out, bool gzip, struct ktally_error *err)
{
	struct writer writer = { .profile = profile, .gzip = gzip };
	int status = profile_status(profile, err);

	if (status)
		return status;
	writer.is_script = calloc((size_t)profile_function_count(profile) + 1, sizeof(bool));
	if (!writer.is_script)
		return error_no_memory(err);
	put_header(&writer);
	put_samples(&writer);
	put_locations_and_mappings(&writer);
	put_functions(&writer);
	put_strings(&writer);
	put_interpreters(&writer);
	put_start(&writer);
	if (!writer.failed && gzip)
		writer.failed = write_gzipped(writer.pending.items, writer.pending.count, out);
	else if (!writer.failed)
		fwrite(writer.pending.items, 1, writer.pending.count, out);
	free(writer.is_script);
	vec_free(&writer.pending);
	return writer.failed ? error_no_memory(err) : 0;
}
