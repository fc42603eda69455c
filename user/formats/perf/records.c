#include "formats/perf/records.h"

#include <limits.h>
#include <sys/mman.h>

#include "formats/perf/describe.h"
#include "profile/profile.h"
#include "profile/sample_detail.h"

/* perf holds two rounds in memory, so keep them small. */
#define ROUND_SIZE ((u64)1 << 20)

void records_write(struct records *records, const void *data, size_t size)
{
	if (size)
		fwrite(data, 1, size, records->out);
	records->written += size;
}

struct bytes *records_begin(struct records *records, u32 type, u32 misc)
{
	struct perf_event_header header = { .type = type, .misc = (u16)misc };

	records->record.data.count = 0;
	bytes_put(&records->record, &header, sizeof(header));
	return &records->record;
}

/* Fills in the size. Returns whether there is a record to write. */
static bool record_seal(struct records *records)
{
	struct bytes *record = &records->record;
	u16 size = (u16)record->data.count;

	if (record->failed || size != record->data.count)
		return false;
	memcpy(record->data.items + offsetof(struct perf_event_header, size), &size, sizeof(size));
	return true;
}

void records_end(struct records *records)
{
	if (record_seal(records))
		records_write(records, records->record.data.items, records->record.data.count);
}

static void put_task_and_time(struct records *records, const struct event *event, bool has_cpu)
{
	struct bytes *record = &records->record;

	if (records->sample_type & PERF_SAMPLE_TID) {
		bytes_u32(record, event->pid);
		bytes_u32(record, event->tid);
	}
	if (records->sample_type & PERF_SAMPLE_TIME)
		bytes_u64(record, event->time ? MAX_OF(event->time, records->floor) : 0);
	if (records->sample_type & PERF_SAMPLE_CPU) {
		bytes_u32(record, has_cpu ? event->cpu : UINT32_MAX);
		bytes_u32(record, 0);
	}
}

/* Ends a record that is not a sample, with the fields that the kernel appends to those. */
static void record_end_with_id(struct records *records, const struct event *event, u32 sampler)
{
	put_task_and_time(records, event, true);
	bytes_u64(&records->record, sampler_id(sampler));
	records_end(records);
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

static void list_build_id(struct records *records, const struct mmap_event *mmap, u32 mode)
{
	struct bytes *record =
		records_begin(records, RECORD_BUILD_ID, mode | MISC_BUILD_ID_HAS_SIZE);
	bool image = !strncmp(mmap->path, PERF_KERNEL_NAME, strlen(PERF_KERNEL_NAME));
	int added;
	u32 id;

	bytes_u32(record, KERNEL_PID); /* here it means the host, rather than a guest */
	put_build_id(record, &mmap->build_id);
	put_build_id_size(record, &mmap->build_id);
	bytes_text(record, image ? PERF_KERNEL_NAME : mmap->path, PATH_MAX - 1);
	bytes_u32(record, 0);
	if (!record_seal(records))
		return;
	added = intern_add(&records->listed, record->data.items, record->data.count, &id);
	if (added < 0)
		record->failed = true;
	else if (added && records->pipe)
		records_end(records);
	else if (added)
		bytes_put(&records->build_ids, record->data.items, record->data.count);
}

/*
 * As in perf's own files, the kernel's mappings get the older record, and their build-ids are only
 * in the list. llvm-profgen stops at a newer record whose pid is -1.
 */
static void write_kernel_mmap(struct records *records, const struct event *event)
{
	const struct mmap_event *mmap = &event->mmap;
	struct bytes *record;

	records->kernel_mapped = true;
	if (mmap->build_id.size)
		list_build_id(records, mmap, PERF_RECORD_MISC_KERNEL);
	record = records_begin(records, PERF_RECORD_MMAP, PERF_RECORD_MISC_KERNEL);
	bytes_u32(record, KERNEL_PID);
	bytes_u32(record, 0);
	bytes_u64(record, mmap->start);
	bytes_u64(record, mmap->size);
	bytes_u64(record, mmap->offset);
	bytes_text(record, mmap->path, PATH_MAX - 1);
	record_end_with_id(records, event, 0);
}

static void write_mmap(struct records *records, const struct event *event)
{
	const struct mmap_event *mmap = &event->mmap;
	u32 misc = PERF_RECORD_MISC_USER;
	u32 prot = mmap->prot ?: PROT_READ | PROT_EXEC;
	struct bytes *record;

	if (mmap->build_id.size) {
		list_build_id(records, mmap, misc);
		misc |= PERF_RECORD_MISC_MMAP_BUILD_ID;
	}
	if (!(prot & PROT_EXEC))
		misc |= PERF_RECORD_MISC_MMAP_DATA;
	record = records_begin(records, PERF_RECORD_MMAP2, misc);
	bytes_u32(record, event->pid);
	bytes_u32(record, event->tid);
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
	record_end_with_id(records, event, 0);
}

static void write_comm(struct records *records, const struct event *event)
{
	bool exec = event->comm.exec && !event->comm.keeps_mappings;
	struct bytes *record =
		records_begin(records, PERF_RECORD_COMM, exec ? PERF_RECORD_MISC_COMM_EXEC : 0);

	bytes_u32(record, event->pid);
	bytes_u32(record, event->tid);
	bytes_text(record, event->comm.name, NAME_MAX);
	record_end_with_id(records, event, 0);
}

static void write_task(struct records *records, const struct event *event, u32 type)
{
	struct bytes *record = records_begin(records, type, 0);

	bytes_u32(record, event->pid);
	bytes_u32(record, event->task.parent_pid);
	bytes_u32(record, event->tid);
	bytes_u32(record, event->task.parent_tid);
	bytes_u64(record, event->time);
	record_end_with_id(records, event, 0);
}

/* Like perf since 6.1, write each loss as both kinds of record. A reader counts only one kind. */
static void write_lost(struct records *records, const struct event *event)
{
	struct bytes *record = records_begin(records, PERF_RECORD_LOST, 0);

	bytes_u64(record, sampler_id(event->lost.sampler));
	bytes_u64(record, event->lost.count);
	record_end_with_id(records, event, event->lost.sampler);

	record = records_begin(records, PERF_RECORD_LOST_SAMPLES, 0);
	bytes_u64(record, event->lost.count);
	record_end_with_id(records, event, event->lost.sampler);
}

static void write_cgroup(struct records *records, const struct event *event)
{
	struct bytes *record = records_begin(records, PERF_RECORD_CGROUP, 0);

	bytes_u64(record, event->cgroup.id);
	bytes_text(record, event->cgroup.path, PATH_MAX - 1);
	record_end_with_id(records, event, 0);
}

static void write_ksymbol(struct records *records, const struct event *event,
			  const struct ksymbol_event *ksymbol)
{
	struct bytes *record = records_begin(records, PERF_RECORD_KSYMBOL, 0);

	bytes_u64(record, ksymbol->start);
	bytes_u32(record, ksymbol->size);
	bytes_u16(record, PERF_RECORD_KSYMBOL_TYPE_BPF);
	bytes_u16(record, ksymbol->removed ? PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER : 0);
	bytes_text(record, ksymbol->name, NAME_MAX);
	record_end_with_id(records, event, 0);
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
	/*
	 * Readers of this file will move return addresses back. If that was done already, undo it.
	 */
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

static void name_truncation(struct records *records, const struct event *event,
			    const struct sample_event *sample)
{
	static const struct ksymbol_event marker = { .start = TRUNCATED_START,
						     .size = TRUNCATED_SIZE,
						     .name = TRUNCATED_NAME };

	if (sample->truncated && !records->truncation_named) {
		write_ksymbol(records, event, &marker);
		records->truncation_named = true;
	}
	/*
	 * At its first kernel address perf may load /proc/kcore and forget the name, so send it
	 * again.
	 */
	if (sample->kernel_depth && !records->kernel_sampled) {
		records->kernel_sampled = true;
		records->truncation_named = false;
	}
}

static void write_sample(struct records *records, const struct event *event)
{
	struct sample_event sample = event->sample;
	bool has_stacks = records->sample_type & PERF_SAMPLE_CALLCHAIN;
	u64 copies = MAX_OF(sample.count, 1);
	u32 misc;

	fit_stack(&sample);
	sample.truncated &= has_stacks;
	name_truncation(records, event, &sample);
	misc = sample.mode | (sample.count ? 0 : MISC_WEIGHT_ONLY);
	for (u64 i = 0; i < copies; i++) {
		struct bytes *record = records_begin(records, PERF_RECORD_SAMPLE, misc);

		bytes_u64(record, sampler_id(sample.sampler));
		bytes_u64(record, sample.ip);
		put_task_and_time(records, event, sample.fields & SAMPLE_HAS_CPU);
		bytes_u64(record, sample.weight / copies + (i < sample.weight % copies));
		if (has_stacks)
			put_callchain(record, &sample);
		if (records->sample_type & PERF_SAMPLE_CGROUP)
			bytes_u64(record, sample.fields & SAMPLE_HAS_CGROUP ? sample.cgroup : 0);
		records_end(records);
	}
	if (!records->first_time || event->time < records->first_time)
		records->first_time = event->time;
	records->last_time = MAX_OF(records->last_time, event->time);
}

void records_finish_round(struct records *records)
{
	records_begin(records, RECORD_FINISHED_ROUND, 0);
	records_end(records);
	records->round_start = records->written;
	records->floor = records->round_newest;
	records->round_newest = records->newest;
}

void records_add_event(struct records *records, const struct event *event)
{
	switch (event->type) {
	case EVENT_MMAP:
		(event->pid == KERNEL_PID ? write_kernel_mmap : write_mmap)(records, event);
		break;
	case EVENT_COMM:
		write_comm(records, event);
		break;
	case EVENT_FORK:
		write_task(records, event, PERF_RECORD_FORK);
		break;
	case EVENT_EXIT:
		write_task(records, event, PERF_RECORD_EXIT);
		break;
	case EVENT_SAMPLE:
		write_sample(records, event);
		break;
	case EVENT_LOST:
		write_lost(records, event);
		break;
	case EVENT_CGROUP:
		write_cgroup(records, event);
		break;
	case EVENT_KSYMBOL:
		write_ksymbol(records, event, &event->ksymbol);
		break;
	default:
		return;
	}
	records->newest = MAX_OF(records->newest, event->time);
	if (records->written - records->round_start >= ROUND_SIZE)
		records_finish_round(records);
}

void records_free(struct records *records)
{
	vec_free(&records->record.data);
	vec_free(&records->build_ids.data);
	intern_free(&records->listed);
}
