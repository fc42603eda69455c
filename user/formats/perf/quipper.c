#include "formats/perf/quipper.h"

#include <inttypes.h>
#include <quipper.pb-c.h>
#include <stdio.h>

#include "base/text.h"
#include "base/wire.h"
#include "formats/perf/stream.h"

#define HASH_NAME_SIZE 17
#define FIELD_RECORDS 2 /* of Recording */

/*
 * The message is never unpacked whole. One pass reads the fields that describe the recording, and a
 * second reads its records.
 */
struct quipper {
	struct recording *recording;
	struct input *input;
	struct stream *stream;
	VEC(const char *) names;
	VEC(struct branch) branches;
	bool cut;
	u64 offset; /* where the current field starts */
};

static const char *name_or_hash(const char *name, bool has_hash, u64 hash,
				char buffer[HASH_NAME_SIZE])
{
	if ((name && *name) || !has_hash)
		return name ?: "";
	snprintf(buffer, HASH_NAME_SIZE, "%" PRIx64, hash);
	return buffer;
}

static int add_attr(struct quipper *quipper, const Quipper__FileAttr *entry,
		    struct ktally_error *err)
{
	struct recording *recording = quipper->recording;
	const Quipper__Attr *given = entry->attr;
	struct attr attr = { 0 };
	int status;

	if (given)
		attr = (struct attr){ .type = given->type,
				      .config = given->config,
				      .period = given->period ?: given->frequency,
				      .sample_type = given->sample_type,
				      .branch_sample_type = given->branch_sample_type,
				      .by_frequency = given->by_frequency,
				      .sample_id_all = given->sample_id_all,
				      .comm_exec = given->comm_exec };
	status = recording_add_attr(recording, &attr, quipper->offset, err);
	for (size_t i = 0; i < entry->n_ids && !status; i++)
		status =
			recording_add_id(recording, entry->ids[i], recording->attrs.count - 1, err);
	return status;
}

static int add_build_id(struct recording *recording, const Quipper__BuildId *entry,
			struct ktally_error *err)
{
	u8 bytes[PERF_BUILD_ID_SIZE] = { 0 };
	char hash[HASH_NAME_SIZE];

	if (!entry->id.len)
		return 0;
	memcpy(bytes, entry->id.data, MIN_OF(entry->id.len, sizeof(bytes)));
	return recording_list_build_id(
		recording, name_or_hash(entry->path, entry->has_path_hash, entry->path_hash, hash),
		bytes, entry->size, entry->misc, err);
}

static int keep_text(struct recording *recording, const char **field, const char *text,
		     struct ktally_error *err)
{
	return text && *text ? recording_keep(recording, field, text, strlen(text), err) : 0;
}

static int add_name(struct quipper *quipper, const char *text, struct ktally_error *err)
{
	const char *name = NULL;
	int status = keep_text(quipper->recording, &name, text, err);

	return status ?: vec_push(&quipper->names, name) ? error_no_memory(err) : 0;
}

static const char *text_of(const Quipper__Text *text)
{
	return text ? text->text : NULL;
}

/* `part` holds a single field. */
static int take_description(struct quipper *quipper, const Quipper__Recording *part,
			    struct ktally_error *err)
{
	struct recording *recording = quipper->recording;
	const Quipper__Strings *strings = part->strings;

	if (part->n_attrs)
		return add_attr(quipper, part->attrs[0], err);
	if (part->n_build_ids)
		return add_build_id(recording, part->build_ids[0], err);
	if (part->n_names)
		return add_name(quipper, part->names[0]->name, err);
	if (!strings)
		return 0;
	return keep_text(recording, &recording->version, text_of(strings->version), err) ?:
	       keep_text(recording, &recording->machine, text_of(strings->machine), err) ?:
	       keep_text(recording, &recording->command, text_of(strings->command), err);
}

static int take_sample(struct quipper *quipper, const Quipper__Sample *given, u32 misc,
		       struct ktally_error *err)
{
	const struct attr *attr = recording_find_attr(quipper->recording, given->id);
	struct raw_sample sample = {
		.event = { .pid = given->pid,
			   .tid = given->tid,
			   .cpu = given->cpu,
			   .time = given->time,
			   .sample = { .ip = given->ip,
				       .weight = given->period,
				       .cgroup = given->cgroup } },
		.detail = { .has_data_address = given->has_data_address,
			    .data_address = given->data_address,
			    .has_data_source = given->has_data_source,
			    .data_source = given->data_source,
			    .code_page_size = given->code_page_size,
			    .data_page_size = given->data_page_size,
			    .cache_latency = given->weights ? given->weights->first : 0,
			    .total_latency =
				    given->weights ? given->weights->second : given->weight },
		.chain = given->chain,
		.chain_size = given->n_chain,
		.misc = (u16)misc,
	};

	if (!attr) {
		stream_drop_sample(quipper->stream);
		return 0;
	}
	sample.event.sample.sampler = (u32)(attr - quipper->recording->attrs.items);
	sample.event.sample.fields =
		(given->has_pid ? SAMPLE_HAS_TASK : 0) | (given->has_time ? SAMPLE_HAS_TIME : 0) |
		(given->has_cpu ? SAMPLE_HAS_CPU : 0) | (given->cgroup ? SAMPLE_HAS_CGROUP : 0);
	if (vec_reserve(&quipper->branches, given->n_branches))
		return error_no_memory(err);
	for (size_t i = 0; i < given->n_branches; i++)
		quipper->branches.items[i] = (struct branch){ .from = given->branches[i]->from,
							      .to = given->branches[i]->to };
	sample.detail.branches = quipper->branches.items;
	sample.detail.branch_count = (u32)given->n_branches;
	return stream_sample(quipper->stream, &sample, err);
}

static struct event event_of(enum event_type type, const Quipper__Trailer *trailer)
{
	if (!trailer)
		return (struct event){ .type = type };
	return (struct event){ .type = type,
			       .pid = trailer->pid,
			       .tid = trailer->tid,
			       .cpu = trailer->cpu,
			       .time = trailer->time };
}

/* quipper pads a short id with zeroes. */
static void take_build_id(const char *hex, struct build_id *id)
{
	id->size = (u8)text_from_hex(hex, id->bytes, sizeof(id->bytes));
	while (id->size >= 4 && !memcmp(id->bytes + id->size - 4, "\0\0\0", 4))
		id->size -= 4;
}

static int take_mmap(struct quipper *quipper, const Quipper__Mmap *given, u32 misc,
		     struct ktally_error *err)
{
	struct event event = event_of(EVENT_MMAP, given->trailer);
	char hash[HASH_NAME_SIZE];

	event.pid = given->pid;
	event.tid = given->tid;
	event.mmap = (struct mmap_event){
		.start = given->start,
		.size = given->size,
		.offset = given->offset,
		.path = name_or_hash(given->path, given->has_path_hash, given->path_hash, hash),
		.major = given->major,
		.minor = given->minor,
		.inode = given->inode,
		.prot = given->prot,
		.flags = given->flags,
	};
	if (given->build_id)
		take_build_id(given->build_id, &event.mmap.build_id);
	return stream_event(quipper->stream, &event,
			    given->has_prot ? PERF_RECORD_MMAP2 : PERF_RECORD_MMAP, misc, err);
}

static int take_comm(struct quipper *quipper, const Quipper__Comm *given, u32 misc,
		     struct ktally_error *err)
{
	struct event event = event_of(EVENT_COMM, given->trailer);
	char hash[HASH_NAME_SIZE];

	event.pid = given->pid;
	event.tid = given->tid;
	event.comm = (struct comm_event){ .name = name_or_hash(given->name, given->has_name_hash,
							       given->name_hash, hash) };
	return stream_event(quipper->stream, &event, PERF_RECORD_COMM, misc, err);
}

static int take_task(struct quipper *quipper, const Quipper__Task *given, u32 type, u32 misc,
		     struct ktally_error *err)
{
	struct event event =
		event_of(type == PERF_RECORD_FORK ? EVENT_FORK : EVENT_EXIT, given->trailer);

	event.pid = given->pid;
	event.tid = given->tid;
	event.time = event.time ?: given->time;
	event.task = (struct task_event){ given->parent_pid, given->parent_tid };
	return stream_event(quipper->stream, &event, type, misc, err);
}

static int take_lost(struct quipper *quipper, const Quipper__Record *record, u32 misc,
		     struct ktally_error *err)
{
	const Quipper__Lost *lost = record->lost;
	const Quipper__Trailer *trailer = lost ? lost->trailer : record->lost_samples->trailer;
	struct event event = event_of(EVENT_LOST, trailer);
	u64 id = lost ? lost->id : trailer ? trailer->id : 0;

	event.lost =
		(struct lost_event){ .sampler = recording_attr_index(quipper->recording, id),
				     .count = lost ? lost->count : record->lost_samples->count };
	return stream_event(quipper->stream, &event,
			    lost ? PERF_RECORD_LOST : PERF_RECORD_LOST_SAMPLES, misc, err);
}

static int take_cgroup(struct quipper *quipper, const Quipper__Cgroup *given,
		       struct ktally_error *err)
{
	struct event event = event_of(EVENT_CGROUP, given->trailer);

	event.cgroup = (struct cgroup_event){ .id = given->id, .path = given->path ?: "" };
	return stream_event(quipper->stream, &event, PERF_RECORD_CGROUP, 0, err);
}

static int take_record(struct quipper *quipper, const Quipper__Record *record,
		       struct ktally_error *err)
{
	u32 misc = record->header ? record->header->misc : 0;

	if (record->sample)
		return take_sample(quipper, record->sample, misc, err);
	if (record->mmap)
		return take_mmap(quipper, record->mmap, misc, err);
	if (record->comm)
		return take_comm(quipper, record->comm, misc, err);
	if (record->fork)
		return take_task(quipper, record->fork, PERF_RECORD_FORK, misc, err);
	if (record->exit)
		return take_task(quipper, record->exit, PERF_RECORD_EXIT, misc, err);
	if (record->cgroup)
		return take_cgroup(quipper, record->cgroup, err);
	return record->lost || record->lost_samples ? take_lost(quipper, record, misc, err) : 0;
}

static int malformed(const struct quipper *quipper, struct ktally_error *err)
{
	return recording_damaged(quipper->recording, quipper->offset, err,
				 "a field of the PerfDataProto is malformed");
}

static int take_field(struct quipper *quipper, size_t size, struct ktally_error *err)
{
	Quipper__Recording *part;
	const u8 *data;
	ssize_t got = input_read(quipper->input, size, &data, err);
	int status;

	if (got < 0)
		return (int)got;
	part = quipper__recording__unpack(NULL, (size_t)got, data);
	if (!part)
		return malformed(quipper, err);
	status = part->n_records ? take_record(quipper, part->records[0], err)
				 : take_description(quipper, part, err);
	quipper__recording__free_unpacked(part, NULL);
	return status;
}

static int read_fields(struct quipper *quipper, bool records, struct ktally_error *err)
{
	struct input *input = quipper->input;
	int status = input_seek(input, 0, err);

	while (!status) {
		struct wire_field field;
		const u8 *data;
		ssize_t got = input_peek(input, WIRE_HEADER_MAX, &data, err);
		u64 size;

		if (got <= 0)
			return (int)got;
		quipper->offset = input_offset(input);
		status = wire_peek_field(data, (size_t)got, &field);
		if (status == -EBADMSG)
			return malformed(quipper, err);
		if (status ||
		    field.body_size > input_size(input) - quipper->offset - field.header_size) {
			quipper->cut = true;
			return 0;
		}
		size = field.header_size + field.body_size;
		if ((field.number == FIELD_RECORDS) == records)
			status = take_field(quipper, size, err);
		else
			status = input_seek(input, quipper->offset + size, err);
	}
	return status;
}

static int read_descriptions(struct quipper *quipper, struct ktally_error *err)
{
	struct recording *recording = quipper->recording;
	int status = input_make_seekable(quipper->input, err);

	input_pause_progress(quipper->input, true);
	status = status ?: read_fields(quipper, false, err);
	input_pause_progress(quipper->input, false);
	if (!status && !recording->attrs.count)
		return recording_damaged(recording, input_size(quipper->input), err,
					 "it ends before any event is described");
	for (size_t i = 0;
	     quipper->names.count == recording->attrs.count && i < quipper->names.count; i++)
		recording->attrs.items[i].name = quipper->names.items[i];
	return status;
}

int quipper_read(struct recording *recording, struct input *input, const struct event_sink *sink,
		 struct ktally_error *err)
{
	struct quipper quipper = { .recording = recording,
				   .input = input,
				   .stream = stream_new(recording, sink, true) };
	int status = quipper.stream ? read_descriptions(&quipper, err) : error_no_memory(err);

	status = status ?: read_fields(&quipper, true, err);
	if (!status && (quipper.cut || input_was_cut(input)))
		recording_warn_cut(recording, quipper.cut ? quipper.offset : input_size(input));
	status = status ?: stream_end(quipper.stream, err);
	stream_free(quipper.stream);
	vec_free(&quipper.names);
	vec_free(&quipper.branches);
	return status;
}
