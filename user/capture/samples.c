#include "capture/samples.h"

#include <bpf/bpf.h>
#include <math.h>

#include "base/clock.h"
#include "base/map.h"
#include "preload/protocol.h"

#define BATCH 512
/* A process can claim any size. */
#define MAX_BLOCK_SIZE (UINT64_C(1) << 48)

_Static_assert(HEAP_ALLOCATED == MESSAGE_WITH_STACK, "BPF knows this one message");

/* Samples of one thread and one stack, on their way to becoming an event. */
struct tally {
	struct count_key key;
	struct count_value value;
	u32 generation, cpu;
	u64 block, size; /* of an allocation */
};

/* Recorded samples, by how their stacks end. */
struct outcomes {
	u64 ends[STACK_END_COUNT];
	u64 scripts[SCRIPT_END_COUNT + 1];
};

struct samples {
	const struct capture_options *options;
	struct engine *engine;
	struct stacks *stacks;
	struct cgroup_names *cgroups;
	struct queue *out;
	struct capture_stats stats;
	struct outcomes outcomes[2]; /* of the generations that are not drained yet */
	VEC(struct tally) held;	     /* their stacks wait for a table */
	u64 held_back[2];	     /* how many samples of each undrained generation went there */
	struct map reported;	     /* tid to the time up to which its wait has been a sample */
	union {
		struct {
			struct count_key keys[BATCH];
			struct count_value values[BATCH];
		} counts;
		struct {
			u32 threads[BATCH];
			struct wait values[BATCH];
		} waits;
	};
};

struct samples *samples_new(const struct capture_options *options, struct engine *engine,
			    struct stacks *stacks, struct cgroup_names *cgroups, struct queue *out)
{
	struct samples *samples = calloc(1, sizeof(*samples));

	if (!samples)
		return NULL;
	samples->options = options;
	samples->engine = engine;
	samples->stacks = stacks;
	samples->cgroups = cgroups;
	samples->out = out;
	return samples;
}

void samples_free(struct samples *samples)
{
	if (!samples)
		return;
	map_free(&samples->reported);
	vec_free(&samples->held);
	free(samples);
}

/* Sets the sample's frames, and gives how the stack as a whole ends. */
static enum stack_end sample_set_stacks(struct sample_event *sample, const struct stack *kernel,
					const struct stack *user)
{
	if (user) {
		sample->user = user->frames;
		sample->user_depth = user->depth;
		sample->ip = user->frames[0];
	}
	if (kernel && kernel->depth) {
		sample->kernel = kernel->frames;
		sample->kernel_depth = kernel->depth;
		sample->ip = kernel->frames[0];
	}
	sample->mode = user && !sample->kernel ? MODE_USER : MODE_KERNEL;
	if (user && user->end != STACK_WHOLE)
		return user->end;
	if (!sample->ip)
		return STACK_UNREADABLE;
	return kernel ? kernel->end : STACK_WHOLE;
}

/* Queues the event and counts it. Gives 1, and does neither, if its stack is not finished yet. */
static int samples_queue(struct samples *samples, const struct tally *tally,
			 struct outcomes *outcomes, struct ktally_error *err)
{
	const struct capture_options *options = samples->options;
	const struct count_value *value = &tally->value;
	const struct count_key *key = &tally->key;
	u32 generation = tally->generation;
	const struct stack *user = stacks_use(samples->stacks, key->user_stack, generation);
	const struct stack *kernel = stacks_use(samples->stacks, key->kernel_stack, generation);
	struct event event = {
		.type = EVENT_SAMPLE,
		.pid = key->pid,
		.tid = key->tid,
		.cpu = tally->cpu,
		.time = value->time,
		.sample = {
			.sampler = key->sampler,
			.fields = SAMPLE_HAS_TASK | (options->cgroups ? SAMPLE_HAS_CGROUP : 0) |
				  (options->timeline ? SAMPLE_HAS_TIME | SAMPLE_HAS_CPU : 0),
			.count = value->count,
			.weight = value->weight,
			.last_time = value->count > 1 ? clock_ns(CLOCK_MONOTONIC) : 0,
			.task_state = (char)key->task_state,
			.cgroup = key->cgroup,
			.block = tally->block,
			.size = tally->size,
		},
	};
	enum stack_end end;

	if (user && user->end == STACK_CONTINUES)
		return 1;
	end = sample_set_stacks(&event.sample, kernel, user);
	if (key->user_stack && !user)
		end = STACK_UNREADABLE;
	event.sample.truncated = end != STACK_WHOLE && !options->no_stacks;
	outcomes->ends[options->no_stacks ? STACK_UNVERIFIED : end] += value->count;
	outcomes->scripts[user ? user->script_end : SCRIPT_ABSENT] += value->count;
	return queue_push(samples->out, &event, err);
}

static int samples_emit(struct samples *samples, struct tally tally, struct ktally_error *err)
{
	const struct count_key *key = &tally.key;
	int ret = 0;

	if (samples->cgroups)
		ret = cgroup_names_note(samples->cgroups, key->cgroup, key->pid, key->tid,
					tally.value.time, err);
	if (!ret)
		ret = samples_queue(samples, &tally, &samples->outcomes[tally.generation & 1], err);
	if (ret <= 0)
		return ret;
	samples->held_back[tally.generation & 1] += tally.value.count;
	return vec_push(&samples->held, tally) ? error_no_memory(err) : 0;
}

/* Moves the outcomes into the statistics, and gives their number. */
static u64 samples_book(struct samples *samples, struct outcomes *outcomes)
{
	struct capture_stats *stats = &samples->stats;
	u64 count = 0;

	for (size_t end = 0; end < STACK_END_COUNT; end++) {
		stats->ends[end] += outcomes->ends[end];
		count += outcomes->ends[end];
	}
	for (size_t end = 0; end < SCRIPT_END_COUNT; end++)
		stats->scripts[end] += outcomes->scripts[end];
	stats->recorded += count;
	*outcomes = (struct outcomes){ 0 };
	return count;
}

/* A held sample is counted as taken only now, so that the books balance at all times. */
int samples_release(struct samples *samples, struct ktally_error *err)
{
	struct outcomes outcomes = { 0 };
	size_t kept = 0;
	int ret = 0;

	vec_for_each(tally, &samples->held) {
		if (ret >= 0)
			ret = samples_queue(samples, tally, &outcomes, err);
		if (ret)
			samples->held.items[kept++] = *tally;
	}
	samples->stats.taken += samples_book(samples, &outcomes);
	samples->held.count = kept;
	if (!kept)
		vec_free(&samples->held);
	return MIN_OF(ret, 0);
}

/* The part of a wait from `start` to `end` that has not been a sample yet. */
static u64 samples_unreported(const struct samples *samples, u32 tid, u64 start, u64 end)
{
	const struct map_entry *reported = map_find(&samples->reported, tid);

	if (reported && reported->value > start)
		start = reported->value;
	return end > start ? end - start : 0;
}

/* A block's size, divided by its chance to be sampled. At the finest rate, every block is. */
static u64 estimated_bytes(u64 size, u32 rate)
{
	if (!rate || !size)
		return size;
	return (u64)llround((double)size /
			    -expm1(-ldexp((double)size, -(int)MIN_OF(rate, HEAP_RATES))));
}

int samples_add_record(struct samples *samples, const struct sample_record *record,
		       struct ktally_error *err)
{
	struct tally tally = { .key = record->key,
			       .value = { 1, record->weight, record->header.time },
			       .generation = record->header.generation,
			       .cpu = record->cpu };
	struct count_value *value = &tally.value;

	if (record->key.task_state && samples->reported.count) {
		value->weight = samples_unreported(samples, record->key.tid,
						   value->time - value->weight, value->time);
		map_remove(&samples->reported, record->key.tid);
	}
	if (samples->options->samplers[record->key.sampler].unit == WEIGHT_BYTES) {
		tally.block = record->block ?: 1;
		tally.size = MIN_OF(record->weight, MAX_BLOCK_SIZE);
		value->weight = estimated_bytes(tally.size, record->rate);
		samples->stats.allocations++;
	}
	return samples_emit(samples, tally, err);
}

int samples_add_free(struct samples *samples, const struct heap_record *record,
		     struct ktally_error *err)
{
	struct event event = {
		.type = EVENT_FREE,
		.pid = record->pid,
		.time = record->header.time,
		.free = { record->block, record->size, record->message == HEAP_UNFOLLOWED },
	};

	return queue_push(samples->out, &event, err);
}

static int samples_drain_counts(struct samples *samples, u32 generation, struct ktally_error *err)
{
	int fd = engine_map_fd(samples->engine, generation & 1 ? MAP_ODD_COUNTS : MAP_EVEN_COUNTS);
	int status = 0, ret = 0;

	for (u32 position = 0; !status && !ret;) {
		u32 count = BATCH;

		status = bpf_map_lookup_and_delete_batch(fd, &position, &position,
							 samples->counts.keys,
							 samples->counts.values, &count, NULL);
		if (status && status != -ENOENT)
			return error_errno(err, "cannot read the sample counts");
		for (u32 i = 0; !ret && i < count; i++)
			ret = samples_emit(samples,
					   (struct tally){ .key = samples->counts.keys[i],
							   .value = samples->counts.values[i],
							   .generation = generation },
					   err);
	}
	return ret;
}

static int samples_cut_wait(struct samples *samples, u32 generation, const struct wait *wait,
			    u64 time, struct ktally_error *err)
{
	struct count_value value = { .count = 1, .time = time };
	struct map_entry *reported;

	if (wait->start + samples->options->min_off_cpu_ns >= time)
		return 0;
	value.weight = samples_unreported(samples, wait->key.tid, wait->start, time);
	reported = map_insert(&samples->reported, wait->key.tid);
	if (!reported)
		return error_no_memory(err);
	reported->value = time;
	samples->stats.taken++;
	return samples_emit(samples,
			    (struct tally){ .key = wait->key,
					    .value = value,
					    .generation = generation,
					    .cpu = wait->cpu },
			    err);
}

/* A wait's stacks were sent when it began, and are needed for as long as it lasts. */
static int samples_visit_waits(struct samples *samples, u32 generation, u64 time, bool cut,
			       struct ktally_error *err)
{
	int fd = engine_map_fd(samples->engine, MAP_WAITS), status = 0, ret = 0;

	for (u32 position = 0; !status && !ret;) {
		u32 count = BATCH;

		status = bpf_map_lookup_batch(fd, &position, &position, samples->waits.threads,
					      samples->waits.values, &count, NULL);
		if (status && status != -ENOENT)
			return error_errno(err, "cannot read the blocked threads");
		for (u32 i = 0; !ret && i < count; i++) {
			const struct wait *wait = &samples->waits.values[i];

			stacks_use(samples->stacks, wait->key.user_stack, generation);
			stacks_use(samples->stacks, wait->key.kernel_stack, generation);
			if (cut)
				ret = samples_cut_wait(samples, generation, wait, time, err);
		}
	}
	return ret;
}

static int samples_settle(struct samples *samples, u32 generation, u64 time,
			  struct ktally_error *err)
{
	struct capture_stats *stats = &samples->stats;
	struct cpu_counters counters;
	int ret = 0;

	engine_take_counters(samples->engine, generation, &counters);
	stats->taken += counters.taken - samples->held_back[generation & 1];
	samples->held_back[generation & 1] = 0;
	samples_book(samples, &samples->outcomes[generation & 1]);
	for (u32 i = 0; !ret && i < samples->options->sampler_count; i++) {
		const struct sampler *sampler = &samples->options->samplers[i];
		struct event event = { .type = EVENT_LOST, .time = time, .lost.sampler = i };

		for (size_t cause = 0; cause < LOSS_CAUSE_COUNT; cause++) {
			stats->lost[cause] += counters.lost[i][cause];
			event.lost.count += counters.lost[i][cause];
		}
		if (sampler->unit != WEIGHT_OFF_CPU_NS)
			event.lost.weight = event.lost.count * sampler->period;
		if (event.lost.count)
			ret = queue_push(samples->out, &event, err);
	}
	return ret;
}

static int samples_settle_frees(struct samples *samples, u64 time, struct ktally_error *err)
{
	u64 before = samples->stats.lost_frees;

	samples->stats.lost_frees = engine_lost_frees(samples->engine);
	if (before || !samples->stats.lost_frees)
		return 0;
	log_warn(samples->options->log,
		 "frees were lost because the ring was full, so some memory will be shown as in "
		 "use that is not: use a larger ring, or more bytes for each sample");
	return queue_push(samples->out, &(struct event){ .type = EVENT_LOST_FREES, .time = time },
			  err);
}

int samples_drain(struct samples *samples, u32 generation, u64 time, bool cut_waits,
		  struct ktally_error *err)
{
	int ret = samples_drain_counts(samples, generation, err);

	if (!ret && engine_sizes(samples->engine)->waits > 1)
		ret = samples_visit_waits(samples, generation, time, cut_waits, err);
	return ret ?: samples_settle(samples, generation, time, err) ?: samples_settle_frees(samples, time, err);
}

const struct capture_stats *samples_stats(const struct samples *samples)
{
	return &samples->stats;
}
