#include "pipeline/stacks.h"

#include <linux/perf_event.h>
#include <string.h>
#include <sys/mman.h>

#include "base/vec.h"
#include "process/tracker.h"
#include "profile/sample_detail.h"
#include "unwind/walk.h"

struct stack_filter {
	struct event_sink next;
	struct tracker *tracker;
	struct unwind_cache *tables;
	const struct ktally_log *log;
	const struct process *process; /* of the sample at hand */
	VEC(u64) frames;
	u32 pid;
	bool foreign, warned;
	u64 samples;
};

static bool find_region(void *context, u64 address, struct unwind_region *region)
{
	struct stack_filter *filter = context;
	const struct mapping *mapping = process_find(filter->process, address);

	if (!mapping || (mapping->prot && !(mapping->prot & PROT_EXEC)))
		return false;
	*region = (struct unwind_region){ mapping->start, mapping->end, mapping->offset,
					  unwind_cache_get(filter->tables, mapping->binary) };
	return true;
}

static void set_user_stack(struct stack_filter *filter, struct sample_event *sample, u32 depth)
{
	sample->user = filter->frames.items;
	sample->user_depth = depth;
	if (sample->mode == MODE_KERNEL && !sample->kernel_depth) {
		sample->kernel = &sample->ip;
		sample->kernel_depth = 1;
	}
}

static int unwind_copy(struct stack_filter *filter, struct event *event)
{
	struct sample_event *sample = &event->sample;
	const struct sample_detail *detail = sample->detail;
	struct unwind_input input = {
		.stack = detail->stack,
		.stack_size = detail->stack_size,
		.find_region = find_region,
		.context = filter,
	};
	enum stack_end end;
	u32 depth;

	if (filter->foreign || detail->register_abi != PERF_SAMPLE_REGS_ABI_64 ||
	    !unwind_state_from_perf(&input.state, detail->register_mask, detail->registers)) {
		if (!filter->warned && detail->stack_size)
			log_warn(filter->log, "only stacks of x86-64 programs can be unwound; "
					      "others show as their sampled address");
		filter->warned |= detail->stack_size > 0;
		return 0;
	}
	if (vec_reserve(&filter->frames, MAX_USER_FRAMES))
		return -ENOMEM;
	filter->process = tracker_process(filter->tracker, event->pid);
	input.stack_address = input.state.regs[DWARF_SP];
	end = unwind_walk(&input, filter->frames.items, &depth);
	/* With precise sampling, the registers are those of a few instructions later. */
	if (sample->mode == MODE_USER && sample->ip)
		filter->frames.items[0] = sample->ip;
	sample->truncated = end != STACK_WHOLE && end != STACK_UNVERIFIED;
	set_user_stack(filter, sample, depth);
	return 0;
}

/* A branch's source is the call itself, and a stack holds what follows a call. */
static int use_branches(struct stack_filter *filter, struct sample_event *sample)
{
	const struct sample_detail *detail = sample->detail;
	u32 depth = 0;

	if (vec_reserve(&filter->frames, (size_t)detail->branch_count + 1))
		return -ENOMEM;
	if (sample->user_depth)
		filter->frames.items[depth++] = sample->user[0];
	else if (sample->mode != MODE_KERNEL)
		filter->frames.items[depth++] = sample->ip;
	for (u32 i = 0; i < detail->branch_count; i++, depth++)
		filter->frames.items[depth] =
			detail->branches[i].from + (depth && !detail->returns_adjusted);
	set_user_stack(filter, sample, depth);
	return 0;
}

static int pass_sample(struct stack_filter *filter, const struct event *event,
		       struct ktally_error *err)
{
	const struct sample_detail *detail = event->sample.detail;
	struct event whole;
	int ret = 0;

	filter->samples++;
	if (!detail || event->sample.mode >= MODE_HYPERVISOR ||
	    (!detail->stack && !detail->branches))
		return filter->next.event(filter->next.context, event, err);
	whole = *event;
	if (detail->branches_are_stack && detail->branch_count)
		ret = use_branches(filter, &whole.sample);
	else if (detail->stack && detail->registers && event->sample.user_depth <= 1)
		ret = unwind_copy(filter, &whole);
	return ret ? error_no_memory(err) : filter->next.event(filter->next.context, &whole, err);
}

/* With its binary set, so that only one tracker tells the store whose JIT map has ended. */
static int pass_mmap(struct stack_filter *filter, const struct event *event,
		     struct ktally_error *err)
{
	const struct mapping *mapping =
		process_find(tracker_process(filter->tracker, event->pid), event->mmap.start);
	struct event known = *event;

	if (mapping && event->mmap.size)
		known.mmap.binary = mapping->binary;
	return filter->next.event(filter->next.context, &known, err);
}

static int filter_event(void *context, const struct event *event, struct ktally_error *err)
{
	struct stack_filter *filter = context;
	int ret = tracker_apply(filter->tracker, event, err);

	if (ret)
		return ret;
	if (event->type == EVENT_MMAP)
		return pass_mmap(filter, event, err);
	if ((event->type == EVENT_SAMPLE || event->type == EVENT_LOST) && filter->pid &&
	    event->pid != filter->pid)
		return 0;
	if (event->type == EVENT_SAMPLE)
		return pass_sample(filter, event, err);
	return filter->next.event(filter->next.context, event, err);
}

static int filter_begin(void *context, const struct stream_info *info, struct ktally_error *err)
{
	struct stack_filter *filter = context;

	filter->foreign = info->machine && strcmp(info->machine, "x86_64") != 0;
	return filter->next.begin(filter->next.context, info, err);
}

static int filter_end(void *context, u64 time, struct ktally_error *err)
{
	const struct stack_filter *filter = context;

	return filter->next.end(filter->next.context, time, err);
}

struct event_sink stack_filter_sink(struct stack_filter *filter)
{
	return (struct event_sink){ filter, filter_begin, filter_event, filter_end };
}

u64 stack_filter_samples(const struct stack_filter *filter)
{
	return filter->samples;
}

struct stack_filter *stack_filter_new(struct binary_store *store, u32 pid,
				      const struct event_sink *next, const struct ktally_log *log)
{
	struct stack_filter *filter = malloc(sizeof(*filter));

	if (!filter)
		return NULL;
	*filter = (struct stack_filter){
		.next = *next,
		.tracker = tracker_new(store),
		.tables = unwind_cache_new(store, log),
		.log = log,
		.pid = pid,
	};
	if (filter->tracker && filter->tables)
		return filter;
	stack_filter_free(filter);
	return NULL;
}

void stack_filter_free(struct stack_filter *filter)
{
	if (!filter)
		return;
	if (filter->tables)
		unwind_cache_free(filter->tables);
	tracker_free(filter->tracker);
	vec_free(&filter->frames);
	free(filter);
}
