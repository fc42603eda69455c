/*
 * Entries refer to each other in any order, so the file is held whole and walked once for each
 * kind of entry. Only one entry at a time is unpacked.
 */
#include "formats/pprof.h"

#include <inttypes.h>
#include <pprof.pb-c.h>
#include <string.h>

#include "base/arena.h"
#include "base/map.h"
#include "base/text.h"
#include "base/vec.h"
#include "base/wire.h"
#include "formats/stored_function.h"

#define MAX_SIZE ((u64)PPROF_MAX_MIB << 20)
#define MAX_ENTRY_MIB 4
#define MAX_TYPES 1024
#define MAX_COMMENTS 1024 /* later ones are left out */
/*
 * The limit for the calls in all stacks, inlined ones included. A few bytes of a file can stand for
 * very many of them.
 */
#define MAX_CALLS (UINT64_C(1) << 28)
/* Unpacked entries are freed together, once they take this much. */
#define UNPACKED_BYTES (16 << 10)
#define SAMPLE_LABEL 3

enum field {
	FIELD_TYPE = 1,
	FIELD_SAMPLE,
	FIELD_MAPPING,
	FIELD_LOCATION,
	FIELD_FUNCTION,
	FIELD_STRING,
	FIELD_PERIOD_TYPE = 11,
	FIELD_COMMENT = 13,
	FIELD_LAST = 15,
};

struct reader {
	struct profile *profile;
	struct ktally_error *err;
	int status;	   /* the first failure */
	bool input_failed; /* reading failed, and that message names the file already */
	const u8 *data;
	size_t size, at;
	u64 calls, comments, interpreters;
	/* These map the indexes and ids of the file to ids in the profile. */
	VEC(u32) strings;
	struct map mappings, functions, frames;
	VEC(u32) frame_calls; /* how many lines each frame has, by its id less one */
	/* The labels of the last sample: their bytes, which end its entry, and their id. */
	struct {
		const u8 *data;
		size_t size;
		u32 id;
	} last_labels;
	/* Scratch space for the entry that is being read. */
	struct arena unpacked;
	VEC(u32) stack;
	VEC(struct profile_line) lines;
	VEC(struct profile_label) labels;
};

static bool has_right_type(const struct wire_field *field)
{
	if (field->number > FIELD_LAST)
		return true;
	if (field->number <= FIELD_STRING || field->number == FIELD_PERIOD_TYPE)
		return field->type == WIRE_BYTES;
	return field->type == WIRE_VARINT ||
	       (field->number == FIELD_COMMENT && field->type == WIRE_BYTES);
}

/*
 * Whether this is a ValueType, which holds just two numbers. Other protobuf formats also start with
 * field 1, but have more in it.
 */
static bool is_type(const u8 *data, size_t size)
{
	struct wire_field field;

	for (size_t at = 0; at < size; at += field.header_size) {
		if (wire_peek_field(data + at, size - at, &field) || field.type != WIRE_VARINT ||
		    field.number > 2)
			return false;
	}
	return true;
}

bool pprof_sniff(const u8 *data, size_t size)
{
	bool has_entry = false;
	size_t at = 0;

	/* A few fields are enough to tell the format. The reader reports any damage further on. */
	for (int i = 0; i < 8; i++) {
		struct wire_field field;
		int status = wire_peek_field(data + at, size - at, &field);

		if (status == -EAGAIN)
			break;
		if (status || field.number > FIELD_LAST || !has_right_type(&field))
			return false;
		at += field.header_size;
		if (field.body_size > size - at)
			break;
		if (field.number == FIELD_TYPE)
			return is_type(data + at, field.body_size);
		has_entry |= field.type == WIRE_BYTES;
		at += field.body_size;
	}
	return has_entry;
}

static int cut_short(struct ktally_error *err)
{
	return error_set(err, -EBADMSG, "this pprof file is cut short; copy or fetch it again");
}

static int check_field(const struct wire_field *field, size_t at, struct ktally_error *err)
{
	if (field->body_size > MAX_SIZE || at + field->header_size + field->body_size > MAX_SIZE)
		return error_set(err, -EFBIG,
				 "this pprof file inflates past the limit of %d MiB; "
				 "profile for a shorter time or with fewer labels",
				 PPROF_MAX_MIB);
	if (field->body_size > MAX_ENTRY_MIB << 20)
		return error_set(err, -EFBIG,
				 "the pprof entry at byte %zu is past the limit of %d MiB; "
				 "the file is probably damaged",
				 at, MAX_ENTRY_MIB);
	return 0;
}

/* Checks the framing as the bytes arrive, so that a gzip bomb is refused before it is inflated. */
static int load(struct reader *reader, struct input *input)
{
	size_t wanted = 0, at = 0;

	for (;;) {
		struct wire_field field;
		int status = -EAGAIN;
		ssize_t got;

		if (at < reader->size)
			status = wire_peek_field(reader->data + at, reader->size - at, &field);
		if (status == -EBADMSG || (!status && !has_right_type(&field)))
			return error_set(reader->err, -EBADMSG,
					 "malformed pprof file: no valid field at byte %zu", at);
		if (!status) {
			status = check_field(&field, at, reader->err);
			if (status)
				return status;
			at += field.header_size + field.body_size;
			continue;
		}
		if (reader->size < wanted)
			break;
		wanted = MIN_OF(2 * at + 65536, MAX_SIZE + WIRE_HEADER_MAX);
		got = input_peek(input, wanted, &reader->data, reader->err);
		reader->input_failed = got < 0;
		if (got < 0)
			return (int)got;
		reader->size = (size_t)got;
	}
	return at != reader->size || input_was_cut(input) ? cut_short(reader->err) : 0;
}

#define malformed(reader, format, ...)                                                             \
	((reader)->status = (reader)->status                                                       \
				    ?: error_set((reader)->err, -EBADMSG,                          \
						 "malformed pprof file: at byte %zu, " format,     \
						 (reader)->at, ##__VA_ARGS__))

static void out_of_memory(struct reader *reader)
{
	reader->status = error_no_memory(reader->err);
}

static u32 string_at(struct reader *reader, u64 index)
{
	if (index < reader->strings.count)
		return reader->strings.items[index];
	malformed(reader, "string %" PRIu64 " is used, but there are only %zu", index,
		  reader->strings.count);
	return 0;
}

static void define(struct reader *reader, struct map *map, const char *what, u64 file_id, u32 id)
{
	struct map_entry *entry = map_insert(map, file_id);

	if (!entry || !id)
		out_of_memory(reader);
	else if (!file_id)
		malformed(reader, "a %s has no id", what);
	else if (entry->value)
		malformed(reader, "a second %s has the id %" PRIu64, what, file_id);
	else
		entry->value = id;
}

static u32 resolve(struct reader *reader, const struct map *map, const char *what, u64 file_id)
{
	const struct map_entry *entry = map_find(map, file_id);

	if (entry)
		return (u32)entry->value;
	malformed(reader, "%s %" PRIu64 " is used, but not defined", what, file_id);
	return 0;
}

static void read_type(struct reader *reader, const void *message)
{
	const Pprof__Type *type = message;
	size_t count;

	profile_types(reader->profile, &count);
	if (count == MAX_TYPES)
		malformed(reader, "there are more than %d sample types", MAX_TYPES);
	profile_add_type(reader->profile,
			 profile_string(reader->profile, string_at(reader, type->name)),
			 profile_string(reader->profile, string_at(reader, type->unit)));
}

static void read_comment(struct reader *reader, u32 string)
{
	struct profile *profile = reader->profile;
	const char *text = profile_string(profile, string);
	size_t size = strlen(PPROF_INTERPRETER_COMMENT);

	if (text_starts_with(text, PPROF_START_COMMENT)) {
		text_parse_u64(text + strlen(PPROF_START_COMMENT), 0, INT64_MAX,
			       &profile_edit_header(profile)->start_timestamp);
	} else if (!text_starts_with(text, PPROF_INTERPRETER_COMMENT)) {
		if (reader->comments++ < MAX_COMMENTS)
			profile_add_comment(profile, text);
	} else if (reader->interpreters++ < MAX_COMMENTS) {
		profile_mark_interpreter(profile, profile_add_string(profile, text + size));
	}
}

static void read_header_field(struct reader *reader, const void *message)
{
	const Pprof__Profile *piece = message;
	struct profile_header *header = profile_edit_header(reader->profile);

	if (piece->time_ns > 0)
		header->time_ns = piece->time_ns;
	if (piece->duration_ns > 0)
		header->duration_ns = piece->duration_ns;
	if (piece->period > 0)
		header->period = piece->period;
	if (piece->default_type)
		header->default_type = string_at(reader, piece->default_type);
	if (piece->period_type) {
		header->period_type.name = string_at(reader, piece->period_type->name);
		header->period_type.unit = string_at(reader, piece->period_type->unit);
	}
	for (size_t i = 0; i < piece->n_comments; i++)
		read_comment(reader, string_at(reader, piece->comments[i]));
}

static void read_mapping(struct reader *reader, const void *message)
{
	const Pprof__Mapping *from = message;
	struct profile_mapping mapping = {
		.start = from->start,
		.limit = from->limit,
		.offset = from->offset,
		.path = string_at(reader, from->path),
		.build_id = string_at(reader, from->build_id),
	};

	define(reader, &reader->mappings, "mapping", from->id,
	       profile_add_mapping(reader->profile, &mapping));
}

static void read_function(struct reader *reader, const void *message)
{
	const Pprof__Function *from = message;
	struct profile_function function = {
		.name = string_at(reader, from->name),
		.system_name = string_at(reader, from->system_name),
		.file = string_at(reader, from->file),
		.start_line = stored_line(from->start_line),
	};

	stored_function_demangle(reader->profile, &function);
	define(reader, &reader->functions, "function", from->id,
	       profile_add_function(reader->profile, &function));
}

static void read_location(struct reader *reader, const void *message)
{
	const Pprof__Location *from = message;
	/* Some writers refer to a mapping that they never define, and pprof accepts that. */
	const struct map_entry *mapping = map_find(&reader->mappings, from->mapping);
	struct profile_frame frame = { from->address, mapping ? (u32)mapping->value : 0, 0 };
	u32 id;

	if (vec_reserve(&reader->lines, from->n_lines) || vec_reserve(&reader->frame_calls, 1)) {
		out_of_memory(reader);
		return;
	}
	for (size_t i = 0; i < from->n_lines; i++) {
		reader->lines.items[i] = (struct profile_line){
			resolve(reader, &reader->functions, "function", from->lines[i]->function),
			stored_line(from->lines[i]->line),
		};
	}
	frame.lines = profile_add_lines(reader->profile, reader->lines.items, from->n_lines);
	id = profile_add_frame(reader->profile, &frame);
	if (id > reader->frame_calls.count)
		reader->frame_calls.items[reader->frame_calls.count++] = (u32)from->n_lines;
	define(reader, &reader->frames, "location", from->id, id);
}

static u32 read_stack(struct reader *reader, const Pprof__Sample *sample)
{
	for (size_t i = 0; i < sample->n_locations; i++) {
		u32 frame = resolve(reader, &reader->frames, "location", sample->locations[i]);

		reader->calls += frame ? reader->frame_calls.items[frame - 1] : 0;
		reader->stack.items[i] = frame;
	}
	if (reader->calls > MAX_CALLS)
		reader->status = error_set(
			reader->err, -EFBIG,
			"the stacks of this pprof file pass the limit of %" PRIu64 " calls in all",
			MAX_CALLS);
	return profile_add_stack(reader->profile, reader->stack.items, sample->n_locations);
}

static u32 read_labels(struct reader *reader, const Pprof__Sample *sample)
{
	for (size_t i = 0; i < sample->n_labels; i++) {
		const Pprof__Label *from = sample->labels[i];

		reader->labels.items[i] = (struct profile_label){
			.key = string_at(reader, from->key),
			.text = string_at(reader, from->text),
			.number = from->text ? 0 : from->number,
			.unit = string_at(reader, from->unit),
		};
	}
	return profile_add_labels(reader->profile, reader->labels.items, sample->n_labels);
}

static void add_sample(struct reader *reader, const Pprof__Sample *sample, bool has_last_labels)
{
	size_t types;

	profile_types(reader->profile, &types);
	if (sample->n_values != types) {
		malformed(reader, "a sample has %zu values for %zu sample types", sample->n_values,
			  types);
	} else if (vec_reserve(&reader->stack, sample->n_locations) ||
		   vec_reserve(&reader->labels, sample->n_labels)) {
		out_of_memory(reader);
	} else {
		if (!has_last_labels)
			reader->last_labels.id = read_labels(reader, sample);
		profile_add_sample(reader->profile, read_stack(reader, sample),
				   reader->last_labels.id, sample->values);
	}
}

static void *unpacked_alloc(void *arena, size_t size)
{
	return arena_alloc(arena, size);
}

static void unpacked_keep(UNUSED void *arena, UNUSED void *pointer)
{
}

/* The message is valid until the next call. NULL if it cannot be decoded. */
static const void *unpack(struct reader *reader, const ProtobufCMessageDescriptor *descriptor,
			  const u8 *data, size_t size)
{
	ProtobufCAllocator allocator = { unpacked_alloc, unpacked_keep, &reader->unpacked };
	const ProtobufCMessage *message;

	if (reader->unpacked.size > UNPACKED_BYTES)
		arena_free(&reader->unpacked);
	message = protobuf_c_message_unpack(descriptor, &allocator, size, data);
	if (!message)
		malformed(reader, "a %s cannot be decoded", descriptor->short_name);
	return message;
}

/* How many bytes at the end of a sample are all of its labels. 0 if they are laid out otherwise. */
static size_t labels_size(const u8 *data, size_t size)
{
	struct wire_field field;
	size_t found = 0;

	for (size_t at = 0; at < size; at += field.header_size + field.body_size) {
		if (wire_peek_field(data + at, size - at, &field) ||
		    field.body_size > size - at - field.header_size)
			return 0;
		if (field.number == SAMPLE_LABEL)
			found = found ?: size - at;
		else if (found)
			return 0;
	}
	return found;
}

/* Labels take longer to unpack than a stack does, and are mostly those of the sample before. */
static void read_sample(struct reader *reader, const u8 *data, size_t size)
{
	size_t tail = labels_size(data, size);
	bool repeats = tail && tail == reader->last_labels.size &&
		       !memcmp(data + size - tail, reader->last_labels.data, tail);
	const Pprof__Sample *sample =
		unpack(reader, &pprof__sample__descriptor, data, repeats ? size - tail : size);

	if (sample)
		add_sample(reader, sample, repeats);
	reader->last_labels.data = data + size - tail;
	reader->last_labels.size = tail;
}

enum pass {
	PASS_STRINGS,
	PASS_DEFINITIONS,
	PASS_LOCATIONS,
	PASS_SAMPLES
};

static void read_field(struct reader *reader, enum pass pass, const struct wire_field *field)
{
	static const struct {
		enum pass pass;
		const ProtobufCMessageDescriptor *descriptor;
		void (*read)(struct reader *, const void *);
	} entries[] = {
		[FIELD_TYPE] = { PASS_DEFINITIONS, &pprof__type__descriptor, read_type },
		[FIELD_MAPPING] = { PASS_DEFINITIONS, &pprof__mapping__descriptor, read_mapping },
		[FIELD_FUNCTION] = { PASS_DEFINITIONS, &pprof__function__descriptor,
				     read_function },
		[FIELD_LOCATION] = { PASS_LOCATIONS, &pprof__location__descriptor, read_location },
	};
	const u8 *start = reader->data + reader->at, *body = start + field->header_size;
	const void *message;

	if (field->number == FIELD_SAMPLE) {
		if (pass == PASS_SAMPLES)
			read_sample(reader, body, field->body_size);
	} else if (field->number < ARRAY_SIZE(entries) && entries[field->number].read) {
		if (pass != entries[field->number].pass)
			return;
		message = unpack(reader, entries[field->number].descriptor, body, field->body_size);
		if (message)
			entries[field->number].read(reader, message);
	} else if (field->number == FIELD_STRING) {
		if (pass == PASS_STRINGS &&
		    vec_push(&reader->strings,
			     profile_add_bytes(reader->profile, body, field->body_size)))
			out_of_memory(reader);
	} else if (field->number <= FIELD_LAST && pass == PASS_DEFINITIONS) {
		message = unpack(reader, &pprof__profile__descriptor, start,
				 field->header_size + field->body_size);
		if (message)
			read_header_field(reader, message);
	}
}

static int read_pass(struct reader *reader, enum pass pass)
{
	for (reader->at = 0; !reader->status && reader->at < reader->size;) {
		struct wire_field field;

		wire_peek_field(reader->data + reader->at, reader->size - reader->at, &field);
		read_field(reader, pass, &field);
		reader->at += field.header_size + field.body_size;
	}
	return reader->status ?: profile_status(reader->profile, reader->err);
}

static int read_entries(struct reader *reader)
{
	int status = read_pass(reader, PASS_STRINGS);
	size_t types;

	if (status)
		return status;
	if (!reader->strings.count || reader->strings.items[0])
		return error_set(reader->err, -EBADMSG,
				 "malformed pprof file: its table of strings %s",
				 reader->strings.count ? "does not start with the empty one"
						       : "is missing; it may be cut short");
	status = read_pass(reader, PASS_DEFINITIONS);
	if (status)
		return status;
	profile_types(reader->profile, &types);
	if (!types)
		return error_set(reader->err, -EBADMSG, "this pprof file has no sample types");
	return read_pass(reader, PASS_LOCATIONS) ?: read_pass(reader, PASS_SAMPLES);
}

int pprof_read(struct input *input, struct profile **profile, struct ktally_error *err)
{
	struct reader reader = { .profile = profile_new(), .err = err };
	int status = reader.profile ? input_inflate(input, err) : error_no_memory(err);

	if (!status) {
		status = load(&reader, input) ?: read_entries(&reader);
		if (status && !reader.input_failed)
			error_prefix(err, "%s", input_name(input));
	}
	vec_free(&reader.strings);
	map_free(&reader.mappings);
	map_free(&reader.functions);
	map_free(&reader.frames);
	vec_free(&reader.frame_calls);
	arena_free(&reader.unpacked);
	vec_free(&reader.stack);
	vec_free(&reader.lines);
	vec_free(&reader.labels);
	if (status)
		profile_free(reader.profile);
	*profile = status ? NULL : reader.profile;
	return status;
}
