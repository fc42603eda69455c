#include "formats/perf/writer.h"

#include <fcntl.h>
#include <limits.h>

#include "analysis/summary.h"
#include "formats/native_events.h"
#include "formats/perf/describe.h"
#include "formats/perf/records.h"

struct perf_writer {
	struct perf_writer_options options;
	struct description description;
	struct perf_event_attr *attrs;
	struct perf_file_header header;
	struct native_events native;
	struct records records;
};

static int writer_status(const struct perf_writer *writer, struct ktally_error *err)
{
	return writer->records.record.failed || writer->records.build_ids.failed ||
			       writer->native.failed
		       ? error_no_memory(err)
		       : 0;
}

static int writer_event(void *context, const struct event *event, struct ktally_error *err)
{
	struct perf_writer *writer = context;

	event = native_events_filter(&writer->native, event);
	if (event)
		records_add_event(&writer->records, event);
	return writer_status(writer, err);
}

static bool is_accounted(const struct stream_info *info)
{
	for (size_t i = 0; i < info->comment_count; i++) {
		if (strcmp(info->comments[i], ACCOUNTED_COMMENT) == 0)
			return true;
	}
	return false;
}

static struct perf_event_attr attr_of(const struct perf_writer *writer, size_t index)
{
	const struct stream_info *info = writer->description.info;
	const struct sampler *sampler = &info->samplers[index];
	bool first = index == 0, flat = writer->options.flat;
	struct perf_event_attr attr = {
		.type = sampler->type,
		.size = sizeof(attr),
		.config = sampler->config,
		.sample_period = sampler->frequency ?: sampler->period,
		.freq = sampler->frequency != 0,
		.sample_type = writer->records.sample_type,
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
		.config2 = is_accounted(info) && !flat ? MARKS_COMPLETE : MARKS_PARTIAL,
	};

	/*
	 * perf refuses a tracepoint without its format and its raw fields, and our samples are only
	 * stacks. Such a sampler keeps its name and becomes a software event.
	 */
	if (sampler->unit == WEIGHT_OFF_CPU_NS || sampler->type == PERF_TYPE_TRACEPOINT ||
	    sampler->type == SAMPLER_UPROBE) {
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
	records_write(&writer->records, header, sizeof(*header));
	for (size_t i = 0; i < count; i++)
		records_write(&writer->records, &(u64){ sampler_id(i) }, sizeof(u64));
	for (size_t i = 0; i < count; i++) {
		struct perf_section ids = { sizeof(*header) + i * sizeof(u64), sizeof(u64) };

		records_write(&writer->records, &writer->attrs[i], sizeof(*writer->attrs));
		records_write(&writer->records, &ids, sizeof(ids));
	}
}

static void write_pipe_start(struct perf_writer *writer)
{
	const struct stream_info *info = writer->description.info;
	const u64 header[] = { PERF_MAGIC, PERF_PIPE_HEADER_SIZE };
	struct bytes *record;

	records_write(&writer->records, header, sizeof(header));
	for (size_t i = 0; i < info->sampler_count; i++) {
		record = records_begin(&writer->records, RECORD_ATTR, 0);
		bytes_put(record, &writer->attrs[i], sizeof(*writer->attrs));
		bytes_u64(record, sampler_id(i));
		records_end(&writer->records);
	}
	for (u32 feature = 1; feature <= FEATURE_LAST_OF_PERF; feature++) {
		size_t empty;

		record = records_begin(&writer->records, RECORD_FEATURE, 0);
		bytes_u64(record, feature);
		empty = record->data.count;
		describe_feature(&writer->description, feature, record);
		if (record->data.count == empty)
			continue;
		bytes_put(record, NULL, -record->data.count % 8);
		records_end(&writer->records);
	}
	/*
	 * With many events their description does not fit in one record, so send each name on its
	 * own too.
	 */
	for (size_t i = 0; i < info->sampler_count; i++) {
		record = records_begin(&writer->records, RECORD_EVENT_UPDATE, 0);
		bytes_u64(record, EVENT_UPDATE_NAME);
		bytes_u64(record, sampler_id(i));
		bytes_text(record, info->samplers[i].name, PATH_MAX);
		records_end(&writer->records);
	}
}

static bool can_rewrite_start(FILE *out)
{
	int fd = fileno(out);

	return ftello(out) == 0 && (fd < 0 || !(fcntl(fd, F_GETFL) & O_APPEND));
}

static u64 sample_type_of(const struct stream_info *info, bool flat)
{
	u32 fields = ~info->absent_fields;

	return PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_PERIOD |
	       (flat ? 0 : PERF_SAMPLE_CALLCHAIN) |
	       (fields & SAMPLE_HAS_TASK ? PERF_SAMPLE_TID : 0) |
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
						    .build_ids = &writer->records.build_ids };
	writer->records.sample_type = sample_type_of(info, writer->options.flat);
	for (size_t i = 0; i < info->sampler_count; i++)
		writer->attrs[i] = attr_of(writer, i);
	writer->records.pipe = !can_rewrite_start(writer->records.out);
	if (writer->records.pipe)
		write_pipe_start(writer);
	else
		write_file_start(writer);
	return writer_status(writer, err);
}

/* A table of sections, then their contents. */
static void write_features(struct perf_writer *writer)
{
	struct perf_section sections[FEATURE_LAST_OF_PERF];
	struct bytes *contents = &writer->records.record;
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
		sections[i].offset += writer->records.written + count * sizeof(*sections);
	records_write(&writer->records, sections, count * sizeof(*sections));
	records_write(&writer->records, contents->data.items, contents->data.count);
}

static int writer_end(void *context, u64 time UNUSED, struct ktally_error *err)
{
	struct perf_writer *writer = context;
	off_t end;

	/* This also keeps the data from being empty, which would mean an unfinished recording. */
	records_finish_round(&writer->records);
	if (writer->records.pipe)
		return writer_status(writer, err);

	/* Unless told that the kernel was left out, perf warns that its mapping is missing. */
	for (size_t i = 0; i < writer->description.info->sampler_count; i++)
		writer->attrs[i].exclude_kernel =
			!writer->records.kernel_mapped && !writer->records.kernel_sampled;
	writer->header.data.size = writer->records.written - writer->header.data.offset;
	writer->description.first_time = writer->records.first_time;
	writer->description.last_time = writer->records.last_time;
	write_features(writer);
	end = (off_t)writer->records.written;
	if (fseeko(writer->records.out, 0, SEEK_SET))
		return error_errno(err, "cannot write perf.data");
	write_file_start(writer);
	if (fseeko(writer->records.out, end, SEEK_SET))
		return error_errno(err, "cannot write perf.data");
	return writer_status(writer, err);
}

struct perf_writer *perf_writer_new(FILE *out, const struct perf_writer_options *options)
{
	struct perf_writer *writer = calloc(1, sizeof(*writer));

	if (!writer)
		return NULL;
	writer->records.out = out;
	if (options)
		writer->options = *options;
	writer->native =
		(struct native_events){ .format = "perf.data", .log = writer->options.log };
	return writer;
}

void perf_writer_free(struct perf_writer *writer)
{
	if (!writer)
		return;
	native_events_free(&writer->native);
	records_free(&writer->records);
	free(writer->attrs);
	free(writer);
}

bool perf_writer_has_omitted(const struct perf_writer *writer)
{
	return writer->native.has_omitted;
}

struct event_sink perf_writer_sink(struct perf_writer *writer)
{
	return (struct event_sink){
		.context = writer, .begin = writer_begin, .event = writer_event, .end = writer_end
	};
}
