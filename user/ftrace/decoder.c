#include "ftrace/decoder.h"

#include <event-parse.h>
#include <inttypes.h>

#include "base/map.h"
#include "base/vec.h"

/* The start of every record. */
struct common_fields {
	u16 type;
	u8 flags, preempt_count;
	u32 tid;
};

struct format {
	struct tep_event *event;
	int tag;
};

struct trace_decoder {
	struct tep_handle *tep;
	struct map formats; /* by id */
	bool describe, has_symbols, has_strings;
	VEC(struct trace_field) fields;
	struct trace_seq texts; /* the fields' strings, each ended by a NUL */
	struct trace_seq description;
};

struct trace_decoder *trace_decoder_new(bool describe)
{
	struct trace_decoder *decoder = calloc(1, sizeof(*decoder));
	enum tep_endian endian = tep_is_bigendian() ? TEP_BIG_ENDIAN : TEP_LITTLE_ENDIAN;

	if (decoder)
		decoder->tep = tep_alloc();
	if (!decoder || !decoder->tep) {
		free(decoder);
		return NULL;
	}
	decoder->describe = describe;
	tep_set_long_size(decoder->tep, sizeof(long));
	tep_set_file_bigendian(decoder->tep, endian);
	trace_seq_init(&decoder->texts);
	trace_seq_init(&decoder->description);
	return decoder;
}

void trace_decoder_free(struct trace_decoder *decoder)
{
	if (!decoder)
		return;
	map_for_each(entry, &decoder->formats)
		free(entry->pointer);
	map_free(&decoder->formats);
	tep_free(decoder->tep);
	vec_free(&decoder->fields);
	trace_seq_destroy(&decoder->texts);
	trace_seq_destroy(&decoder->description);
	free(decoder);
}

/* Loads the kernel's symbols, so that addresses in events print as names. */
static void load_symbols(struct trace_decoder *decoder)
{
	FILE *file = fopen("/proc/kallsyms", "re");
	char *text = NULL;
	size_t size = 0;

	decoder->has_symbols = true;
	if (!file)
		return;
	if (getdelim(&text, &size, '\0', file) > 0)
		tep_parse_kallsyms(decoder->tep, text);
	free(text);
	fclose(file);
}

/*
 * Some events record only the address of a constant string. The list of those strings is at the top
 * level of tracefs, and not in instances.
 */
static void load_strings(struct trace_decoder *decoder)
{
	struct ktally_ftrace *top = NULL;
	char *text = NULL;

	decoder->has_strings = true;
	if (!ktally_ftrace_open(NULL, &top, NULL) &&
	    !ftrace_read(top, "printk_formats", &text, NULL))
		tep_parse_printk_formats(decoder->tep, text);
	free(text);
	ktally_ftrace_close(top);
}

static bool is_marker(const struct tep_event *event)
{
	return event->flags & TEP_EVENT_FL_ISFTRACE && strcmp(event->name, MARKER_NAME) == 0;
}

int trace_decoder_add(struct trace_decoder *decoder, struct ktally_ftrace *ftrace,
		      const char *group, const char *name, int tag, struct ktally_error *err)
{
	struct tep_event *event = NULL;
	struct map_entry *entry;
	char *text;
	int status = ktally_ftrace_read_event_format(ftrace, group, name, &text, err);

	if (status)
		return status;
	/* libtraceevent cannot parse every print format. Such an event is shown as its fields. */
	tep_parse_format(decoder->tep, &event, text, strlen(text), group);
	if (!event)
		event = tep_find_event_by_name(decoder->tep, group, name);
	if (event && decoder->describe && !is_marker(event)) {
		if (!decoder->has_symbols && (strcasestr(text, "%ps") || strcasestr(text, "%pf")))
			load_symbols(decoder);
		if (!decoder->has_strings && strstr(text, "char *"))
			load_strings(decoder);
	}
	free(text);
	if (!event)
		return error_set(err, -EBADMSG, "cannot understand the format of %s:%s", group,
				 name);
	entry = map_insert(&decoder->formats, (u64)event->id);
	if (entry && !entry->pointer)
		entry->pointer = malloc(sizeof(struct format));
	if (!entry || !entry->pointer || vec_reserve(&decoder->fields, event->format.nr_fields))
		return error_no_memory(err);
	*(struct format *)entry->pointer = (struct format){ event, tag };
	return 0;
}

/* Finds a field's bytes and returns their number, which is 0 if they lie outside the record. */
static size_t locate(const struct tep_format_field *field, const struct raw_record *record,
		     const u8 **bytes)
{
	size_t offset = (size_t)field->offset, size = (size_t)field->size;
	u32 location;

	*bytes = record->data;
	if (offset > record->size || size > record->size - offset)
		return 0;
	if (field->flags & TEP_FIELD_IS_DYNAMIC && size == sizeof(location)) {
		memcpy(&location, record->data + offset, sizeof(location));
		offset = (field->flags & TEP_FIELD_IS_RELATIVE ? offset + size : 0) +
			 (location & 0xffff);
		size = location >> 16;
	} else if (!size) {
		size = record->size - offset;
	}
	if (offset > record->size || size > record->size - offset)
		return 0;
	*bytes += offset;
	return size;
}

static bool is_number_size(size_t size)
{
	return size == 1 || size == 2 || size == 4 || size == 8;
}

/* libtraceevent takes every array of bytes for a string, even a network address. */
static bool is_string(const struct tep_format_field *field)
{
	return field->flags & TEP_FIELD_IS_STRING && strstr(field->type, "char") &&
	       !strstr(field->type, "unsigned");
}

static void put_array(struct trace_decoder *decoder, const u8 *bytes, size_t size, size_t step)
{
	trace_seq_putc(&decoder->texts, '{');
	for (size_t at = 0; at + step <= size; at += step)
		trace_seq_printf(&decoder->texts, "%s0x%llx", at ? "," : "",
				 tep_read_number(decoder->tep, bytes + at, (int)step));
	trace_seq_putc(&decoder->texts, '}');
}

/*
 * For a string, `number` is set to its offset in `texts`. A pointer would not do yet, because that
 * buffer may still move.
 */
static struct trace_field decode_field(struct trace_decoder *decoder,
				       const struct tep_format_field *from,
				       const struct raw_record *record)
{
	struct trace_field field = { .name = from->name, .kind = TRACE_TEXT, .text = "" };
	const u8 *bytes;
	size_t size = locate(from, record, &bytes);

	if (!(from->flags & (TEP_FIELD_IS_ARRAY | TEP_FIELD_IS_DYNAMIC)) && is_number_size(size)) {
		u32 shift = 64 - 8 * (u32)size;

		field.kind = from->flags & TEP_FIELD_IS_SIGNED ? TRACE_SIGNED : TRACE_UNSIGNED;
		field.number = tep_read_number(decoder->tep, bytes, (int)size);
		if (field.kind == TRACE_SIGNED)
			field.number = (u64)((s64)(field.number << shift) >> shift);
		return field;
	}
	field.number = decoder->texts.len;
	if (is_string(from))
		trace_seq_printf(&decoder->texts, "%.*s", (int)size, (const char *)bytes);
	else
		put_array(decoder, bytes, size,
			  is_number_size(from->elementsize) ? from->elementsize : 1);
	trace_seq_putc(&decoder->texts, '\0');
	return field;
}

static int decode_fields(struct trace_decoder *decoder, const struct tep_event *event,
			 const struct raw_record *record)
{
	decoder->fields.count = 0;
	trace_seq_reset(&decoder->texts);
	for (const struct tep_format_field *from = event->format.fields; from; from = from->next) {
		if (vec_push(&decoder->fields, decode_field(decoder, from, record)))
			return -ENOMEM;
	}
	if (decoder->texts.state != TRACE_SEQ__GOOD)
		return -ENOMEM;
	vec_for_each(field, &decoder->fields) {
		if (field->kind != TRACE_TEXT)
			continue;
		field->text = decoder->texts.buffer + field->number;
		field->number = 0;
	}
	return 0;
}

static void describe_fields(struct trace_decoder *decoder)
{
	struct trace_seq *out = &decoder->description;

	trace_seq_reset(out);
	vec_for_each(field, &decoder->fields) {
		trace_seq_printf(out, "%s%s=", out->len ? " " : "", field->name);
		if (field->kind == TRACE_TEXT)
			trace_seq_puts(out, field->text);
		else if (field->kind == TRACE_SIGNED)
			trace_seq_printf(out, "%" PRId64, (s64)field->number);
		else
			trace_seq_printf(out, field->number >> 32 ? "0x%" PRIx64 : "%" PRIu64,
					 field->number);
	}
}

static const char *describe(struct trace_decoder *decoder, const struct tep_event *event,
			    const struct raw_record *record, const struct trace_event *decoded)
{
	struct trace_seq *out = &decoder->description;
	struct tep_record raw = { .data = (void *)record->data, .size = (int)record->size };

	trace_seq_reset(out);
	if (is_marker(event))
		trace_seq_puts(out, trace_event_field(decoded, "buf")->text);
	else if (!(event->flags & TEP_EVENT_FL_FAILED))
		tep_print_event(decoder->tep, out, &raw, "%s", TEP_PRINT_INFO);
	/* For some formats, libtraceevent fails only when it tries to print them. */
	if (event->flags & TEP_EVENT_FL_FAILED && !is_marker(event))
		describe_fields(decoder);
	if (out->state != TRACE_SEQ__GOOD)
		return NULL;
	if (out->len && out->buffer[out->len - 1] == '\n')
		out->len--;
	trace_seq_terminate(out);
	return out->buffer;
}

int trace_decoder_decode(struct trace_decoder *decoder, const struct raw_record *record,
			 struct trace_event *event)
{
	struct common_fields common;
	const struct format *format;

	if (record->size < sizeof(common))
		return 0;
	memcpy(&common, record->data, sizeof(common));
	format = map_get(&decoder->formats, common.type);
	if (!format)
		return 0;
	if (decode_fields(decoder, format->event, record))
		return -ENOMEM;
	*event = (struct trace_event){
		.group = format->event->system,
		.name = format->event->name,
		.task.tid = common.tid,
		.fields = decoder->fields.items,
		.field_count = decoder->fields.count,
	};
	if (decoder->describe)
		event->text = describe(decoder, format->event, record, event);
	return decoder->describe && !event->text ? -ENOMEM : format->tag;
}
