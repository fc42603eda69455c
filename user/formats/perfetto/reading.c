#include "formats/perfetto/reading.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* Longer ones are cut, as the symbolizer cuts names. */
#define MAX_STRING_SIZE 4095

static const char *const flaw_texts[FLAW_COUNT] = {
	[FLAW_PACKET_WITHOUT_IDS] = "packets left out because their sequence lost earlier ones",
	[FLAW_UNKNOWN_STACK] = "samples left out because their stack is not in the trace",
	[FLAW_LOST_SAMPLE] = "samples that the kernel lost",
	[FLAW_SKIPPED_SAMPLE] = "samples that the recorder did not unwind",
	[FLAW_GAP] = "places where packets of a dump are missing (record with a larger buffer)",
	[FLAW_FALLING_COUNTER] = "heap samples left out because their counters fell",
	[FLAW_UNFINISHED_DUMP] = "heap samples left out because their dump has no end",
	[FLAW_NO_CLOCK] = "dumps left out because no clock snapshot gives their time",
	[FLAW_OVERRUN] = "dumps that ended early as the profiler fell behind (sample less often)",
	[FLAW_CORRUPTION] = "dumps that ended early because the profiler's buffer was corrupted",
	[FLAW_REJECTION] = "dumps refused because the process was being profiled already",
	[FLAW_GUARDRAIL] = "dumps that ended early at the profiler's limit of memory or CPU",
	[FLAW_CLIENT_ERROR] = "dumps that ended early with an error in the profiled process",
	[FLAW_UNFINISHED_GRAPH] = "heap graphs that have no end, and may lack objects and names",
	[FLAW_MISSING_OBJECT] = "objects that are referred to but are not in the trace",
	[FLAW_DEEP_OBJECT] = "objects counted under [deeper], their paths being too long or many",
};

void reading_free(struct reading *reading)
{
	intern_free(&reading->strings);
}

void reading_fail(struct reading *reading, int code, const char *format, ...)
{
	char text[sizeof(reading->err->message)];
	va_list arguments;

	if (reading->status)
		return;
	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	reading->status = error_set(reading->err, code, "%s: %s", reading->name, text);
}

bool reading_ok(struct reading *reading, int result)
{
	if (result < 0 && !reading->status)
		reading->status = error_no_memory(reading->err);
	return !reading->status;
}

void *reading_calloc(struct reading *reading, size_t count, size_t size)
{
	void *memory = calloc(MAX_OF(count, 1), size);

	reading_ok(reading, memory ? 0 : -ENOMEM);
	return memory;
}

struct map_entry *reading_slot(struct reading *reading, struct map *map, u64 key)
{
	struct map_entry *entry = map_insert(map, key);

	if (entry)
		return entry;
	reading_ok(reading, -ENOMEM);
	reading->spare.value = 0;
	return &reading->spare;
}

u32 reading_number(struct reading *reading, struct intern *table, const void *key, size_t size)
{
	u32 id = 0;

	return reading_ok(reading, intern_add(table, key, size, &id)) ? id + 1 : 0;
}

u32 reading_string(struct reading *reading, ProtobufCBinaryData bytes)
{
	if (!bytes.len)
		return 0;
	return reading_number(reading, &reading->strings, bytes.data,
			      MIN_OF(bytes.len, MAX_STRING_SIZE));
}

u32 reading_find_string(const struct reading *reading, const char *text, size_t size)
{
	u32 id;

	return intern_find(&reading->strings, text, size, &id) ? id + 1 : 0;
}

const char *reading_text(const struct reading *reading, u32 string)
{
	return string ? intern_data(&reading->strings, string - 1) : "";
}

size_t reading_text_size(const struct reading *reading, u32 string)
{
	return string ? intern_size(&reading->strings, string - 1) : 0;
}

bool reading_wants_process(const struct reading *reading, u32 pid)
{
	return !reading->options->pid || reading->options->pid == pid;
}

bool reading_is_in_range(const struct reading *reading, s64 time)
{
	return !time_range_is_set(&reading->options->range) ||
	       (time >= 0 && extent_holds(reading->part, (u64)time));
}

bool reading_wants_time(const struct reading *reading, s64 time)
{
	const struct perfetto_read_options *options = reading->options;

	if (!reading_is_in_range(reading, time))
		return false;
	for (size_t i = 0; i < options->timestamp_count; i++) {
		if (options->timestamps[i] == (u64)time)
			return true;
	}
	return !options->timestamp_count;
}

void reading_note(struct reading *reading, enum flaw flaw, u64 count)
{
	reading->flaws[flaw] = (u64)add_saturating((s64)reading->flaws[flaw], count);
}

void reading_warn_of_flaws(const struct reading *reading)
{
	for (size_t i = 0; i < FLAW_COUNT; i++) {
		if (reading->flaws[i])
			log_warn(reading->options->log, "%s: %s: %" PRIu64, reading->name,
				 flaw_texts[i], reading->flaws[i]);
	}
}
