#include "formats/perf_script/tally.h"

#include <stdio.h>
#include <string.h>

#include "profile/labels.h"

/* Both the kernel and `perf script` stop at this depth, unless they are told otherwise. */
#define DEFAULT_MAX_STACK 127
#define ABSENT UINT32_MAX

/* Samples with equal keys are counted together. What no label needs is ABSENT or 0. */
struct key {
	u64 time; /* plus one */
	u32 event, stack;
	u32 pid, tid, cpu;
	u32 comm, thread_comm; /* strings; `comm` is 0 if it is to be looked up by pid */
	u32 at_limit;	       /* the stack has DEFAULT_MAX_STACK addresses */
};

struct label_list {
	struct profile_label items[LABEL_COUNT];
	size_t count;
};

void script_tally_free(struct script_tally *tally)
{
	intern_free(&tally->event_names);
	intern_free(&tally->keys);
	vec_free(&tally->events);
	vec_free(&tally->counts);
	map_free(&tally->process_names);
	map_free(&tally->first_thread_names);
}

static bool wants(const struct script_tally *tally, enum label label)
{
	return tally->labels & LABEL_BIT(label);
}

int script_tally_declare(struct script_tally *tally, struct span name, u32 *event)
{
	int added = intern_add(&tally->event_names, span_size(name) ? name.start : (const u8 *)"",
			       span_size(name), event);

	if (added <= 0)
		return added;
	if (*event >= SCRIPT_MAX_EVENTS)
		return -E2BIG;
	return vec_push(&tally->events, (struct script_event){ 0 });
}

static int note_name(struct script_tally *tally, const struct script_sample *sample)
{
	bool is_main = sample->header.pid == sample->header.tid;
	struct map_entry *entry = map_insert(
		is_main ? &tally->process_names : &tally->first_thread_names, sample->header.pid);

	if (!entry)
		return -ENOMEM;
	if (is_main || !entry->value)
		entry->value = sample->comm;
	return 0;
}

int script_tally_begin(struct script_tally *tally, const struct script_header *header,
		       struct script_sample *sample)
{
	*sample = (struct script_sample){ .header = *header };
	if (wants(tally, LABEL_COMM) || wants(tally, LABEL_THREAD_COMM))
		sample->comm = profile_add_bytes(tally->profile, header->comm.start,
						 span_size(header->comm));
	if (sample->comm && header->has_pid && note_name(tally, sample))
		return -ENOMEM;
	/* With -F -event, the comments of --header may still name the only event. */
	if (!span_size(header->event) && tally->events.count == 1)
		return 0;
	return script_tally_declare(tally, header->event, &sample->event);
}

static u32 find_name(const struct map *names, u32 pid)
{
	const struct map_entry *entry = map_find(names, pid);

	return entry ? (u32)entry->value : 0;
}

/* perf gives its sums of off-CPU time an unreal time, so that they sort last. */
static bool has_real_time(const struct script_header *header)
{
	return header->has_time && header->time <= INT64_MAX;
}

static struct key make_key(const struct script_tally *tally, const struct script_sample *sample)
{
	const struct script_header *header = &sample->header;
	bool needs_pid = wants(tally, LABEL_PID) || wants(tally, LABEL_COMM);

	/* perf prints the thread's name. The process is called as its main thread is. */
	return (struct key){
		.event = sample->event,
		.time = wants(tally, LABEL_TIMESTAMP) && has_real_time(header) ? header->time + 1
									       : 0,
		.pid = header->has_pid && needs_pid ? header->pid : ABSENT,
		.tid = header->has_tid && wants(tally, LABEL_TID) ? header->tid : ABSENT,
		.cpu = header->has_cpu && wants(tally, LABEL_CPU) ? header->cpu : ABSENT,
		.comm = header->has_pid && header->pid != ABSENT
				? find_name(&tally->process_names, header->pid)
				: sample->comm,
		.thread_comm = wants(tally, LABEL_THREAD_COMM) ? sample->comm : 0,
	};
}

static void add_period(u64 *sum, u64 period)
{
	*sum = MIN_OF(*sum + MIN_OF(period, INT64_MAX), INT64_MAX);
}

static u64 round_time(struct script_tally *tally, const struct script_sample *sample)
{
	size_t sums = tally->counts.count, stacks = profile_stack_count(tally->profile);
	bool is_wait = !strcmp(intern_data(&tally->event_names, sample->event), "off-cpu");

	return steps_round(&tally->steps, sample->header.time, is_wait ? sample->header.period : 0,
			   sums - MIN_OF(sums, stacks));
}

int script_tally_add(struct script_tally *tally, const struct script_sample *sample,
		     struct script_stack *stack)
{
	const struct script_header *header = &sample->header;
	struct script_event *event = &tally->events.items[sample->event];
	struct key key = make_key(tally, sample);
	size_t depth;
	int added;
	u32 id;

	if (script_stack_finish(stack, &key.stack, &depth))
		return -ENOMEM;
	if (key.time && tally->rounds_times)
		key.time = round_time(tally, sample) + 1;
	key.at_limit = depth == DEFAULT_MAX_STACK;
	added = intern_add(&tally->keys, &key, sizeof(key), &id);
	if (added < 0 || (added && vec_push(&tally->counts, (struct script_count){ 0 })))
		return -ENOMEM;
	tally->counts.items[id].samples++;
	add_period(&tally->counts.items[id].periods, header->period);
	event->samples++;
	add_period(&event->periods, header->period);
	event->lacks_period |= !header->has_period;
	tally->deepest = MAX_OF(tally->deepest, depth);
	if (has_real_time(header)) {
		tally->first_time = MIN_OF(tally->first_time ?: UINT64_MAX, header->time + 1);
		tally->last_time = MAX_OF(tally->last_time, header->time + 1);
	}
	return 0;
}

static void add_type(struct profile *profile, const char *event, const char *suffix,
		     const char *if_nameless)
{
	char name[512];

	snprintf(name, sizeof(name), "%.400s%s", event, *event ? suffix : if_nameless);
	profile_add_type(profile, name, "count");
}

/* The types are named as for perf.data. Returns the first event that has samples, or NULL. */
static const struct script_event *add_types(struct script_tally *tally)
{
	struct profile *profile = tally->profile;
	const struct script_event *first = NULL;
	size_t count;

	for (u32 id = 0; id < tally->events.count; id++) {
		struct script_event *event = &tally->events.items[id];
		const char *name = intern_data(&tally->event_names, id);
		const struct profile_type *types;

		if (!event->samples)
			continue;
		profile_types(profile, &count);
		event->column = (u32)count;
		add_type(profile, name, "_sample", "samples");
		if (!event->lacks_period)
			add_type(profile, name, "_event", "period");
		types = profile_types(profile, &count);
		if (!first && count)
			profile_edit_header(profile)->default_type = types[count - 1].name;
		first = first ?: event;
	}
	if (!first)
		profile_add_type(profile, "samples", "count");
	return first;
}

static void add_label(const struct script_tally *tally, struct label_list *list, enum label which,
		      struct profile_label label)
{
	if (!wants(tally, which))
		return;
	label.key = profile_add_string(tally->profile, label_key(which));
	if (which == LABEL_CPU)
		label.unit = profile_add_string(tally->profile, "cpu");
	list->items[list->count++] = label;
}

static u32 add_labels(const struct script_tally *tally, const struct key *key)
{
	u32 comm = key->comm ?: find_name(&tally->process_names, key->pid);
	struct label_list list = { .count = 0 };

	if (!comm)
		comm = find_name(&tally->first_thread_names, key->pid);
	if (key->pid != ABSENT)
		add_label(tally, &list, LABEL_PID, (struct profile_label){ .number = key->pid });
	if (key->tid != ABSENT)
		add_label(tally, &list, LABEL_TID, (struct profile_label){ .number = key->tid });
	if (comm)
		add_label(tally, &list, LABEL_COMM, (struct profile_label){ .text = comm });
	if (key->thread_comm)
		add_label(tally, &list, LABEL_THREAD_COMM,
			  (struct profile_label){ .text = key->thread_comm });
	if (key->time)
		add_label(tally, &list, LABEL_TIMESTAMP,
			  (struct profile_label){ .number = (s64)(key->time - 1) });
	if (key->cpu != ABSENT)
		add_label(tally, &list, LABEL_CPU, (struct profile_label){ .number = key->cpu });
	return profile_add_labels(tally->profile, list.items, list.count);
}

/* `values` is all zeroes before and after. */
static void add_sample(struct profile *profile, const struct script_event *event,
		       struct script_count count, u32 stack, u32 labels, s64 *values)
{
	values[event->column] = (s64)count.samples;
	values[event->column + 1] = event->lacks_period ? 0 : (s64)count.periods;
	profile_add_sample(profile, stack, labels, values);
	values[event->column] = values[event->column + 1] = 0;
}

/* The text does not say which event lost samples, so they go to the first, at its usual period. */
static void add_lost(const struct script_tally *tally, const struct script_event *event,
		     s64 *values)
{
	struct script_count count = { .samples = MIN_OF(tally->lost, INT64_MAX) };
	u32 frame = profile_add_named_frame(tally->profile, LOST_NAME);

	if (__builtin_mul_overflow(event->periods / event->samples, count.samples, &count.periods))
		count.periods = INT64_MAX;
	count.periods = MIN_OF(count.periods, INT64_MAX);
	add_sample(tally->profile, event, count, profile_add_stack(tally->profile, &frame, 1), 0,
		   values);
}

int script_tally_finish(struct script_tally *tally, struct script_stack *stack)
{
	const struct script_event *first = add_types(tally);
	s64 values[2 * SCRIPT_MAX_EVENTS + 1] = { 0 };

	for (u32 id = 0; id < tally->counts.count; id++) {
		struct key key = *(const struct key *)intern_data(&tally->keys, id);

		/* A deeper stack proves that the limit was raised. */
		if (key.at_limit && tally->deepest == DEFAULT_MAX_STACK &&
		    script_stack_mark_cut(stack, &key.stack))
			return -ENOMEM;
		add_sample(tally->profile, &tally->events.items[key.event], tally->counts.items[id],
			   key.stack, add_labels(tally, &key), values);
	}
	if (first && tally->lost)
		add_lost(tally, first, values);
	profile_edit_header(tally->profile)->time_step = tally->steps.length;
	profile_edit_header(tally->profile)->duration_ns =
		(s64)(tally->last_time - tally->first_time);
	if (tally->first_time && tally->realtime_offset)
		profile_edit_header(tally->profile)->time_ns =
			MAX_OF((s64)(tally->first_time - 1 + tally->realtime_offset), 0);
	return 0;
}
