/*
 * The profile is a tree. A function has lines, and the calls that were inlined into it, which are
 * functions again. A line has a count, and the functions that it calls:
 *
 *     main:TOTAL:ENTRIES
 *      OFFSET.DISCRIMINATOR: COUNT callee:COUNT
 *      OFFSET.DISCRIMINATOR: inlined:TOTAL
 *       OFFSET: COUNT
 *
 * An offset counts lines from the start of its function, so the profile survives edits elsewhere.
 */
#include "formats/llvm_sample.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "base/intern.h"
#include "base/search.h"
#include "binaries/file.h"
#include "code/frequency.h"

#define NO_NODE UINT32_MAX
#define MAX_COUNT (INT64_MAX / 2)

/* A function's lines come before its inlined calls. */
enum node_kind {
	NODE_LINE,
	NODE_FUNCTION,
	NODE_CALLEE,
};

struct node_key {
	u32 parent, kind;
	u32 offset, discriminator;
	const char *name; /* interned; "" for a line */
};

struct node {
	struct node_key key;
	u32 id;
	s64 count, entries;
};

struct tree {
	struct hits hits;
	struct frequencies frequencies;
	struct intern names, keys;
	VEC(struct node) nodes;	    /* by id, until they are sorted */
	s64 described, undescribed; /* the counts of code with lines, and without */
	int status;
};

/*
 * LLVM packs up to three numbers into a discriminator. A 0 takes one bit, which is set. Other
 * numbers take 7 bits, or 14 if bit 6 is set.
 */
static u32 take_component(u32 *packed)
{
	u32 bits = *packed;
	bool is_long = bits & 0x40;

	*packed >>= bits & 1 ? 1 : is_long ? 14 : 7;
	if (bits & 1)
		return 0;
	return (bits >> 1 & 0x1f) | (is_long ? bits >> 2 & 0xfe0 : 0);
}

/* How many rounds of a loop one pass over this code makes, after unrolling or vectorising. */
static u32 duplication_of(u32 discriminator)
{
	take_component(&discriminator);
	return take_component(&discriminator) ?: 1;
}

/* The format has no quoting, so a name must not look like a number, a context or a comment. */
static bool is_writable(const char *name)
{
	if (!name || !*name || isdigit((u8)*name) || strchr("[#!", *name))
		return false;
	for (; *name; name++)
		if ((u8)*name <= ' ' || *name == 0x7f)
			return false;
	return true;
}

/* The result is valid until the next call. NULL if memory has run out. */
static struct node *find_node(struct tree *tree, u32 parent, enum node_kind kind,
			      const struct source_site *place, const char *name)
{
	struct node node = { .key = { .parent = parent, .kind = kind } };
	u32 packed = place ? place->discriminator : 0, name_id;
	int added = intern_add(&tree->names, name, strlen(name), &name_id);

	if (added >= 0) {
		node.key.offset = place ? (place->line - place->start_line) & UINT16_MAX : 0;
		node.key.discriminator = take_component(&packed);
		node.key.name = intern_data(&tree->names, name_id);
		added = vec_reserve(&tree->nodes, 1)
				?: intern_add(&tree->keys, &node.key, sizeof(node.key), &node.id);
	}
	if (added < 0) {
		tree->status = -ENOMEM;
		return NULL;
	}
	if (added)
		tree->nodes.items[tree->nodes.count++] = node;
	return &tree->nodes.items[node.id];
}

static void add_count(s64 *sum, s64 count)
{
	*sum = MIN_OF(*sum + count, MAX_COUNT);
}

/* Returns what the instruction was compiled from, or NULL if the compiler could not use that. */
static const struct source_sites *find_sites(struct tree *tree, u64 address)
{
	const struct source_sites *sites;

	tree->status = tree->status ?: code_file_sites(tree->hits.binary, address, &sites);
	if (tree->status || !sites->count || !sites->items[sites->count - 1].start_line)
		return NULL;
	for (size_t i = 0; i < sites->count; i++)
		if (!is_writable(sites->items[i].name))
			return NULL;
	return sites;
}

/* Adds the instruction to its functions' totals. Returns its line, or NULL. */
static struct node *add_instruction(struct tree *tree, const struct frequency *instruction,
				    bool is_entry)
{
	const struct source_sites *sites = find_sites(tree, instruction->address);
	const struct source_site *caller = NULL;
	u32 parent = NO_NODE;
	struct node *node;
	s64 count;

	add_count(sites ? &tree->described : &tree->undescribed, instruction->count);
	if (!sites)
		return NULL;
	for (size_t i = sites->count; i--; caller = &sites->items[i]) {
		node = find_node(tree, parent, NODE_FUNCTION, caller, sites->items[i].name);
		if (!node)
			return NULL;
		add_count(&node->count, instruction->count);
		if (is_entry && !caller)
			add_count(&node->entries, instruction->count);
		parent = node->id;
	}
	/* Code that was merged from several lines has line 0, and tells nothing of any of them. */
	node = sites->items->line ? find_node(tree, parent, NODE_LINE, sites->items, "") : NULL;
	if (!node)
		return NULL;
	if (__builtin_mul_overflow(instruction->count, duplication_of(sites->items->discriminator),
				   &count))
		count = MAX_COUNT;
	node->count = MAX_OF(node->count, MIN_OF(count, MAX_COUNT));
	return node;
}

/*
 * Stacks tell whom an instruction calls, which lets the compiler inline an indirect call. Its count
 * is shared out by the time that was spent in each callee.
 */
static void add_callees(struct tree *tree, const struct frequency *instruction, u32 line)
{
	const struct hit *calls = tree->hits.calls.items;
	size_t count = tree->hits.calls.count;
	size_t first = search_first_not(i, 0, count, calls[i].address < instruction->address), end;
	double sum = 0, passed = 0;
	s64 given = 0;

	for (end = first;
	     end < count && calls[end].address - instruction->address < instruction->size; end++)
		sum += (double)calls[end].count;
	/* Each takes what brings the shares so far up to date, so rounding loses nothing. */
	for (size_t i = first; i < end; i++) {
		const struct source_sites *sites = find_sites(tree, calls[i].callee);
		const char *name = sites ? sites->items[sites->count - 1].name : NULL;
		struct node *callee = name ? find_node(tree, line, NODE_CALLEE, NULL, name) : NULL;
		s64 share;

		passed += (double)calls[i].count;
		share = (s64)(passed / sum * (double)instruction->count) - given;
		given += share;
		if (callee)
			add_count(&callee->count, share);
	}
}

/* The part of a function that the compiler has moved away is not entered by calls. */
static bool is_split_off(struct tree *tree, u64 address)
{
	struct code_symbol found;

	return !code_file_symbol(tree->hits.binary, address, &found) && found.symbol &&
	       strstr(found.name, ".cold");
}

/* Adds the function that holds the first of the samples. Returns how many of them it holds. */
static size_t add_function(struct tree *tree, const struct hit *samples, size_t count)
{
	struct code_file *binary = tree->hits.binary;
	size_t held = 1;
	struct code code;
	bool is_entry;

	if (code_file_function(binary, samples->address, &code)) {
		add_count(&tree->undescribed, samples->count * COUNTS_PER_SAMPLE);
		return held;
	}
	while (held < count && samples[held].address - code.address < code.size)
		held++;
	tree->status = frequencies_estimate(&tree->frequencies, code_file_reader(binary), code,
					    samples, held);
	is_entry = !is_split_off(tree, code.address);
	vec_for_each(instruction, &tree->frequencies.instructions) {
		const struct node *line = add_instruction(tree, instruction, is_entry);

		if (line && instruction->count)
			add_callees(tree, instruction, line->id);
		is_entry = false;
	}
	return held;
}

/* Children follow one another. The functions at the top come largest first. */
static int compare_nodes(const void *left, const void *right)
{
	const struct node *one = left, *other = right;
	const struct node_key *a = &one->key, *b = &other->key;

	return COMPARE(a->parent, b->parent)
		       ?: COMPARE(a->kind, b->kind)
		       ?: COMPARE(a->offset, b->offset)
		       ?: COMPARE(a->discriminator, b->discriminator)
		       ?: COMPARE(other->count, one->count)
		       ?: strcmp(a->name, b->name);
}

static void write_node(const struct node *node, int depth, FILE *out)
{
	const struct node_key *key = &node->key;

	if (!depth) {
		fprintf(out, "%s:%" PRId64 ":%" PRId64, key->name, node->count, node->entries);
		return;
	}
	if (key->kind == NODE_CALLEE) {
		if (node->count)
			fprintf(out, " %s:%" PRId64, key->name, node->count);
		return;
	}
	fprintf(out, "\n%*s%u", depth, "", key->offset);
	if (key->discriminator)
		fprintf(out, ".%u", key->discriminator);
	fprintf(out, ": %s%s%" PRId64, key->name, *key->name ? ":" : "", node->count);
}

/* NOLINTNEXTLINE(misc-no-recursion): MAX_INLINE_DEPTH bounds it. */
static void write_children(const struct tree *tree, u32 parent, int depth, FILE *out)
{
	const struct node *nodes = tree->nodes.items;
	size_t count = tree->nodes.count;

	for (size_t at = search_first_not(i, 0, count, nodes[i].key.parent < parent);
	     at < count && nodes[at].key.parent == parent; at++) {
		write_node(&nodes[at], depth, out);
		write_children(tree, nodes[at].id, depth + 1, out);
		if (!depth)
			fputc('\n', out);
	}
}

static int build(struct tree *tree, const struct hits_options *options, struct ktally_error *err)
{
	const struct hit *samples = tree->hits.samples.items;
	size_t count = tree->hits.samples.count;

	if (code_file_has_section(tree->hits.binary, ".pseudo_probe"))
		return error_set(
			err, -ENOTSUP,
			"%s has pseudo probes; build it without -fpseudo-probe-for-profiling",
			options->binary);
	for (size_t at = 0; !tree->status && at < count;)
		at += add_function(tree, samples + at, count - at);
	if (tree->status)
		return error_set(err, tree->status, "cannot read the lines of %s: %s",
				 options->binary, file_problem(tree->status));
	if (!tree->described)
		return error_set(err, -ENOENT,
				 "the sampled code of %s lacks debug information; build it with "
				 "-gline-tables-only -fdebug-info-for-profiling, and record again",
				 options->binary);
	if (tree->undescribed > tree->described / 9)
		log_warn(options->log,
			 "%.0f%% of the samples in %s are left out: their code lacks debug "
			 "information",
			 100 * (double)tree->undescribed /
				 (double)(tree->undescribed + tree->described),
			 options->binary);
	vec_sort(&tree->nodes, compare_nodes);
	return 0;
}

int llvm_sample_write(const struct profile *profile, const struct hits_options *options, FILE *out,
		      struct ktally_error *err)
{
	struct tree tree = { 0 };
	int status = hits_collect(profile, options, &tree.hits, err) ?: build(&tree, options, err);

	if (!status)
		write_children(&tree, NO_NODE, 0, out);
	vec_free(&tree.nodes);
	intern_free(&tree.keys);
	intern_free(&tree.names);
	frequencies_free(&tree.frequencies);
	hits_free(&tree.hits);
	return status;
}
