/*
 * Messages are packed from the inside out. Mappings, functions, frames and stacks keep the ids of
 * the profile as their indexes, since both count from 1.
 */
#include "formats/otlp/otlp.h"

#include <otlp.pb-c.h>
#include <string.h>
#include <version.h>

#include "analysis/heap.h"
#include "analysis/summary.h"
#include "base/intern.h"
#include "base/map.h"
#include "formats/otlp/conventions.h"

typedef ProtobufCBinaryData packed;
typedef VEC(packed) packed_list;

/* Points a repeated field at the items of a vector. */
#define set_repeated(message, field, vec)                                                          \
	((message).field = (vec).items, (message).n_##field = (vec).count)

/* A sample, and what its labels have become. */
struct placed_sample {
	u32 id;
	u32 resource;	/* in `resources` */
	u32 attributes; /* in `index_lists` */
};

struct writer {
	const struct profile *profile;
	struct otlp_options options;
	bool failed;
	struct arena arena;		   /* holds all that is packed */
	struct intern strings, attributes; /* the dictionary's tables */
	struct intern resources;	   /* lists of labels */
	struct intern index_lists;	   /* lists of attributes */
	VEC(struct placed_sample) samples; /* sorted by resource */
	bool *type_is_used;
	u32 comments; /* an attribute */
};

#define add(writer, vec, ...) ((writer)->failed |= vec_push(vec, __VA_ARGS__) != 0)

static packed as_bytes(const char *text)
{
	return (packed){ strlen(text), (u8 *)text };
}

static packed pack(struct writer *writer, const void *message)
{
	u8 *data = arena_alloc(&writer->arena, protobuf_c_message_get_packed_size(message) + 1);

	writer->failed |= !data;
	return (packed){ data ? protobuf_c_message_pack(message, data) : 0, data };
}

static u32 index_in(struct writer *writer, struct intern *table, const void *data, size_t size)
{
	u32 id = 0;

	writer->failed |= intern_add(table, size ? data : "", size, &id) < 0;
	return id;
}

static u32 text_index(struct writer *writer, const char *text)
{
	return index_in(writer, &writer->strings, text, strlen(text));
}

static u32 string_index(struct writer *writer, u32 id)
{
	return text_index(writer, profile_string(writer->profile, id));
}

static Otlp__Value text_value(const char *text)
{
	Otlp__Value value = OTLP__VALUE__INIT;

	value.kind_case = OTLP__VALUE__KIND_TEXT;
	value.text = as_bytes(text);
	return value;
}

static Otlp__Value number_value(s64 number)
{
	Otlp__Value value = OTLP__VALUE__INIT;

	value.kind_case = OTLP__VALUE__KIND_NUMBER;
	value.number = number;
	return value;
}

static Otlp__Value true_value(void)
{
	Otlp__Value value = OTLP__VALUE__INIT;

	value.kind_case = OTLP__VALUE__KIND_FLAG;
	value.flag = true;
	return value;
}

/* The value refers to `array`. */
static Otlp__Value array_value(const packed_list *items, Otlp__Array *array)
{
	Otlp__Value value = OTLP__VALUE__INIT;

	otlp__array__init(array);
	set_repeated(*array, values, *items);
	value.kind_case = OTLP__VALUE__KIND_ARRAY;
	value.array = array;
	return value;
}

static void add_value(struct writer *writer, packed_list *items, Otlp__Value value)
{
	add(writer, items, pack(writer, &value));
}

static Otlp__Value label_value(const struct profile *profile, const struct profile_label *label)
{
	return label->text ? text_value(profile_string(profile, label->text))
			   : number_value(label->number);
}

static u32 attribute_index(struct writer *writer, const char *key, Otlp__Value value, u32 unit)
{
	Otlp__Attribute message = OTLP__ATTRIBUTE__INIT;
	packed bytes;

	message.key = text_index(writer, key);
	message.value = &value;
	message.unit = string_index(writer, unit);
	bytes = pack(writer, &message);
	return index_in(writer, &writer->attributes, bytes.data, bytes.len);
}

static void add_key_value(struct writer *writer, packed_list *list, const char *key,
			  Otlp__Value value)
{
	Otlp__KeyValue message = OTLP__KEY_VALUE__INIT;

	message.key = as_bytes(key);
	message.value = &value;
	add(writer, list, pack(writer, &message));
}

/* Divides a set of labels between the resource and the sample. */
static void place_labels(struct writer *writer, u32 id, struct placed_sample *placed)
{
	const struct profile *profile = writer->profile;
	size_t count;
	const struct profile_label *labels = profile_labels(profile, id, &count);
	VEC(struct profile_label) origin = { 0 };
	VEC(u32) indexes = { 0 };
	struct intern names = { 0 };
	struct otlp_setting setting = otlp_setting_of(profile, labels, count);

	for (const struct profile_label *label = labels; label < labels + count; label++) {
		const char *key = profile_string(profile, label->key);
		const char *name = otlp_attribute_name(key, &setting);
		u32 known = intern_count(&names);

		/* pprof lets a sample have a key many times, but OTLP does not. */
		if (!*name || index_in(writer, &names, name, strlen(name)) < known)
			continue;
		if (!label->unit && otlp_is_of_resource(key, &setting))
			add(writer, &origin, *label);
		else
			add(writer, &indexes,
			    attribute_index(writer, name, label_value(profile, label),
					    label->unit));
	}
	placed->resource =
		index_in(writer, &writer->resources, origin.items, origin.count * sizeof(*labels));
	placed->attributes =
		index_in(writer, &writer->index_lists, indexes.items, indexes.count * sizeof(u32));
	vec_free(&origin);
	vec_free(&indexes);
	intern_free(&names);
}

static int compare_placed(const void *left, const void *right)
{
	const struct placed_sample *a = left, *b = right;

	return a->resource != b->resource ? COMPARE(a->resource, b->resource)
					  : COMPARE(a->id, b->id);
}

static void place_samples(struct writer *writer, size_t type_count)
{
	struct map first = { 0 }; /* from a set of labels to the first sample that has it */

	for (u32 id = 1; !writer->failed && id <= profile_sample_count(writer->profile); id++) {
		struct profile_sample sample = profile_sample(writer->profile, id);
		struct map_entry *entry = map_insert(&first, sample.labels);
		struct placed_sample placed = { 0 };

		if (!entry) {
			writer->failed = true;
		} else if (entry->value) {
			placed = writer->samples.items[entry->value - 1];
		} else {
			place_labels(writer, sample.labels, &placed);
			entry->value = id;
		}
		placed.id = id;
		add(writer, &writer->samples, placed);
		for (size_t type = 0; type < type_count; type++)
			writer->type_is_used[type] |= sample.values[type] != 0;
	}
	map_free(&first);
	vec_sort(&writer->samples, compare_placed);
}

static packed pack_sample(struct writer *writer, const struct placed_sample *placed, size_t type)
{
	struct profile_sample sample = profile_sample(writer->profile, placed->id);
	Otlp__Sample message = OTLP__SAMPLE__INIT;

	message.stack = sample.stack;
	message.attributes = (u32 *)intern_data(&writer->index_lists, placed->attributes);
	message.n_attributes = intern_size(&writer->index_lists, placed->attributes) / sizeof(u32);
	message.values = (s64 *)&sample.values[type];
	message.n_values = 1;
	return pack(writer, &message);
}

static Otlp__Type type_message(struct writer *writer, struct profile_type type)
{
	Otlp__Type message = OTLP__TYPE__INIT;

	message.name = string_index(writer, type.name);
	message.unit = string_index(writer, type.unit);
	return message;
}

/*
 * Receivers multiply by the period, so waits, and the heap beside CPU samples, must not have that
 * of the CPU. Parca needs a period type all the same, and they repeat their own type.
 */
static bool has_period(const struct profile *profile, size_t type)
{
	u32 name = profile_header(profile)->period_type.name;
	size_t heap = profile_heap_types(profile);

	if (type >= heap && type - heap < HEAP_TYPE_COUNT)
		return strcmp(profile_string(profile, name), HEAP_PERIOD_TYPE) == 0;
	return name && !profile_has_waits(profile, type);
}

static packed pack_profile(struct writer *writer, size_t type, packed *samples, size_t count)
{
	const struct profile_header *header = profile_header(writer->profile);
	Otlp__Profile message = OTLP__PROFILE__INIT;
	Otlp__Type own, period_type;
	size_t type_count;

	own = period_type = type_message(writer, profile_types(writer->profile, &type_count)[type]);
	if (has_period(writer->profile, type)) {
		period_type = type_message(writer, header->period_type);
		message.period = header->period;
	}
	message.type = &own;
	message.period_type = &period_type;
	message.samples = samples;
	message.n_samples = count;
	message.time_ns = (u64)header->time_ns;
	message.duration_ns = (u64)header->duration_ns;
	message.attributes = &writer->comments;
	message.n_attributes = writer->comments != 0;
	return pack(writer, &message);
}

/* The Profile messages of one resource, and for each the number of its type. */
struct scope {
	packed_list profiles, order;
};

/* Adds the Profile messages of one type for the placed samples from `start` up to `end`. */
static void add_profiles(struct writer *writer, struct scope *scope, size_t type, size_t start,
			 size_t end)
{
	/* A file keeps a type without values in its first resource, by a sample of 0. */
	bool keep = !start && !writer->type_is_used[type] && !writer->options.skip_unused_types;
	size_t limit = writer->options.max_samples ?: SIZE_MAX;
	packed_list samples = { 0 };

	for (size_t i = start; i < end; i++) {
		const struct placed_sample *placed = &writer->samples.items[i];

		if (profile_sample(writer->profile, placed->id).values[type] || (keep && !i))
			add(writer, &samples, pack_sample(writer, placed, type));
	}
	for (size_t done = 0; keep || done < samples.count; keep = false) {
		size_t count = MIN_OF(limit, samples.count - done);

		add(writer, &scope->profiles,
		    pack_profile(writer, type, count ? samples.items + done : NULL, count));
		add_value(writer, &scope->order, number_value((s64)type));
		done += count;
	}
	vec_free(&samples);
}

static packed pack_scope(struct writer *writer, const struct scope *scope)
{
	const struct profile *profile = writer->profile;
	u32 default_type = profile_header(profile)->default_type;
	Otlp__ScopeProfiles message = OTLP__SCOPE_PROFILES__INIT;
	Otlp__Scope about = OTLP__SCOPE__INIT;
	packed_list attributes = { 0 };
	Otlp__Array array;
	packed bytes;

	if (default_type)
		add_key_value(writer, &attributes, OTLP_DEFAULT_TYPE,
			      text_value(profile_string(profile, default_type)));
	add_key_value(writer, &attributes, OTLP_TYPE_ORDER, array_value(&scope->order, &array));
	about.name = as_bytes("ktally");
	about.version = as_bytes(KTALLY_VERSION);
	set_repeated(about, attributes, attributes);
	message.scope = &about;
	set_repeated(message, profiles, scope->profiles);
	bytes = pack(writer, &message);
	vec_free(&attributes);
	return bytes;
}

static void add_origin(struct writer *writer, u32 resource, packed_list *attributes)
{
	const struct profile *profile = writer->profile;
	const struct profile_label *labels = intern_data(&writer->resources, resource);
	size_t count = intern_size(&writer->resources, resource) / sizeof(*labels);
	struct otlp_setting setting = otlp_setting_of(profile, labels, count);

	for (size_t i = 0; i < count; i++)
		add_key_value(writer, attributes,
			      otlp_attribute_name(profile_string(profile, labels[i].key), &setting),
			      label_value(profile, &labels[i]));
}

/* Adds the resource of the placed samples from `start` up to `end`, unless it has no values. */
static void add_resource(struct writer *writer, packed_list *resources, size_t start, size_t end)
{
	Otlp__ResourceProfiles message = OTLP__RESOURCE_PROFILES__INIT;
	Otlp__Resource resource = OTLP__RESOURCE__INIT;
	packed_list attributes = { 0 };
	struct scope scope = { 0 };
	size_t type_count;
	packed bytes;

	profile_types(writer->profile, &type_count);
	for (size_t type = 0; type < type_count; type++)
		add_profiles(writer, &scope, type, start, end);
	if (start < end)
		add_origin(writer, writer->samples.items[start].resource, &attributes);
	if (scope.profiles.count) {
		bytes = pack_scope(writer, &scope);
		set_repeated(resource, attributes, attributes);
		message.resource = &resource;
		message.scopes = &bytes;
		message.n_scopes = 1;
		add(writer, resources, pack(writer, &message));
	}
	vec_free(&attributes);
	vec_free(&scope.profiles);
	vec_free(&scope.order);
}

static packed pack_mapping(struct writer *writer, u32 id)
{
	const struct profile_mapping *mapping = profile_mapping(writer->profile, id);
	const char *build_id = profile_string(writer->profile, mapping->build_id);
	Otlp__Mapping message = OTLP__MAPPING__INIT;
	u32 attributes[2];

	message.start = mapping->start;
	message.limit = mapping->limit;
	message.offset = mapping->offset;
	message.path = string_index(writer, mapping->path);
	message.attributes = attributes;
	if (*build_id)
		attributes[message.n_attributes++] =
			attribute_index(writer, OTLP_BUILD_ID, text_value(build_id), 0);
	if (profile_mapping_kind(writer->profile, id) == MAPPING_INTERPRETER)
		attributes[message.n_attributes++] =
			attribute_index(writer, OTLP_INTERPRETER, true_value(), 0);
	return pack(writer, &message);
}

static packed pack_location(struct writer *writer, u32 id)
{
	struct profile_frame frame = profile_frame(writer->profile, id);
	const char *type = otlp_frame_type(writer->profile, frame.mapping);
	u32 attribute = type ? attribute_index(writer, OTLP_FRAME_TYPE, text_value(type), 0) : 0;
	Otlp__Location message = OTLP__LOCATION__INIT;
	size_t count;
	const struct profile_line *lines = profile_lines(writer->profile, frame.lines, &count);
	packed_list list = { 0 };
	packed bytes;

	for (size_t i = 0; i < count; i++) {
		Otlp__Line line = OTLP__LINE__INIT;

		line.function = lines[i].function;
		line.line = lines[i].line;
		add(writer, &list, pack(writer, &line));
	}
	message.mapping = frame.mapping;
	message.address = frame.address;
	set_repeated(message, lines, list);
	message.attributes = &attribute;
	message.n_attributes = attribute != 0;
	bytes = pack(writer, &message);
	vec_free(&list);
	return bytes;
}

static packed pack_function(struct writer *writer, u32 id)
{
	const struct profile_function *function = profile_function(writer->profile, id);
	Otlp__Function message = OTLP__FUNCTION__INIT;

	message.name = string_index(writer, function->name);
	message.system_name = string_index(writer, function->system_name);
	message.file = string_index(writer, function->file);
	message.start_line = function->start_line;
	return pack(writer, &message);
}

static packed pack_stack(struct writer *writer, u32 id)
{
	Otlp__Stack message = OTLP__STACK__INIT;

	message.locations = (u32 *)profile_stack(writer->profile, id, &message.n_locations);
	return pack(writer, &message);
}

static packed_list table_by_id(struct writer *writer, u32 count,
			       packed (*pack_entry)(struct writer *writer, u32 id))
{
	packed_list table = { 0 };

	add(writer, &table, as_bytes(""));
	for (u32 id = 1; id <= count; id++)
		add(writer, &table, pack_entry(writer, id));
	return table;
}

static packed_list table_of(struct writer *writer, const struct intern *entries)
{
	packed_list table = { 0 };

	for (u32 id = 0; id < intern_count(entries); id++)
		add(writer, &table,
		    (packed){ intern_size(entries, id), (u8 *)intern_data(entries, id) });
	return table;
}

static packed pack_dictionary(struct writer *writer)
{
	const struct profile *profile = writer->profile;
	packed_list mappings = table_by_id(writer, profile_mapping_count(profile), pack_mapping);
	packed_list locations = table_by_id(writer, profile_frame_count(profile), pack_location);
	packed_list functions = table_by_id(writer, profile_function_count(profile), pack_function);
	packed_list stacks = table_by_id(writer, profile_stack_count(profile), pack_stack);
	/* These come last, because the others add to them. */
	packed_list attributes = table_of(writer, &writer->attributes);
	packed_list strings = table_of(writer, &writer->strings);
	Otlp__Dictionary message = OTLP__DICTIONARY__INIT;
	packed no_link = as_bytes(""), bytes;

	set_repeated(message, mappings, mappings);
	set_repeated(message, locations, locations);
	set_repeated(message, functions, functions);
	set_repeated(message, stacks, stacks);
	set_repeated(message, attributes, attributes);
	set_repeated(message, strings, strings);
	message.links = &no_link;
	message.n_links = 1;
	bytes = pack(writer, &message);
	vec_free(&mappings);
	vec_free(&locations);
	vec_free(&functions);
	vec_free(&stacks);
	vec_free(&attributes);
	vec_free(&strings);
	return bytes;
}

static void add_comments(struct writer *writer)
{
	size_t count;
	const u32 *comments = profile_comments(writer->profile, &count);
	packed_list items = { 0 };
	Otlp__Array array;

	for (size_t i = 0; i < count; i++)
		add_value(writer, &items, text_value(profile_string(writer->profile, comments[i])));
	if (count)
		writer->comments =
			attribute_index(writer, OTLP_COMMENTS, array_value(&items, &array), 0);
	vec_free(&items);
}

static packed pack_data(struct writer *writer)
{
	const struct placed_sample *samples = writer->samples.items;
	Otlp__Data message = OTLP__DATA__INIT;
	packed_list resources = { 0 };
	size_t start = 0, end = 0;
	packed dictionary, bytes;

	/* Even a profile without samples has a resource, to hold its types. */
	do {
		while (end < writer->samples.count &&
		       samples[end].resource == samples[start].resource)
			end++;
		add_resource(writer, &resources, start, end);
		start = end;
	} while (start < writer->samples.count);
	dictionary = pack_dictionary(writer);
	set_repeated(message, resources, resources);
	message.dictionaries = &dictionary;
	message.n_dictionaries = 1;
	bytes = pack(writer, &message);
	vec_free(&resources);
	return bytes;
}

int otlp_write(const struct profile *profile, const struct otlp_options *options, FILE *out,
	       struct ktally_error *err)
{
	struct writer writer = { .profile = profile };
	int status = profile_status(profile, err);
	packed bytes = { 0 };
	size_t type_count;

	if (status)
		return status;
	if (options)
		writer.options = *options;
	profile_types(profile, &type_count);
	writer.type_is_used = calloc(type_count + 1, sizeof(bool));
	writer.failed = !writer.type_is_used;
	index_in(&writer, &writer.strings, "", 0);
	index_in(&writer, &writer.attributes, "", 0);
	add_comments(&writer);
	place_samples(&writer, type_count);
	if (!writer.failed)
		bytes = pack_data(&writer);
	if (!writer.failed)
		fwrite(bytes.data, 1, bytes.len, out);
	free(writer.type_is_used);
	arena_free(&writer.arena);
	intern_free(&writer.strings);
	intern_free(&writer.attributes);
	intern_free(&writer.resources);
	intern_free(&writer.index_lists);
	vec_free(&writer.samples);
	return writer.failed ? error_no_memory(err) : 0;
}
