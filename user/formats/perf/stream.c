#include "formats/perf/stream.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "analysis/summary.h"
#include "base/text.h"
#include "formats/perf/mappings.h"
#include "formats/perf/origin.h"

/* perf stamps its sums of off-CPU time with times from here on, so that they sort last. */
#define UNREAL_TIME (UINT64_MAX << 32)
#define KERNEL_HALF (UINT64_C(1) << 63)
#define PAGE_MASK_4K (~UINT64_C(4095))

struct tally {
	u64 samples, weight;
};

struct stream {
	struct recording *recording;
	const struct event_sink *sink;
	struct mappings mappings;

	bool begun;
	struct stream_info info;
	struct sampler *samplers;
	struct tally *tallies; /* one for each sampler */
	const char *comments[3];

	bool awaits_stack; /* see judge_marks() */
	bool flags_execs;
	u32 loss_type; /* the one kind of record that counts losses */
	u64 lost, lost_otherwise, dropped;
	u64 last_time;
	VEC(u64) frames;
};

struct stream *stream_new(struct recording *recording, const struct event_sink *sink,
			  bool as_recorded)
{
	struct stream *stream = calloc(1, sizeof(*stream));

	if (!stream)
		return NULL;
	stream->recording = recording;
	stream->sink = sink;
	stream->mappings = (struct mappings){ .recording = recording,
					      .sink = sink,
					      .as_recorded = as_recorded };
	return stream;
}

void stream_free(struct stream *stream)
{
	if (!stream)
		return;
	mappings_free(&stream->mappings);
	vec_free(&stream->frames);
	free(stream->samplers);
	free(stream->tallies);
	free(stream);
}

static enum weight_unit unit_of(const struct recording *recording, const struct attr *attr)
{
	const char *name = attr->name ?: "";

	if (!strcmp(name, "offcpu-time") || recording_weighs_switches(recording, attr) ||
	    (attr->ours && !strcmp(name, "off-cpu")))
		return WEIGHT_OFF_CPU_NS;
	if (attr->type == PERF_TYPE_SOFTWARE &&
	    (attr->config == PERF_COUNT_SW_CPU_CLOCK || attr->config == PERF_COUNT_SW_TASK_CLOCK))
		return WEIGHT_CPU_NS;
	return WEIGHT_EVENTS;
}

static int describe_samplers(struct stream *stream, struct ktally_error *err)
{
	struct recording *recording = stream->recording;
	size_t count = recording->attrs.count, nameless = 0;
	u64 sample_types = 0;

	stream->samplers = calloc(count, sizeof(*stream->samplers));
	stream->tallies = calloc(count, sizeof(*stream->tallies));
	if (!stream->samplers || !stream->tallies)
		return error_no_memory(err);
	for (size_t i = 0; i < count; i++) {
		const struct attr *attr = &recording->attrs.items[i];
		struct sampler *sampler = &stream->samplers[i];
		char name[32];

		*sampler = (struct sampler){ .name = attr->name,
					     .type = attr->type,
					     .config = attr->config,
					     .frequency = attr->by_frequency ? attr->period : 0,
					     .period = attr->by_frequency ? 0 : attr->period,
					     .unit = unit_of(recording, attr) };
		sample_types |= attr->sample_type;
		stream->flags_execs |= attr->comm_exec;
		if (sampler->name)
			continue;
		snprintf(name, sizeof(name), "event_%zu", nameless++);
		if (recording_keep(recording, &sampler->name, name, strlen(name), err))
			return -ENOMEM;
	}
	stream->info.samplers = stream->samplers;
	stream->info.sampler_count = count;
	stream->info.absent_fields = sample_fields_of(UINT64_MAX) & ~sample_fields_of(sample_types);
	return 0;
}

static int add_comment(struct stream *stream, const char *key, const char *text,
		       struct ktally_error *err)
{
	char *comment;

	if (!text)
		return 0;
	comment = arena_alloc(&stream->recording->strings, strlen(key) + strlen(text) + 1);
	if (!comment)
		return error_no_memory(err);
	stpcpy(stpcpy(comment, key), text);
	stream->comments[stream->info.comment_count++] = comment;
	return 0;
}

/* Since 6.1 perf also sums up each event's losses at the end, so LOST records would count twice. */
static u32 loss_type_of(const char *version)
{
	unsigned long major, minor = 0;
	char *rest;

	major = strtoul(version ?: "", &rest, 10);
	if (*rest == '.')
		minor = strtoul(rest + 1, NULL, 10);
	return major > 6 || (major == 6 && minor >= 1) ? PERF_RECORD_LOST_SAMPLES
						       : PERF_RECORD_LOST;
}

/* ktally 0.1 wrote a host's name only into live recordings, and not into the files of `convert`. */
static bool is_old_live_recording(const struct recording *recording)
{
	const struct attr *attr = recording->attrs.items;

	return attr->ours && attr->config2 == MARKS_UNSTATED && recording->hostname &&
	       text_starts_with(recording->version ?: "", "ktally ");
}

static void add_accounted_comment(struct stream *stream)
{
	stream->comments[stream->info.comment_count++] = ACCOUNTED_COMMENT;
}

/*
 * A live recording marks every loss and cut stack, unless it was made without stacks. Only the
 * agent can do that, and its files have no command line. For those we wait to see a stack.
 */
static void judge_marks(struct stream *stream)
{
	const struct recording *recording = stream->recording;
	const struct attr *attr = recording->attrs.items;
	bool is_old = is_old_live_recording(recording);

	if ((attr->ours && attr->config2 == MARKS_COMPLETE) || (is_old && recording->command))
		add_accounted_comment(stream);
	else
		stream->awaits_stack = is_old;
}

static int stream_begin(struct stream *stream, struct ktally_error *err)
{
	const struct recording *recording = stream->recording;
	int status;

	stream->info = (struct stream_info){ .clock = recording->clock,
					     .realtime_offset = recording->realtime_offset,
					     .comments = stream->comments,
					     .machine = recording->machine };
	if (recording->attrs.items[0].ours)
		stream->info.start_time = recording->clock_moment;
	stream->loss_type = loss_type_of(recording->version);
	stream->mappings.as_recorded |= recording->attrs.items[0].ours || recording->simpleperf;
	status = describe_samplers(stream, err);
	status = status ?: add_comment(stream, "perf-version:", recording->version, err);
	status = status ?: add_comment(stream, "perf-command:", recording->command, err);
	judge_marks(stream);
	stream->begun = true;
	origin_tell(recording, stream->last_time);
	return status ?: stream->sink->begin(stream->sink->context, &stream->info, err);
}

/*
 * Before any event that is not a mapping: begins the stream, or sends the mappings that are held
 * back.
 */
static inline int stream_prepare(struct stream *stream, struct ktally_error *err)
{
	if (!stream->begun)
		return stream_begin(stream, err);
	return mappings_pending(&stream->mappings) ? mappings_flush(&stream->mappings, err) : 0;
}

static inline int stream_send(struct stream *stream, const struct event *event,
			      struct ktally_error *err)
{
	stream->last_time = MAX_OF(stream->last_time, event->time);
	return stream->sink->event(stream->sink->context, event, err);
}

static enum cpu_mode mode_of_context(u64 context)
{
	if (context == PERF_CONTEXT_KERNEL)
		return MODE_KERNEL;
	return context == PERF_CONTEXT_USER ? MODE_USER : MODE_UNKNOWN;
}

/* A stack that is being built: the sampled address, then kernel frames, then user frames. */
struct chain {
	u64 *frames;
	u32 depth, kernel_depth;
	enum cpu_mode leaf_mode;
	bool past_leaf, always_repeats_leaf;
};

static inline void chain_add(struct chain *chain, enum cpu_mode context, u64 address)
{
	/*
	 * Skip kernel frames that follow a user address. The interrupt came late, so they show a
	 * later moment.
	 */
	if (context == MODE_UNKNOWN ||
	    (context == MODE_KERNEL && chain->depth > chain->kernel_depth))
		return;
	if (!chain->past_leaf) {
		chain->past_leaf = true;
		if (context == chain->leaf_mode &&
		    (chain->always_repeats_leaf || address == chain->frames[0]))
			return;
	}
	chain->frames[chain->depth++] = address;
	chain->kernel_depth += context == MODE_KERNEL;
}

/* Returns how many addresses the recorder stored. */
static size_t chain_fill(struct chain *chain, struct raw_sample *raw)
{
	enum cpu_mode context = chain->leaf_mode;
	size_t stored = 0;

	for (size_t i = 0; i < raw->chain_size; i++) {
		u64 address = raw->chain[i];

		if (address == CONTEXT_USER_DEFERRED) {
			raw->event.sample.truncated = !raw->deferred;
			break;
		}
		if (address >= PERF_CONTEXT_MAX) {
			context = mode_of_context(address);
		} else if (address == TRUNCATED_ADDRESS && context == MODE_KERNEL) {
			raw->event.sample.truncated = true;
		} else {
			chain_add(chain, context, address);
			stored++;
		}
	}
	for (size_t i = 0; raw->deferred && i < raw->deferred_size; i++) {
		if (raw->deferred[i] < PERF_CONTEXT_MAX)
			chain_add(chain, MODE_USER, raw->deferred[i]);
	}
	return stored;
}

static int set_stack(struct stream *stream, const struct attr *attr, struct raw_sample *raw)
{
	struct sample_event *sample = &raw->event.sample;
	bool by_kernel = !stream->recording->simpleperf && !attr->ours;
	struct chain chain = { .depth = 1, .leaf_mode = sample->mode };
	size_t stored;

	if (sample->mode == MODE_UNKNOWN)
		chain.leaf_mode = sample->ip >= KERNEL_HALF ? MODE_KERNEL : MODE_USER;
	if (chain.leaf_mode != MODE_KERNEL && chain.leaf_mode != MODE_USER)
		return 0;
	if (vec_reserve(&stream->frames, 1 + raw->chain_size + raw->deferred_size))
		return -ENOMEM;
	chain.frames = stream->frames.items;
	chain.frames[0] = sample->ip;
	chain.kernel_depth = chain.leaf_mode == MODE_KERNEL;
	chain.always_repeats_leaf = !stream->recording->simpleperf;
	stored = chain_fill(&chain, raw);
	if (by_kernel && stored == (size_t)(attr->max_stack ?: PERF_MAX_STACK_DEPTH))
		sample->truncated = true;
	sample->kernel = chain.frames;
	sample->kernel_depth = chain.kernel_depth;
	sample->user = chain.frames + chain.kernel_depth;
	sample->user_depth = chain.depth - chain.kernel_depth;
	return 0;
}

void stream_drop_sample(struct stream *stream)
{
	stream->dropped++;
}

int stream_sample(struct stream *stream, struct raw_sample *raw, struct ktally_error *err)
{
	struct sample_event *sample = &raw->event.sample;
	const struct attr *attr = &stream->recording->attrs.items[sample->sampler];
	int status = stream_prepare(stream, err);

	if (status)
		return status;
	if (sample->sampler >= stream->info.sampler_count) {
		stream_drop_sample(stream);
		return 0;
	}
	raw->event.type = EVENT_SAMPLE;
	if (raw->event.time >= UNREAL_TIME) {
		raw->event.time = stream->last_time;
		sample->fields &= ~(u32)SAMPLE_HAS_TIME;
	}
	sample->mode = mode_of(raw->misc) <= MODE_GUEST_USER ? mode_of(raw->misc) : MODE_UNKNOWN;
	sample->count = !raw->weight_only && !(attr->ours && raw->misc & MISC_WEIGHT_ONLY);
	if (!sample->weight && !raw->exact_weight && !attr->ours)
		sample->weight = attr->period ?: 1;
	raw->detail.returns_adjusted = stream->recording->returns_adjusted;
	raw->detail.branches_are_stack = attr->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK;
	sample->detail = &raw->detail;
	if (raw->chain_size && set_stack(stream, attr, raw))
		return error_no_memory(err);
	if (stream->awaits_stack &&
	    (sample->truncated || sample->kernel_depth > 1 || sample->user_depth > 1)) {
		stream->awaits_stack = false;
		add_accounted_comment(stream);
	}
	stream->tallies[sample->sampler].samples += sample->count;
	stream->tallies[sample->sampler].weight += sample->weight;
	return stream_send(stream, &raw->event, err);
}

static int stream_mmap(struct stream *stream, struct event *event, u32 type, u32 misc,
		       struct ktally_error *err)
{
	struct mmap_event *mmap = &event->mmap;
	u64 limit = mmap->start + MIN_OF(mmap->size, UINT64_MAX - mmap->start);

	if (misc & PERF_RECORD_MISC_PROC_MAP_PARSE_TIMEOUT || mode_is_guest(mode_of(misc)))
		return 0;
	if (mode_of(misc) == PERF_RECORD_MISC_KERNEL)
		event->pid = KERNEL_PID;
	if (origin_recognize(stream->recording, mmap))
		origin_tell(stream->recording, stream->last_time);
	if (type == PERF_RECORD_MMAP)
		mmap->prot = PROT_READ | (misc & PERF_RECORD_MISC_MMAP_DATA ? 0 : PROT_EXEC);
	/* Old perf maps the kernel from address 0, and has its real start as the offset. */
	if (mmap->start <= KERNEL_HALF && mmap->offset > KERNEL_HALF && mmap->offset < limit)
		mmap->start = mmap->offset & PAGE_MASK_4K;
	mmap->size = limit - mmap->start;
	return mmap->size ? mappings_add(&stream->mappings, event, err) : 0;
}

/*
 * Kernels before 3.16 do not flag an exec, and neither does perf for the processes that it finds
 * running. Such a name may also be a mere renaming, so the mappings have to stay.
 */
static void classify_comm(struct stream *stream, struct event *event, u32 misc)
{
	struct comm_event *comm = &event->comm;

	if (event->pid != event->tid)
		return;
	if (misc & PERF_RECORD_MISC_COMM_EXEC) {
		comm->exec = true;
		mappings_forget(&stream->mappings, event->pid);
	} else if (!stream->recording->attrs.items[0].ours) {
		comm->exec = !stream->flags_execs || !mappings_known(&stream->mappings, event->pid);
		comm->keeps_mappings = comm->exec;
	}
}

static int stream_fork(struct stream *stream, const struct event *event, u32 misc,
		       struct ktally_error *err)
{
	const struct attr *attr = stream->recording->attrs.items;
	bool made_up = misc & PERF_RECORD_MISC_FORK_EXEC ||
		       (!event->time && attr_times_all(attr) && !attr->ours);

	if (event->pid == event->task.parent_pid)
		return stream_send(stream, event, err);
	/* A process that was running before perf started no longer has its parent's mappings. */
	if (made_up)
		return 0;
	return mappings_inherit(&stream->mappings, event->pid, err)
		       ?: stream_send(stream, event, err);
}

/* What one lost sample would have weighed. */
static u64 usual_weight(const struct stream *stream, u32 index)
{
	const struct sampler *sampler = &stream->samplers[index];
	const struct tally *tally = &stream->tallies[index];

	if (sampler->period && sampler->unit != WEIGHT_OFF_CPU_NS)
		return sampler->period;
	if (sampler->frequency && sampler->unit == WEIGHT_CPU_NS)
		return NS_PER_SEC / sampler->frequency;
	return tally->samples ? tally->weight / tally->samples : 1;
}

static int stream_lost(struct stream *stream, struct event *event, u32 type, u32 misc,
		       struct ktally_error *err)
{
	struct lost_event *lost = &event->lost;

	if (!lost->count || lost->sampler >= stream->info.sampler_count ||
	    (type == PERF_RECORD_LOST_SAMPLES && misc & MISC_LOST_TO_FILTER))
		return 0;
	if (type != stream->loss_type) {
		stream->lost_otherwise += lost->count;
		return 0;
	}
	stream->lost += lost->count;
	if (__builtin_mul_overflow(lost->count, usual_weight(stream, lost->sampler), &lost->weight))
		lost->weight = UINT64_MAX;
	return stream_send(stream, event, err);
}

int stream_event(struct stream *stream, struct event *event, u32 type, u32 misc,
		 struct ktally_error *err)
{
	int status = stream->begun && event->type == EVENT_MMAP ? 0 : stream_prepare(stream, err);

	if (status)
		return status;
	if (event->time >= UNREAL_TIME)
		event->time = stream->last_time;
	switch (event->type) {
	case EVENT_MMAP:
		return stream_mmap(stream, event, type, misc, err);
	case EVENT_FORK:
		return stream_fork(stream, event, misc, err);
	case EVENT_LOST:
		return stream_lost(stream, event, type, misc, err);
	case EVENT_COMM:
		classify_comm(stream, event, misc);
		break;
	case EVENT_EXIT:
		if (event->pid == event->tid)
			mappings_forget(&stream->mappings, event->pid);
		break;
	case EVENT_KSYMBOL:
		if (event->ksymbol.start == TRUNCATED_START)
			return 0;
		break;
	default:
		break;
	}
	return stream_send(stream, event, err);
}

int stream_end(struct stream *stream, struct ktally_error *err)
{
	const struct recording *recording = stream->recording;
	int status = stream_prepare(stream, err);

	if (status)
		return status;
	origin_tell(recording, stream->last_time);
	if (stream->dropped)
		log_warn(recording->options->log,
			 "%s: left out %" PRIu64 " samples that belong to none of its events",
			 recording->name, stream->dropped);
	/* Before Linux 6.0 the kernel does not count lost samples, so perf has no sums to write. */
	if (stream->lost_otherwise && !stream->lost && stream->loss_type != PERF_RECORD_LOST)
		log_warn(recording->options->log,
			 "%s: %" PRIu64
			 " records were lost, and it does not say how many were samples",
			 recording->name, stream->lost_otherwise);
	return stream->sink->end(stream->sink->context, stream->last_time, err);
}
