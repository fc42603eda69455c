#include "builder/stacks.h"

#include <linux/perf_event.h>
#include <sys/mman.h>

#include "base/vec.h"
#include "process/tracker.h"
#include "profile/sample_detail.h"
#include "unwind/cpus.h"
#include "unwind/walk.h"

#define LEAST_ADDRESS_BITS 36
#define MOST_ADDRESS_BITS 48

struct stack_filter {
	struct event_sink next;
	struct tracker *tracker;
	struct binary_store *store;
	const struct ktally_log *log;
	const struct process *process; /* the process of the current sample */
	VEC(u64) frames;
	u32 pid;
	const struct unwind_cpu *cpu; /* NULL if its stacks cannot be walked */
	bool warned;
	u64 samples;
};

static bool find_region(void *context, u64 address, struct unwind_region *region)
{
	struct stack_filter *filter = context;
	const struct mapping *mapping = process_find(filter->process, address);

	if (!mapping || (mapping->prot && !(mapping->prot & PROT_EXEC)))
		return false;
	*region =
		(struct unwind_region){ mapping->start, mapping->end, mapping->offset, NULL, NULL };
	/* No thread runs while a file is read, so the table is there at once. */
	binary_table(filter->store, mapping->binary, &region->table);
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

/*
 * A recording does not say how many bits an address had on its machine. But the loader and the vDSO
 * are mapped near the top, so no address of code has a bit above theirs.
 */
static u64 unused_address_bits(const struct process *process)
{
	u64 top = UINT64_C(1) << MOST_ADDRESS_BITS;
	const struct mapping *kernel = process_find_from(process, top);

	while (top > UINT64_C(1) << LEAST_ADDRESS_BITS &&
	       process_find_from(process, top / 2) == kernel)
		top /= 2;
	return -top;
}

static int unwind_copy(struct stack_filter *filter, struct event *event)
{
	struct sample_event *sample = &event->sample;
	const struct sample_detail *detail = sample->detail;
	struct unwind_input input = {
		.cpu = filter->cpu,
		.find_region = find_region,
		.context = filter,
	};
	enum stack_end end;
	u32 depth;

	if (!filter->cpu || detail->register_abi != PERF_SAMPLE_REGS_ABI_64 ||
	    !unwind_state_from_perf(&input.state, filter->cpu, detail->register_mask,
				    detail->registers)) {
		if (!filter->warned && detail->stack_size)
			log_warn(filter->log,
				 "only stacks of x86-64 and arm64 programs can be unwound; "
				 "others show as their sampled address");
		filter->warned |= detail->stack_size > 0;
		return 0;
	}
	if (vec_reserve(&filter->frames, MAX_USER_FRAMES))
		return -ENOMEM;
	filter->process = tracker_process(filter->tracker, event->pid);
	input.state.signature_mask = unused_address_bits(filter->process);
	input.memory.pieces[input.memory.count++] =
		(struct memory_piece){ detail->stack, input.state.regs[filter->cpu->stack_pointer],
				       detail->stack_size };
	end = unwind_walk(&input, filter->frames.items, &depth);
	/* With precise sampling, the registers are those of a few instructions later. */
	if (sample->mode == MODE_USER && sample->ip)
		filter->frames.items[0] = sample->ip;
	sample->truncated = end != STACK_WHOLE && end != STACK_UNVERIFIED;
	set_user_stack(filter, sample, depth);
	return 0;
}

/*
 * A branch record has the address of the call, but a stack holds return addresses. So callers are
 * moved one byte forward.
 */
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

/*
 * Passes a mapping on with its binary filled in. The sink's tracker then does not look it up again,
 * so only one tracker tells the store when a JIT map has ended.
 */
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

	filter->cpu = info->machine ? unwind_cpu_by_name(info->machine) : unwind_cpu_native();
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
		.store = store,
		.log = log,
		.pid = pid,
	};
	if (filter->tracker)
		return filter;
	stack_filter_free(filter);
	return NULL;
}

void stack_filter_free(struct stack_filter *filter)
{
	if (!filter)
		return;
	binary_store_trim_tables(filter->store, 0, false);
	tracker_free(filter->tracker);
	vec_free(&filter->frames);
	free(filter);
}
