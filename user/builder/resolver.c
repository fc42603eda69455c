#include "builder/resolver.h"

#include <string.h>

#include "profile/sample_detail.h"

#define KERNEL_HALF 0xff00000000000000

/*
 * Returns the kernel's mapping, widened to all kernel addresses. This covers code that the kernel
 * has loaded since the capture began.
 */
static const struct mapping *whole_kernel(const struct walk *walk)
{
	const struct mapping *image = process_main_mapping(walk->kernel);
	struct mapping *whole = &walk->resolver->whole_kernel;

	if (!image)
		return NULL;
	*whole = *image;
	whole->start = KERNEL_HALF;
	whole->end = UINT64_MAX;
	whole->offset += KERNEL_HALF - image->start;
	return whole;
}

static const struct mapping *find_mapping(const struct walk *walk, u64 address, bool user)
{
	const struct mapping *mapping = process_find(walk->process, address);

	if (mapping || user)
		return mapping;
	mapping = process_find(walk->kernel, address);
	if (!mapping && walk->resolver->live && address >= KERNEL_HALF && address < UINT64_MAX)
		return whole_kernel(walk);
	return mapping;
}

static u32 frame_at(const struct walk *walk, const struct mapping *mapping, u64 address)
{
	struct recent_frame *recent =
		&walk->resolver->recent[cache_slot(address, RECENT_FRAME_BITS)];

	if (!mapping)
		return frame_table_frame(walk->table, NULL, address);
	if (walk->dated_code && mapping->anonymous)
		return frame_table_dated_frame(walk->table, mapping, address, walk->dated_code,
					       walk->when);
	if (recent->address != address || recent->serial != mapping->serial ||
	    recent->table != walk->table)
		*recent = (struct recent_frame){ walk->table, mapping->serial, address,
						 frame_table_frame(walk->table, mapping, address) };
	return recent->frame;
}

/*
 * The leaf is kept even if it is in no mapping. In a recording, callers in no mapping are garbage
 * from walking frame pointers, and are dropped. In a live stack they are real, so each run of them
 * becomes one unknown frame.
 */
static void push_chain(const struct walk *walk, struct places *places, const u64 *chain, u32 depth,
		       bool user, bool has_leaf, u64 adjustment)
{
	struct place *next = places->list.items + places->list.count;
	const struct mapping *mapping = NULL;
	bool in_gap = false;

	for (u32 i = 0; i < depth; i++) {
		u64 address = i ? chain[i] - adjustment : chain[i];

		if (!mapping || address < mapping->start || address >= mapping->end ||
		    mapping == &walk->resolver->whole_kernel)
			mapping = find_mapping(walk, address, user);
		if (mapping || (has_leaf && !i) || (walk->resolver->live && !in_gap))
			*next++ = (struct place){ mapping, address };
		in_gap = !mapping;
	}
	places->list.count = (size_t)(next - places->list.items);
}

/* An allocation's stack begins in the sampler's own library, which the user did not call. */
static void drop_sampler_frames(const struct walk *walk)
{
	const struct profile *profile = walk->table->profile;
	__auto_type stack = &walk->resolver->stack;
	u32 sampler = profile_frame(profile, stack->items[0]).mapping;
	size_t count = 0;

	while (count < stack->count &&
	       profile_frame(profile, stack->items[count]).mapping == sampler)
		count++;
	stack->count -= count;
	memmove(stack->items, stack->items + count, stack->count * sizeof(*stack->items));
}

int resolve_places(const struct walk *walk, const struct sample_event *sample,
		   struct places *places)
{
	const struct sample_detail *detail = sample->detail;
	u64 adjustment = detail && detail->returns_adjusted ? 0 : 1;

	places->list.count = 0;
	places->truncated = sample->truncated;
	places->from_sampler = sample->block;
	if (vec_reserve(&places->list, (size_t)sample->kernel_depth + sample->user_depth + 2))
		return -ENOMEM;
	if (walk->resolver->data_address_frames && detail && detail->has_data_address)
		push_chain(walk, places, &detail->data_address, 1, false, true, 0);
	if (sample->kernel_depth || sample->user_depth) {
		push_chain(walk, places, sample->kernel, sample->kernel_depth, false, true,
			   adjustment);
		push_chain(walk, places, sample->user, sample->user_depth, true,
			   !sample->kernel_depth, adjustment);
	} else if (sample->mode >= MODE_HYPERVISOR) {
		places->list.items[places->list.count++] = (struct place){ 0 };
	} else {
		push_chain(walk, places, &sample->ip, 1, sample->mode == MODE_USER, true, 0);
	}
	return 0;
}

u32 resolve_stack(const struct walk *walk, const struct places *places)
{
	struct profile *profile = walk->table->profile;
	__auto_type stack = &walk->resolver->stack;

	stack->count = 0;
	if (vec_reserve(stack, places->list.count + 1))
		return 0;
	for (size_t i = 0; i < places->list.count; i++)
		stack->items[i] = frame_at(walk, places->list.items[i].mapping,
					   places->list.items[i].address);
	stack->count = places->list.count;
	if (places->from_sampler && stack->count)
		drop_sampler_frames(walk);
	if (places->truncated)
		stack->items[stack->count++] = profile_add_named_frame(profile, TRUNCATED_NAME);
	return profile_add_stack(profile, stack->items, stack->count);
}

void resolver_forget(struct resolver *resolver)
{
	memset(resolver->recent, 0, sizeof(resolver->recent));
}

void resolver_free(struct resolver *resolver)
{
	vec_free(&resolver->stack);
}
