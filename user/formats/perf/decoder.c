#include "formats/perf/decoder.h"

/* The most samples that may wait for their user frames at one time. */
#define MAX_PROMISED 65536

/* A copy of a sample's record. Each thread has a linked list of them. */
struct held_sample {
	struct held_sample *next;
	struct timed_record record;
	u8 body[];
};

static void free_held(struct held_sample *held)
{
	while (held) {
		struct held_sample *next = held->next;

		free(held);
		held = next;
	}
}

void decoder_free(struct decoder *decoder)
{
	map_for_each(entry, &decoder->switched_out)
		free_held(entry->pointer);
	map_for_each(entry, &decoder->promised)
		free_held(entry->pointer);
	map_free(&decoder->switched_out);
	map_free(&decoder->promised);
	sample_buffers_free(&decoder->buffers);
	sample_buffers_free(&decoder->deferred_buffers);
}

static void take_mmap(const struct record *record, struct cursor *body, struct mmap_event *mmap)
{
	mmap->start = cursor_u64(body);
	mmap->size = cursor_u64(body);
	mmap->offset = cursor_u64(body);
	if (record->type == PERF_RECORD_MMAP2) {
		struct cursor file = cursor_slice(body, 4 + PERF_BUILD_ID_SIZE);

		if (record->misc & PERF_RECORD_MISC_MMAP_BUILD_ID && !body->overrun) {
			mmap->build_id.size = MIN_OF(file.at[0], PERF_BUILD_ID_SIZE);
			memcpy(mmap->build_id.bytes, file.at + 4, mmap->build_id.size);
		} else {
			mmap->major = cursor_u32(&file);
			mmap->minor = cursor_u32(&file);
			mmap->inode = cursor_u64(&file);
		}
		mmap->prot = cursor_u32(body);
		mmap->flags = cursor_u32(body);
	}
	mmap->path = cursor_string(body);
}

static void take_task(struct cursor *body, struct event *event)
{
	event->pid = cursor_u32(body);
	event->task.parent_pid = cursor_u32(body);
	event->tid = cursor_u32(body);
	event->task.parent_tid = cursor_u32(body);
	event->time = cursor_u64(body);
}

static void take_ksymbol(struct cursor *body, struct ksymbol_event *ksymbol)
{
	ksymbol->start = cursor_u64(body);
	ksymbol->size = cursor_u32(body);
	cursor_u16(body);
	ksymbol->removed = cursor_u16(body) & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER;
	ksymbol->name = cursor_string(body);
}

/* Reads a record's own fields. Returns whether they name the task. */
static bool take_fields(const struct recording *recording, const struct record *record,
			struct cursor *body, struct event *event)
{
	switch (record->type) {
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		event->type = EVENT_MMAP;
		event->pid = cursor_u32(body);
		event->tid = cursor_u32(body);
		take_mmap(record, body, &event->mmap);
		return true;
	case PERF_RECORD_COMM:
		event->type = EVENT_COMM;
		event->pid = cursor_u32(body);
		event->tid = cursor_u32(body);
		event->comm.name = cursor_string(body);
		return true;
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		event->type = record->type == PERF_RECORD_FORK ? EVENT_FORK : EVENT_EXIT;
		take_task(body, event);
		return true;
	case PERF_RECORD_LOST:
		event->type = EVENT_LOST;
		event->lost.sampler = recording_attr_index(recording, cursor_u64(body));
		event->lost.count = cursor_u64(body);
		return false;
	case PERF_RECORD_LOST_SAMPLES:
		event->type = EVENT_LOST;
		event->lost.count = cursor_u64(body);
		return false;
	case PERF_RECORD_CGROUP:
		event->type = EVENT_CGROUP;
		event->cgroup.id = cursor_u64(body);
		event->cgroup.path = cursor_string(body);
		return false;
	case PERF_RECORD_KSYMBOL:
		event->type = EVENT_KSYMBOL;
		take_ksymbol(body, &event->ksymbol);
		return false;
	case RECORD_CALLCHAIN_DEFERRED:
		cursor_u64(body);
		cursor_take(body, cursor_u64(body), sizeof(u64));
		return false;
	default:
		return false;
	}
}

/* Decodes any record other than a sample. */
static int decode(const struct recording *recording, const struct record *record,
		  struct event *event, struct ktally_error *err)
{
	struct cursor body = record_cursor(recording, record);
	struct event trailer = { 0 };
	bool names_task;
	u32 attr;

	*event = (struct event){ 0 };
	names_task = take_fields(recording, record, &body, event);
	if (body.overrun)
		return record_too_short(recording, record, err);
	attr = sample_decode_trailer(recording, &body, &trailer);
	if (record->type == PERF_RECORD_LOST_SAMPLES)
		event->lost.sampler = attr;
	if (!names_task) {
		event->pid = trailer.pid;
		event->tid = trailer.tid;
	}
	event->cpu = trailer.cpu;
	event->time = trailer.time ?: event->time;
	return 0;
}

static bool is_used(const struct recording *recording, const struct record *record)
{
	switch (record->type) {
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
	case PERF_RECORD_COMM:
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
	case PERF_RECORD_LOST:
	case PERF_RECORD_LOST_SAMPLES:
	case PERF_RECORD_CGROUP:
	case PERF_RECORD_KSYMBOL:
	case RECORD_CALLCHAIN_DEFERRED:
		return true;
	case PERF_RECORD_SWITCH:
	case PERF_RECORD_SWITCH_CPU_WIDE:
		return recording->traces_off_cpu && !(record->misc & PERF_RECORD_MISC_SWITCH_OUT);
	default:
		return false;
	}
}

int decoder_identify(struct decoder *decoder, struct timed_record *record, struct ktally_error *err)
{
	struct event event;
	int status;

	if (record->record.type == PERF_RECORD_SAMPLE) {
		if (sample_identify(decoder->recording, record))
			return 1;
		stream_drop_sample(decoder->stream);
		return 0;
	}
	if (!is_used(decoder->recording, &record->record))
		return 0;
	status = decode(decoder->recording, &record->record, &event, err);
	record->time = event.time;
	record->attr = 0;
	return status ?: 1;
}

/* Puts a copy of the record at the head of the thread's list. */
static int hold(struct map *lists, u32 tid, const struct timed_record *record,
		struct ktally_error *err)
{
	struct map_entry *entry = map_insert(lists, tid);
	struct held_sample *held = entry ? malloc(sizeof(*held) + record->record.size) : NULL;

	if (!held)
		return error_no_memory(err);
	held->next = entry->pointer;
	held->record = *record;
	held->record.record.body = memcpy(held->body, record->record.body, record->record.size);
	entry->pointer = held;
	return 0;
}

/* Removes the thread's list and returns it, oldest sample first. */
static struct held_sample *take_held(struct map *lists, u32 tid)
{
	struct held_sample *held = map_get(lists, tid), *reversed = NULL;

	map_remove(lists, tid);
	while (held) {
		struct held_sample *next = held->next;

		held->next = reversed;
		reversed = held;
		held = next;
	}
	return reversed;
}

/*
 * The thread runs again. Adds the time that it was away to the sample taken when it left the CPU.
 */
static int switch_in(struct decoder *decoder, u32 tid, u64 time, struct ktally_error *err)
{
	struct held_sample *held = take_held(&decoder->switched_out, tid);
	struct raw_sample sample;
	int status;

	if (!held)
		return 0;
	status = sample_decode(decoder->recording, &held->record, &decoder->deferred_buffers,
			       &sample, err);
	if (!status && time > sample.event.time) {
		sample.event.sample.weight = time - sample.event.time;
		sample.weight_only = true;
		status = stream_sample(decoder->stream, &sample, err);
	}
	free_held(held);
	return status;
}

static int track_switches(struct decoder *decoder, const struct timed_record *record,
			  struct raw_sample *sample, struct ktally_error *err)
{
	const struct recording *recording = decoder->recording;
	int status = switch_in(decoder, sample->event.tid, sample->event.time, err);

	if (status || !recording_weighs_switches(recording, &recording->attrs.items[record->attr]))
		return status;
	sample->event.sample.weight = 0;
	sample->exact_weight = true;
	return hold(&decoder->switched_out, sample->event.tid, record, err);
}

/*
 * Since Linux 6.19, a call chain may end in a cookie instead of user frames. Those frames follow in
 * a record of their own, when the thread returns to user space.
 */
static bool has_promise(const struct raw_sample *sample)
{
	return sample->chain_size >= 2 &&
	       sample->chain[sample->chain_size - 2] == CONTEXT_USER_DEFERRED;
}

/* Sends the thread's waiting samples. Those with this cookie get `frames`, which may be NULL. */
static int keep_promises(struct decoder *decoder, u32 tid, u64 cookie, const u64 *frames,
			 size_t depth, struct ktally_error *err)
{
	struct held_sample *list = take_held(&decoder->promised, tid);
	int status = 0;

	for (const struct held_sample *held = list; held && !status; held = held->next) {
		struct raw_sample sample;

		decoder->promised_count--;
		status = sample_decode(decoder->recording, &held->record, &decoder->buffers,
				       &sample, err);
		if (!status && has_promise(&sample) &&
		    sample.chain[sample.chain_size - 1] == cookie) {
			sample.deferred = frames;
			sample.deferred_size = depth;
		}
		status = status ?: stream_sample(decoder->stream, &sample, err);
	}
	free_held(list);
	return status;
}

static int deliver_deferred(struct decoder *decoder, const struct record *record, u32 tid,
			    struct ktally_error *err)
{
	struct cursor body = record_cursor(decoder->recording, record);
	u64 cookie = cursor_u64(&body);
	const u64 *frames = NULL;
	size_t depth = 0;

	if (sample_take_chain(&body, &decoder->deferred_buffers, &frames, &depth))
		return error_no_memory(err);
	return keep_promises(decoder, tid, cookie, frames, depth, err);
}

static int deliver_sample(struct decoder *decoder, const struct timed_record *record,
			  struct ktally_error *err)
{
	struct raw_sample sample;
	int status = sample_decode(decoder->recording, record, &decoder->buffers, &sample, err);

	if (status)
		return status;
	if (has_promise(&sample) && decoder->promised_count < MAX_PROMISED) {
		decoder->promised_count++;
		return hold(&decoder->promised, sample.event.tid, record, err);
	}
	if (decoder->recording->traces_off_cpu)
		status = track_switches(decoder, record, &sample, err);
	return status ?: stream_sample(decoder->stream, &sample, err);
}

int decoder_deliver(struct decoder *decoder, const struct timed_record *timed,
		    struct ktally_error *err)
{
	const struct record *record = &timed->record;
	struct event event;
	int status;

	if (record->type == PERF_RECORD_SAMPLE)
		return deliver_sample(decoder, timed, err);
	status = decode(decoder->recording, record, &event, err);
	if (status)
		return status;
	if (record->type == RECORD_CALLCHAIN_DEFERRED)
		return deliver_deferred(decoder, record, event.tid, err);
	if (record->type == PERF_RECORD_SWITCH || record->type == PERF_RECORD_SWITCH_CPU_WIDE)
		return switch_in(decoder, event.tid, event.time, err);
	if (event.type == EVENT_EXIT) {
		free_held(take_held(&decoder->switched_out, event.tid));
		status = keep_promises(decoder, event.tid, 0, NULL, 0, err);
	}
	if (event.type == EVENT_LOST && !event.time)
		event.time = timed->time;
	return status ?: stream_event(decoder->stream, &event, record->type, record->misc, err);
}

static int compare_tids(const void *a, const void *b)
{
	return COMPARE(*(const u32 *)a, *(const u32 *)b);
}

int decoder_finish(struct decoder *decoder, struct ktally_error *err)
{
	VEC(u32) tids = { 0 };
	int status = 0;

	map_for_each(entry, &decoder->promised) {
		if (vec_push(&tids, (u32)entry->key))
			status = error_no_memory(err);
	}
	vec_sort(&tids, compare_tids);
	vec_for_each(tid, &tids)
		status = status ?: keep_promises(decoder, *tid, 0, NULL, 0, err);
	vec_free(&tids);
	return status;
}
