/*
 * Protobuf messages that follow each other read as one, so the profile goes out as many small
 * Profile messages of one entry each, and is never held a second time.
 */
#include "formats/pprof.h"

#include <pprof.pb-c.h>
#include <string.h>
#define ZLIB_CONST
#include <zlib.h>

#include "base/vec.h"

#define GZIP_WINDOW_BITS (MAX_WBITS + 16)
#define GZIP_LEVEL 4 /* the default takes twice as long, to save a tenth */
#define FLUSH_SIZE 65536

struct writer {
	const struct profile *profile;
	FILE *out;
	bool gzip, failed;
	z_stream zlib;
	VEC(u8) pending;
	/* Room for the repeated fields of the entry at hand. */
	VEC(u64) numbers;
	VEC(Pprof__Label) labels;
	VEC(Pprof__Label *) label_list;
	VEC(Pprof__Line) lines;
	VEC(Pprof__Line *) line_list;
};

static void flush(struct writer *writer, int mode)
{
	u8 block[16384];

	if (writer->gzip) {
		writer->zlib.next_in = writer->pending.items;
		writer->zlib.avail_in = (uInt)writer->pending.count;
		do {
			writer->zlib.next_out = block;
			writer->zlib.avail_out = sizeof(block);
			deflate(&writer->zlib, mode);
			fwrite(block, 1, sizeof(block) - writer->zlib.avail_out, writer->out);
		} while (!writer->zlib.avail_out);
	} else if (writer->pending.count) {
		fwrite(writer->pending.items, 1, writer->pending.count, writer->out);
	}
	writer->pending.count = 0;
}

static void put(struct writer *writer, const Pprof__Profile *piece)
{
	if (vec_reserve(&writer->pending, pprof__profile__get_packed_size(piece))) {
		writer->failed = true;
		return;
	}
	writer->pending.count +=
		pprof__profile__pack(piece, writer->pending.items + writer->pending.count);
	if (writer->pending.count >= FLUSH_SIZE)
		flush(writer, Z_NO_FLUSH);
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

static void put_sample(struct writer *writer, u32 id)
{
	struct profile_sample sample = profile_sample(writer->profile, id);
	Pprof__Sample message = PPROF__SAMPLE__INIT;
	const u32 *frames = profile_stack(writer->profile, sample.stack, &message.n_locations);
	const struct profile_label *labels =
		profile_labels(writer->profile, sample.labels, &message.n_labels);

	if (vec_reserve(&writer->numbers, message.n_locations) ||
	    vec_reserve(&writer->labels, message.n_labels) ||
	    vec_reserve(&writer->label_list, message.n_labels)) {
		writer->failed = true;
		return;
	}
	message.locations = writer->numbers.items;
	for (size_t i = 0; i < message.n_locations; i++)
		message.locations[i] = frames[i];
	message.labels = writer->label_list.items;
	for (size_t i = 0; i < message.n_labels; i++) {
		Pprof__Label *label = &writer->labels.items[i];

		pprof__label__init(label);
		label->key = labels[i].key;
		label->text = labels[i].text;
		label->number = labels[i].text ? 0 : labels[i].number;
		label->unit = labels[i].unit;
		message.labels[i] = label;
	}
	profile_types(writer->profile, &message.n_values);
	message.values = (s64 *)sample.values;
	put_entry(writer, samples, &message);
}

struct sorted_sample {
	const u32 *frames;
	u32 depth, id;
};

static int compare_from_root(const void *left, const void *right)
{
	const struct sorted_sample *a = left, *b = right;

	for (u32 i = 1; a->frames != b->frames && i <= a->depth && i <= b->depth; i++) {
		if (a->frames[a->depth - i] != b->frames[b->depth - i])
			return COMPARE(a->frames[a->depth - i], b->frames[b->depth - i]);
	}
	return a->depth != b->depth ? COMPARE(a->depth, b->depth) : COMPARE(a->id, b->id);
}

/* Stacks that share their callers go side by side, where gzip's short window finds them. */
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

		order.items[order.count++] = (struct sorted_sample){ frames, (u32)depth, id };
	}
	if (writer->gzip)
		vec_sort(&order, compare_from_root);
	vec_for_each(sample, &order)
		put_sample(writer, sample->id);
	vec_free(&order);
}

/* What the frames of a mapping already have, and pprof need not look for. */
struct knowledge {
	bool functions, files, lines, inlines;
};

static void put_location(struct writer *writer, u32 id, struct knowledge *by_mapping)
{
	struct profile_frame frame = profile_frame(writer->profile, id);
	struct knowledge *known = &by_mapping[frame.mapping];
	Pprof__Location message = PPROF__LOCATION__INIT;
	const struct profile_line *lines =
		profile_lines(writer->profile, frame.lines, &message.n_lines);

	if (vec_reserve(&writer->lines, message.n_lines) ||
	    vec_reserve(&writer->line_list, message.n_lines)) {
		writer->failed = true;
		return;
	}
	message.id = id;
	message.mapping = frame.mapping;
	message.address = frame.address;
	message.lines = writer->line_list.items;
	for (size_t i = 0; i < message.n_lines; i++) {
		Pprof__Line *line = &writer->lines.items[i];

		pprof__line__init(line);
		line->function = lines[i].function;
		line->line = lines[i].line;
		message.lines[i] = line;
		known->functions = true;
		known->files |= profile_function(writer->profile, lines[i].function)->file != 0;
		known->lines |= lines[i].line != 0;
		known->inlines |= lines[i].line != 0 || i > 0;
	}
	put_entry(writer, locations, &message);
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

int pprof_write(const struct profile *profile, FILE *out, bool gzip, struct ktally_error *err)
{
	struct writer writer = { .profile = profile, .out = out, .gzip = gzip };
	int status = profile_status(profile, err);

	if (status)
		return status;
	if (gzip && deflateInit2(&writer.zlib, GZIP_LEVEL, Z_DEFLATED, GZIP_WINDOW_BITS, 8,
				 Z_DEFAULT_STRATEGY) != Z_OK)
		return error_no_memory(err);
	put_header(&writer);
	put_samples(&writer);
	put_locations_and_mappings(&writer);
	put_functions(&writer);
	put_strings(&writer);
	flush(&writer, Z_FINISH);
	if (gzip)
		deflateEnd(&writer.zlib);
	vec_free(&writer.pending);
	vec_free(&writer.numbers);
	vec_free(&writer.labels);
	vec_free(&writer.label_list);
	vec_free(&writer.lines);
	vec_free(&writer.line_list);
	return writer.failed ? error_no_memory(err) : 0;
}
