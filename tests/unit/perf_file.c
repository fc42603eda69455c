#include "perf_file.h"

#include <endian.h>
#include <inttypes.h>
#include <unistd.h>
#include <zlib.h>

#include "base/text.h"
#include "profile/sample_detail.h"

#define FLAGS_OFFSET 40
#define MAX_SEED_SIZE 16384

static void put_number(struct perf_file *file, u64 value, size_t size)
{
	for (size_t i = 0; i < size; i++) {
		u8 byte = (u8)(value >> 8 * (file->big_endian ? size - 1 - i : i));

		bytes_put(file->target, &byte, 1);
	}
}

void put_words(struct perf_file *file, const u64 *words, size_t count)
{
	for (size_t i = 0; i < count; i++)
		put_number(file, words[i], 8);
}

void put_u32(struct perf_file *file, u32 value)
{
	put_number(file, value, 4);
}

void put_pair(struct perf_file *file, u32 first, u32 second)
{
	put_u32(file, first);
	put_u32(file, second);
}

void put_bare_text(struct perf_file *file, const char *text)
{
	bytes_put(file->target, text, strlen(text) + 1);
}

void put_string(struct perf_file *file, const char *text)
{
	put_u32(file, (u32)(strlen(text) / 8 + 1) * 8);
	bytes_text(file->target, text, SIZE_MAX / 2);
}

void begin_feature(struct perf_file *file, u32 feature)
{
	file->target = &file->features[feature];
}

static void begin_record_in(struct perf_file *file, struct bytes *target, u32 type, u32 misc)
{
	file->target = target;
	file->record_start = target->data.count;
	put_u32(file, type);
	put_number(file, misc, 2);
	put_number(file, 0, 2);
}

void begin_record(struct perf_file *file, u32 type, u32 misc)
{
	begin_record_in(file, &file->data, type, misc);
}

void end_record(struct perf_file *file)
{
	size_t end = file->target->data.count;

	file->target->data.count = file->record_start + 6;
	put_number(file, end - file->record_start, 2);
	file->target->data.count = end;
}

void end_record_at(struct perf_file *file, u64 time, u32 pid, u64 id)
{
	put_pair(file, pid, pid);
	PUT(file, time, id);
	end_record(file);
}

static u32 attr_size(const struct perf_file *file)
{
	return file->attr_size ?: sizeof(struct perf_event_attr);
}

/* A big-endian compiler fills bit fields from the top. */
static u64 attr_flags(const struct perf_file *file, const struct perf_event_attr *attr)
{
	u64 flags, reversed = 0;

	memcpy(&flags, (const u8 *)attr + FLAGS_OFFSET, sizeof(flags));
	for (int i = 0; i < 64; i++)
		reversed |= (flags >> i & 1) << (63 - i);
	return file->big_endian == (BYTE_ORDER == BIG_ENDIAN) ? flags : reversed;
}

void add_attr(struct perf_file *file, struct perf_event_attr attr)
{
	size_t start;

	file->target = &file->attrs;
	if (file->pipe)
		begin_record(file, RECORD_ATTR, 0);
	start = file->target->data.count;
	put_pair(file, attr.type, attr_size(file));
	PUT(file, attr.config, attr.sample_period, attr.sample_type, attr.read_format,
	    attr_flags(file, &attr), 0, 0, 0, attr.branch_sample_type, attr.sample_regs_user);
	put_pair(file, 0, (u32)attr.clockid);
	PUT(file, attr.sample_regs_intr);
	put_u32(file, 0);
	put_number(file, attr.sample_max_stack, 2);
	bytes_put(file->target, NULL, attr_size(file));
	file->target->data.count = start + attr_size(file);
	if (file->pipe) {
		PUT(file, file->attr_count + 1);
		end_record(file);
	} else {
		PUT(file, sizeof(struct perf_file_header) + 8 * file->attr_count, 8);
	}
	file->attr_count++;
}

struct perf_event_attr usual_attr(void)
{
	return (struct perf_event_attr){ .type = PERF_TYPE_SOFTWARE,
					 .sample_freq = 1000,
					 .freq = 1,
					 .sample_type = USUAL_FIELDS,
					 .sample_id_all = 1,
					 .comm_exec = 1 };
}

void add_mmap(struct perf_file *file, u64 time, u32 pid, struct mmap_event mmap)
{
	u32 misc = pid == KERNEL_PID ? IN_KERNEL : IN_USER;

	begin_record(file, PERF_RECORD_MMAP2,
		     misc | (mmap.build_id.size ? PERF_RECORD_MISC_MMAP_BUILD_ID : 0));
	put_pair(file, pid, pid);
	PUT(file, mmap.start, mmap.size, mmap.offset);
	bytes_put(file->target, (const u8[4]){ mmap.build_id.size }, 4);
	bytes_put(file->target, mmap.build_id.bytes, PERF_BUILD_ID_SIZE);
	put_pair(file, mmap.prot ?: CODE, mmap.flags);
	bytes_text(file->target, mmap.path, 4096);
	end_record_at(file, time, pid, 1);
}

void add_comm(struct perf_file *file, u64 time, u32 pid, const char *name, u32 misc)
{
	begin_record(file, PERF_RECORD_COMM, misc);
	put_pair(file, pid, pid);
	bytes_text(file->target, name, 16);
	end_record_at(file, time, pid, 1);
}

void add_fork(struct perf_file *file, u64 time, u32 pid, u32 parent, u32 misc)
{
	begin_record(file, PERF_RECORD_FORK, misc);
	put_pair(file, pid, parent);
	put_pair(file, pid, parent);
	PUT(file, time);
	end_record_at(file, time, parent, 1);
}

void add_round(struct perf_file *file)
{
	begin_record(file, RECORD_FINISHED_ROUND, 0);
	end_record(file);
}

void begin_sample(struct perf_file *file, u64 id, u64 time, u32 misc, u64 ip)
{
	begin_record(file, PERF_RECORD_SAMPLE, misc);
	PUT(file, id, ip);
	put_pair(file, 7, 7);
	PUT(file, time, 100);
}

void add_sample(struct perf_file *file, u64 time, u64 ip)
{
	begin_sample(file, 1, time, IN_USER, ip);
	PUT(file, 0);
	end_record(file);
}

void add_build_id(struct perf_file *file, u32 misc, const char *path, const char *id)
{
	u8 bytes[PERF_BUILD_ID_SIZE + 4] = { 0 };

	for (size_t i = 0; id[i]; i++)
		bytes[i] = (u8)id[i];
	begin_record_in(file, file->pipe ? &file->data : &file->features[FEATURE_BUILD_ID],
			RECORD_BUILD_ID, misc);
	put_u32(file, KERNEL_PID);
	bytes_put(file->target, bytes, sizeof(bytes));
	bytes_text(file->target, path, 4096);
	end_record(file);
}

static void move_part(struct perf_file *file, struct bytes *part)
{
	bytes_put(&file->whole, part->data.items, part->data.count);
	vec_free(&part->data);
}

static void put_feature_bits(struct perf_file *file)
{
	size_t width = file->narrow_longs ? 32 : 64;

	for (size_t first = 0; first < FEATURE_LIMIT; first += width) {
		u64 bits = 0;

		for (size_t i = 0; i < width; i++)
			bits |= (u64)(file->features[first + i].data.count > 0) << i;
		put_number(file, bits, width / 8);
	}
}

static void put_features(struct perf_file *file)
{
	u64 offset = file->whole.data.count;

	for (size_t i = 0; i < FEATURE_LIMIT; i++)
		offset += file->features[i].data.count ? sizeof(struct perf_section) : 0;
	for (size_t i = 0; i < FEATURE_LIMIT; i++) {
		if (file->features[i].data.count)
			PUT(file, offset, file->features[i].data.count);
		offset += file->features[i].data.count;
	}
	for (size_t i = 0; i < FEATURE_LIMIT; i++)
		move_part(file, &file->features[i]);
}

size_t finish_file(struct perf_file *file)
{
	u64 attrs = sizeof(struct perf_file_header) + 8 * file->attr_count;
	u64 data = attrs + file->attrs.data.count, end = data + file->data.data.count;

	file->target = &file->whole;
	if (file->pipe) {
		PUT(file, PERF_MAGIC, PERF_PIPE_HEADER_SIZE);
		move_part(file, &file->data);
		return PERF_PIPE_HEADER_SIZE;
	}
	PUT(file, PERF_MAGIC, sizeof(struct perf_file_header), attr_size(file) + 16, attrs,
	    data - attrs, data, file->unfinished ? 0 : end - data, 0, 0);
	put_feature_bits(file);
	for (size_t i = 0; i < file->attr_count; i++)
		PUT(file, i + 1);
	move_part(file, &file->attrs);
	move_part(file, &file->data);
	put_features(file);
	if (file->unfinished)
		file->whole.data.count = end;
	return data;
}

static void print_words(FILE *out, const char *label, const u64 *words, size_t count)
{
	for (size_t i = 0; i < count; i++)
		fprintf(out, "%s%" PRIx64, i ? "," : label, words[i]);
}

static void print_if(FILE *out, const char *label, u64 value)
{
	print_words(out, label, &value, value != 0);
}

static void print_detail(FILE *out, const struct sample_detail *detail)
{
	print_if(out, " address=", detail->data_address);
	for (u32 i = 0; i < detail->branch_count; i++) {
		print_if(out, " branch=", detail->branches[i].from);
		print_if(out, ">", detail->branches[i].to);
		print_if(out, "/", detail->branches[i].flags);
	}
	print_words(out, " registers=", detail->registers,
		    (size_t)__builtin_popcountll(detail->register_mask));
	if (detail->stack_size)
		fprintf(out, " stack=%.*s", (int)detail->stack_size, detail->stack);
	print_if(out, " cache=", detail->cache_latency);
	print_if(out, " latency=", detail->total_latency);
	print_if(out, " source=", detail->data_source);
	print_if(out, " data_page=", detail->data_page_size);
	print_if(out, " code_page=", detail->code_page_size);
	fputs(detail->returns_adjusted ? " adjusted" : "", out);
}

static void print_sample(FILE *out, const struct event *event)
{
	const struct sample_event *sample = &event->sample;

	fprintf(out, "sample %u %" PRIu64 "x%" PRIu64, sample->sampler, sample->count,
		sample->weight);
	print_words(out, " ip=", &sample->ip, !sample->kernel_depth && !sample->user_depth);
	print_words(out, " kernel=", sample->kernel, sample->kernel_depth);
	print_words(out, " user=", sample->user, sample->user_depth);
	fputs(sample->truncated ? " truncated" : "", out);
	if (sample->fields & SAMPLE_HAS_CPU)
		fprintf(out, " cpu=%u", event->cpu);
	print_words(out, " cgroup=", &sample->cgroup, !!(sample->fields & SAMPLE_HAS_CGROUP));
	print_detail(out, sample->detail);
}

static void print_event(FILE *out, const struct event *event)
{
	const struct mmap_event *mmap = &event->mmap;
	char id[2 * BUILD_ID_MAX + 1];

	switch (event->type) {
	case EVENT_MMAP:
		text_to_hex(mmap->build_id.bytes, mmap->build_id.size, id);
		fprintf(out, "mmap %" PRIx64 "+%" PRIx64 "@%" PRIx64 " %s%s%s", mmap->start,
			mmap->size, mmap->offset, mmap->path, *id ? " " : "", id);
		break;
	case EVENT_COMM:
		fprintf(out, "comm %s%s%s", event->comm.name, event->comm.exec ? " exec" : "",
			event->comm.keeps_mappings ? "?" : "");
		break;
	case EVENT_FORK:
	case EVENT_EXIT:
		fprintf(out, "%s %u", event->type == EVENT_FORK ? "fork" : "exit",
			event->task.parent_pid);
		break;
	case EVENT_SAMPLE:
		print_sample(out, event);
		break;
	case EVENT_LOST:
		fprintf(out, "lost %u %" PRIu64 "x%" PRIu64, event->lost.sampler, event->lost.count,
			event->lost.weight);
		break;
	case EVENT_CGROUP:
		fprintf(out, "cgroup %" PRIx64 " %s", event->cgroup.id, event->cgroup.path);
		break;
	default:
		fprintf(out, "ksymbol %" PRIx64 "+%x %s%s", event->ksymbol.start,
			event->ksymbol.size, event->ksymbol.name,
			event->ksymbol.removed ? " removed" : "");
		break;
	}
}

static int on_begin(void *context, const struct stream_info *info, struct ktally_error *err UNUSED)
{
	static const char *const units[] = { "events", "cpu", "off-cpu" };
	const struct transcript *transcript = context;

	for (size_t i = 0; transcript->with_header && i < info->sampler_count; i++)
		fprintf(transcript->out, "event %s %s\n", info->samplers[i].name,
			units[info->samplers[i].unit]);
	for (size_t i = 0; transcript->with_header && i < info->comment_count; i++)
		fprintf(transcript->out, "%s\n", info->comments[i]);
	if (transcript->with_header && info->realtime_offset)
		fprintf(transcript->out, "clock %d%+" PRId64 "\n", info->clock,
			info->realtime_offset);
	return 0;
}

static int on_event(void *context, const struct event *event, struct ktally_error *err UNUSED)
{
	struct transcript *transcript = context;

	transcript->samples += event->type == EVENT_SAMPLE;
	fprintf(transcript->out, "%" PRIu64 " %d ", event->time, (int)event->pid);
	print_event(transcript->out, event);
	fputc('\n', transcript->out);
	return 0;
}

static int ignore_end(void *context UNUSED, u64 time UNUSED, struct ktally_error *err UNUSED)
{
	return 0;
}

static void on_log(void *context, enum ktally_log_level level UNUSED, const char *message)
{
	fprintf(context, "warning: %s\n", message);
}

void leave_copy(const void *data, size_t size)
{
	const char *folder = getenv("PERF_FILE_COPIES");
	char path[4096];
	FILE *copy;

	if (!folder || size > MAX_SEED_SIZE)
		return;
	snprintf(path, sizeof(path), "%s/%08lx", folder, crc32(0, data, (uInt)size));
	copy = fopen(path, "w");
	assert_non_null(copy);
	fwrite(data, 1, size, copy);
	assert_int_equal(fclose(copy), 0);
}

/* An inflated input cannot seek, just as a pipe cannot. */
static u8 *pack(const void *data, size_t *size)
{
	z_stream zlib = { .next_in = (u8 *)data, .avail_in = (uInt)*size };
	u8 *packed;

	assert_int_equal(deflateInit2(&zlib, 1, Z_DEFLATED, MAX_WBITS + 16, 8, 0), Z_OK);
	zlib.avail_out = (uInt)deflateBound(&zlib, *size);
	packed = zlib.next_out = malloc(zlib.avail_out);
	assert_int_equal(deflate(&zlib, Z_FINISH), Z_STREAM_END);
	*size = zlib.total_out;
	deflateEnd(&zlib);
	return packed;
}

void transcribe(const void *data, size_t size, struct transcript *transcript)
{
	struct event_sink sink = { transcript, on_begin, on_event, ignore_end };
	struct perf_read_options options = { 0 };
	struct ktally_log log = { .write = on_log };
	u8 *packed = transcript->from_pipe ? pack(data, &size) : NULL;
	struct ktally_error err;
	struct input *input;
	size_t text_size;

	if (transcript->options)
		options = *transcript->options;
	options.log = &log;
	log.context = transcript->out = open_memstream(&transcript->text, &text_size);
	transcript->samples = 0;
	assert_int_equal(input_from_memory(packed ?: data, size, "it", &input, &err), 0);
	assert_int_equal(input_inflate(input, &err), 0);
	transcript->status = perf_read(input, &options, &sink, &err);
	if (transcript->status)
		fprintf(transcript->out, "error: %s\n", err.message);
	fclose(transcript->out);
	input_free(input);
	free(packed);
}

void expect_events(struct perf_file *file, struct transcript *transcript, const char *expected)
{
	struct transcript plain = { 0 };

	transcript = transcript ?: &plain;
	if (!file->whole.data.count)
		finish_file(file);
	leave_copy(file->whole.data.items, file->whole.data.count);
	transcribe(file->whole.data.items, file->whole.data.count, transcript);
	assert_string_equal(transcript->text, expected);
	free(transcript->text);
	vec_free(&file->whole.data);
}
