#include "runtimes/loop.h"

#include <errno.h>
#include <stdlib.h>

#include "binaries/file.h"
#include "symbols/code_reader.h"
#include "symbols/frame_index.h"
#include "unwind/cpus.h"

#define MAX_PART_SIZE (1 << 20)
#define MAX_CANDIDATES 16

struct range {
	u64 address;
	u32 size;
};

struct search {
	const struct unwind_cpu *cpu;
	struct frame_index index;
	struct range hot, cold;
	struct range candidates[MAX_CANDIDATES];
	size_t candidate_count;
};

static bool holds(struct range range, u64 address)
{
	return address - range.address < range.size;
}

/* Shows `visit` the target of each jump in `range`. Ends with the first result that is not 0. */
static int visit_jumps(struct search *search, struct range range,
		       int (*visit)(struct search *search, u64 target))
{
	int status = 0;
	u8 *code;

	if (!range.size || range.size > MAX_PART_SIZE)
		return 0;
	code = malloc(range.size);
	if (!code)
		return -ENOMEM;
	if (!frame_index_bytes(&search->index, range.address, code, range.size))
		range.size = 0;
	for (u32 at = 0; at < range.size && !status;) {
		struct code_jump jump = search->cpu->code_reader->read_jump(
			(struct code){ code + at, range.size - at, range.address + at });

		at += jump.size;
		if (jump.target && !holds(range, jump.target))
			status = visit(search, jump.target);
	}
	free(code);
	return status;
}

static int leads_back(struct search *search, u64 target)
{
	return target != search->hot.address && holds(search->hot, target);
}

/* The loop may also jump to other functions, as tail calls. Those never jump back into it. */
static int consider(struct search *search, u64 target)
{
	struct range candidate;
	int status;

	for (size_t i = 0; i < search->candidate_count; i++)
		if (holds(search->candidates[i], target))
			return 0;
	if (search->candidate_count == MAX_CANDIDATES)
		return 1;
	candidate.address = target - frame_index_inset(&search->index, target);
	candidate.size = frame_index_size(&search->index, candidate.address);
	search->candidates[search->candidate_count++] = candidate;
	status = visit_jumps(search, candidate, leads_back);
	if (status > 0)
		search->cold = candidate;
	return status;
}

static void place(Elf *elf, struct range range, struct loop_code *loop, size_t part)
{
	u64 offset, available;

	if (!range.size || !elf_file_offset_of(elf, range.address, &offset, &available) ||
	    range.size > available || offset > UINT32_MAX - range.size)
		return;
	loop->parts[part].start = (u32)offset;
	loop->parts[part].size = range.size;
}

/*
 * Compilers move the rarely run half of a function elsewhere. Stripping removes that part's
 * symbol, but it keeps an entry of its own in .eh_frame, and the two parts jump into each other.
 */
int loop_code_at(const struct symbol_finder *finder, u64 address, u64 size, struct loop_code *loop)
{
	struct image image = { .fd = finder->fd, .elf = finder->elf };
	struct search search = { .index = { .elf = finder->elf, .fd = finder->fd } };
	int status = 0;

	*loop = (struct loop_code){ 0 };
	if (!gelf_getehdr(image.elf, &image.header))
		return 0;
	search.cpu = unwind_cpu_of_image(&image);
	search.hot = (struct range){ address, (u32)MIN_OF(size, MAX_PART_SIZE) };
	if (search.cpu && frame_index_read(&search.index))
		status = visit_jumps(&search, search.hot, consider);
	place(finder->elf, search.hot, loop, 0);
	place(finder->elf, search.cold, loop, 1);
	return MIN_OF(status, 0);
}

int loop_code_find(const struct symbol_finder *finder, const char *name, struct loop_code *loop)
{
	GElf_Sym symbol;

	*loop = (struct loop_code){ 0 };
	if (!symbol_finder_find(finder, name, &symbol))
		return 0;
	return loop_code_at(finder, symbol.st_value, symbol.st_size, loop);
}

bool loop_code_holds(const struct loop_code *loop, u64 offset)
{
	return offset - loop->parts[0].start < loop->parts[0].size ||
	       offset - loop->parts[1].start < loop->parts[1].size;
}
