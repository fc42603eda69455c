#include "unwind/gaps.h"

/* The start-up files of any binary have no CFI, and are smaller than this. */
#define USUAL_GAPS 512

static int compare_spans(const void *left, const void *right)
{
	const struct span *a = left, *b = right;

	return COMPARE(a->start, b->start);
}

/* An executable segment may hold data too, so sections are used if there are any. */
void code_map_read(struct code_map *map, const struct image *image)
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

bool gaps_next(const struct code_map *map, const struct table_builder *builder, struct span *gap)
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

	code_map_read(&map, image);
	for (u32 i = 0; i < map.count; i++)
		total += map.spans[i].end - map.spans[i].start;
	while (gaps_next(&map, builder, &gap))
		missing += gap.end - gap.start;
	return missing > USUAL_GAPS && missing > total / 2;
}
