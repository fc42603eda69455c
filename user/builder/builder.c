#include "builder/builder.h"

#include <string.h>
#include <time.h>

#include "analysis/summary.h"
#include "base/map.h"
#include "builder/columns.h"
#include "builder/frames.h"
#include "builder/heap.h"
#include "builder/labeller.h"
#include "builder/main_binary.h"
#include "builder/repeats.h"
#include "builder/resolver.h"
#include "profile/steps.h"
#include "store/symbolize.h"

/* For a process that the tracker does not know, the key of its profile is this bit plus the pid. */
#define UNKNOWN_PROCESS (UINT64_C(1) << 63)

/* A profile that is being built. */
struct part {
	struct profile_entry entry;
	struct frame_table table;
	u32 first_sampler; /* the lowest index among the samplers that have samples */
	struct main_binary main;
	struct steps steps;
};

/*
 * A sample is held back until the next one arrives. That gives the CPU time to fetch its slot in
 * the table of repeats from memory.
 */
struct held {
	bool present;
	struct walk walk;
	struct places places;
	struct repeat_target target;
	u64 hash, count, weight;
};

struct builder {
	struct builder_options options;
	struct binary_store *store;
	struct tracker *tracker;
	struct columns columns;
	struct heap *heap;		/* NULL unless allocations are sampled */
	const struct stream_info *info; /* valid until the stream has ended */
	VEC(char *) comments;
	size_t comments_seen; /* how many of info->comments have been looked at */
	bool live, ended;
	int clock;
	s64 realtime_offset;
	u64 start_time, end_time;
	VEC(struct part *) parts;
	struct map parts_by_key;
	struct labeller labeller;
	struct repeats repeats;
	struct held held;
	struct resolver resolver;
	struct places places; /* of the sample at hand */
	/* What was looked up for the last sample. Any event that is not a sample clears it. */
	struct part *last_part;
	const struct process *kernel;
};

static void part_free(struct part *part)
{
	profile_free(part->entry.profile);
	frame_table_free(&part->table);
	main_binary_free(&part->main);
	free(part);
}

static struct part *part_get(struct builder *builder, u64 key, u32 pid)
{
	struct part *part = builder->last_part;
	struct map_entry *entry = NULL;
	struct profile *profile;

	if (!part || part->entry.group != key)
		part = map_get(&builder->parts_by_key, key);
	if (part)
		return part;
	part = calloc(1, sizeof(*part));
	if (!part)
		return NULL;
	profile = profile_new();
	part->entry = (struct profile_entry){ .profile = profile, .pid = pid, .group = key };
	part->table = (struct frame_table){ .profile = profile, .store = builder->store };
	part->first_sampler = UINT32_MAX;
	if (profile && vec_reserve(&builder->parts, 1) == 0)
		entry = map_insert(&builder->parts_by_key, key);
	if (!entry) {
		part_free(part);
		return NULL;
	}
	entry->pointer = builder->parts.items[builder->parts.count++] = part;
	columns_describe(&builder->columns, profile);
	vec_for_each(comment, &builder->comments)
		profile_add_comment(profile, *comment);
	return part;
}

static void drop_parts(struct builder *builder)
{
	vec_for_each(part, &builder->parts)
		part_free(*part);
	vec_free(&builder->parts);
	map_free(&builder->parts_by_key);
	labeller_forget(&builder->labeller);
	repeats_free(&builder->repeats);
	builder->held.present = false;
	builder->last_part = NULL;
	resolver_forget(&builder->resolver);
}

/*
 * Whether samples can go through the table of repeats. A live stream arrives counted already, and
 * the other options need more of each sample than its addresses.
 */
static bool counts_repeats(const struct builder *builder)
{
	const struct builder_options *options = &builder->options;

	return !builder->live && !options->data_address_frames && !options->on_sample &&
	       !(options->labels & LABEL_BIT(LABEL_TIMESTAMP));
}

/* Gives the sample's stack, or 0 if memory has run out. */
static u32 count_sample(struct builder *builder, const struct walk *walk,
			const struct places *places, const struct sample_event *sample, u32 labels)
{
	u32 stack = resolve_stack(walk, places);

	if (stack)
		columns_add_sample(&builder->columns, sample, walk->table->profile, stack, labels);
	return stack;
}

static int count_first(struct builder *builder, struct held *held, struct ktally_error *err)
{
	struct repeat_target *target = &held->target;
	struct sample_event sample = { .sampler = target->sampler,
				       .count = held->count,
				       .weight = held->weight };

	target->stack = count_sample(builder, &held->walk, &held->places, &sample, target->labels);
	if (!target->stack)
		return error_no_memory(err);
	repeats_remember(&builder->repeats, held->hash, target, &builder->columns);
	return frame_table_status(held->walk.table, err);
}

/* Counts the held sample. This must happen before any event changes a process. */
static int release_held(struct builder *builder, struct ktally_error *err)
{
	struct held *held = &builder->held;
	bool present = held->present;

	held->present = false;
	if (!present || repeats_count(&builder->repeats, held->hash, held->count, held->weight))
		return 0;
	return count_first(builder, held, err);
}

static int hold_sample(struct builder *builder, const struct walk *walk,
		       const struct sample_event *sample, u32 labels, struct ktally_error *err)
{
	struct repeat_target target = { .profile = walk->table->profile,
					.labels = labels,
					.sampler = sample->sampler };
	u64 hash = repeat_hash(&target, &builder->places);
	struct places spent = builder->held.places;
	int ret;

	repeats_prefetch(&builder->repeats, hash);
	ret = release_held(builder, err);
	if (ret)
		return ret;
	builder->held = (struct held){ true, *walk,	    builder->places, target,
				       hash, sample->count, sample->weight };
	builder->places = spent;
	return 0;
}

static int add_sample(struct builder *builder, const struct walk *walk, struct part *part,
		      const struct event *event, u32 labels, struct ktally_error *err)
{
	const struct builder_options *options = &builder->options;
	struct profile_entry *entry = &part->entry;
	u32 stack;
	int ret = 0;

	part->first_sampler = MIN_OF(part->first_sampler, event->sample.sampler);
	if (event->time && (!entry->first_time || event->time < entry->first_time))
		entry->first_time = event->time;
	entry->last_time = MAX_OF(entry->last_time, event->time);
	if (resolve_places(walk, &event->sample, &builder->places))
		return error_no_memory(err);
	if (counts_repeats(builder) && !walk->dated_code)
		return hold_sample(builder, walk, &event->sample, labels, err);
	stack = count_sample(builder, walk, &builder->places, &event->sample, labels);
	if (!stack)
		return error_no_memory(err);
	if (event->sample.block)
		ret = heap_add_sample(builder->heap, event, stack, labels, err);
	if (ret || !options->on_sample)
		return ret;
	return options->on_sample(options->context, event, entry->profile, stack, err);
}

static void add_lost(struct builder *builder, struct part *part, const struct event *event,
		     u32 labels)
{
	u32 frame = frame_table_lost(&part->table);
	u32 stack = profile_add_stack(part->entry.profile, &frame, 1);

	columns_add_lost(&builder->columns, &event->lost, part->entry.profile, stack, labels);
}

/* Compilers give their times on CLOCK_MONOTONIC, so those of any other clock are of no use. */
static struct time_span sample_times(const struct builder *builder, const struct event *event)
{
	if (event->type != EVENT_SAMPLE || !event->time || builder->clock != CLOCK_MONOTONIC)
		return ANY_TIME;
	return (struct time_span){ event->time, MAX_OF(event->time, event->sample.last_time) };
}

static u64 time_for_label(const struct builder *builder, struct part *part,
			  const struct event *event)
{
	const struct sample_event *sample = &event->sample;
	const struct profile *profile = part->entry.profile;
	u32 sums = profile_sample_count(profile), stacks = profile_stack_count(profile);
	bool is_wait;

	if (!builder->options.rounds_times || event->type != EVENT_SAMPLE ||
	    !(sample->fields & SAMPLE_HAS_TIME))
		return event->time;
	if (!part->steps.length && !builder->options.split)
		part->steps.origin = builder->info->start_time;
	is_wait = builder->info->samplers[sample->sampler].unit == WEIGHT_OFF_CPU_NS;
	return steps_round(&part->steps, event->time, is_wait ? sample->weight : 0,
			   sums - MIN_OF(sums, stacks));
}

static int builder_add(struct builder *builder, const struct event *event, u32 sampler,
		       struct ktally_error *err)
{
	const struct builder_options *options = &builder->options;
	struct walk walk;
	struct part *part;
	u64 key = 0;
	u32 labels;
	int ret;

	if (sampler >= builder->columns.samplers.count)
		return error_set(err, -EINVAL, "a sample is of event %u, which was never described",
				 sampler);
	if (!builder->last_part)
		builder->kernel = tracker_process(builder->tracker, KERNEL_PID);
	walk.resolver = &builder->resolver;
	walk.process = tracker_process(builder->tracker, event->pid);
	walk.kernel = builder->kernel;
	walk.dated_code = options->no_symbolize ? 0 : process_dated_code(walk.process);
	walk.when = walk.dated_code ? sample_times(builder, event) : ANY_TIME;
	if (options->split)
		key = walk.process ? process_incarnation(walk.process)
				   : UNKNOWN_PROCESS | event->pid;
	else if (options->group && !options->group(options->context, builder->tracker, event, &key))
		return 0;
	part = builder->last_part = part_get(builder, key, options->split ? event->pid : 0);
	if (!part)
		return error_no_memory(err);
	walk.table = &part->table;
	ret = main_binary_note(&part->main, options, &walk, event, err);
	if (ret)
		return ret;
	labels = labels_of_event(&builder->labeller, event, time_for_label(builder, part, event),
				 part->entry.profile);
	if (event->type == EVENT_LOST)
		add_lost(builder, part, event, labels);
	else
		ret = add_sample(builder, &walk, part, event, labels, err);
	return ret ? ret : frame_table_status(&part->table, err);
}

/* Copies the source's comments that are new since the last call. */
static int take_comments(struct builder *builder, struct ktally_error *err)
{
	const struct stream_info *info = builder->info;

	while (info && builder->comments_seen < info->comment_count) {
		const char *text = info->comments[builder->comments_seen++];
		char *comment;

		/* A profile without its lost samples must not claim that it has none. */
		if (builder->options.drop_lost && strcmp(text, ACCOUNTED_COMMENT) == 0)
			continue;
		comment = strdup(text);
		if (!comment || vec_push(&builder->comments, comment)) {
			free(comment);
			return error_no_memory(err);
		}
		vec_for_each(part, &builder->parts)
			profile_add_comment((*part)->entry.profile, text);
	}
	return 0;
}

static int builder_begin(void *context, const struct stream_info *info, struct ktally_error *err)
{
	struct builder *builder = context;
	int ret;

	builder->info = info;
	builder->live = builder->resolver.live = info->live;
	builder->clock = info->clock;
	builder->realtime_offset = info->realtime_offset;
	builder->start_time = info->start_time;
	ret = take_comments(builder, err) ?: columns_init(&builder->columns, info, err);
	if (ret || !builder->columns.heap)
		return ret;
	if (builder->options.split || builder->options.group)
		return error_set(err, -EINVAL, "a heap is recorded into one profile only");
	builder->heap = heap_new(&builder->options, builder->tracker, info->start_time);
	return builder->heap ? 0 : error_no_memory(err);
}

static int builder_event(void *context, const struct event *event, struct ktally_error *err)
{
	struct builder *builder = context;
	int ret = 0;

	if (event->type != EVENT_SAMPLE) {
		ret = release_held(builder, err);
		labeller_forget(&builder->labeller);
		builder->last_part = NULL;
	}
	ret = ret ?: tracker_apply(builder->tracker, event, err);
	if (!ret && event->type == EVENT_SAMPLE)
		return builder_add(builder, event, event->sample.sampler, err);
	if (!ret && builder->heap)
		heap_apply(builder->heap, event);
	if (!ret && event->type == EVENT_LOST && event->lost.count && !builder->options.drop_lost)
		return builder_add(builder, event, event->lost.sampler, err);
	return ret;
}

static int builder_end(void *context, u64 time, struct ktally_error *err)
{
	struct builder *builder = context;

	builder->end_time = time;
	builder->ended = true;
	return take_comments(builder, err);
}

struct event_sink builder_sink(struct builder *builder)
{
	return (struct event_sink){ builder, builder_begin, builder_event, builder_end };
}

/*
 * With --split, a profile runs from its first sample to its last. Otherwise it covers the whole
 * time for which sampling ran.
 */
static void part_set_times(const struct builder *builder, struct part *part, u64 time)
{
	struct profile_header *header = profile_edit_header(part->entry.profile);
	u64 start = part->entry.first_time, end = part->entry.last_time;

	if (!builder->options.split) {
		start = builder->start_time ? builder->start_time : start;
		end = time ? time : end;
	}
	if (start && builder->realtime_offset)
		header->time_ns = (s64)(start + (u64)builder->realtime_offset);
	if (builder->options.labels & LABEL_BIT(LABEL_TIMESTAMP) && start < part->entry.first_time)
		header->start_timestamp = start;
	header->time_step = part->steps.length;
	if (start && end > start)
		header->duration_ns = (s64)MIN_OF(end - start, INT64_MAX);
}

static int part_finish(struct builder *builder, struct part *part, u64 time,
		       struct profile_list *list, struct ktally_error *err)
{
	struct profile_entry entry = part->entry;
	bool dated = part->table.has_dated_frames;
	u32 main = main_binary_choose(&part->main);
	int ret;

	part_set_times(builder, part, time);
	columns_choose_default(&builder->columns, part->first_sampler, entry.profile);
	ret = frame_table_status(&part->table, err);
	frame_table_free(&part->table);
	if (!ret && builder->heap)
		ret = heap_fill(builder->heap, &builder->columns, time, entry.profile, err);
	ret = ret ?: symbolize_scripts(builder->store, entry.profile, err);
	if (!ret && dated)
		ret = symbolize_dated(builder->store, entry.profile, err);
	if (!ret && builder->heap && !builder->ended)
		ret = symbolize_profile(builder->store, entry.profile, err)
			      ?: heap_carry_over(builder->heap, entry.profile, time, err);
	/* The copy merges the dated frames that have got the same name. */
	if (!ret && dated)
		ret = profile_copy_with_main(part->entry.profile, main, NULL, &entry.profile, err);
	else if (!ret)
		profile_put_mapping_first(entry.profile, main);
	if (ret)
		return ret;
	if (entry.profile != part->entry.profile)
		profile_free(part->entry.profile);
	part->entry.profile = NULL;
	return profile_list_add(list, &entry, err);
}

int builder_take(struct builder *builder, u64 time, struct profile_list *list,
		 struct ktally_error *err)
{
	int ret = 0;

	if (!builder->columns.values)
		return error_set(err, -EINVAL, "there is no profile, because sampling never began");
	if (!time)
		time = builder->end_time;
	if (!builder->options.split && !builder->options.group && !part_get(builder, 0, 0))
		return error_no_memory(err);
	ret = release_held(builder, err);
	repeats_flush(&builder->repeats, &builder->columns);
	for (size_t i = 0; !ret && i < builder->parts.count; i++)
		ret = part_finish(builder, builder->parts.items[i], time, list, err);
	drop_parts(builder);
	builder->start_time = time;
	if (builder->live && !builder->ended)
		tracker_sweep(builder->tracker, time);
	return ret;
}

const struct tracker *builder_tracker(const struct builder *builder)
{
	return builder->tracker;
}

struct builder *builder_new(const struct builder_options *options, struct binary_store *store)
{
	struct builder *builder = calloc(1, sizeof(*builder));

	if (!builder)
		return NULL;
	builder->options = *options;
	builder->store = store;
	builder->resolver.data_address_frames = options->data_address_frames;
	builder->tracker = tracker_new(store);
	builder->labeller.options = &builder->options;
	builder->labeller.tracker = builder->tracker;
	if (builder->tracker)
		return builder;
	free(builder);
	return NULL;
}

void builder_free(struct builder *builder)
{
	if (!builder)
		return;
	drop_parts(builder);
	vec_for_each(comment, &builder->comments)
		free(*comment);
	vec_free(&builder->comments);
	resolver_free(&builder->resolver);
	vec_free(&builder->places.list);
	vec_free(&builder->held.places.list);
	heap_free(builder->heap);
	columns_free(&builder->columns);
	tracker_free(builder->tracker);
	free(builder);
}
