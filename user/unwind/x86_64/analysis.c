#include "unwind/x86_64/analysis.h"

#include "unwind/gaps.h"
#include "unwind/x86_64/fibers.h"
#include "unwind/x86_64/flow.h"
#include "unwind/x86_64/stubs.h"

/*
 * The code is analysed in batches of one listing each, which bounds the memory. These limits bound
 * the time. OpenBLAS and x265 have 12 MB of assembly, and take four batches.
 */
#define MAX_BATCHES 8
#define MAX_GAPS_IN_BATCH 16384
#define BUFFER_SIZE (MAX_LISTED_CODE + X86_MAX_SIZE)

struct analysis {
	const struct image *image;
	struct table_builder *builder;
	struct code_map map;
	u32 position;	       /* the file offset up to which gaps have been read */
	u8 *buffer;	       /* for the gap that is being read */
	VEC(struct span) gaps; /* of this batch */
	struct flow flow;
};

/* Lists the next gaps, and adds the rules for the well-known code in them. */
static int read_batch(struct analysis *analysis)
{
	struct listing *listing = &analysis->flow.listing;
	struct table_builder *builder = analysis->builder;
	struct span gap = { .end = analysis->position };
	u8 *code = analysis->buffer;

	analysis->gaps.count = 0;
	while (!listing->is_full && listing->size < MAX_LISTED_CODE &&
	       analysis->gaps.count < MAX_GAPS_IN_BATCH &&
	       gaps_next(&analysis->map, builder, &gap)) {
		u32 end = gap.start + MIN_OF(gap.end - gap.start, BUFFER_SIZE - listing->size);

		if (image_copy(analysis->image, gap.start, end - gap.start, code)) {
			gap.end = listing_add(listing, code, gap.start, end);
			stubs_add(analysis->image, code, gap.start, gap.end, builder);
			fibers_add(code, gap.start, gap.end, builder);
		}
		if (listing->status || vec_push(&analysis->gaps, gap))
			return -ENOMEM;
		analysis->position = gap.end;
	}
	table_builder_end_layer(builder);
	return 0;
}

static bool keeps_frame_pointers(struct call_counts calls)
{
	return calls.with_pointer >= 16 && calls.without <= calls.with_pointer / 20;
}

static void add_unread(struct analysis *analysis)
{
	struct span gap = { .end = analysis->position };

	while (gaps_next(&analysis->map, analysis->builder, &gap))
		table_builder_add(analysis->builder, gap.start, gap.end, FRAME_POINTER_RULE);
}

/*
 * Says whether to go on. If this batch keeps frame pointers, the rest of the code is taken to do so
 * too and is not read: a program that is built that way, such as Chromium, can be very large.
 */
static bool add_batch(struct analysis *analysis)
{
	struct table_builder *builder = analysis->builder;
	struct flow *flow = &analysis->flow;
	struct call_counts all = { 0 };

	flow_emit(flow, builder);
	table_builder_end_layer(builder);
	vec_for_each(gap, &analysis->gaps) {
		struct call_counts calls = flow_count_calls(flow, gap->start, gap->end);

		if (keeps_frame_pointers(calls))
			table_builder_add(builder, gap->start, gap->end, FRAME_POINTER_RULE);
		all.with_pointer += calls.with_pointer;
		all.without += calls.without;
	}
	if (keeps_frame_pointers(all))
		add_unread(analysis);
	table_builder_end_layer(builder);
	return !keeps_frame_pointers(all);
}

void x86_analyse_code(const struct image *image, struct table_builder *builder)
{
	struct analysis analysis = { image, builder, .buffer = malloc(BUFFER_SIZE) };
	int status = analysis.buffer ? 0 : -ENOMEM;

	stubs_correct_cfi(image, builder);
	code_map_read(&analysis.map, image);
	for (u32 i = 0; i < MAX_BATCHES && !status && !builder->status; i++) {
		flow_reset(&analysis.flow);
		status = read_batch(&analysis);
		if (status || !analysis.gaps.count)
			break;
		status = flow_solve(&analysis.flow, builder);
		if (status || !add_batch(&analysis))
			break;
	}
	if (status)
		builder->status = status;
	flow_free(&analysis.flow);
	vec_free(&analysis.gaps);
	free(analysis.buffer);
}
