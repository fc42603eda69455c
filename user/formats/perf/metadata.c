#include "formats/perf/metadata.h"

#include <endian.h>
#include <inttypes.h>

#include "formats/perf/sections.h"
#include "formats/perf/simpleperf.h"

#define HEADER_SIZE_WITHOUT_FEATURES offsetof(struct perf_file_header, features)

/* Positions among the one-bit fields of perf_event_attr. */
enum {
	FLAG_FREQUENCY = 10,
	FLAG_SAMPLE_ID_ALL = 18,
	FLAG_COMM_EXEC = 24,
	FLAG_USE_CLOCK = 25
};

/* A big-endian compiler fills bit fields from the top. */
static bool attr_flag(const struct recording *recording, u64 flags, unsigned int position)
{
	bool big_endian = recording->swap == (BYTE_ORDER == LITTLE_ENDIAN);

	return flags >> (big_endian ? 63 - position : position) & 1;
}

/* Fields that a shorter attr lacks are 0, and those that a longer one adds are ignored. */
static int add_attr(struct recording *recording, struct cursor cursor, u64 offset,
		    struct ktally_error *err)
{
	struct attr attr = { .type = cursor_u32(&cursor) };
	u32 size = cursor_u32(&cursor) ?: PERF_ATTR_SIZE_VER0, clock;
	u64 flags;

	if (size < PERF_ATTR_SIZE_VER0 || size - sizeof(u64) > cursor_left(&cursor))
		return recording_damaged(recording, offset, err,
					 "an event's attr has the impossible size %" PRIu32, size);
	cursor = cursor_slice(&cursor, size - sizeof(u64));
	attr.config = cursor_u64(&cursor);
	attr.period = cursor_u64(&cursor);
	attr.sample_type = cursor_u64(&cursor);
	attr.read_format = cursor_u64(&cursor);
	flags = cursor_u64(&cursor);
	cursor_take(&cursor, 2, sizeof(u64)); /* wakeup, bp_type, config1 */
	attr.config2 = cursor_u64(&cursor);
	attr.branch_sample_type = cursor_u64(&cursor);
	attr.user_registers = cursor_u64(&cursor);
	cursor_u32(&cursor); /* sample_stack_user */
	clock = cursor_u32(&cursor);
	attr.interrupt_registers = cursor_u64(&cursor);
	cursor_u32(&cursor); /* aux_watermark */
	attr.max_stack = cursor_u16(&cursor);
	cursor_take(&cursor, 10, 1); /* padding, aux_sample_size, aux_action */
	attr.ours = cursor_u64(&cursor) == KTALLY_SIGNATURE;

	attr.by_frequency = attr_flag(recording, flags, FLAG_FREQUENCY);
	attr.sample_id_all = attr_flag(recording, flags, FLAG_SAMPLE_ID_ALL);
	attr.comm_exec = attr_flag(recording, flags, FLAG_COMM_EXEC);
	if (attr_flag(recording, flags, FLAG_USE_CLOCK))
		recording->clock = (int)(clock & INT32_MAX);
	return recording_add_attr(recording, &attr, offset, err);
}

/* Adds the ids to the attr that was added last. */
static int add_ids(struct recording *recording, struct cursor *ids, struct ktally_error *err)
{
	int status = 0;

	while (!status && cursor_left(ids) >= sizeof(u64))
		status = recording_add_id(recording, cursor_u64(ids), recording->attrs.count - 1,
					  err);
	return status;
}

static int apply_attr(struct recording *recording, const struct record *record, struct cursor *body,
		      struct ktally_error *err)
{
	int status = add_attr(recording, *body, record->offset, err);

	if (status)
		return status;
	cursor_u32(body);
	cursor_take(body, (cursor_u32(body) ?: PERF_ATTR_SIZE_VER0) - sizeof(u64), 1);
	return add_ids(recording, body, err);
}

static int apply_update(struct recording *recording, struct cursor *body, struct ktally_error *err)
{
	u64 kind = cursor_u64(body);
	struct attr *attr = recording_find_attr(recording, cursor_u64(body));

	if (kind != EVENT_UPDATE_NAME || !attr || attr->name || !cursor_left(body) || !*body->at)
		return 0;
	return recording_keep(recording, &attr->name, body->at, cursor_left(body), err);
}

int metadata_apply(struct recording *recording, const struct record *record,
		   struct ktally_error *err)
{
	struct cursor body = record_cursor(recording, record);
	int status;

	switch (record->type) {
	case RECORD_ATTR:
		status = apply_attr(recording, record, &body, err);
		break;
	case RECORD_EVENT_TYPE:
		status = feature_parse_event_types(recording, &body, err);
		break;
	case RECORD_BUILD_ID:
		status = feature_parse_build_id(recording, record->misc, &body, err);
		break;
	case RECORD_EVENT_UPDATE:
		status = apply_update(recording, &body, err);
		break;
	case RECORD_FEATURE:
		status = feature_parse(recording, cursor_u64(&body), &body, err);
		break;
	default:
		status = simpleperf_parse_record(recording, record->type, &body, err);
		break;
	}
	return !status && body.overrun ? record_too_short(recording, record, err) : status;
}

static struct perf_section take_section(struct cursor *cursor)
{
	struct perf_section section = { .offset = cursor_u64(cursor) };

	section.size = cursor_u64(cursor);
	return section;
}

static bool section_fits(const struct input *input, struct perf_section section)
{
	return section.offset <= input_size(input) &&
	       section.size <= input_size(input) - section.offset;
}

/* The contents are valid until the input is used again. */
static int load_section(const struct recording *recording, struct input *input,
			struct perf_section section, const char *what, struct cursor *contents,
			struct ktally_error *err)
{
	const u8 *data;
	ssize_t got;
	int status;

	if (!section_fits(input, section))
		return recording_damaged(recording, section.offset, err,
					 "%s, of %" PRIu64 " bytes, would pass the end at %" PRIu64,
					 what, section.size, input_size(input));
	status = input_seek(input, section.offset, err);
	if (status)
		return status;
	got = input_peek(input, section.size, &data, err);
	if (got < 0)
		return (int)got;
	*contents = cursor_of(data, (size_t)got, recording->swap);
	return 0;
}

/*
 * `id_budget` limits the total size of the lists of ids. Otherwise each attr could claim the whole
 * file.
 */
static int read_attr(struct recording *recording, struct input *input, struct perf_section entry,
		     u64 *id_budget, struct ktally_error *err)
{
	struct perf_section ids;
	struct cursor cursor;
	int status = load_section(recording, input, entry, "an event's attr", &cursor, err);

	if (status)
		return status;
	status = add_attr(recording, cursor_slice(&cursor, entry.size - sizeof(ids)), entry.offset,
			  err);
	ids = take_section(&cursor);
	if (status || !ids.size)
		return status;
	status = load_section(recording, input, ids, "an event's list of ids", &cursor, err);
	if (status)
		return status;
	if (__builtin_sub_overflow(*id_budget, ids.size, id_budget))
		return recording_damaged(recording, entry.offset, err, "the lists of ids overlap");
	return add_ids(recording, &cursor, err);
}

static int read_attrs(struct recording *recording, struct input *input,
		      const struct perf_file_header *header, struct ktally_error *err)
{
	struct perf_section entry = { header->attrs.offset, header->attr_size };
	u64 id_budget = input_size(input);
	int status = 0;

	if (entry.size < PERF_ATTR_SIZE_VER0 + sizeof(struct perf_section))
		return recording_damaged(recording, offsetof(struct perf_file_header, attr_size),
					 err, "attrs cannot have %" PRIu64 " bytes", entry.size);
	if (header->attrs.size < entry.size)
		return recording_damaged(recording, offsetof(struct perf_file_header, attrs), err,
					 "the header lists no event");
	for (u64 i = 0; !status && i < header->attrs.size / entry.size; i++) {
		status = read_attr(recording, input, entry, &id_budget, err);
		entry.offset += entry.size;
	}
	return status;
}

static int read_event_types(struct recording *recording, struct input *input,
			    struct perf_section section, struct ktally_error *err)
{
	struct cursor types;
	int status;

	if (!section.size)
		return 0;
	status = load_section(recording, input, section, "the list of event names", &types, err);
	return status ?: feature_parse_event_types(recording, &types, err);
}

static bool has_feature(const struct perf_file_header *header, u32 feature)
{
	return header->features[feature / 64] >> feature % 64 & 1;
}

/* The table of the features' sections follows the data. */
static struct perf_section feature_table(const struct perf_file_header *header)
{
	struct perf_section table = { .offset = header->data.offset + header->data.size };

	for (size_t i = 0; i < ARRAY_SIZE(header->features); i++)
		table.size += (u64)__builtin_popcountll(header->features[i]) * sizeof(table);
	return table;
}

static int read_feature(struct recording *recording, struct input *input, u32 feature,
			struct perf_section section, struct ktally_error *err)
{
	struct cursor contents;
	int status = load_section(recording, input, section, "a header feature", &contents, err);

	status = status ?: feature_parse(recording, feature, &contents, err);
	if (status || !contents.overrun)
		return status;
	return recording_damaged(recording, section.offset, err,
				 "header feature %" PRIu32 " is malformed", feature);
}

static int read_features(struct recording *recording, struct input *input,
			 const struct perf_file_header *header, struct layout *layout,
			 struct ktally_error *err)
{
	struct perf_section table = feature_table(header), sections[FEATURE_LIMIT] = { 0 };
	struct cursor entries;
	int status;

	layout->cut = !section_fits(input, table);
	if (layout->cut)
		return 0;
	status = load_section(recording, input, table, "the table of features", &entries, err);
	for (u32 feature = 0; !status && feature < FEATURE_LIMIT; feature++) {
		if (has_feature(header, feature))
			sections[feature] = take_section(&entries);
	}
	for (u32 feature = 0; !status && feature < FEATURE_LIMIT; feature++) {
		if (!section_fits(input, sections[feature]))
			layout->cut = true;
		else if (sections[feature].size && feature_is_used(feature))
			status = read_feature(recording, input, feature, sections[feature], err);
	}
	return status;
}

/*
 * A data size of 0 usually means that perf was killed. But the recording is just empty if the table
 * of features follows at once, and its first entry points right behind the table.
 */
static int check_finished(const struct recording *recording, struct input *input,
			  const struct perf_file_header *header, struct layout *layout,
			  struct ktally_error *err)
{
	struct perf_section table = feature_table(header);
	struct cursor entries;
	int status;

	layout->unfinished = !header->data.size;
	if (!layout->unfinished || !section_fits(input, table))
		return 0;
	status = load_section(recording, input, table, "the table of features", &entries, err);
	if (!status && cursor_u64(&entries) == table.offset + table.size)
		layout->unfinished = false;
	return status;
}

/*
 * The bits are an array of longs, which have 32 or 64 bits. perf always sets the bit for the
 * hostname, so its position shows which.
 */
static void take_feature_bits(struct cursor *cursor, struct perf_file_header *header)
{
	bool halves_swapped;

	for (size_t i = 0; i < ARRAY_SIZE(header->features); i++)
		header->features[i] = cursor_u64(cursor);
	halves_swapped = !has_feature(header, FEATURE_HOSTNAME) &&
			 has_feature(header, FEATURE_HOSTNAME + 32);
	for (size_t i = 0; halves_swapped && i < ARRAY_SIZE(header->features); i++)
		header->features[i] = header->features[i] << 32 | header->features[i] >> 32;
}

static int read_header(struct recording *recording, struct input *input,
		       struct perf_file_header *header, struct ktally_error *err)
{
	struct cursor cursor;
	const u8 *data;
	ssize_t got = input_peek(input, PERF_PIPE_HEADER_SIZE, &data, err);

	if (got == PERF_PIPE_HEADER_SIZE) {
		/*
		 * The old magic number is the same in both byte orders, so tell the order from the
		 * size.
		 */
		recording->swap = load_u64(data + 8, true) < load_u64(data + 8, false);
		header->size = load_u64(data + 8, recording->swap);
		if (header->size == PERF_PIPE_HEADER_SIZE)
			return 0;
		if (header->size < HEADER_SIZE_WITHOUT_FEATURES || header->size > UINT16_MAX)
			return recording_damaged(recording, 8, err,
						 "the header cannot have %" PRIu64 " bytes",
						 header->size);
		got = input_peek(input, header->size, &data, err);
	}
	if (got < 0)
		return (int)got;
	if (got < PERF_PIPE_HEADER_SIZE || (u64)got < header->size)
		return recording_damaged(recording, (u64)got, err, "it ends within its header");
	cursor = cursor_of(data + 16, (size_t)got - 16, recording->swap);
	header->attr_size = cursor_u64(&cursor);
	header->attrs = take_section(&cursor);
	header->data = take_section(&cursor);
	header->event_types = take_section(&cursor);
	take_feature_bits(&cursor, header);
	return 0;
}

int metadata_read(struct recording *recording, struct input *input, struct layout *layout,
		  struct ktally_error *err)
{
	struct perf_file_header header = { 0 };
	int status = read_header(recording, input, &header, err);

	*layout = (struct layout){ .data = { .start = header.size, .end = UINT64_MAX } };
	layout->data.pipe = header.size == PERF_PIPE_HEADER_SIZE;
	if (status || layout->data.pipe)
		return status;

	/* Names and build-ids come last in the file, and are needed first. */
	status = input_make_seekable(input, err);
	status = status ?: read_attrs(recording, input, &header, err);
	if (status)
		return status;
	if (header.data.offset < header.size || header.data.offset > input_size(input) ||
	    header.data.size > INT64_MAX)
		return recording_damaged(recording, offsetof(struct perf_file_header, data), err,
					 "the data cannot be %" PRIu64 " bytes at offset %" PRIu64,
					 header.data.size, header.data.offset);
	layout->data.start = header.data.offset;
	/*
	 * perf sets the feature bits when it starts, so this works for an unfinished recording too.
	 */
	recording->in_parts = has_feature(&header, FEATURE_FOLDER);
	status = check_finished(recording, input, &header, layout, err);
	if (!status && !layout->unfinished) {
		layout->data.end = header.data.offset + header.data.size;
		status = read_features(recording, input, &header, layout, err);
	}
	return status ?: read_event_types(recording, input, header.event_types, err);
}
