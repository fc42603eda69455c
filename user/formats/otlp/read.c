/*
 * Each Profile message has one sample type, and a profile needs all its types before its first
 * sample. So the resources are walked twice: for the types and the header, and then for the
 * samples.
 */
#include "formats/otlp/otlp.h"

#include <inttypes.h>
#include <string.h>

#include "base/wire.h"
#include "formats/otlp/conventions.h"
#include "formats/otlp/reader.h"

#define MAX_SIZE ((size_t)OTLP_MAX_MIB << 20)
#define MAX_TYPES 256
#define MAX_COMMENTS 1024 /* later ones are left out */
/*
 * The limit for the calls, labels and values of all samples. Samples share their stacks and their
 * resource, so a few bytes of a file can stand for very many of them.
 */
#define MAX_ITEMS (UINT64_C(1) << 28)
#define LINK_LABELS 2

struct column {
	struct profile_type type;
	s64 order; /* its place among the types, if the scope gives one */
	size_t seen_as;
};

struct walk {
	struct otlp_reader reader;
	bool has_types; /* this is the second walk */
	VEC(struct column) columns;
	s64 end_ns;
	u64 items;
	u32 link_keys[LINK_LABELS];
	/* The labels of the resource, and after them those of the sample that is being read. */
	VEC(struct profile_label) labels;
	VEC(s64) order; /* of the profiles in the scope that is being read */
};

static void add_label(struct walk *walk, struct profile_label label)
{
	if (label.key)
		otlp_push(&walk->reader, &walk->labels, label);
}

static struct profile_type read_type(struct otlp_reader *reader, const Otlp__Type *type)
{
	if (!type)
		return (struct profile_type){ 0 };
	return (struct profile_type){ otlp_entry(reader, strings, type->name),
				      otlp_entry(reader, strings, type->unit) };
}

static bool same_type(struct profile_type a, struct profile_type b)
{
	return a.name == b.name && a.unit == b.unit;
}

/* The number of columns if there is none of this type. */
static size_t find_column(const struct walk *walk, struct profile_type type)
{
	size_t i = 0;

	while (i < walk->columns.count && !same_type(walk->columns.items[i].type, type))
		i++;
	return i;
}

static const Otlp__Array *array_of(const Otlp__Value *value)
{
	static const Otlp__Array empty = OTLP__ARRAY__INIT;

	return value && value->kind_case == OTLP__VALUE__KIND_ARRAY ? value->array : &empty;
}

/* Takes the comments of the first profile that has any. */
static void read_comments(struct otlp_reader *reader, u32 index)
{
	struct otlp_attribute found = otlp_entry(reader, attributes, index);
	Otlp__Attribute *attribute;
	const Otlp__Array *array;
	size_t count;

	profile_comments(reader->profile, &count);
	if (count || !found.packed.len ||
	    strcmp(profile_string(reader->profile, found.name), OTLP_COMMENTS) != 0)
		return;
	reader->attributes.items[index].packed.len = 0;
	attribute = otlp_unpack(reader, &otlp__attribute__descriptor, found.packed);
	array = array_of(attribute ? attribute->value : NULL);
	for (size_t i = 0; i < MIN_OF(array->n_values, MAX_COMMENTS); i++) {
		Otlp__Value *value =
			otlp_unpack(reader, &otlp__value__descriptor, array->values[i]);
		u32 text = otlp_label(reader, 0, value).text;

		if (text)
			profile_add_comment(reader->profile, profile_string(reader->profile, text));
		otlp_release(value);
	}
	otlp_release(attribute);
}

/* The profile lasts from the earliest start to the latest end. */
static void read_time(struct walk *walk, const Otlp__Profile *from)
{
	struct profile_header *header = profile_edit_header(walk->reader.profile);
	s64 end;

	if (__builtin_add_overflow(from->time_ns, from->duration_ns, &end))
		return;
	if (from->time_ns && (!header->time_ns || (s64)from->time_ns < header->time_ns))
		header->time_ns = (s64)from->time_ns;
	walk->end_ns = MAX_OF(walk->end_ns, end);
	header->duration_ns = walk->end_ns - header->time_ns;
}

static void read_header(struct walk *walk, const Otlp__Profile *from, s64 order)
{
	struct otlp_reader *reader = &walk->reader;
	struct profile_header *header = profile_edit_header(reader->profile);
	struct column column = { read_type(reader, from->type), order, walk->columns.count };
	struct profile_type period_type = read_type(reader, from->period_type);

	if (find_column(walk, column.type) == walk->columns.count)
		otlp_push(reader, &walk->columns, column);
	if (walk->columns.count > MAX_TYPES)
		otlp_fail(reader, -EFBIG, "this OTLP file has more than %d sample types",
			  MAX_TYPES);
	/* A profile without a period repeats its own type. */
	if (!header->period && (from->period > 0 || !same_type(period_type, column.type))) {
		header->period_type = period_type;
		header->period = MAX_OF(from->period, 0);
	}
	read_time(walk, from);
	for (size_t i = 0; i < from->n_attributes; i++)
		read_comments(reader, from->attributes[i]);
}

/* Its values are single observations. If it has only times, each counts as 1. */
static s64 sample_total(const Otlp__Sample *sample)
{
	s64 total = sample->n_values ? 0 : (s64)sample->n_times;

	for (size_t i = 0; i < sample->n_values; i++) {
		if (__builtin_add_overflow(total, sample->values[i], &total))
			total = sample->values[i] > 0 ? INT64_MAX : INT64_MIN;
	}
	return total;
}

static void read_sample(struct walk *walk, const Otlp__Sample *sample, size_t column)
{
	struct otlp_reader *reader = &walk->reader;
	struct otlp_link link = otlp_entry(reader, links, sample->link);
	u32 stack = otlp_entry(reader, stacks, sample->stack);
	const u32 ids[LINK_LABELS] = { link.trace, link.span };
	size_t of_resource = walk->labels.count;
	s64 values[MAX_TYPES];

	for (size_t i = 0; i < sample->n_attributes; i++)
		add_label(walk, otlp_entry(reader, attributes, sample->attributes[i]).label);
	for (size_t i = 0; i < LINK_LABELS; i++) {
		if (ids[i])
			add_label(walk, (struct profile_label){ .key = walk->link_keys[i],
								.text = ids[i] });
	}
	/* A label takes as much memory as six calls, and a value as two. */
	walk->items += otlp_entry(reader, stack_calls, sample->stack) + 6 * walk->labels.count +
		       2 * walk->columns.count;
	if (walk->items > MAX_ITEMS)
		otlp_fail(reader, -EFBIG,
			  "the samples of this OTLP file have too many calls and labels in all; "
			  "profile for a shorter time or with fewer attributes");
	memset(values, 0, walk->columns.count * sizeof(*values));
	values[column] = sample_total(sample);
	if (!reader->status)
		profile_add_sample(
			reader->profile, stack,
			profile_add_labels(reader->profile, walk->labels.items, walk->labels.count),
			values);
	walk->labels.count = of_resource;
}

static void read_samples(struct walk *walk, const Otlp__Profile *from)
{
	size_t column = find_column(walk, read_type(&walk->reader, from->type));

	for (size_t i = 0; !walk->reader.status && i < from->n_samples; i++) {
		Otlp__Sample *sample =
			otlp_unpack(&walk->reader, &otlp__sample__descriptor, from->samples[i]);

		if (sample)
			read_sample(walk, sample, column);
		otlp_release(sample);
	}
}

static void read_scope_attribute(struct walk *walk, u32 name, const Otlp__Value *value)
{
	struct otlp_reader *reader = &walk->reader;
	const char *key = profile_string(reader->profile, name);
	const Otlp__Array *array = array_of(value);

	if (strcmp(key, OTLP_DEFAULT_TYPE) == 0)
		profile_edit_header(reader->profile)->default_type =
			otlp_label(reader, 0, value).text;
	for (size_t i = 0; i < array->n_values && strcmp(key, OTLP_TYPE_ORDER) == 0; i++) {
		Otlp__Value *item = otlp_unpack(reader, &otlp__value__descriptor, array->values[i]);

		otlp_push(reader, &walk->order, otlp_label(reader, 0, item).number);
		otlp_release(item);
	}
}

static void read_resource_attribute(struct walk *walk, u32 name, const Otlp__Value *value)
{
	add_label(walk, otlp_label(&walk->reader, name, value));
}

static void read_key_values(struct walk *walk, const ProtobufCBinaryData *list, size_t count,
			    void (*read)(struct walk *walk, u32 name, const Otlp__Value *value))
{
	struct otlp_reader *reader = &walk->reader;

	for (size_t i = 0; i < count; i++) {
		Otlp__KeyValue *pair = otlp_unpack(reader, &otlp__key_value__descriptor, list[i]);

		if (!pair)
			return;
		read(walk,
		     profile_add_bytes(reader->profile, pair->key.data, pair->key.len)
			     ?: otlp_entry(reader, strings, pair->key_index),
		     pair->value);
		otlp_release(pair);
	}
}

static void read_scope(struct walk *walk, ProtobufCBinaryData bytes)
{
	struct otlp_reader *reader = &walk->reader;
	Otlp__ScopeProfiles *scope = otlp_unpack(reader, &otlp__scope_profiles__descriptor, bytes);

	walk->order.count = 0;
	if (scope && scope->scope && !walk->has_types)
		read_key_values(walk, scope->scope->attributes, scope->scope->n_attributes,
				read_scope_attribute);
	for (size_t i = 0; scope && i < scope->n_profiles; i++) {
		Otlp__Profile *profile =
			otlp_unpack(reader, &otlp__profile__descriptor, scope->profiles[i]);

		if (profile && walk->has_types)
			read_samples(walk, profile);
		else if (profile)
			read_header(walk, profile,
				    i < walk->order.count ? walk->order.items[i] : INT64_MAX);
		otlp_release(profile);
	}
	otlp_release(scope);
}

static void read_resources(struct walk *walk, const Otlp__Data *data)
{
	for (size_t i = 0; i < data->n_resources; i++) {
		Otlp__ResourceProfiles *from = otlp_unpack(
			&walk->reader, &otlp__resource_profiles__descriptor, data->resources[i]);

		if (!from)
			return;
		walk->labels.count = 0;
		if (from->resource && walk->has_types)
			read_key_values(walk, from->resource->attributes,
					from->resource->n_attributes, read_resource_attribute);
		for (size_t k = 0; k < from->n_scopes; k++)
			read_scope(walk, from->scopes[k]);
		otlp_release(from);
	}
}

static int compare_columns(const void *left, const void *right)
{
	const struct column *a = left, *b = right;

	return a->order != b->order ? COMPARE(a->order, b->order) : COMPARE(a->seen_as, b->seen_as);
}

static void read_profiles(struct walk *walk, const Otlp__Data *data)
{
	struct profile *profile = walk->reader.profile;

	read_resources(walk, data);
	if (!walk->columns.count)
		otlp_fail(&walk->reader, -EBADMSG, "this OTLP file has no profiles");
	vec_sort(&walk->columns, compare_columns);
	vec_for_each(column, &walk->columns)
		profile_add_type(profile, profile_string(profile, column->type.name),
				 profile_string(profile, column->type.unit));
	/* In OTLP the first type is the one to show, and in a profile the last. */
	if (!profile_header(profile)->default_type && walk->columns.count &&
	    walk->columns.items[0].order == INT64_MAX)
		profile_edit_header(profile)->default_type = walk->columns.items[0].type.name;
	walk->has_types = true;
	walk->link_keys[0] = profile_add_string(profile, "trace_id");
	walk->link_keys[1] = profile_add_string(profile, "span_id");
	read_resources(walk, data);
}

static void read_data(struct walk *walk, ProtobufCBinaryData bytes)
{
	struct otlp_reader *reader = &walk->reader;
	Otlp__Data *data = otlp_unpack(reader, &otlp__data__descriptor, bytes);
	Otlp__Dictionary *dictionary = NULL;

	if (data && !data->n_dictionaries)
		otlp_fail(reader, -EBADMSG,
			  "this OTLP file has no dictionary: it is cut short, or holds traces, "
			  "metrics or logs and no profiles");
	else if (data && data->n_dictionaries > 1)
		otlp_fail(reader, -EBADMSG,
			  "this holds several OTLP messages in a row, whose indexes would be mixed "
			  "up; give each as a file of its own");
	else if (data)
		dictionary =
			otlp_unpack(reader, &otlp__dictionary__descriptor, *data->dictionaries);
	if (dictionary) {
		otlp_read_dictionary(reader, dictionary);
		read_profiles(walk, data);
	}
	otlp_release(dictionary);
	otlp_release(data);
}

/* Checks the framing as the bytes arrive, so that a gzip bomb is refused before it is inflated. */
static int load(struct input *input, ProtobufCBinaryData *bytes, struct ktally_error *err)
{
	const char *name = input_name(input);
	const u8 *data = NULL;

	for (size_t at = 0;;) {
		ssize_t size = input_peek(input, at + WIRE_HEADER_MAX, &data, err);
		struct wire_field field;
		int status = -EAGAIN;

		if (size < 0)
			return (int)size;
		*bytes = (ProtobufCBinaryData){ (size_t)size, (u8 *)data };
		if (bytes->len == at && !input_was_cut(input))
			return 0;
		if (bytes->len > at)
			status = wire_peek_field(data + at, bytes->len - at, &field);
		if (status == -EAGAIN)
			return error_set(err, -EBADMSG,
					 "%s: this OTLP file is cut short; copy or fetch it again",
					 name);
		if (status || field.type != WIRE_BYTES)
			return error_set(err, -EBADMSG,
					 "%s: malformed OTLP file: no valid field at byte %zu",
					 name, at);
		at += field.header_size + MIN_OF(field.body_size, MAX_SIZE);
		if (at > MAX_SIZE)
			return error_set(
				err, -EFBIG,
				"%s: this OTLP file is past the limit of %d MiB; profile for "
				"a shorter time or with fewer attributes",
				name, OTLP_MAX_MIB);
	}
}

int otlp_read(struct input *input, struct profile **profile, struct ktally_error *err)
{
	struct walk walk = { .reader = { .profile = profile_new(), .err = err } };
	int status = walk.reader.profile ? input_inflate(input, err) : error_no_memory(err);
	ProtobufCBinaryData bytes = { 0 };

	if (!status)
		status = load(input, &bytes, err);
	if (!status) {
		read_data(&walk, bytes);
		status = walk.reader.status ?: profile_status(walk.reader.profile, err);
		if (status)
			error_prefix(err, "%s", input_name(input));
	}
	otlp_free_tables(&walk.reader);
	vec_free(&walk.columns);
	vec_free(&walk.labels);
	vec_free(&walk.order);
	if (status)
		profile_free(walk.reader.profile);
	*profile = status ? NULL : walk.reader.profile;
	return status;
}
