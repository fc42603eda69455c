#include "formats/perf/writer.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/mman.h>

#include "base/intern.h"
#include "formats/perf/describe.h"
#include "profile/profile.h"
#include "profile/sample_detail.h"

/* What fits a record, whose size has 16 bits. */
#define MAX_FRAMES 8000
/* perf holds two rounds in memory. */
#define ROUND_SIZE ((u64)1 << 20)

struct perf_writer {
	FILE *out;
	struct perf_writer_options options;
	bool pipe;
	u64 sample_type;

	struct description description;
	struct perf_event_attr *attrs;
	struct perf_file_header header;
	u64 written;

	struct bytes record;
	struct bytes build_ids;
	struct intern listed; /* the same records, to find repeats */

	u64 round_start;
	u64 newest, round_newest; /* the greatest time so far, and as of the last round */
	u64 floor;		  /* perf has passed this time, and warns of anything older */

	bool kernel_mapped, kernel_sampled, truncation_named;
};

static void write_bytes(struct perf_writer *writer, const void *data, size_t size)
{
	if (size)
		fwrite(data, 1, size, writer->out);
	writer->written += size;
}

static struct bytes *record_begin(struct perf_writer *writer, u32 type, u32 misc)
{
	struct perf_event_header header = { .type = type, .misc = (u16)misc };

	writer->record.data.count = 0;
	bytes_put(&writer->record, &header, sizeof(header));
	return &writer->record;
}

/* Fills in the size. Returns whether there is a record to write. */
static bool record_seal(struct perf_writer *writer)
{
	struct bytes *record = &writer->record;
	u16 size = (u16)record->data.count;

	if (record->failed || size != record->data.count)
		return false;
	memcpy(record->data.items + offsetof(struct perf_event_header, size), &size, sizeof(size));
	return true;
}

static void record_end(struct perf_writer *writer)
{
	if (record_seal(writer))
		write_bytes(writer, writer->record.data.items, writer->record.data.count);
}

static void put_task_and_time(struct perf_writer *writer, const struct event *event, bool has_cpu)
{
	struct bytes *record = &writer->record;

	if (writer->sample_type & PERF_SAMPLE_TID) {
		bytes_u32(record, event->pid);
		bytes_u32(record, event->tid);
	}
	if (writer->sample_type & PERF_SAMPLE_TIME)
		bytes_u64(record, event->time ? MAX_OF(event->time, writer->floor) : 0);
	if (writer->sample_type & PERF_SAMPLE_CPU) {
		bytes_u32(record, has_cpu ? event->cpu : UINT32_MAX);
		bytes_u32(record, 0);
	}
}

/* Ends a record of the kernel's kind, other than a sample. */
static void record_end_with_id(struct perf_writer *writer, const struct event *event, u32 sampler)
{
	put_task_and_time(writer, event, true);
	bytes_u64(&writer->record, sampler_id(sampler));
	record_end(writer);
}

static void put_build_id(struct bytes *record, const struct build_id *id)
{
	size_t size = MIN_OF(id->size, PERF_BUILD_ID_SIZE);

	bytes_put(record, id->bytes, size);
	bytes_put(record, NULL, PERF_BUILD_ID_SIZE - size);
}

static void put_build_id_size(struct bytes *record, const struct build_id *id)
{
	const u8 field[4] = { MIN_OF(id->size, PERF_BUILD_ID_SIZE) };

	bytes_put(record, field, sizeof(field));
}

static void list_build_id(struct perf_writer *writer, const struct mmap_event *mmap, u32 mode)
{
	struct bytes *record = record_begin(writer, RECORD_BUILD_ID, mode | MISC_BUILD_ID_HAS_SIZE);
	bool image = !strncmp(mmap->path, PERF_KERNEL_NAME, strlen(PERF_KERNEL_NAME));
	int added;
	u32 id;

	bytes_u32(record, KERNEL_PID); /* here it means the host, rather than a guest */
	put_build_id(record, &mmap->build_id);
	put_build_id_size(record, &mmap->build_id);
	bytes_text(record, image ? PERF_KERNEL_NAME : mmap->path, PATH_MAX - 1);
	bytes_u32(record, 0);
	if (!record_seal(writer))
		return;
	added = intern_add(&writer->listed, record->data.items, record->data.count, &id);
	if (added < 0)
		record->failed = true;
	else if (added && writer->pipe)
		record_end(writer);
	else if (added)
		bytes_put(&writer->build_ids, record->data.items, record->data.count);
}

static void write_mmap(struct perf_writer *writer, const struct event *event)
{
	const struct mmap_event *mmap = &event->mmap;
	bool kernel = event->pid == KERNEL_PID;
	u32 misc = kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER;
	u32 prot = mmap->prot ?: PROT_READ | PROT_EXEC;
	struct bytes *record;

	writer->kernel_mapped |= kernel;
	if (mmap->build_id.size) {
		list_build_id(writer, mmap, misc);
		misc |= PERF_RECORD_MISC_MMAP_BUILD_ID;
	}
	if (!(prot & PROT_EXEC))
		misc |= PERF_RECORD_MISC_MMAP_DATA;
	record = record_begin(writer, PERF_RECORD_MMAP2, misc);
	bytes_u32(record, event->pid);
	bytes_u32(record, kernel ? 0 : event->tid);
	bytes_u64(record, mmap->start);
	bytes_u64(record, mmap->size);
	bytes_u64(record, mmap->offset);
	if (mmap->build_id.size) {
		put_build_id_size(record, &mmap->build_id);
		put_build_id(record, &mmap->build_id);
	} else {
		bytes_u32(record, mmap->major);
		bytes_u32(record, mmap->minor);
		bytes_u64(record, mmap->inode);
		bytes_u64(record, 0);
	}
	bytes_u32(record, prot);
	bytes_u32(record, mmap->flags ?: MAP_PRIVATE);
	bytes_text(record, mmap->path, PATH_MAX - 1);
	record_end_with_id(writer, event, 0);
}

static void write_comm(struct perf_writer *writer, const struct event *event)
{
	bool exec = event->comm.exec && !event->comm.keeps_mappings;
	struct bytes *record =
		record_begin(writer, PERF_RECORD_COMM, exec ? PERF_RECORD_MISC_COMM_EXEC : 0);

	bytes_u32(record, event->pid);
	bytes_u32(record, event->tid);
	bytes_text(record, event->comm.name, NAME_MAX);
	record_end_with_id(writer, event, 0);
}

static void write_task(struct perf_writer *writer, const struct event *event, u32 type)
{
	struct bytes *record = record_begin(writer, type, 0);

	bytes_u32(record, event->pid);
	bytes_u32(record, event->task.parent_pid);
	bytes_u32(record, event->tid);
	bytes_u32(record, event->task.parent_tid);
	bytes_u64(record, event->time);
	record_end_with_id(writer, event, 0);
}

/* As perf does since 6.1, tell each loss both ways. Readers count one kind or the other. */
static void write_lost(struct perf_writer *writer, const struct event *event)
{
	struct bytes *record = record_begin(writer, PERF_RECORD_LOST, 0);

	bytes_u64(record, sampler_id(event->lost.sampler));
	bytes_u64(record, event->lost.count);
	record_end_with_id(writer, event, event->lost.sampler);

	record = record_begin(writer, PERF_RECORD_LOST_SAMPLES, 0);
	bytes_u64(record, event->lost.count);
	record_end_with_id(writer, event, event->lost.sampler);
}

static void write_cgroup(struct perf_writer *writer, const struct event *event)
{
	struct bytes *record = record_begin(writer, PERF_RECORD_CGROUP, 0);

	bytes_u64(record, event->cgroup.id);
	bytes_text(record, event->cgroup.path, PATH_MAX - 1);
	record_end_with_id(writer, event, 0);
}

static void write_ksymbol(struct perf_writer *writer, const struct event *event,
			  const struct ksymbol_event *ksymbol)
{
	struct bytes *record = record_begin(writer, PERF_RECORD_KSYMBOL, 0);

	bytes_u64(record, ksymbol->start);
	bytes_u32(record, ksymbol->size);
	bytes_u16(record, PERF_RECORD_KSYMBOL_TYPE_BPF);
	bytes_u16(record, ksymbol->removed ? PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER : 0);
	bytes_text(record, ksymbol->name, NAME_MAX);
	record_end_with_id(writer, event, 0);
}

static void put_frames(struct bytes *record, u64 context, const u64 *frames, u32 depth, u64 shift)
{
	if (!depth)
		return;
	bytes_u64(record, context);
	bytes_u64(record, frames[0]);
	for (u32 i = 1; i < depth; i++)
		bytes_u64(record, frames[i] + shift);
}

static void put_callchain(struct bytes *record, const struct sample_event *sample)
{
	/* Readers of this file will move return addresses back, so undo what was done before. */
	u64 shift = sample->detail && sample->detail->returns_adjusted;

	bytes_u64(record, sample->kernel_depth + !!sample->kernel_depth + sample->user_depth +
				  !!sample->user_depth + (sample->truncated ? 2 : 0));
	put_frames(record, PERF_CONTEXT_KERNEL, sample->kernel, sample->kernel_depth, shift);
	put_frames(record, PERF_CONTEXT_USER, sample->user, sample->user_depth, shift);
	if (sample->truncated) {
		bytes_u64(record, PERF_CONTEXT_KERNEL);
		bytes_u64(record, TRUNCATED_ADDRESS);
	}
}

/* Makes the stack fit a record, and begin with the sampled address as perf expects. */
static void fit_stack(struct sample_event *sample)
{
	if ((u64)sample->kernel_depth + sample->user_depth > MAX_FRAMES) {
		sample->kernel_depth = MIN_OF(sample->kernel_depth, MAX_FRAMES);
		sample->user_depth = MAX_FRAMES - sample->kernel_depth;
		sample->truncated = true;
	}
	if (sample->kernel_depth) {
		sample->ip = sample->kernel[0];
		sample->mode = MODE_KERNEL;
	} else if (sample->user_depth) {
		sample->ip = sample->user[0];
		sample->mode = MODE_USER;
	} else if (sample->mode == MODE_KERNEL) {
		sample->kernel = &sample->ip;
		sample->kernel_depth = 1;
	} else if (sample->mode == MODE_USER) {
		sample->user = &sample->ip;
		sample->user_depth = 1;
	}
}

static void name_truncation(struct perf_writer *writer, const struct event *event,
			    const struct sample_event *sample)
{
	static const struct ksymbol_event marker = { .start = TRUNCATED_START,
						     .size = TRUNCATED_SIZE,
						     .name = TRUNCATED_NAME };

	if (sample->truncated && !writer->truncation_named) {
		write_ksymbol(writer, event, &marker);
		writer->truncation_named = true;
	}
	/* At its first kernel address perf may load /proc/kcore, and forget the name. */
	if (sample->kernel_depth && !writer->kernel_sampled) {
		writer->kernel_sampled = true;
		writer->truncation_named = false;
	}
}

static void write_sample(struct perf_writer *writer, const struct event *event)
{
	struct sample_event sample = event->sample;
	u64 records = MAX_OF(sample.count, 1);
	u32 misc;

	fit_stack(&sample);
	name_truncation(writer, event, &sample);
	misc = sample.mode | (sample.count ? 0 : MISC_WEIGHT_ONLY);
	for (u64 i = 0; i < records; i++) {
		struct bytes *record = record_begin(writer, PERF_RECORD_SAMPLE, misc);

		bytes_u64(record, sampler_id(sample.sampler));
		bytes_u64(record, sample.ip);
		put_task_and_time(writer, event, sample.fields & SAMPLE_HAS_CPU);
		bytes_u64(record, sample.weight / records + (i < sample.weight % records));
		put_callchain(record, &sample);
		if (writer->sample_type & PERF_SAMPLE_CGROUP)
			bytes_u64(record, sample.fields & SAMPLE_HAS_CGROUP ? sample.cgroup : 0);
		record_end(writer);
	}
	if (!writer->description.first_time || event->time < writer->description.first_time)
		writer->description.first_time = event->time;
	writer->description.last_time = MAX_OF(writer->description.last_time, event->time);
}

static void finish_round(struct perf_writer *writer)
{
	record_begin(writer, RECORD_FINISHED_ROUND, 0);
	record_end(writer);
	writer->round_start = writer->written;
	writer->floor = writer->round_newest;
	writer->round_newest = writer->newest;
}

static int writer_status(const struct perf_writer *writer, struct ktally_error *err)
{
	return writer->record.failed || writer->build_ids.failed ? error_no_memory(err) : 0;
}

static int writer_event(void *context, const struct event *event, struct ktally_error *err)
{
	struct perf_writer *writer = context;

	switch (event->type) {
	case EVENT_MMAP:
		write_mmap(writer, event);
		break;
	case EVENT_COMM:
		write_comm(writer, event);
		break;
	case EVENT_FORK:
		write_task(writer, event, PERF_RECORD_FORK);
		break;
	case EVENT_EXIT:
		write_task(writer, event, PERF_RECORD_EXIT);
		break;
	case EVENT_SAMPLE:
		write_sample(writer, event);
		break;
	case EVENT_LOST:
		write_lost(writer, event);
		break;
	case EVENT_CGROUP:
		write_cgroup(writer, event);
		break;
	case EVENT_KSYMBOL:
		write_ksymbol(writer, event, &event->ksymbol);
		break;
	default:
		return 0;
	}
	writer->newest = MAX_OF(writer->newest, event->time);
	if (writer->written - writer->round_start >= ROUND_SIZE)
		finish_round(writer);
	return writer_status(writer, err);
}

static struct perf_event_attr attr_of(const struct perf_writer *writer, size_t index)
{
	const struct stream_info *info = writer->description.info;
	const struct sampler *sampler = &info->samplers[index];
	bool first = index == 0;
	struct perf_event_attr attr = {
		.type = sampler->type,
		.size = sizeof(attr),
		.config = sampler->config,
		.sample_period = sampler->frequency ?: sampler->period,
		.freq = sampler->frequency != 0,
		.sample_type = writer->sample_type,
		.sample_id_all = 1,
		.exclude_guest = 1,
		.mmap = first,
		.mmap2 = first,
		.build_id = first,
		.comm = first,
		.comm_exec = first,
		.task = first,
		.ksymbol = first,
		.cgroup = first,
		.use_clockid = info->clock >= 0,
		.clockid = MAX_OF(info->clock, 0),
		.sample_max_stack = MAX_FRAMES,
		.sig_data = KTALLY_SIGNATURE,
	};

	/*
	 * perf refuses a tracepoint without its format and its raw fields, and our samples are only
	 * stacks. Such a sampler keeps its name and becomes a software event.
	 */
	if (sampler->unit == WEIGHT_OFF_CPU_NS || sampler->type == PERF_TYPE_TRACEPOINT) {
		attr.type = PERF_TYPE_SOFTWARE;
		attr.config = sampler->unit == WEIGHT_OFF_CPU_NS ? PERF_COUNT_SW_CONTEXT_SWITCHES
								 : PERF_COUNT_SW_BPF_OUTPUT;
	}
	return attr;
}

/* All that precedes the records. It is written again at the end, when the sizes are known. */
static void write_file_start(struct perf_writer *writer)
{
	size_t count = writer->description.info->sampler_count;
	struct perf_file_header *header = &writer->header;

	header->magic = PERF_MAGIC;
	header->size = sizeof(*header);
	header->attr_size = sizeof(*writer->attrs) + sizeof(struct perf_section);
	header->attrs.offset = sizeof(*header) + count * sizeof(u64);
	header->attrs.size = count * header->attr_size;
	header->data.offset = header->attrs.offset + header->attrs.size;
	write_bytes(writer, header, sizeof(*header));
	for (size_t i = 0; i < count; i++)
		write_bytes(writer, &(u64){ sampler_id(i) }, sizeof(u64));
	for (size_t i = 0; i < count; i++) {
		struct perf_section ids = { sizeof(*header) + i * sizeof(u64), sizeof(u64) };

		write_bytes(writer, &writer->attrs[i], sizeof(*writer->attrs));
		write_bytes(writer, &ids, sizeof(ids));
	}
}

static void write_pipe_start(struct perf_writer *writer)
{
	const struct stream_info *info = writer->description.info;
	const u64 header[] = { PERF_MAGIC, PERF_PIPE_HEADER_SIZE };
	struct bytes *record;

	write_bytes(writer, header, sizeof(header));
	for (size_t i = 0; i < info->sampler_count; i++) {
		record = record_begin(writer, RECORD_ATTR, 0);
		bytes_put(record, &writer->attrs[i], sizeof(*writer->attrs));
		bytes_u64(record, sampler_id(i));
		record_end(writer);
	}
	for (u32 feature = 1; feature <= FEATURE_LAST_OF_PERF; feature++) {
		size_t empty;

		record = record_begin(writer, RECORD_FEATURE, 0);
		bytes_u64(record, feature);
		empty = record->data.count;
		describe_feature(&writer->description, feature, record);
		if (record->data.count == empty)
			continue;
		bytes_put(record, NULL, -record->data.count % 8);
		record_end(writer);
	}
	/* The description of many events does not fit one record, but these do. */
	for (size_t i = 0; i < info->sampler_count; i++) {
		record = record_begin(writer, RECORD_EVENT_UPDATE, 0);
		bytes_u64(record, EVENT_UPDATE_NAME);
		bytes_u64(record, sampler_id(i));
		bytes_text(record, info->samplers[i].name, PATH_MAX);
		record_end(writer);
	}
}

static bool can_rewrite_start(FILE *out)
{
	int fd = fileno(out);

	return ftello(out) == 0 && (fd < 0 || !(fcntl(fd, F_GETFL) & O_APPEND));
}

static u64 sample_type_of(const struct stream_info *info)
{
	u32 fields = ~info->absent_fields;

	return PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_PERIOD |
	       PERF_SAMPLE_CALLCHAIN | (fields & SAMPLE_HAS_TASK ? PERF_SAMPLE_TID : 0) |
	       (fields & SAMPLE_HAS_TIME ? PERF_SAMPLE_TIME : 0) |
	       (fields & SAMPLE_HAS_CPU ? PERF_SAMPLE_CPU : 0) |
	       (fields & SAMPLE_HAS_CGROUP ? PERF_SAMPLE_CGROUP : 0);
}

static int writer_begin(void *context, const struct stream_info *info, struct ktally_error *err)
{
	struct perf_writer *writer = context;

	if (!info->sampler_count)
		return error_set(
			err, -EINVAL,
			"perf.data holds samples, and nothing is sampled: choose another format");
	writer->attrs = calloc(info->sampler_count, sizeof(*writer->attrs));
	if (!writer->attrs)
		return error_no_memory(err);
	writer->description = (struct description){ .info = info,
						    .command = writer->options.command,
						    .attrs = writer->attrs,
						    .build_ids = &writer->build_ids };
	writer->sample_type = sample_type_of(info);
	for (size_t i = 0; i < info->sampler_count; i++)
		writer->attrs[i] = attr_of(writer, i);
	writer->pipe = !can_rewrite_start(writer->out);
	if (writer->pipe)
		write_pipe_start(writer);
	else
		write_file_start(writer);
	return writer_status(writer, err);
}

/* A table of sections, then their contents. */
static void write_features(struct perf_writer *writer)
{
	struct perf_section sections[FEATURE_LAST_OF_PERF];
	struct bytes *contents = &writer->record;
	size_t count = 0;

	contents->data.count = 0;
	for (u32 feature = 1; feature <= FEATURE_LAST_OF_PERF; feature++) {
		size_t start = contents->data.count;

		describe_feature(&writer->description, feature, contents);
		if (contents->data.count == start)
			continue;
		sections[count++] = (struct perf_section){ start, contents->data.count - start };
		writer->header.features[0] |= UINT64_C(1) << feature;
	}
	for (size_t i = 0; i < count; i++)
		sections[i].offset += writer->written + count * sizeof(*sections);
	write_bytes(writer, sections, count * sizeof(*sections));
	write_bytes(writer, contents->data.items, contents->data.count);
}

static int writer_end(void *context, u64 time UNUSED, struct ktally_error *err)
{
	struct perf_writer *writer = context;
	off_t end;

	/* This also keeps the data from being empty, which would mean an unfinished recording. */
	finish_round(writer);
	if (writer->pipe)
		return writer_status(writer, err);

	/* Unless told that the kernel was left out, perf warns that its mapping is missing. */
	for (size_t i = 0; i < writer->description.info->sampler_count; i++)
		writer->attrs[i].exclude_kernel = !writer->kernel_mapped && !writer->kernel_sampled;
	writer->header.data.size = writer->written - writer->header.data.offset;
	write_features(writer);
	end = (off_t)writer->written;
	if (fseeko(writer->out, 0, SEEK_SET))
		return error_errno(err, "cannot write perf.data");
	write_file_start(writer);
	if (fseeko(writer->out, end, SEEK_SET))
		return error_errno(err, "cannot write perf.data");
	return writer_status(writer, err);
}

struct perf_writer *perf_writer_new(FILE *out, const struct perf_writer_options *options)
{
	struct perf_writer *writer = calloc(1, sizeof(*writer));

	if (!writer)
		return NULL;
	writer->out = out;
	if (options)
		writer->options = *options;
	return writer;
}

void perf_writer_free(struct perf_writer *writer)
{
	if (!writer)
		return;
	vec_free(&writer->record.data);
	vec_free(&writer->build_ids.data);
	intern_free(&writer->listed);
	free(writer->attrs);
	free(writer);
}

struct event_sink perf_writer_sink(struct perf_writer *writer)
{
	return (struct event_sink){
		.context = writer, .begin = writer_begin, .event = writer_event, .end = writer_end
	};
}
