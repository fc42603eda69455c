#include "unwind/gaps.h"

#include "unwind/flow.h"
#include "unwind/stubs.h"

/* The limits of one binary's analysis. Past them, code has frame pointers or no rule. */
#define MAX_GAPS 16384
#define MAX_CODE (4U << 20)
#define MAX_CODE_SECTIONS 64
/* The start-up files of any binary have no CFI, and are smaller than this. */
#define USUAL_GAPS 512

struct span {
	u32 start, end;
};

struct code_map {
	struct span spans[MAX_CODE_SECTIONS + IMAGE_MAX_SEGMENTS];
	u32 count;
};

typedef VEC(struct span) span_vec;

static int compare_spans(const void *left, const void *right)
{
	const struct span *a = left, *b = right;

	return COMPARE(a->start, b->start);
}

/* An executable segment may hold data too; sections tell the two apart. */
static void find_code(const struct image *image, struct code_map *map)
{
	Elf_Scn *section = NULL;
	struct span span;
	GElf_Shdr header;

	map->count = 0;
	while (map->count < MAX_CODE_SECTIONS && (section = elf_nextscn(image->elf, section)) &&
	       gelf_getshdr(section, &header))
		if (header.sh_flags & SHF_EXECINSTR &&
		    image_locate_code(image, header.sh_addr, header.sh_size, &span.start,
				      &span.end))
			map->spans[map->count++] = span;
	for (u32 i = 0, sections = map->count; !sections && i < image->segment_count; i++) {
		const struct image_segment *segment = &image->segments[i];

		if (segment->executable)
			map->spans[map->count++] =
				(struct span){ segment->offset, segment->offset + segment->size };
	}
	qsort(map->spans, map->count, sizeof(span), compare_spans);
}

/* Finds the next gap beyond `gap`, which starts as zeroes. */
static bool next_gap(const struct code_map *map, const struct table_builder *builder,
		     struct span *gap)
{
	for (const struct span *code = map->spans; code < map->spans + map->count; code++) {
		u32 start = MAX_OF(code->start, gap->end), end;

		if (start < code->end && table_builder_next_gap(builder, &start, &end, code->end)) {
			*gap = (struct span){ start, end };
			return true;
		}
	}
	return false;
}

bool gaps_dominate(const struct image *image, const struct table_builder *builder)
{
	struct span gap = { 0 };
	struct code_map map;
	u64 total = 0, missing = 0;

	find_code(image, &map);
	for (u32 i = 0; i < map.count; i++)
		total += map.spans[i].end - map.spans[i].start;
	while (next_gap(&map, builder, &gap))
		missing += gap.end - gap.start;
	return missing > USUAL_GAPS && missing > total / 2;
}

static int read_gaps(const struct image *image, struct table_builder *builder, struct flow *flow,
		     span_vec *gaps)
{
	struct span gap = { 0 };
	struct code_map map;
	u32 budget = MAX_CODE;
	u8 *code = malloc(MAX_CODE);
	int status = code ? 0 : -ENOMEM;

	find_code(image, &map);
	while (!status && budget && gaps->count < MAX_GAPS && next_gap(&map, builder, &gap)) {
		u32 size = MIN_OF(gap.end - gap.start, budget);

		status = vec_push(gaps, gap);
		budget -= size;
		if (!image_copy(image, gap.start, size, code))
			continue;
		stubs_add(image, code, gap.start, gap.start + size, builder);
		flow_add_code(flow, code, gap.start, gap.start + size);
	}
	free(code);
	table_builder_end_layer(builder);
	return status ?: flow->status;
}

/* Code that was too much to read is taken to be like the code that was read. */
static void add_unread(const struct image *image, struct span gap, struct table_builder *builder)
{
	struct code_map map;

	find_code(image, &map);
	while (next_gap(&map, builder, &gap))
		table_builder_add(builder, gap.start, gap.end, FRAME_POINTER_RULE);
}

void gaps_fill(const struct image *image, struct table_builder *builder)
{
	struct flow flow = { 0 };
	span_vec gaps = { 0 };
	int status = read_gaps(image, builder, &flow, &gaps);

	if (!status) {
		flow_solve(&flow, builder);
		status = flow.status;
	}
	if (status)
		builder->status = status;
	vec_for_each(gap, &gaps)
		flow_emit(&flow, gap->start, gap->end, builder);
	table_builder_end_layer(builder);
	vec_for_each(gap, &gaps)
		if (flow_keeps_frame_pointers(&flow, gap->start, gap->end))
			table_builder_add(builder, gap->start, gap->end, FRAME_POINTER_RULE);
	if (flow_keeps_frame_pointers(&flow, 0, UINT32_MAX))
		add_unread(image, (struct span){ 0, flow_end(&flow) }, builder);
	table_builder_end_layer(builder);
	flow_free(&flow);
	vec_free(&gaps);
}
