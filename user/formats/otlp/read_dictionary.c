#include "formats/otlp/reader.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/text.h"
#include "formats/otlp/conventions.h"
#include "formats/stored_function.h"

/* A request does not say which version it is, and the field numbers have changed between them. */
#define WHY_MALFORMED "it is damaged, or not in the layout of OTLP 1.10 and 1.11"
#define MAX_ID_SIZE 16

bool otlp_check_index(struct otlp_reader *reader, const char *table, u32 index, size_t count)
{
	if (index && index >= count)
		otlp_fail(reader, -EBADMSG,
			  "malformed OTLP file: index %" PRIu32
			  " is used, but there are %zu %s; " WHY_MALFORMED,
			  index, count, table);
	return index < count;
}

void *otlp_unpack(struct otlp_reader *reader, const ProtobufCMessageDescriptor *descriptor,
		  ProtobufCBinaryData bytes)
{
	void *message;

	if (reader->status)
		return NULL;
	message = protobuf_c_message_unpack(descriptor, NULL, bytes.len, bytes.data);
	if (!message)
		otlp_fail(reader, -EBADMSG,
			  "malformed OTLP file: a %s message cannot be decoded; " WHY_MALFORMED,
			  descriptor->short_name);
	return message;
}

struct profile_label otlp_label(struct otlp_reader *reader, u32 name, const Otlp__Value *value)
{
	struct profile *profile = reader->profile;
	const char *attribute = profile_string(profile, name), *key = otlp_label_key(attribute);
	struct profile_label label = { 0 };
	char real[32];

	switch (value ? value->kind_case : OTLP__VALUE__KIND__NOT_SET) {
	case OTLP__VALUE__KIND_TEXT:
		label.text = profile_add_bytes(profile, value->text.data, value->text.len);
		break;
	case OTLP__VALUE__KIND_TEXT_INDEX:
		label.text = otlp_entry(reader, strings, value->text_index);
		break;
	case OTLP__VALUE__KIND_FLAG:
		label.text = profile_add_string(profile, value->flag ? "true" : "false");
		break;
	case OTLP__VALUE__KIND_REAL:
		snprintf(real, sizeof(real), "%.15g", value->real);
		label.text = profile_add_string(profile, real);
		break;
	case OTLP__VALUE__KIND_NUMBER:
		label.number = value->number;
		break;
	default:
		return label;
	}
	/* An empty string would read as the number 0. */
	if (label.text || value->kind_case == OTLP__VALUE__KIND_NUMBER)
		label.key = key == attribute ? name : profile_add_string(profile, key);
	return label;
}

static void read_attribute(struct otlp_reader *reader, const void *message)
{
	const Otlp__Attribute *from = message;
	struct otlp_attribute attribute = { .name = otlp_entry(reader, strings, from->key) };

	attribute.label = otlp_label(reader, attribute.name, from->value);
	attribute.label.unit = otlp_entry(reader, strings, from->unit);
	otlp_push(reader, &reader->attributes, attribute);
}

static u32 id_as_text(struct profile *profile, ProtobufCBinaryData id)
{
	char hex[2 * MAX_ID_SIZE + 1];

	text_to_hex(id.data, MIN_OF(id.len, MAX_ID_SIZE), hex);
	return hex[strspn(hex, "0")] ? profile_add_string(profile, hex) : 0;
}

static void read_link(struct otlp_reader *reader, const void *message)
{
	const Otlp__Link *from = message;
	struct otlp_link link = { id_as_text(reader->profile, from->trace_id),
				  id_as_text(reader->profile, from->span_id) };

	otlp_push(reader, &reader->links, link);
}

/* The first entry of a table stands for "none", so its id must be 0. */
static void define(struct otlp_reader *reader, otlp_ids *table, u32 id)
{
	otlp_push(reader, table, id);
}

static void read_mapping(struct otlp_reader *reader, const void *message)
{
	const Otlp__Mapping *from = message;
	struct profile_mapping mapping = { .start = from->start,
					   .limit = from->limit,
					   .offset = from->offset,
					   .path = otlp_entry(reader, strings, from->path) };

	for (size_t i = 0; i < from->n_attributes; i++) {
		struct otlp_attribute attribute =
			otlp_entry(reader, attributes, from->attributes[i]);
		const char *name = profile_string(reader->profile, attribute.name);

		if (strcmp(name, OTLP_BUILD_ID) == 0)
			mapping.build_id = attribute.label.text;
		else if (strcmp(name, OTLP_INTERPRETER) == 0)
			profile_mark_interpreter(reader->profile, mapping.path);
	}
	define(reader, &reader->mappings,
	       reader->mappings.count ? profile_add_mapping(reader->profile, &mapping) : 0);
}

static void read_function(struct otlp_reader *reader, const void *message)
{
	const Otlp__Function *from = message;
	struct profile *profile = reader->profile;
	struct profile_function function = {
		.name = otlp_entry(reader, strings, from->name),
		.system_name = otlp_entry(reader, strings, from->system_name),
		.file = otlp_entry(reader, strings, from->file),
		.start_line = stored_line(from->start_line),
	};

	stored_function_demangle(profile, &function);
	define(reader, &reader->functions,
	       reader->functions.count ? profile_add_function(profile, &function) : 0);
}

static void read_location(struct otlp_reader *reader, const void *message)
{
	const Otlp__Location *from = message;
	struct profile_frame frame = { .address = from->address,
				       .mapping = otlp_entry(reader, mappings, from->mapping) };
	VEC(struct profile_line) lines = { 0 };

	for (size_t i = 0; i < from->n_lines; i++) {
		Otlp__Line *line = otlp_unpack(reader, &otlp__line__descriptor, from->lines[i]);
		u32 function = line ? otlp_entry(reader, functions, line->function) : 0;

		if (function)
			otlp_push(reader, &lines,
				  (struct profile_line){ function, stored_line(line->line) });
		otlp_release(line);
	}
	frame.lines = profile_add_lines(reader->profile, lines.items, lines.count);
	define(reader, &reader->frames,
	       reader->frames.count ? profile_add_frame(reader->profile, &frame) : 0);
	vec_free(&lines);
}

static void read_stack(struct otlp_reader *reader, const void *message)
{
	const Otlp__Stack *from = message;
	struct profile *profile = reader->profile;
	otlp_ids frames = { 0 };
	u64 calls = 0;

	for (size_t i = 0; i < from->n_locations; i++) {
		/* Index 0 is a frame about which nothing is known. */
		u32 frame = otlp_entry(reader, frames, from->locations[i])
				    ?: profile_add_frame(profile, &(struct profile_frame){ 0 });
		size_t lines;

		profile_lines(profile, profile_frame(profile, frame).lines, &lines);
		calls += MAX_OF(lines, 1);
		otlp_push(reader, &frames, frame);
	}
	otlp_push(reader, &reader->stacks, profile_add_stack(profile, frames.items, frames.count));
	otlp_push(reader, &reader->stack_calls, calls);
	vec_free(&frames);
}

static void read_table(struct otlp_reader *reader, const ProtobufCBinaryData *entries, size_t count,
		       const ProtobufCMessageDescriptor *descriptor,
		       void (*read)(struct otlp_reader *reader, const void *message))
{
	for (size_t i = 0; !reader->status && i < count; i++) {
		void *message = otlp_unpack(reader, descriptor, entries[i]);

		if (message)
			read(reader, message);
		otlp_release(message);
	}
}

void otlp_read_dictionary(struct otlp_reader *reader, const Otlp__Dictionary *from)
{
	if (!from->n_strings || from->strings[0].len)
		otlp_fail(reader, -EBADMSG,
			  "malformed OTLP file: its table of strings does not start with the empty "
			  "one; " WHY_MALFORMED);
	for (size_t i = 0; !reader->status && i < from->n_strings; i++)
		otlp_push(reader, &reader->strings,
			  profile_add_bytes(reader->profile, from->strings[i].data,
					    from->strings[i].len));
	read_table(reader, from->attributes, from->n_attributes, &otlp__attribute__descriptor,
		   read_attribute);
	for (size_t i = 0; i < reader->attributes.count; i++)
		reader->attributes.items[i].packed = from->attributes[i];
	read_table(reader, from->links, from->n_links, &otlp__link__descriptor, read_link);
	read_table(reader, from->mappings, from->n_mappings, &otlp__mapping__descriptor,
		   read_mapping);
	read_table(reader, from->functions, from->n_functions, &otlp__function__descriptor,
		   read_function);
	read_table(reader, from->locations, from->n_locations, &otlp__location__descriptor,
		   read_location);
	read_table(reader, from->stacks, from->n_stacks, &otlp__stack__descriptor, read_stack);
}

void otlp_free_tables(struct otlp_reader *reader)
{
	vec_free(&reader->strings);
	vec_free(&reader->mappings);
	vec_free(&reader->functions);
	vec_free(&reader->frames);
	vec_free(&reader->stacks);
	vec_free(&reader->attributes);
	vec_free(&reader->links);
	vec_free(&reader->stack_calls);
}
