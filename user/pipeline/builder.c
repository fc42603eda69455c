#include "pipeline/builder.h"

#include <string.h>

#include "base/map.h"
#include "pipeline/columns.h"
#include "pipeline/frames.h"
#include "pipeline/labeller.h"
#include "pipeline/repeats.h"
#include "profile/sample_detail.h"

#define KERNEL_HALF 0xff00000000000000
/* The key of a process that the tracker does not know has this bit and the pid. */
#define UNKNOWN_PROCESS (UINT64_C(1) << 63)
#define RECENT_FRAME_BITS 10

/* A profile in the making. */
struct part {
	struct profile_entry entry;
	struct frame_table table;
	u32 first_sampler; /* of those that have samples */
	u32 main;	   /* a mapping; 0 while there is only a stand-in */
	bool mismatched;
	u64 last_serial; /* of the last sample's main mapping, whose id follows */
	u32 last_main;
	struct map main_counts; /* live samples, by main mapping */
};

/* Where the addresses of one sample are sought, and where its frames go. */
struct walk {
	struct builder *builder;
	struct frame_table *table;
	const struct process *process, *kernel;
};

/* A sample that waits for the next, while its slot among the repeats is fetched from memory. */
struct held {
	bool present;
	struct walk walk;
	struct sample_event sample;
	struct repeat_target target;
	u64 hash;
	VEC(u64) frames;
};

/* Most frames are the same few callers, which this finds with one access to memory. */
struct recent_frame {
	const struct frame_table *table;
	u64 serial, address;
	u32 frame;
};

struct builder {
	struct builder_options options;
	struct binary_store *store;
	struct tracker *tracker;
	struct columns columns;
	VEC(char *) comments;
	bool live, ended;
	s64 realtime_offset;
	u64 start_time, end_time;
	VEC(struct part *) parts;
	struct map parts_by_key;
	struct labeller labeller;
	struct repeats repeats;
	struct held held;
	struct mapping whole_kernel;
	VEC(u32) stack; /* of the sample at hand */
	/* Of the last sample, for as long as only samples follow it. */
	struct part *last_part;
	const struct process *last_process, *kernel;
	u32 last_pid;
	struct recent_frame recent[1 << RECENT_FRAME_BITS];
};

static void part_free(struct part *part)
{
	profile_free(part->entry.profile);
	frame_table_free(&part->table);
	map_free(&part->main_counts);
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
	memset(builder->recent, 0, sizeof(builder->recent));
}

/* Code that the kernel has loaded since it was described is still the kernel's. */
static const struct mapping *whole_kernel(struct walk *walk)
{
	const struct mapping *image = process_main_mapping(walk->kernel);
	struct mapping *whole = &walk->builder->whole_kernel;

	if (!image)
		return NULL;
	*whole = *image;
	whole->start = KERNEL_HALF;
	whole->end = UINT64_MAX;
	whole->offset += KERNEL_HALF - image->start;
	return whole;
}

static const struct mapping *find_mapping(struct walk *walk, u64 address, bool user)
{
	const struct mapping *mapping = process_find(walk->process, address);

	if (mapping || user)
		return mapping;
	mapping = process_find(walk->kernel, address);
	if (!mapping && walk->builder->live && address >= KERNEL_HALF && address < UINT64_MAX)
		return whole_kernel(walk);
	return mapping;
}

static void push_frame(struct walk *walk, u32 frame)
{
	walk->builder->stack.items[walk->builder->stack.count++] = frame;
}

static u32 frame_at(struct walk *walk, const struct mapping *mapping, u64 address)
{
	struct recent_frame *recent =
		&walk->builder->recent[cache_slot(address, RECENT_FRAME_BITS)];

	if (!mapping)
		return frame_table_frame(walk->table, NULL, address);
	if (recent->address != address || recent->serial != mapping->serial ||
	    recent->table != walk->table)
		*recent = (struct recent_frame){ walk->table, mapping->serial, address,
						 frame_table_frame(walk->table, mapping, address) };
	return recent->frame;
}

/*
 * The leaf counts even if it is in no mapping. Other such addresses are, in a recording, the litter
 * that walking frame pointers leaves; in a live stack they are real callers, and show as a gap.
 */
static void push_chain(struct walk *walk, const u64 *chain, u32 depth, bool user, bool has_leaf,
		       u64 adjustment)
{
	const struct mapping *mapping = NULL;
	bool in_gap = false;

	for (u32 i = 0; i < depth; i++) {
		u64 address = i ? chain[i] - adjustment : chain[i];

		if (!mapping || address < mapping->start || address >= mapping->end ||
		    mapping == &walk->builder->whole_kernel)
			mapping = find_mapping(walk, address, user);
		if (mapping || (has_leaf && !i) || (walk->builder->live && !in_gap))
			push_frame(walk, frame_at(walk, mapping, address));
		in_gap = !mapping;
	}
}

static void push_sample(struct walk *walk, const struct sample_event *sample)
{
	const struct sample_detail *detail = sample->detail;
	u64 adjustment = detail && detail->returns_adjusted ? 0 : 1;

	if (walk->builder->options.data_address_frames && detail && detail->has_data_address)
		push_chain(walk, &detail->data_address, 1, false, true, 0);
	if (sample->kernel_depth || sample->user_depth) {
		push_chain(walk, sample->kernel, sample->kernel_depth, false, true, adjustment);
		push_chain(walk, sample->user, sample->user_depth, true, !sample->kernel_depth,
			   adjustment);
	} else if (sample->mode >= MODE_HYPERVISOR) {
		push_frame(walk, frame_table_frame(walk->table, NULL, 0));
	} else {
		push_chain(walk, &sample->ip, 1, sample->mode == MODE_USER, true, 0);
	}
	if (sample->truncated)
		push_frame(walk, profile_add_named_frame(walk->table->profile, TRUNCATED_NAME));
}

static int report_mismatch(struct builder *builder, struct part *part, const char *path,
			   struct ktally_error *err)
{
	const struct profile *profile = part->entry.profile;
	const char *first = profile_string(profile, profile_mapping(profile, part->main)->path);
	struct ktally_error mismatch;

	if (part->mismatched || !*first || !*path || strcmp(first, path) == 0)
		return 0;
	part->mismatched = true;
	error_format(&mismatch, -EEXIST, "main mapping mismatch: process %u ran %s, and then %s",
		     part->entry.pid, first, path);
	if (builder->options.fail_on_main_mapping_mismatch)
		return error_set(err, mismatch.code, "%s", mismatch.message);
	log_warn(builder->options.log, "%s", mismatch.message);
	return 0;
}

/* Holds the first mapping's place, in case no sample comes from a known program. */
static void add_stand_in(struct walk *walk, const struct event *event)
{
	const struct mapping *kernel = process_main_mapping(walk->kernel);
	const char *name = process_thread_name(walk->process, event->pid);

	if (event->type != EVENT_SAMPLE || event->sample.mode != MODE_KERNEL)
		frame_table_stand_in(walk->table, NULL, NULL);
	else if (!event->pid && !name && kernel)
		frame_table_mapping(walk->table, kernel);
	else
		frame_table_stand_in(walk->table, name, kernel);
}

/* The main binary is that of the first sample that has one; live, the one with most samples. */
static int note_main(struct walk *walk, struct part *part, const struct event *event,
		     struct ktally_error *err)
{
	const struct mapping *main = process_main_mapping(walk->process);
	struct builder *builder = walk->builder;
	struct map_entry *count;
	int ret = 0;

	if (!main) {
		if (!profile_mapping_count(part->entry.profile))
			add_stand_in(walk, event);
		return 0;
	}
	if (main->serial != part->last_serial) {
		part->last_serial = main->serial;
		if (!part->main || builder->live)
			part->last_main = frame_table_mapping(&part->table, main);
		if (!part->main)
			part->main = part->last_main;
		else if (builder->options.split)
			ret = report_mismatch(builder, part, main->path, err);
	}
	if (ret || !builder->live || event->type != EVENT_SAMPLE)
		return ret;
	count = map_insert(&part->main_counts, part->last_main);
	if (!count)
		return error_no_memory(err);
	count->value += event->sample.count;
	return 0;
}

/* A live stream comes counted already, and the others need more than the addresses tell. */
static bool counts_repeats(const struct builder *builder)
{
	const struct builder_options *options = &builder->options;

	return !builder->live && !options->data_address_frames && !options->on_sample &&
	       !(options->labels & LABEL_BIT(LABEL_TIMESTAMP));
}

/* Gives the sample's stack, or 0 if memory has run out. */
static u32 count_sample(struct walk *walk, const struct sample_event *sample, u32 labels)
{
	struct builder *builder = walk->builder;
	struct profile *profile = walk->table->profile;
	u32 stack;

	builder->stack.count = 0;
	if (vec_reserve(&builder->stack, (size_t)sample->kernel_depth + sample->user_depth + 3))
		return 0;
	push_sample(walk, sample);
	stack = profile_add_stack(profile, builder->stack.items, builder->stack.count);
	columns_add_sample(&builder->columns, sample, profile, stack, labels);
	return stack;
}

/* Call it before any process changes. */
static int release_held(struct builder *builder, struct ktally_error *err)
{
	struct held *held = &builder->held;
	bool present = held->present;

	held->present = false;
	if (!present || repeats_count(&builder->repeats, held->hash, &held->sample))
		return 0;
	held->target.stack = count_sample(&held->walk, &held->sample, held->target.labels);
	if (!held->target.stack)
		return error_no_memory(err);
	repeats_remember(&builder->repeats, held->hash, &held->target, &builder->columns);
	return frame_table_status(held->walk.table, err);
}

static int hold_sample(const struct walk *walk, const struct sample_event *sample, u32 labels,
		       struct ktally_error *err)
{
	static const struct sample_detail adjusted = { .returns_adjusted = true };
	struct builder *builder = walk->builder;
	struct held *held = &builder->held;
	struct repeat_target target = { walk->table->profile, 0, labels, sample->sampler };
	u64 hash = repeat_hash(&target, sample, process_version(walk->process),
			       process_version(walk->kernel));
	u64 *frames;
	int ret;

	repeats_prefetch(&builder->repeats, hash);
	ret = release_held(builder, err);
	if (ret)
		return ret;
	if (vec_reserve(&held->frames, (size_t)sample->kernel_depth + sample->user_depth))
		return error_no_memory(err);
	frames = held->frames.items;
	held->sample = *sample;
	held->sample.detail = sample->detail && sample->detail->returns_adjusted ? &adjusted : NULL;
	held->sample.kernel = frames;
	for (u32 i = 0; i < sample->kernel_depth; i++)
		*frames++ = sample->kernel[i];
	held->sample.user = frames;
	for (u32 i = 0; i < sample->user_depth; i++)
		*frames++ = sample->user[i];
	held->walk = *walk;
	held->target = target;
	held->hash = hash;
	held->present = true;
	return 0;
}

static int add_sample(struct walk *walk, struct part *part, const struct event *event, u32 labels,
		      struct ktally_error *err)
{
	const struct builder_options *options = &walk->builder->options;
	struct profile_entry *entry = &part->entry;
	u32 stack;

	part->first_sampler = MIN_OF(part->first_sampler, event->sample.sampler);
	if (event->time && (!entry->first_time || event->time < entry->first_time))
		entry->first_time = event->time;
	entry->last_time = MAX_OF(entry->last_time, event->time);
	if (counts_repeats(walk->builder))
		return hold_sample(walk, &event->sample, labels, err);
	stack = count_sample(walk, &event->sample, labels);
	if (!stack)
		return error_no_memory(err);
	if (!options->on_sample)
		return 0;
	return options->on_sample(options->context, event, entry->profile, stack, err);
}

static void add_lost(struct builder *builder, struct part *part, const struct event *event,
		     u32 labels)
{
	u32 frame = frame_table_lost(&part->table);
	u32 stack = profile_add_stack(part->entry.profile, &frame, 1);

	columns_add_lost(&builder->columns, &event->lost, part->entry.profile, stack, labels);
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
	if (!builder->last_part || builder->last_pid != event->pid) {
		builder->last_pid = event->pid;
		builder->last_process = tracker_process(builder->tracker, event->pid);
		builder->kernel = tracker_process(builder->tracker, KERNEL_PID);
	}
	walk.builder = builder;
	walk.process = builder->last_process;
	walk.kernel = builder->kernel;
	if (options->split)
		key = walk.process ? process_incarnation(walk.process)
				   : UNKNOWN_PROCESS | event->pid;
	else if (options->group && !options->group(options->context, builder->tracker, event, &key))
		return 0;
	part = builder->last_part = part_get(builder, key, options->split ? event->pid : 0);
	if (!part)
		return error_no_memory(err);
	walk.table = &part->table;
	ret = note_main(&walk, part, event, err);
	if (ret)
		return ret;
	labels = labels_of_event(&builder->labeller, event, part->entry.profile);
	if (event->type == EVENT_LOST)
		add_lost(builder, part, event, labels);
	else
		ret = add_sample(&walk, part, event, labels, err);
	return ret ? ret : frame_table_status(&part->table, err);
}

static int builder_begin(void *context, const struct stream_info *info, struct ktally_error *err)
{
	struct builder *builder = context;

	builder->live = info->live;
	builder->realtime_offset = info->realtime_offset;
	builder->start_time = info->start_time;
	for (size_t i = 0; i < info->comment_count; i++) {
		char *comment = strdup(info->comments[i]);

		if (!comment || vec_push(&builder->comments, comment)) {
			free(comment);
			return error_no_memory(err);
		}
	}
	return columns_init(&builder->columns, info, err);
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
	if (!ret && event->type == EVENT_LOST && event->lost.count && !builder->options.drop_lost)
		return builder_add(builder, event, event->lost.sampler, err);
	return ret;
}

static int builder_end(void *context, u64 time, UNUSED struct ktally_error *err)
{
	struct builder *builder = context;

	builder->end_time = time;
	builder->ended = true;
	return 0;
}

struct event_sink builder_sink(struct builder *builder)
{
	return (struct event_sink){ builder, builder_begin, builder_event, builder_end };
}

static u32 part_main(const struct part *part)
{
	struct map_entry best = { .key = part->main };

	map_for_each(entry, &part->main_counts) {
		if (entry->value > best.value ||
		    (entry->value == best.value && entry->key < best.key))
			best = *entry;
	}
	return (u32)best.key;
}

/* One process's profile spans its samples; any other, the time for which sampling ran. */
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
	if (start && end > start)
		header->duration_ns = (s64)MIN_OF(end - start, INT64_MAX);
}

static int part_finish(struct builder *builder, struct part *part, u64 time,
		       struct profile_list *list, struct ktally_error *err)
{
	struct profile_entry entry = part->entry;
	u32 main = part_main(part);
	int ret;

	part_set_times(builder, part, time);
	columns_choose_default(&builder->columns, part->first_sampler, entry.profile);
	ret = frame_table_status(&part->table, err);
	frame_table_free(&part->table);
	if (!ret && main > 1)
		ret = profile_copy_with_main(part->entry.profile, main, NULL, &entry.profile, err);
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
	vec_free(&builder->stack);
	vec_free(&builder->held.frames);
	columns_free(&builder->columns);
	tracker_free(builder->tracker);
	free(builder);
}
