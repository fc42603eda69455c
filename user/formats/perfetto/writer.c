#include "formats/perfetto/writer.h"

#include <string.h>
#include <sys/utsname.h>
#include <time.h>

#include "base/map.h"
#include "formats/perfetto/write_events.h"
#include "formats/perfetto/write_heap.h"
#include "formats/perfetto/write_stacks.h"
#include "store/symbolize.h"

/*
 * Naming frames takes long enough to make a live capture lose samples. So up to this many samples
 * wait, and are named later.
 */
#define MAX_WAITING_SAMPLES (1 << 21)

enum perfetto_clock {
	PERFETTO_REALTIME = 1,
	PERFETTO_MONOTONIC = 3,
	PERFETTO_MONOTONIC_RAW = 5,
	PERFETTO_TIMELINE = 6, /* the boot clock, to which Perfetto converts all others */
};

struct waiting_sample {
	u64 time, counter;
	u32 pid, tid, cpu, sampler, stack, mode;
};

struct perfetto_writer {
	struct packet_out out;
	struct bundles bundles;
	struct stack_ids stacks;
	const struct tracker *tracker;
	struct binary_store *store;
	bool no_symbolize;
	const struct stream_info *info;
	struct profile *profile;
	VEC(struct waiting_sample) samples;
	struct map counters;  /* by sampler and CPU */
	struct map sequences; /* the samplers that have begun theirs */
	struct map heaps;     /* the processes that have a counter */
	struct intern names;
	struct map threads, processes; /* what was last written of each */
};

static int writer_status(const struct perfetto_writer *writer, struct ktally_error *err)
{
	if (!writer->out.status)
		return 0;
	errno = -writer->out.status;
	return error_errno(err, "cannot write the trace");
}

static void write_clocks(struct perfetto_writer *writer)
{
	const struct stream_info *info = writer->info;
	Pftrace__Packet packet = PFTRACE__PACKET__INIT;
	Pftrace__Clocks message = PFTRACE__CLOCKS__INIT;
	Pftrace__Clocks__Clock clocks[3], *pointers[3];
	const struct {
		bool known;
		u32 id;
		s64 offset;
	} all[] = {
		{ true, PERFETTO_TIMELINE, 0 },
		{ info->clock == CLOCK_MONOTONIC, PERFETTO_MONOTONIC, 0 },
		{ info->clock == CLOCK_MONOTONIC_RAW, PERFETTO_MONOTONIC_RAW, 0 },
		{ info->realtime_offset != 0, PERFETTO_REALTIME, info->realtime_offset },
	};

	for (size_t i = 0; i < ARRAY_SIZE(all); i++) {
		Pftrace__Clocks__Clock *clock = &clocks[message.n_clocks];

		if (!all[i].known)
			continue;
		pftrace__clocks__clock__init(clock);
		clock->id = all[i].id;
		clock->time = info->start_time + (u64)all[i].offset;
		pointers[message.n_clocks++] = clock;
	}
	message.clocks = pointers;
	packet.clocks = &message;
	packet_write(&writer->out, MAIN_SEQUENCE, &packet);
}

/* Perfetto needs the kernel's version to understand the states of tasks. */
static void write_system(struct perfetto_writer *writer)
{
	Pftrace__Packet packet = PFTRACE__PACKET__INIT;
	Pftrace__System system = PFTRACE__SYSTEM__INIT;
	Pftrace__System__Uname message = PFTRACE__SYSTEM__UNAME__INIT;
	struct utsname names;

	if (uname(&names) != 0)
		return;
	message.system = names.sysname;
	message.version = names.version;
	message.release = names.release;
	message.machine = names.machine;
	system.uname = &message;
	packet.system = &system;
	SET_FIELD(packet, time, writer->info->start_time);
	packet_write(&writer->out, MAIN_SEQUENCE, &packet);
}

/* Records that `id` now has this owner and name. Returns true if either has changed. */
static bool is_renamed(struct perfetto_writer *writer, struct map *map, u32 id, u32 owner,
		       const char *name)
{
	struct map_entry *entry = map_insert(map, id);
	u64 value;
	u32 text;

	if (!entry || intern_add(&writer->names, name, strlen(name), &text) < 0) {
		writer->out.status = -ENOMEM;
		return false;
	}
	value = (u64)owner << 32 | text;
	if (entry->value == value)
		return false;
	entry->value = value;
	return true;
}

static void write_names(struct perfetto_writer *writer, u64 time, const struct trace_task *task)
{
	Pftrace__Packet packet = PFTRACE__PACKET__INIT;
	Pftrace__Names names = PFTRACE__NAMES__INIT;
	Pftrace__Names__Process process = PFTRACE__NAMES__PROCESS__INIT;
	Pftrace__Names__Thread thread = PFTRACE__NAMES__THREAD__INIT;

	if (!task->pid || task->pid == KERNEL_PID || !task->tid)
		return;
	process.pid = thread.pid = task->pid;
	process.command = (char *)task->process;
	thread.tid = task->tid;
	thread.name = *task->comm ? (char *)task->comm : NULL;
	if (*task->process &&
	    is_renamed(writer, &writer->processes, task->pid, task->pid, task->process))
		names.process = &process;
	if (is_renamed(writer, &writer->threads, task->tid, task->pid, task->comm))
		names.thread = &thread;
	if (!names.process && !names.thread)
		return;
	packet.names = &names;
	SET_FIELD(packet, time, time);
	packet_write(&writer->out, MAIN_SEQUENCE, &packet);
}

static void begin_sequence(struct perfetto_writer *writer, u32 index, u64 time)
{
	const struct sampler *sampler = &writer->info->samplers[index];
	Pftrace__Packet packet = PFTRACE__PACKET__INIT;
	Pftrace__Defaults defaults = PFTRACE__DEFAULTS__INIT;
	Pftrace__Defaults__Sampling sampling = PFTRACE__DEFAULTS__SAMPLING__INIT;
	Pftrace__Defaults__Timebase timebase = PFTRACE__DEFAULTS__TIMEBASE__INIT;

	if (map_find(&writer->sequences, index))
		return;
	if (!map_insert(&writer->sequences, index))
		writer->out.status = -ENOMEM;
	timebase.name = (char *)sampler->name;
	if (sampler->frequency)
		SET_FIELD(timebase, frequency, sampler->frequency);
	else
		SET_FIELD(timebase, period, sampler->period);
	sampling.timebase = &timebase;
	defaults.sampling = &sampling;
	packet.defaults = &defaults;
	SET_FIELD(packet, time, time);
	SET_FIELD(packet, sequence_flags, SEQUENCE_BEGINS);
	packet_write(&writer->out, SAMPLER_SEQUENCE(index), &packet);
}

static void write_sample(struct perfetto_writer *writer, u32 sampler, u64 time,
			 Pftrace__Sample *sample)
{
	Pftrace__Packet packet = PFTRACE__PACKET__INIT;

	packet.sample = sample;
	SET_FIELD(packet, time, time);
	SET_FIELD(packet, sequence_flags, SEQUENCE_NEEDS_IDS);
	packet_write(&writer->out, SAMPLER_SEQUENCE(sampler), &packet);
}

static int flush_samples(struct perfetto_writer *writer, struct ktally_error *err)
{
	int status;

	if (!writer->samples.count)
		return writer_status(writer, err);
	status = symbolize_scripts(writer->store, writer->profile, err);
	if (!status && !writer->no_symbolize)
		status = symbolize_profile(writer->store, writer->profile, err);
	if (status)
		return status;
	stack_ids_update(&writer->stacks, writer->profile);
	vec_for_each(from, &writer->samples) {
		Pftrace__Sample sample = PFTRACE__SAMPLE__INIT;

		sample.cpu = from->cpu;
		SET_FIELD(sample, pid, from->pid);
		SET_FIELD(sample, tid, from->tid);
		SET_FIELD(sample, mode, from->mode);
		SET_FIELD(sample, counter, from->counter);
		SET_FIELD(sample, stack,
			  stack_ids_get(&writer->stacks, SAMPLER_SEQUENCE(from->sampler),
					writer->profile, from->stack));
		write_sample(writer, from->sampler, from->time, &sample);
	}
	writer->samples.count = 0;
	return writer_status(writer, err);
}

static void name_sampled_task(struct perfetto_writer *writer, const struct event *event)
{
	const struct process *process = tracker_process(writer->tracker, event->pid);
	struct trace_task task = {
		.pid = event->pid,
		.tid = event->tid,
		.comm = process_thread_name(process, event->tid) ?: "",
		.process = process_thread_name(process, event->pid) ?: "",
	};

	write_names(writer, event->time, &task);
}

int perfetto_writer_add_sample(struct perfetto_writer *writer, const struct event *event,
			       struct profile *profile, u32 stack, struct ktally_error *err)
{
	const struct sample_event *sample = &event->sample;
	u32 cpu = sample->fields & SAMPLE_HAS_CPU ? event->cpu : 0;
	struct map_entry *counter = map_insert(&writer->counters, (u64)sample->sampler << 32 | cpu);
	struct waiting_sample waiting = {
		.time = event->time,
		.pid = event->pid,
		.tid = event->tid,
		.cpu = cpu,
		.sampler = sample->sampler,
		.stack = stack,
		.mode = sample->mode,
	};
	int status = 0;

	if (!counter)
		return error_no_memory(err);
	waiting.counter = counter->value += sample->weight;
	writer->profile = profile;
	begin_sequence(writer, sample->sampler, event->time);
	name_sampled_task(writer, event);
	for (u64 i = 0; !status && i < sample->count; i++) {
		if (vec_push(&writer->samples, waiting))
			return error_no_memory(err);
		if (writer->samples.count == MAX_WAITING_SAMPLES)
			status = flush_samples(writer, err);
	}
	return status ? status : writer_status(writer, err);
}

void perfetto_writer_set_heap(struct perfetto_writer *writer, const struct event *event, u64 bytes)
{
	heap_counter_write(&writer->out, &writer->heaps, event->pid, event->time, bytes);
}

static void write_lost(struct perfetto_writer *writer, const struct event *event)
{
	Pftrace__Sample sample = PFTRACE__SAMPLE__INIT;

	if (!event->lost.count || event->lost.sampler >= writer->info->sampler_count)
		return;
	SET_FIELD(sample, lost, event->lost.count);
	begin_sequence(writer, event->lost.sampler, event->time);
	write_sample(writer, event->lost.sampler, event->time, &sample);
}

static int writer_begin(void *context, const struct stream_info *info, struct ktally_error *err)
{
	struct perfetto_writer *writer = context;

	writer->info = info;
	write_clocks(writer);
	if (info->live)
		write_system(writer);
	return writer_status(writer, err);
}

static int writer_event(void *context, const struct event *event, struct ktally_error *err)
{
	struct perfetto_writer *writer = context;

	if (event->type == EVENT_LOST)
		write_lost(writer, event);
	if (event->type == EVENT_TRACE) {
		write_names(writer, event->time, &event->trace->task);
		write_names(writer, event->time, &event->trace->other);
		bundles_add(&writer->bundles, event);
	}
	return writer_status(writer, err);
}

static int writer_end(void *context, UNUSED u64 time, struct ktally_error *err)
{
	struct perfetto_writer *writer = context;

	bundles_flush(&writer->bundles);
	return flush_samples(writer, err);
}

struct event_sink perfetto_writer_sink(struct perfetto_writer *writer)
{
	return (struct event_sink){ writer, writer_begin, writer_event, writer_end };
}

struct perfetto_writer *perfetto_writer_new(FILE *out, const struct tracker *tracker,
					    struct binary_store *store,
					    struct perfetto_writer_options options)
{
	struct perfetto_writer *writer = calloc(1, sizeof(*writer));

	if (!writer)
		return NULL;
	writer->out.file = out;
	writer->bundles.out = writer->stacks.out = &writer->out;
	writer->tracker = tracker;
	writer->store = store;
	writer->no_symbolize = options.no_symbolize;
	writer->stacks.view = options.frames;
	return writer;
}

void perfetto_writer_free(struct perfetto_writer *writer)
{
	if (!writer)
		return;
	vec_free(&writer->out.buffer);
	bundles_free(&writer->bundles);
	stack_ids_free(&writer->stacks);
	vec_free(&writer->samples);
	map_free(&writer->counters);
	map_free(&writer->sequences);
	map_free(&writer->heaps);
	intern_free(&writer->names);
	map_free(&writer->threads);
	map_free(&writer->processes);
	free(writer);
}
