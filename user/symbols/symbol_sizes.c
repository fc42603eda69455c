#include "symbols/symbol_sizes.h"

#include "binaries/file.h"
#include "symbols/frame_index.h"
#include "symbols/stubs.h"

/* How much code is read to measure one function, and all those of a table. */
#define MAX_FUNCTION_SIZE (256 << 10)
#define MAX_TOTAL_SIZE (16 << 20)
#define MAX_JUMP_SIZE 16

struct section {
	u64 start, end;
	bool has_stubs;
};

struct measurer {
	struct frame_index frames;
	const struct code_reader *cpu; /* may be NULL */
	VEC(struct section) sections;  /* those with code, in order of address */
	VEC(u8) code;
	size_t budget;
};

static int compare_sections(const void *left, const void *right)
{
	const struct section *a = left, *b = right;

	return COMPARE(a->start, b->start);
}

static int read_sections(struct measurer *measurer, Elf *elf)
{
	GElf_Shdr header;

	for (Elf_Scn *at = NULL; (at = elf_nextscn(elf, at));) {
		struct section section;

		if (!gelf_getshdr(at, &header) || !(header.sh_flags & SHF_EXECINSTR))
			continue;
		section = (struct section){ header.sh_addr, header.sh_addr + header.sh_size,
					    stubs_are_in_section(elf, &header) };
		if (vec_push(&measurer->sections, section))
			return -ENOMEM;
	}
	vec_sort(&measurer->sections, compare_sections);
	return 0;
}

/* Follows the instructions from `start`, up to `limit` at most. */
static int measure_code(struct measurer *measurer, u64 start, u64 limit, u32 *size)
{
	u64 offset, available, room;

	if (!measurer->cpu || !elf_file_offset_of(measurer->frames.elf, start, &offset, &available))
		return 0;
	limit = MIN_OF(limit, frame_index_boundary(&measurer->frames, start));
	room = MIN_OF(MIN_OF(limit - start, available), MAX_FUNCTION_SIZE);
	if (room > measurer->budget)
		return 0;
	measurer->budget -= room;
	if (vec_reserve(&measurer->code, room))
		return -ENOMEM;
	if (file_read(measurer->frames.fd, measurer->code.items, room, offset))
		*size = (u32)measurer->cpu->function_size(
			(struct code){ measurer->code.items, room, start });
	return 0;
}

/*
 * Sizes the symbols at one address, which end by `limit` at the latest. `covered` is where the
 * functions before them end: a label within one of those is only a place to jump to.
 */
static int size_aliases(struct measurer *measurer, struct symbol *first, struct symbol *end,
			u64 limit, u64 *covered)
{
	bool is_function = end[-1].rank != RANK_LABEL;
	u64 start = first->start;
	u32 size = 0;
	int status = 0;

	for (struct symbol *symbol = first; symbol < end; symbol++)
		size = MAX_OF(size, (u32)symbol->size);
	if (!size) {
		size = frame_index_size(&measurer->frames, start);
		if (!size && start < limit && (is_function || start >= *covered))
			status = measure_code(measurer, start, limit, &size);
		/* A function has at least its first byte. */
		size = size ?: is_function;
		for (struct symbol *symbol = first; symbol < end; symbol++)
			symbol->size = size;
	}
	*covered = MAX_OF(*covered, start + size);
	return status;
}

/* The section that holds `address`. `next` only moves forward, as the addresses do. */
static struct section find_section(const struct measurer *measurer, u64 address, size_t *next)
{
	const struct section *sections = measurer->sections.items;

	while (*next < measurer->sections.count && sections[*next].end <= address)
		++*next;
	if (*next < measurer->sections.count && sections[*next].start <= address)
		return sections[*next];
	/* A file with no section headers may have code anywhere. */
	return (struct section){ .end = measurer->sections.count ? 0 : UINT64_MAX };
}

int symbol_sizes_complete(Elf *elf, int fd, const struct code_reader *cpu, struct symtab *table)
{
	struct measurer measurer = { .frames = { .elf = elf, .fd = fd },
				     .cpu = cpu,
				     .budget = MAX_TOTAL_SIZE };
	struct symbol *symbols = table->symbols.items;
	size_t count = table->symbols.count, next_section = 0;
	u64 covered = 0;
	int status;

	if (!count)
		return 0;
	frame_index_read(&measurer.frames);
	status = read_sections(&measurer, elf);
	for (size_t first = 0, end = 0; first < count && !status; first = end) {
		struct section section =
			find_section(&measurer, symbols[first].start, &next_section);

		while (end < count && symbols[end].start == symbols[first].start)
			end++;
		if (end < count)
			section.end = MIN_OF(section.end, symbols[end].start);
		if (!section.has_stubs)
			status = size_aliases(&measurer, symbols + first, symbols + end,
					      section.end, &covered);
		for (size_t i = first; i < end && section.has_stubs; i++)
			symbols[i].size = 0;
	}
	vec_free(&measurer.sections);
	vec_free(&measurer.code);
	return status;
}

static bool only_jumps(const struct code_reader *cpu, struct code code, u64 *target)
{
	struct code_jump jump = cpu->read_jump(code);

	if (jump.is_marker)
		jump = cpu->read_jump((struct code){ code.bytes + jump.size, code.size - jump.size,
						     code.address + jump.size });
	*target = jump.target;
	return jump.is_always;
}

int symbol_sizes_follow_jumps(Elf *elf, int fd, const struct code_reader *cpu, struct symtab *table)
{
	struct frame_index frames = { .elf = elf, .fd = fd };
	size_t count = table->symbols.count;
	int status = 0;

	if (!cpu || !frame_index_read(&frames))
		return 0;
	for (size_t i = 0; i < count && !status; i++) {
		struct symbol symbol = table->symbols.items[i];
		u8 bytes[MAX_JUMP_SIZE];

		if (symbol.size > sizeof(bytes) ||
		    !frame_index_bytes(&frames, symbol.start, bytes, sizeof(bytes)) ||
		    !only_jumps(cpu, (struct code){ bytes, sizeof(bytes), symbol.start },
				&symbol.start))
			continue;
		symbol.size = frame_index_size(&frames, symbol.start);
		status = vec_push(&table->symbols, symbol);
	}
	symtab_sort(table);
	return status;
}
