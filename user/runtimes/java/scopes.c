/*
 * HotSpot records the chain of inlined calls only at some *points*: calls, traps, and the polls
 * that close loops. A caller is always at one. A leaf seldom is, and the next point may belong to
 * quite another inlined method, so a leaf gets only the calls that the points around it agree on.
 */
#include "runtimes/java/scopes.h"

#include "symbols/code_reader.h"
#include "unwind/cpu.h"

#define MAX_POINTS (1 << 20)
#define MAX_LOOP_SIZE 2048 /* in bytes of code after the leaf */
#define MAX_LOOP_POINTS 64
#define MAX_LOOPS 8

/* A PcDesc. They are sorted by offset. */
struct point {
	s32 offset; /* from the start of the code */
	u32 scope;  /* 0 if it has none */
	u32 objects, flags;
};

struct nmethod {
	const struct java_vm *vm;
	struct java_memory *memory;
	u64 method, code, code_end, points, scopes, metadata;
	u32 point_count;
};

/* Outermost first. */
struct chain {
	u32 depth;
	struct link {
		u64 method;
		s32 index; /* of the bytecode, or JAVA_NO_LINE */
	} links[MAX_INLINE_DEPTH];
};

static struct point point_at(const struct nmethod *nmethod, u32 index)
{
	struct point point = { 0 };

	if (index < nmethod->point_count)
		java_read(nmethod->memory, nmethod->points + index * sizeof(point), &point,
			  sizeof(point));
	return point;
}

/* The index of the first point at or after `pc`. */
static u32 point_from(const struct nmethod *nmethod, u64 pc)
{
	u32 low = 0, high = nmethod->point_count;

	while (low < high) {
		u32 middle = low + (high - low) / 2;

		if (point_at(nmethod, middle).offset < (s64)(pc - nmethod->code))
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* False if the point has no chain, or one that does not end in the compiled method. */
static bool chain_read(const struct nmethod *nmethod, u32 point, struct chain *chain)
{
	u32 scope = point_at(nmethod, point).scope;

	for (chain->depth = 0; scope && chain->depth < MAX_INLINE_DEPTH; chain->depth++) {
		struct java_numbers numbers = { nmethod->vm, nmethod->memory,
						nmethod->scopes + scope };
		struct link *link = &chain->links[chain->depth];
		u64 slot;

		scope = java_numbers_next(&numbers);
		slot = java_numbers_next(&numbers);
		link->method = java_word(nmethod->memory, nmethod->metadata + (slot - 1) * 8);
		link->index = (s32)(java_numbers_next(&numbers) & 0x1ffff) - 1;
	}
	for (u32 i = 0; i < chain->depth / 2; i++) {
		struct link link = chain->links[i];

		chain->links[i] = chain->links[chain->depth - 1 - i];
		chain->links[chain->depth - 1 - i] = link;
	}
	return !scope && chain->depth && chain->links[0].method == nmethod->method;
}

static struct link *chain_last(struct chain *chain)
{
	return &chain->links[chain->depth - 1];
}

/* Cuts `chain` to the calls that `other` is within too. */
static void chain_intersect(struct chain *chain, const struct chain *other)
{
	u32 depth = 1;

	while (depth < chain->depth && depth < other->depth &&
	       chain->links[depth - 1].index == other->links[depth - 1].index &&
	       chain->links[depth].method == other->links[depth].method)
		depth++;
	chain->depth = depth;
}

/*
 * For the points [first, end) of a loop in the machine code. All of a loop belongs to the method
 * whose poll closes it, or to methods inlined there. The line is the loop's own.
 */
static bool chain_of_loop(const struct nmethod *nmethod, u32 first, u32 end, struct chain *chain)
{
	struct chain other;
	bool closed = false;

	if (end - first > MAX_LOOP_POINTS)
		return false;
	for (u32 i = first; i < end; i++) {
		if (!chain_read(nmethod, i, &other) ||
		    !java_method_loops_at(nmethod->vm, nmethod->memory, chain_last(&other)->method,
					  chain_last(&other)->index))
			continue;
		if (!closed || other.depth < chain->depth ||
		    (other.depth == chain->depth &&
		     chain_last(&other)->index > chain_last(chain)->index))
			*chain = other;
		closed = true;
	}
	for (u32 i = first, depth = chain->depth; closed && i < end; i++) {
		if (chain_read(nmethod, i, &other))
			chain_intersect(chain, &other);
		if (chain->depth < depth)
			chain_last(chain)->index = JAVA_NO_LINE;
	}
	return closed;
}

/*
 * Looks through the loops around `pc`, innermost first, for one that has a poll. Gives whether the
 * innermost has no point at all: then the points before and after it say nothing about it.
 */
static bool search_loops(const struct nmethod *nmethod, u64 pc, struct chain *chain)
{
	size_t size = MIN_OF(nmethod->code_end - pc, MAX_LOOP_SIZE);
	u8 code[MAX_LOOP_SIZE];
	bool is_bare = false;

	if (pc >= nmethod->code_end || !java_read(nmethod->memory, pc, code, size))
		return false;
	for (u32 at = 0, loops = 0; at < size && loops < MAX_LOOPS;) {
		struct code_jump jump = nmethod->vm->cpu->code_reader->read_jump(
			(struct code){ code + at, size - at, pc + at });
		u32 first, end;

		at += jump.size;
		if (jump.target < nmethod->code || jump.target > pc)
			continue;
		first = point_from(nmethod, jump.target);
		end = point_from(nmethod, pc + at);
		is_bare |= !loops++ && first == end;
		if (chain_of_loop(nmethod, first, end, chain))
			break;
	}
	return is_bare;
}

static void chain_between(const struct nmethod *nmethod, u64 pc, u32 next, struct chain *chain)
{
	struct chain before, after;

	chain->depth = 1;
	chain->links[0] = (struct link){ nmethod->method, JAVA_NO_LINE };
	if (search_loops(nmethod, pc, chain) || !chain_read(nmethod, next - 1, &before) ||
	    !chain_read(nmethod, next, &after))
		return;
	chain_intersect(&after, &before);
	if (chain_last(&after)->index != before.links[after.depth - 1].index)
		chain_last(&after)->index = JAVA_NO_LINE;
	if (after.depth > chain->depth ||
	    (after.depth == chain->depth && chain_last(&after)->index != JAVA_NO_LINE))
		*chain = after;
}

int java_scopes_add(const struct java_vm *vm, struct java_memory *memory, u64 blob, u64 pc,
		    runtime_code *code)
{
	struct nmethod nmethod = {
		.vm = vm,
		.memory = memory,
		.method = java_word(memory, blob + vm->process.blob.method),
		.code = java_place_address(memory, blob, vm->process.blob.code),
		.code_end = blob + java_number(memory, blob + vm->process.blob.stubs, 4),
		.points = java_part_address(memory, blob, &vm->pc_table),
		.scopes = java_part_address(memory, blob, &vm->scopes),
		.metadata = java_part_address(memory, blob, &vm->metadata),
	};
	u64 count = (java_part_address(memory, blob, &vm->pc_table_end) - nmethod.points) /
		    sizeof(struct point);
	struct chain chain;
	int status = 0;
	u32 next;

	nmethod.point_count = count <= MAX_POINTS ? (u32)count : 0;
	next = point_from(&nmethod, pc);
	if (!(vm->records_all_code ||
	      point_at(&nmethod, next).offset == (s64)(pc - nmethod.code)) ||
	    !chain_read(&nmethod, next, &chain))
		chain_between(&nmethod, pc, next, &chain);
	for (u32 i = chain.depth; i-- && !status;)
		status = java_method_add(vm, memory, chain.links[i].method, chain.links[i].index,
					 code);
	return status;
}
