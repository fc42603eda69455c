#include "formats/perf/sample.h"

#include <endian.h>

#define BEFORE_TIME (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID)
#define BEFORE_ID (PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR)
#define AFTER_ID (PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU)
#define IN_TRAILER                                                                                 \
	(PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | AFTER_ID | PERF_SAMPLE_IDENTIFIER)

void sample_buffers_free(struct sample_buffers *buffers)
{
	vec_free(&buffers->chain);
	vec_free(&buffers->branches);
}

/* Each of these fields is one word. */
static inline size_t count_fields(u64 fields)
{
	size_t count = 0;

	for (; fields; fields &= fields - 1)
		count++;
	return count;
}

static inline u64 word_at(const struct recording *recording, const struct record *record,
			  size_t index)
{
	if (index >= record->size / sizeof(u64))
		return 0;
	return load_u64(record->body + index * sizeof(u64), recording->swap);
}

/*
 * perf makes sure that the id is at the same position for all attrs, so the first attr shows where.
 */
bool sample_identify(const struct recording *recording, struct timed_record *timed)
{
	const struct attr *attr = recording->attrs.items;
	const struct record *record = &timed->record;

	if (recording->attrs.count > 1) {
		u64 type = attr->sample_type;
		size_t index = type & PERF_SAMPLE_IDENTIFIER ? 0 : count_fields(type & BEFORE_ID);

		if (!(type & (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_ID)))
			return false;
		attr = recording_find_attr(recording, word_at(recording, record, index));
		if (!attr)
			return false;
	}
	timed->attr = (u32)(attr - recording->attrs.items);
	timed->time = 0;
	if (attr->sample_type & PERF_SAMPLE_TIME)
		timed->time =
			word_at(recording, record, count_fields(attr->sample_type & BEFORE_TIME));
	return true;
}

static inline u64 word_if(struct cursor *cursor, u64 present)
{
	return present ? cursor_u64(cursor) : 0;
}

static inline void take_task(struct cursor *cursor, u64 type, struct event *event)
{
	if (!(type & PERF_SAMPLE_TID))
		return;
	event->pid = cursor_u32(cursor);
	event->tid = cursor_u32(cursor);
}

static inline void take_cpu(struct cursor *cursor, u64 type, struct event *event)
{
	if (!(type & PERF_SAMPLE_CPU))
		return;
	event->cpu = cursor_u32(cursor);
	cursor_u32(cursor);
}

u32 sample_decode_trailer(const struct recording *recording, const struct cursor *rest,
			  struct event *event)
{
	const struct attr *attr = recording->attrs.items;
	u64 type = attr->sample_type;
	size_t size = (1 + (type & PERF_SAMPLE_IDENTIFIER ? 0 : count_fields(type & AFTER_ID))) * 8;
	struct cursor cursor;

	if (!attr->sample_id_all)
		return 0;
	/* The records that perf makes up have the id 0, and the layout of the first attr. */
	if (type & (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_ID) && size <= cursor_left(rest))
		attr = recording_find_attr(recording, load_u64(rest->end - size, rest->swap))
			       ?: attr;
	type = attr->sample_type;
	size = count_fields(type & IN_TRAILER) * sizeof(u64);
	if (size > cursor_left(rest))
		return 0;
	cursor = cursor_of(rest->end - size, size, rest->swap);
	take_task(&cursor, type, event);
	event->time = word_if(&cursor, type & PERF_SAMPLE_TIME);
	word_if(&cursor, type & PERF_SAMPLE_ID);
	word_if(&cursor, type & PERF_SAMPLE_STREAM_ID);
	take_cpu(&cursor, type, event);
	return (u32)(attr - recording->attrs.items);
}

static void pass_counters(struct cursor *cursor, u64 format)
{
	u64 counters = format & PERF_FORMAT_GROUP ? cursor_u64(cursor) : 1;

	word_if(cursor, format & PERF_FORMAT_TOTAL_TIME_ENABLED);
	word_if(cursor, format & PERF_FORMAT_TOTAL_TIME_RUNNING);
	cursor_take(cursor, counters,
		    (1 + count_fields(format & (PERF_FORMAT_ID | PERF_FORMAT_LOST))) * sizeof(u64));
}

static inline void load_words(u64 *words, const u8 *data, size_t count, bool swap)
{
	memcpy(words, data, count * sizeof(u64));
	for (size_t i = 0; swap && i < count; i++)
		words[i] = __builtin_bswap64(words[i]);
}

int sample_take_chain(struct cursor *cursor, struct sample_buffers *buffers, const u64 **chain,
		      size_t *size)
{
	u64 count = cursor_u64(cursor);
	const u8 *data = cursor_take(cursor, count, sizeof(u64));

	if (!data)
		return 0;
	if (vec_reserve(&buffers->chain, count))
		return -ENOMEM;
	load_words(buffers->chain.items, data, count, cursor->swap);
	*chain = buffers->chain.items;
	*size = count;
	return 0;
}

/* The other byte order lays bit fields out from the other end of the word. */
static u64 mirror_branch_flags(u64 flags)
{
	static const u8 widths[] = { 1, 1, 1, 1, 16, 4, 2, 4, 3 };
	unsigned int low = 0;
	u64 mirrored = 0;

	for (size_t i = 0; i < ARRAY_SIZE(widths); low += widths[i++]) {
		unsigned int high = 64 - low - widths[i];
		u64 mask = (UINT64_C(1) << widths[i]) - 1;

		mirrored |= BYTE_ORDER == LITTLE_ENDIAN ? (flags >> high & mask) << low
							: (flags >> low & mask) << high;
	}
	return mirrored;
}

static int take_branches(struct cursor *cursor, const struct attr *attr,
			 struct sample_buffers *buffers, struct sample_detail *detail)
{
	u64 count = cursor_u64(cursor);
	const u8 *data;

	word_if(cursor, attr->branch_sample_type & PERF_SAMPLE_BRANCH_HW_INDEX);
	data = cursor_take(cursor, count, 3 * sizeof(u64));
	if (!data)
		return 0;
	if (vec_reserve(&buffers->branches, count))
		return -ENOMEM;
	for (size_t i = 0; i < count; i++, data += 3 * sizeof(u64)) {
		u64 flags = load_u64(data + 16, cursor->swap);

		buffers->branches.items[i] =
			(struct branch){ .from = load_u64(data, cursor->swap),
					 .to = load_u64(data + 8, cursor->swap),
					 .flags = cursor->swap ? mirror_branch_flags(flags)
							       : flags };
	}
	detail->branches = buffers->branches.items;
	detail->branch_count = (u32)count;
	if (attr->branch_sample_type & BRANCH_SAMPLE_COUNTERS)
		cursor_take(cursor, count, sizeof(u64));
	return 0;
}

static void take_user_registers(struct cursor *cursor, const struct attr *attr,
				struct sample_buffers *buffers, struct sample_detail *detail)
{
	size_t count = (size_t)__builtin_popcountll(attr->user_registers);
	u64 abi = cursor_u64(cursor);
	const u8 *data = abi ? cursor_take(cursor, count, sizeof(u64)) : NULL;

	if (!data)
		return;
	load_words(buffers->registers, data, count, cursor->swap);
	detail->register_abi = abi;
	detail->register_mask = attr->user_registers;
	detail->registers = buffers->registers;
}

/* The field is a buffer of a fixed size, followed by the number of bytes in it that were filled. */
static void take_user_stack(struct cursor *cursor, struct sample_detail *detail)
{
	u64 room = cursor_u64(cursor), filled;

	if (!room)
		return;
	detail->stack = cursor_take(cursor, room, 1);
	filled = cursor_u64(cursor);
	detail->stack_size = MIN_OF(room, filled);
}

/* The fields after the call chain. */
static int take_details(struct cursor *cursor, const struct attr *attr,
			struct sample_buffers *buffers, struct raw_sample *sample)
{
	struct sample_detail *detail = &sample->detail;
	u64 type = attr->sample_type, weight;

	if (type & PERF_SAMPLE_RAW)
		cursor_take(cursor, cursor_u32(cursor), 1);
	if (type & PERF_SAMPLE_BRANCH_STACK && take_branches(cursor, attr, buffers, detail))
		return -ENOMEM;
	if (type & PERF_SAMPLE_REGS_USER)
		take_user_registers(cursor, attr, buffers, detail);
	if (type & PERF_SAMPLE_STACK_USER)
		take_user_stack(cursor, detail);
	weight = word_if(cursor, type & PERF_SAMPLE_WEIGHT_TYPE);
	detail->cache_latency = type & PERF_SAMPLE_WEIGHT_STRUCT ? (u32)weight : 0;
	detail->total_latency = type & PERF_SAMPLE_WEIGHT_STRUCT ? (u16)(weight >> 32) : weight;
	detail->has_data_source = type & PERF_SAMPLE_DATA_SRC;
	detail->data_source = word_if(cursor, detail->has_data_source);
	word_if(cursor, type & PERF_SAMPLE_TRANSACTION);
	if (word_if(cursor, type & PERF_SAMPLE_REGS_INTR))
		cursor_take(cursor, (u64)__builtin_popcountll(attr->interrupt_registers),
			    sizeof(u64));
	word_if(cursor, type & PERF_SAMPLE_PHYS_ADDR);
	sample->event.sample.cgroup = word_if(cursor, type & PERF_SAMPLE_CGROUP);
	detail->data_page_size = word_if(cursor, type & PERF_SAMPLE_DATA_PAGE_SIZE);
	detail->code_page_size = word_if(cursor, type & PERF_SAMPLE_CODE_PAGE_SIZE);
	if (type & PERF_SAMPLE_AUX)
		cursor_take(cursor, cursor_u64(cursor), 1);
	return 0;
}

int sample_decode(const struct recording *recording, const struct timed_record *record,
		  struct sample_buffers *buffers, struct raw_sample *sample,
		  struct ktally_error *err)
{
	const struct attr *attr = &recording->attrs.items[record->attr];
	struct cursor cursor = record_cursor(recording, &record->record);
	struct event *event = &sample->event;
	u64 type = attr->sample_type;

	/* For memset() compilers emit "rep stos", which takes as long as all the decoding. */
	explicit_bzero(sample, sizeof(*sample));
	sample->misc = record->record.misc;
	event->sample.sampler = record->attr;
	word_if(&cursor, type & PERF_SAMPLE_IDENTIFIER);
	event->sample.ip = word_if(&cursor, type & PERF_SAMPLE_IP);
	take_task(&cursor, type, event);
	event->time = word_if(&cursor, type & PERF_SAMPLE_TIME);
	sample->detail.has_data_address = type & PERF_SAMPLE_ADDR;
	sample->detail.data_address = word_if(&cursor, type & PERF_SAMPLE_ADDR);
	word_if(&cursor, type & PERF_SAMPLE_ID);
	word_if(&cursor, type & PERF_SAMPLE_STREAM_ID);
	take_cpu(&cursor, type, event);
	event->sample.weight = word_if(&cursor, type & PERF_SAMPLE_PERIOD);
	if (type & PERF_SAMPLE_READ)
		pass_counters(&cursor, attr->read_format);
	if (type & PERF_SAMPLE_CALLCHAIN &&
	    sample_take_chain(&cursor, buffers, &sample->chain, &sample->chain_size))
		return error_no_memory(err);
	if (take_details(&cursor, attr, buffers, sample))
		return error_no_memory(err);
	if (cursor.overrun)
		return record_too_short(recording, &record->record, err);

	event->sample.fields = sample_fields_of(type);
	if (event->cpu == UINT32_MAX)
		event->sample.fields &= ~(u32)SAMPLE_HAS_CPU;
	if (!event->sample.cgroup)
		event->sample.fields &= ~(u32)SAMPLE_HAS_CGROUP;
	return 0;
}
