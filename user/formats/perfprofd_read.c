#include "formats/perfprofd_read.h"

#include <inttypes.h>
#include <perfprofd.pb-c.h>
#include <stdio.h>

#include "base/vec.h"
#include "base/wire.h"
#include "formats/span.h"
#include "profile/labels.h"

#define MAX_SIZE ((size_t)PERFPROFD_MAX_MIB << 20)
/* Only modules and stacks are unpacked, one at a time, so that memory follows the profile. */
#define MAX_UNPACKED_SIZE ((size_t)4 << 20)
#define KERNEL_NAME "[kernel.kallsyms]"

/* The numbers of the fields that are walked through, from perfprofd.proto. */
enum {
	SUMMARY_TOTAL = 2,
	SUMMARY_PROGRAMS = 3,
	SUMMARY_MODULES = 4,
	PROGRAM_NAME = 1,
	PROGRAM_USAGES = 2,
	USAGE_MODULE = 1,
	USAGE_STACKS = 2,
};

struct field {
	u64 value;	  /* of a varint */
	struct span body; /* of any other type */
};

struct reader {
	struct profile *profile;
	VEC(u32) mappings; /* by module; 0 for the module of addresses in no mapping */
	VEC(u32) frames;
	u64 samples;
	const u8 *damage; /* where the first malformed part starts, or NULL */
	bool failed;	  /* memory has run out */
};

static u64 last_varint(const u8 *start, size_t size)
{
	u64 value = start[--size];

	while (size && start[size - 1] & 0x80)
		value = value << 7 | (start[--size] & 0x7f);
	return value;
}

/* Takes the next field with this number and type off a message. False at its end, or at damage. */
static bool next_field(struct reader *reader, struct span *rest, u32 number, enum wire_type type,
		       struct field *field)
{
	while (span_size(*rest) && !reader->damage && !reader->failed) {
		const u8 *start = rest->start;
		struct wire_field wire;

		if (wire_peek_field(start, span_size(*rest), &wire) ||
		    wire.body_size > span_size(*rest) - wire.header_size) {
			reader->damage = start;
			return false;
		}
		rest->start += wire.header_size + wire.body_size;
		if (wire.number != number || wire.type != type)
			continue;
		field->value = last_varint(start, wire.header_size);
		field->body = (struct span){ start + wire.header_size, rest->start };
		return true;
	}
	return false;
}

bool perfprofd_sniff(const u8 *data, size_t size)
{
	struct wire_field field, inner;
	size_t at = 0;

	/* Android's own files may start with the kind of event. */
	if (!wire_peek_field(data, size, &field) && field.number == 1 && field.type == WIRE_VARINT)
		at = field.header_size;
	if (wire_peek_field(data + at, size - at, &field) || field.number != SUMMARY_TOTAL ||
	    field.type != WIRE_VARINT)
		return false;
	at += field.header_size;
	if (at == size)
		return !last_varint(data, size);
	if (wire_peek_field(data + at, size - at, &field) || field.number != SUMMARY_PROGRAMS ||
	    field.type != WIRE_BYTES)
		return false;
	at += field.header_size;
	return !wire_peek_field(data + at, size - at, &inner) && inner.number == PROGRAM_NAME &&
	       inner.type == WIRE_BYTES;
}

static void *unpack(struct reader *reader, const ProtobufCMessageDescriptor *kind, struct span body)
{
	void *message = NULL;

	if (span_size(body) <= MAX_UNPACKED_SIZE)
		message = protobuf_c_message_unpack(kind, NULL, span_size(body), body.start);
	if (!message)
		reader->damage = body.start;
	return message;
}

/* The summary has offsets in files, so a module is mapped whole at address 0. */
static u32 add_mapping(struct profile *profile, const Perfprofd__Module *module)
{
	struct profile_mapping mapping = { .limit = UINT64_MAX };
	const Perfprofd__Placement *placement = module->placement;
	char path[64];

	if (!module->name || !*module->name)
		return 0;
	mapping.build_id = profile_add_string(profile, module->build_id);
	if (placement) {
		mapping.start = placement->start;
		mapping.offset = placement->offset;
	}
	if (placement && placement->symbol && strcmp(module->name, KERNEL_NAME) == 0) {
		snprintf(path, sizeof(path), KERNEL_NAME "%s", placement->symbol);
		mapping.path = profile_add_string(profile, path);
	} else {
		mapping.path = profile_add_string(profile, module->name);
	}
	return profile_add_mapping(profile, &mapping);
}

static void read_module(struct reader *reader, struct span body)
{
	Perfprofd__Module *module = unpack(reader, &perfprofd__module__descriptor, body);

	if (!module)
		return;
	reader->failed |= vec_push(&reader->mappings, add_mapping(reader->profile, module)) != 0;
	perfprofd__module__free_unpacked(module, NULL);
}

/* False if the stack names a module that is not listed. */
static bool add_frames(struct reader *reader, const Perfprofd__Stack *stack, u64 leaf_module)
{
	reader->frames.count = 0;
	if (stack->n_modules && stack->n_modules != stack->n_offsets)
		return false;
	for (size_t i = 0; i < stack->n_offsets; i++) {
		u64 module = stack->n_modules ? (u64)stack->modules[i] : leaf_module;
		const struct profile_mapping *mapping;
		struct profile_frame frame = { 0 };

		if (!reader->mappings.items || module >= reader->mappings.count)
			return false;
		frame.mapping = reader->mappings.items[module];
		mapping = profile_mapping(reader->profile, frame.mapping);
		/* Callers are return addresses, which are moved back into their call. */
		if (frame.mapping)
			frame.address = stack->offsets[i] - mapping->offset + mapping->start -
					(i && stack->offsets[i]);
		if (vec_push(&reader->frames, profile_add_frame(reader->profile, &frame)))
			reader->failed = true;
	}
	return true;
}

static void read_stack(struct reader *reader, struct span body, u64 module, u32 labels)
{
	Perfprofd__Stack *stack = unpack(reader, &perfprofd__stack__descriptor, body);
	struct profile *profile = reader->profile;

	if (!stack)
		return;
	if (stack->count >= 0 && add_frames(reader, stack, module)) {
		profile_add_sample(
			profile,
			profile_add_stack(profile, reader->frames.items, reader->frames.count),
			labels, &stack->count);
		reader->samples += (u64)stack->count;
	} else {
		reader->damage = body.start;
	}
	perfprofd__stack__free_unpacked(stack, NULL);
}

/* A program is the name of a thread. It is the best that the summary has for a process, too. */
static u32 add_labels(struct profile *profile, struct span name)
{
	u32 text = profile_add_bytes(profile, name.start, span_size(name));
	struct profile_label labels[2] = { { .text = text }, { .text = text } };

	labels[0].key = profile_add_string(profile, label_key(LABEL_COMM));
	labels[1].key = profile_add_string(profile, label_key(LABEL_THREAD_COMM));
	return text ? profile_add_labels(profile, labels, ARRAY_SIZE(labels)) : 0;
}

static void read_program(struct reader *reader, struct span program)
{
	struct span rest = program;
	struct field field, usage;
	u32 labels = 0;

	if (next_field(reader, &rest, PROGRAM_NAME, WIRE_BYTES, &field))
		labels = add_labels(reader->profile, field.body);
	while (next_field(reader, &program, PROGRAM_USAGES, WIRE_BYTES, &usage)) {
		u64 module = 0;

		rest = usage.body;
		if (next_field(reader, &rest, USAGE_MODULE, WIRE_VARINT, &field))
			module = field.value;
		while (next_field(reader, &usage.body, USAGE_STACKS, WIRE_BYTES, &field))
			read_stack(reader, field.body, module, labels);
	}
}

/* Returns the number of samples that the summary claims. */
static u64 read_summary(struct reader *reader, struct span summary)
{
	struct field field;
	struct span rest;

	profile_add_type(reader->profile, "samples", "count");
	/* The modules come last in the file, and are needed first. */
	for (rest = summary; next_field(reader, &rest, SUMMARY_MODULES, WIRE_BYTES, &field);)
		read_module(reader, field.body);
	for (rest = summary; next_field(reader, &rest, SUMMARY_PROGRAMS, WIRE_BYTES, &field);)
		read_program(reader, field.body);
	return next_field(reader, &summary, SUMMARY_TOTAL, WIRE_VARINT, &field) ? field.value : 0;
}

int perfprofd_read(struct input *input, const struct ktally_log *log, struct profile **profile,
		   struct ktally_error *err)
{
	const char *name = input_name(input);
	struct reader reader = { 0 };
	int status = input_inflate(input, err);
	const u8 *data;
	ssize_t size;
	u64 total;

	*profile = NULL;
	if (status)
		return status;
	size = input_read(input, MAX_SIZE + 1, &data, err);
	if (size < 0)
		return (int)size;
	if ((size_t)size > MAX_SIZE)
		return error_set(err, -EFBIG, "%s: a perfprofd summary has at most %d MiB", name,
				 PERFPROFD_MAX_MIB);
	reader.profile = profile_new();
	if (!reader.profile)
		return error_no_memory(err);
	total = read_summary(&reader, (struct span){ data, data + size });
	if (reader.damage || input_was_cut(input))
		status = error_set(err, -EBADMSG,
				   "%s: this perfprofd summary is damaged or cut short at offset "
				   "%td; copy or fetch it again",
				   name, reader.damage ? reader.damage - data : size);
	else
		status = reader.failed ? error_no_memory(err) : profile_status(reader.profile, err);
	if (!status && total > reader.samples)
		log_warn(log, "%s counts %" PRIu64 " samples, but lists only %" PRIu64, name, total,
			 reader.samples);
	vec_free(&reader.mappings);
	vec_free(&reader.frames);
	if (status)
		profile_free(reader.profile);
	else
		*profile = reader.profile;
	return status;
}
