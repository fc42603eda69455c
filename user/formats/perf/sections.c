#include "formats/perf/sections.h"

#include "formats/perf/bytes.h"
#include "formats/perf/simpleperf.h"

#define EVENT_TYPE_NAME_SIZE 64

/* A length, then text padded with NULs. */
static struct cursor take_string(struct cursor *cursor)
{
	struct cursor text = cursor_slice(cursor, cursor_u32(cursor));

	if (cursor_left(&text))
		text.end = text.at + strnlen((const char *)text.at, cursor_left(&text));
	return text;
}

static int keep_string(struct recording *recording, const char **field, struct cursor *cursor,
		       struct ktally_error *err)
{
	struct cursor text = take_string(cursor);

	if (!cursor_left(&text))
		return 0;
	return recording_keep(recording, field, text.at, cursor_left(&text), err);
}

int feature_parse_build_id(struct recording *recording, u32 misc, struct cursor *body,
			   struct ktally_error *err)
{
	const u8 *bytes;
	const char *path;

	cursor_u32(body);
	bytes = cursor_take(body, PERF_BUILD_ID_SIZE + 4, 1);
	path = cursor_string(body);
	if (body->overrun)
		return 0;
	return recording_list_build_id(
		recording, path, bytes,
		misc & MISC_BUILD_ID_HAS_SIZE ? bytes[PERF_BUILD_ID_SIZE] : 0, misc, err);
}

static int parse_build_ids(struct recording *recording, struct cursor *list,
			   struct ktally_error *err)
{
	int status = 0;

	while (!status && cursor_left(list) && !list->overrun) {
		struct cursor body;
		u16 misc;

		cursor_u32(list);
		misc = cursor_u16(list);
		body = cursor_slice(list, (u64)cursor_u16(list) - sizeof(struct perf_event_header));
		status = feature_parse_build_id(recording, misc, &body, err);
		list->overrun |= body.overrun;
	}
	return status;
}

static int parse_version(struct recording *recording, struct cursor *cursor,
			 struct ktally_error *err)
{
	return keep_string(recording, &recording->version, cursor, err);
}

static int parse_hostname(struct recording *recording, struct cursor *cursor,
			  struct ktally_error *err)
{
	return keep_string(recording, &recording->hostname, cursor, err);
}

static int parse_os_release(struct recording *recording, struct cursor *cursor,
			    struct ktally_error *err)
{
	return keep_string(recording, &recording->os_release, cursor, err);
}

static int parse_arch(struct recording *recording, struct cursor *cursor, struct ktally_error *err)
{
	return keep_string(recording, &recording->machine, cursor, err);
}

static int parse_cpu_count(struct recording *recording, struct cursor *cursor,
			   struct ktally_error *err UNUSED)
{
	recording->cpu_count = cursor_u32(cursor);
	return 0;
}

static int parse_command(struct recording *recording, struct cursor *cursor,
			 struct ktally_error *err)
{
	u32 count = cursor_u32(cursor);
	struct bytes line = { 0 };
	int status = 0;

	for (u32 i = 0; i < count && !cursor->overrun; i++) {
		struct cursor word = take_string(cursor);

		bytes_put(&line, " ", i > 0);
		bytes_put(&line, word.at, cursor_left(&word));
		if (i == 0 && memmem(word.at, cursor_left(&word), "simpleperf", 10))
			recording->simpleperf |= !recording->version;
	}
	if (line.failed)
		status = error_no_memory(err);
	else if (line.data.count)
		status = recording_keep(recording, &recording->command, line.data.items,
					line.data.count, err);
	vec_free(&line.data);
	return status;
}

static int parse_event_descriptions(struct recording *recording, struct cursor *cursor,
				    struct ktally_error *err)
{
	u32 count = cursor_u32(cursor), attr_size = cursor_u32(cursor);
	int status = 0;

	for (u32 i = 0; i < count && !status && !cursor->overrun; i++) {
		struct cursor name, ids;
		struct attr *attr;
		u32 id_count;

		cursor_take(cursor, attr_size, 1);
		id_count = cursor_u32(cursor);
		name = take_string(cursor);
		ids = cursor_slice(cursor, (u64)id_count * sizeof(u64));
		if (count == recording->attrs.count)
			attr = &recording->attrs.items[i];
		else
			attr = id_count ? recording_find_attr(recording, cursor_u64(&ids)) : NULL;
		if (attr && cursor_left(&name))
			status = recording_keep(recording, &attr->name, name.at, cursor_left(&name),
						err);
	}
	return status;
}

int feature_parse_event_types(struct recording *recording, struct cursor *types,
			      struct ktally_error *err)
{
	for (size_t i = 0; i < MAX_ATTRS && cursor_left(types) > sizeof(u64); i++) {
		u64 config = cursor_u64(types);
		size_t size = MIN_OF(cursor_left(types), EVENT_TYPE_NAME_SIZE);
		const char *name = (const char *)cursor_take(types, size, 1);

		vec_for_each(attr, &recording->attrs) {
			if (attr->name || attr->config != config || !name || !*name)
				continue;
			if (recording_keep(recording, &attr->name, name, size, err))
				return -ENOMEM;
			break;
		}
	}
	return 0;
}

static int parse_clock(struct recording *recording, struct cursor *cursor,
		       struct ktally_error *err UNUSED)
{
	u64 wall;

	if (cursor_u32(cursor) != 1)
		return 0;
	recording->clock = (int)(cursor_u32(cursor) & INT32_MAX);
	wall = cursor_u64(cursor);
	recording->clock_moment = cursor_u64(cursor);
	recording->realtime_offset = (s64)(wall - recording->clock_moment);
	return 0;
}

static int (*const parsers[])(struct recording *, struct cursor *, struct ktally_error *) = {
	[FEATURE_BUILD_ID] = parse_build_ids,
	[FEATURE_HOSTNAME] = parse_hostname,
	[FEATURE_OS_RELEASE] = parse_os_release,
	[FEATURE_VERSION] = parse_version,
	[FEATURE_ARCH] = parse_arch,
	[FEATURE_CPU_COUNT] = parse_cpu_count,
	[FEATURE_COMMAND] = parse_command,
	[FEATURE_EVENT_DESC] = parse_event_descriptions,
	[FEATURE_CLOCK_DATA] = parse_clock,
	[FEATURE_FILE] = simpleperf_parse_files,
	[FEATURE_META_INFO] = simpleperf_parse_meta_info,
	[FEATURE_FILE2] = simpleperf_parse_file_messages,
};

bool feature_is_used(u64 feature)
{
	return feature < ARRAY_SIZE(parsers) && parsers[feature];
}

int feature_parse(struct recording *recording, u64 feature, struct cursor *contents,
		  struct ktally_error *err)
{
	/* perf leaves a feature empty when it has nothing to say. */
	if (!feature_is_used(feature) || !cursor_left(contents))
		return 0;
	return parsers[feature](recording, contents, err);
}
