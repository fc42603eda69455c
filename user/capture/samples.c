#include "capture/samples.h"

#include <bpf/bpf.h>

#include "base/map.h"

#define BATCH 512

struct samples {
	const struct capture_options *options;
	struct engine *engine;
	struct stacks *stacks;
	struct cgroup_names *cgroups;
	struct queue *out;
	struct capture_stats stats;
	u64 ends[2][STACK_END_COUNT]; /* of the generations that are not drained yet */
	struct map reported;	      /* tid to the time up to which its wait has been a sample */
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
	if (samples)
		map_free(&samples->reported);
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

static int samples_emit(struct samples *samples, u32 generation, const struct count_key *key,
			const struct count_value *value, u32 cpu, struct ktally_error *err)
{
	const struct capture_options *options = samples->options;
	const struct stack *user = stacks_use(samples->stacks, key->user_stack, generation);
	const struct stack *kernel = stacks_use(samples->stacks, key->kernel_stack, generation);
	struct event event = {
		.type = EVENT_SAMPLE,
		.pid = key->pid,
		.tid = key->tid,
		.cpu = cpu,
		.time = value->time,
		.sample = {
			.sampler = key->sampler,
			.fields = SAMPLE_HAS_TASK | (options->cgroups ? SAMPLE_HAS_CGROUP : 0) |
				  (options->timeline ? SAMPLE_HAS_TIME | SAMPLE_HAS_CPU : 0),
			.count = value->count,
			.weight = value->weight,
			.task_state = (char)key->task_state,
			.cgroup = key->cgroup,
		},
	};
	enum stack_end end = sample_set_stacks(&event.sample, kernel, user);
	int ret = 0;

	if (key->user_stack && !user)
		end = STACK_UNREADABLE;
	event.sample.truncated = end != STACK_WHOLE && !options->no_stacks;
	samples->ends[generation & 1][options->no_stacks ? STACK_UNVERIFIED : end] += value->count;
	if (samples->cgroups)
		ret = cgroup_names_note(samples->cgroups, key->cgroup, key->pid, key->tid,
					value->time, err);
	return ret ?: queue_push(samples->out, &event, err);
}

/* The part of a wait from `start` to `end` that has not been a sample yet. */
static u64 samples_unreported(const struct samples *samples, u32 tid, u64 start, u64 end)
{
	const struct map_entry *reported = map_find(&samples->reported, tid);

	if (reported && reported->value > start)
		start = reported->value;
	return end > start ? end - start : 0;
}

int samples_add_record(struct samples *samples, const struct sample_record *record,
		       struct ktally_error *err)
{
	struct count_value value = { 1, record->weight, record->header.time };

	if (record->key.task_state && samples->reported.count) {
		value.weight = samples_unreported(samples, record->key.tid,
						  value.time - value.weight, value.time);
		map_remove(&samples->reported, record->key.tid);
	}
	return samples_emit(samples, record->header.generation, &record->key, &value, record->cpu,
			    err);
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
			ret = samples_emit(samples, generation, &samples->counts.keys[i],
					   &samples->counts.values[i], 0, err);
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
	return samples_emit(samples, generation, &wait->key, &value, wait->cpu, err);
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
	u64 *ends = samples->ends[generation & 1];
	struct cpu_counters counters;
	int ret = 0;

	engine_take_counters(samples->engine, generation, &counters);
	stats->taken += counters.taken;
	for (size_t end = 0; end < STACK_END_COUNT; end++) {
		stats->ends[end] += ends[end];
		stats->recorded += ends[end];
		ends[end] = 0;
	}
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

int samples_drain(struct samples *samples, u32 generation, u64 time, bool cut_waits,
		  struct ktally_error *err)
{
	int ret = samples_drain_counts(samples, generation, err);

	if (!ret && engine_sizes(samples->engine)->waits > 1)
		ret = samples_visit_waits(samples, generation, time, cut_waits, err);
	return ret ?: samples_settle(samples, generation, time, err);
}

const struct capture_stats *samples_stats(const struct samples *samples)
{
	return &samples->stats;
}
