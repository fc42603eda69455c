#include "formats/perfprofd.h"

#include <perfprofd.pb-c.h>
#include <string.h>

#include "base/intern.h"
#include "base/text.h"
#include "formats/native_events.h"
#include "process/tracker.h"
#include "profile/sample_detail.h"

#define KERNEL_NAME "[kernel.kallsyms]"
#define MAX_RANGE (1 << 20)
#define UNLISTED UINT32_MAX

/*
 * Samples are counted by row, which is an array of words that starts with these three. For a stack,
 * a module and an offset follow for each frame. For a range, its start, end and target follow.
 * Sorting the rows gives the order that the format wants.
 */
enum {
	ROW_PROGRAM,
	ROW_MODULE,
	ROW_IS_RANGE,
	ROW_BODY
};

struct row {
	u64 *words;
	size_t size;
	u64 count;
};

struct module {
	struct build_id build_id;
	/* The rest is set only for the kernel and its modules. */
	u64 start, offset;
	char symbol[16];
};

struct perfprofd_writer {
	FILE *out;
	struct binary_store *store;
	struct tracker *tracker;
	struct native_events native;
	struct intern programs, modules, rows;
	VEC(struct module) details; /* by module */
	VEC(u64) counts;	    /* by row */
	VEC(u64) row;		    /* the row that is being built */
	u64 total;
	struct arena message;
	bool failed;
};

static u32 add_name(struct perfprofd_writer *writer, struct intern *table, const char *name)
{
	char *text;
	u32 id = 0;

	if (intern_find(table, name, strlen(name), &id))
		return id;
	text = text_to_utf8(name, strlen(name));
	writer->failed |= !text || intern_add(table, text, strlen(text), &id) < 0;
	free(text);
	return id;
}

static const struct mapping *find(const struct perfprofd_writer *writer, u32 pid, u64 address)
{
	return process_find(tracker_process(writer->tracker, pid), address)
		       ?: process_find(tracker_process(writer->tracker, KERNEL_PID), address);
}

static bool is_kernel(const struct mapping *mapping)
{
	return mapping && strncmp(mapping->path, KERNEL_NAME, strlen(KERNEL_NAME)) == 0;
}

static u64 offset_in(const struct mapping *mapping, u64 address)
{
	return mapping ? address - mapping->start + mapping->offset : 0;
}

/* Addresses in no mapping belong to a module with no name. */
static u32 add_module(struct perfprofd_writer *writer, const struct mapping *mapping)
{
	const char *name = is_kernel(mapping) ? KERNEL_NAME : mapping ? mapping->path : "";
	u32 id = add_name(writer, &writer->modules, name);
	const struct build_id *build_id = mapping ? mapping->build_id : NULL;
	struct module module = { 0 };

	if (id < writer->details.count)
		return id;
	if (mapping && !build_id->size)
		build_id = binary_build_id(writer->store, mapping->binary);
	if (build_id)
		module.build_id = *build_id;
	if (mapping && mapping->start >> 56 == 0xff) {
		module.start = mapping->start;
		module.offset = mapping->offset;
	}
	if (is_kernel(mapping))
		snprintf(module.symbol, sizeof(module.symbol), "%s",
			 mapping->path + strlen(KERNEL_NAME));
	if (vec_push(&writer->details, module))
		writer->failed = true;
	return id;
}

static void push_word(struct perfprofd_writer *writer, u64 word)
{
	if (vec_push(&writer->row, word))
		writer->failed = true;
}

static void count_row(struct perfprofd_writer *writer, u64 count)
{
	u32 id;
	int fresh =
		intern_add(&writer->rows, writer->row.items, writer->row.count * sizeof(u64), &id);

	if (fresh < 0 || (fresh && vec_push(&writer->counts, 0)))
		writer->failed = true;
	if (!writer->failed)
		writer->counts.items[id] += count;
}

static void push_frames(struct perfprofd_writer *writer, u32 pid, const u64 *chain, u32 depth)
{
	for (u32 i = 0; i < depth; i++) {
		const struct mapping *mapping = find(writer, pid, chain[i]);

		if (!mapping && writer->row.count > ROW_BODY)
			continue;
		push_word(writer, add_module(writer, mapping));
		push_word(writer, offset_in(mapping, chain[i]));
	}
}

static bool same_binary(const struct mapping *a, const struct mapping *b)
{
	return a && b && a->binary == b->binary;
}

/*
 * Counts the ranges of code that ran straight through: from one branch's target to the next branch.
 */
static void count_ranges(struct perfprofd_writer *writer, const struct event *event,
			 const struct mapping *leaf)
{
	const struct sample_detail *detail = event->sample.detail;

	writer->row.items[ROW_IS_RANGE] = true;
	for (u32 i = 1; i < detail->branch_count; i++) {
		const struct branch *next = &detail->branches[i - 1];
		u64 addresses[] = { detail->branches[i].to, next->from, next->to };

		writer->row.count = ROW_BODY;
		for (size_t j = 0; j < ARRAY_SIZE(addresses); j++) {
			const struct mapping *mapping = find(writer, event->pid, addresses[j]);

			if (same_binary(mapping, leaf))
				push_word(writer, offset_in(mapping, addresses[j]));
		}
		if (writer->row.count == ROW_BODY + ARRAY_SIZE(addresses) &&
		    addresses[1] - addresses[0] <= MAX_RANGE)
			count_row(writer, event->sample.count);
	}
}

static void count_sample(struct perfprofd_writer *writer, const struct event *event)
{
	const struct sample_event *sample = &event->sample;
	const char *name =
		process_thread_name(tracker_process(writer->tracker, event->pid), event->tid);
	u64 ip = sample->kernel_depth ? sample->kernel[0]
		 : sample->user_depth ? sample->user[0]
				      : sample->ip;
	const struct mapping *leaf = find(writer, event->pid, ip);

	if (!name && !event->tid)
		name = "swapper";
	if (!name || !*name)
		name = is_kernel(leaf) ? "kernel" : "unknown_program";
	writer->row.count = 0;
	push_word(writer, add_name(writer, &writer->programs, name));
	push_word(writer, add_module(writer, leaf));
	push_word(writer, false);
	push_frames(writer, event->pid, sample->kernel, sample->kernel_depth);
	push_frames(writer, event->pid, sample->user, sample->user_depth);
	if (writer->row.count == ROW_BODY)
		push_frames(writer, event->pid, &ip, 1);
	count_row(writer, sample->count);
	writer->total += sample->count;
	if (!writer->failed && sample->detail && !sample->detail->branches_are_stack)
		count_ranges(writer, event, leaf);
}

static int writer_begin(UNUSED void *context, UNUSED const struct stream_info *info,
			UNUSED struct ktally_error *err)
{
	return 0;
}

static int writer_event(void *context, const struct event *event, struct ktally_error *err)
{
	struct perfprofd_writer *writer = context;
	int ret;

	event = native_events_filter(&writer->native, event);
	if (!event)
		return writer->native.failed ? error_no_memory(err) : 0;
	ret = tracker_apply(writer->tracker, event, err);
	if (!ret && event->type == EVENT_SAMPLE && event->sample.count)
		count_sample(writer, event);
	return writer->failed ? error_no_memory(err) : ret;
}

/* The message, with room for all its parts. Each repeated field is a slice of one of the arrays. */
struct encoding {
	Perfprofd__Summary summary;
	struct row *rows;
	u32 *program_order, *module_order; /* ids, by name */
	u32 *program_rank, *module_rank;
	Perfprofd__Usage **usages;
	Perfprofd__Stack **stacks;
	Perfprofd__Range **ranges;
};

static void *allocate(struct perfprofd_writer *writer, size_t count, size_t size)
{
	void *memory = arena_alloc(&writer->message, count * size);

	writer->failed |= !memory;
	return memory;
}

static int compare_names(const void *a, const void *b, void *table)
{
	return strcmp(intern_data(table, *(const u32 *)a), intern_data(table, *(const u32 *)b));
}

static void sort_names(struct perfprofd_writer *writer, struct intern *table, u32 **order,
		       u32 **rank)
{
	u32 count = intern_count(table);

	*order = allocate(writer, count, sizeof(u32));
	*rank = allocate(writer, count, sizeof(u32));
	if (!*order || !*rank)
		return;
	for (u32 i = 0; i < count; i++)
		(*order)[i] = i;
	qsort_r(*order, count, sizeof(u32), compare_names, table);
	for (u32 i = 0; i < count; i++)
		(*rank)[(*order)[i]] = i;
}

static int compare_rows(const void *a, const void *b)
{
	const struct row *x = a, *y = b;

	for (size_t i = 0; i < x->size && i < y->size; i++) {
		if (x->words[i] != y->words[i])
			return COMPARE(x->words[i], y->words[i]);
	}
	return COMPARE(x->size, y->size);
}

/* The format lists only modules that have samples of their own; the others rank as UNLISTED. */
static size_t list_modules(const struct perfprofd_writer *writer, struct encoding *encoding)
{
	u32 count = intern_count(&writer->modules), listed = 0;

	for (u32 id = 0; id < count; id++)
		encoding->module_rank[id] = UNLISTED;
	for (u32 id = 0; id < intern_count(&writer->rows); id++)
		encoding->module_rank[((const u64 *)intern_data(&writer->rows, id))[ROW_MODULE]] =
			0;
	for (u32 i = 0; i < count; i++) {
		u32 id = encoding->module_order[i];

		if (encoding->module_rank[id] == UNLISTED)
			continue;
		encoding->module_rank[id] = listed;
		encoding->module_order[listed++] = id;
	}
	return listed;
}

/*
 * Renumbers the modules of a stack, and returns the row's new size. The format cannot express a
 * frame in an unlisted module, so that is left out.
 */
static size_t rank_frames(const struct encoding *encoding, u64 *words, size_t size)
{
	size_t kept = ROW_BODY;

	for (size_t i = ROW_BODY; i < size; i += 2) {
		u32 rank = encoding->module_rank[words[i]];

		if (rank == UNLISTED)
			continue;
		words[kept++] = rank;
		words[kept++] = words[i + 1];
	}
	return kept;
}

static void sort_rows(struct perfprofd_writer *writer, struct encoding *encoding)
{
	for (u32 id = 0; id < intern_count(&writer->rows); id++) {
		size_t bytes = intern_size(&writer->rows, id), size = bytes / sizeof(u64);
		u64 *words = arena_copy(&writer->message, intern_data(&writer->rows, id), bytes);

		writer->failed |= !words;
		if (!words)
			return;
		words[ROW_PROGRAM] = encoding->program_rank[words[ROW_PROGRAM]];
		words[ROW_MODULE] = encoding->module_rank[words[ROW_MODULE]];
		if (!words[ROW_IS_RANGE])
			size = rank_frames(encoding, words, size);
		encoding->rows[id] = (struct row){ words, size, writer->counts.items[id] };
	}
	qsort(encoding->rows, intern_count(&writer->rows), sizeof(struct row), compare_rows);
}

static Perfprofd__Placement *encode_placement(struct perfprofd_writer *writer,
					      struct module *module)
{
	Perfprofd__Placement *placement = allocate(writer, 1, sizeof(*placement));

	if (!placement)
		return NULL;
	perfprofd__placement__init(placement);
	placement->has_start = placement->has_offset = true;
	placement->start = module->start;
	placement->offset = module->offset;
	placement->symbol = module->symbol;
	return placement;
}

static Perfprofd__Module *encode_module(struct perfprofd_writer *writer, u32 id)
{
	struct module *details = &writer->details.items[id];
	const struct build_id *build_id = &details->build_id;
	Perfprofd__Module *module = allocate(writer, 1, sizeof(*module));
	char *hex = allocate(writer, 2 * BUILD_ID_MAX + 1, 1);

	if (!module || !hex)
		return NULL;
	perfprofd__module__init(module);
	module->name = (char *)intern_data(&writer->modules, id);
	text_to_hex(build_id->bytes, build_id->size, hex);
	/* perf pads an id of 16 bytes to 20. */
	if (build_id->size == 20 && strcmp(hex + 32, "00000000") == 0)
		hex[32] = '\0';
	module->build_id = *hex ? hex : NULL;
	if (details->start)
		module->placement = encode_placement(writer, details);
	return module;
}

static Perfprofd__Stack *encode_stack(struct perfprofd_writer *writer, const struct row *row)
{
	size_t depth = (row->size - ROW_BODY) / 2;
	Perfprofd__Stack *stack = allocate(writer, 1, sizeof(*stack));
	u64 *offsets = allocate(writer, depth, sizeof(*offsets));
	s32 *modules = allocate(writer, depth, sizeof(*modules));

	if (!stack || !offsets || !modules)
		return NULL;
	perfprofd__stack__init(stack);
	for (size_t i = 0; i < depth; i++) {
		modules[i] = (s32)row->words[ROW_BODY + 2 * i];
		offsets[i] = row->words[ROW_BODY + 2 * i + 1];
	}
	stack->n_modules = depth > 1 ? depth : 0;
	stack->n_offsets = depth;
	stack->offsets = offsets;
	stack->modules = modules;
	stack->has_count = true;
	stack->count = (s64)row->count;
	return stack;
}

static Perfprofd__Range *encode_range(struct perfprofd_writer *writer, const struct row *row)
{
	Perfprofd__Range *range = allocate(writer, 1, sizeof(*range));

	if (!range)
		return NULL;
	perfprofd__range__init(range);
	range->has_start = range->has_end = range->has_to = range->has_count = true;
	range->start = row->words[ROW_BODY];
	range->end = row->words[ROW_BODY + 1];
	range->to = row->words[ROW_BODY + 2];
	range->count = (s64)row->count;
	return range;
}

static Perfprofd__Program *encode_program(struct perfprofd_writer *writer, u32 id)
{
	Perfprofd__Program *program = allocate(writer, 1, sizeof(*program));

	if (!program)
		return NULL;
	perfprofd__program__init(program);
	program->name = (char *)intern_data(&writer->programs, id);
	return program;
}

static void encode_row(struct perfprofd_writer *writer, struct encoding *encoding,
		       const struct row *row)
{
	Perfprofd__Program *program = encoding->summary.programs[row->words[ROW_PROGRAM]];
	Perfprofd__Usage *usage = program->n_usages ? encoding->usages[-1] : NULL;

	if (!usage || usage->module != (s32)row->words[ROW_MODULE]) {
		usage = allocate(writer, 1, sizeof(*usage));
		if (!usage)
			return;
		perfprofd__usage__init(usage);
		usage->has_module = true;
		usage->module = (s32)row->words[ROW_MODULE];
		usage->stacks = encoding->stacks;
		usage->ranges = encoding->ranges;
		if (!program->n_usages++)
			program->usages = encoding->usages;
		*encoding->usages++ = usage;
	}
	if (row->words[ROW_IS_RANGE]) {
		*encoding->ranges++ = encode_range(writer, row);
		usage->n_ranges++;
	} else {
		*encoding->stacks++ = encode_stack(writer, row);
		usage->n_stacks++;
	}
}

static void encode(struct perfprofd_writer *writer, struct encoding *encoding)
{
	Perfprofd__Summary *summary = &encoding->summary;
	u32 rows = intern_count(&writer->rows);

	summary->has_total_samples = true;
	summary->total_samples = (s64)writer->total;
	summary->n_programs = intern_count(&writer->programs);
	summary->n_modules = intern_count(&writer->modules);
	summary->programs = allocate(writer, summary->n_programs, sizeof(void *));
	summary->modules = allocate(writer, summary->n_modules, sizeof(void *));
	encoding->rows = allocate(writer, rows, sizeof(struct row));
	encoding->usages = allocate(writer, rows, sizeof(void *));
	encoding->stacks = allocate(writer, rows, sizeof(void *));
	encoding->ranges = allocate(writer, rows, sizeof(void *));
	sort_names(writer, &writer->programs, &encoding->program_order, &encoding->program_rank);
	sort_names(writer, &writer->modules, &encoding->module_order, &encoding->module_rank);
	if (writer->failed)
		return;
	summary->n_modules = list_modules(writer, encoding);
	sort_rows(writer, encoding);
	for (size_t i = 0; !writer->failed && i < summary->n_modules; i++)
		summary->modules[i] = encode_module(writer, encoding->module_order[i]);
	for (size_t i = 0; !writer->failed && i < summary->n_programs; i++)
		summary->programs[i] = encode_program(writer, encoding->program_order[i]);
	for (u32 i = 0; !writer->failed && i < rows; i++) {
		struct row *row = &encoding->rows[i];

		if (i + 1 < rows && compare_rows(row, row + 1) == 0)
			row[1].count += row->count;
		else
			encode_row(writer, encoding, row);
	}
}

static int writer_end(void *context, UNUSED u64 time, struct ktally_error *err)
{
	struct encoding encoding = { .summary = PERFPROFD__SUMMARY__INIT };
	struct perfprofd_writer *writer = context;
	u8 *bytes = NULL;

	encode(writer, &encoding);
	if (!writer->failed)
		bytes = allocate(writer, perfprofd__summary__get_packed_size(&encoding.summary), 1);
	if (!bytes)
		return error_no_memory(err);
	fwrite(bytes, 1, perfprofd__summary__pack(&encoding.summary, bytes), writer->out);
	return 0;
}

struct event_sink perfprofd_writer_sink(struct perfprofd_writer *writer)
{
	return (struct event_sink){ writer, writer_begin, writer_event, writer_end };
}

struct perfprofd_writer *perfprofd_writer_new(FILE *out, struct binary_store *store,
					      const struct ktally_log *log)
{
	struct perfprofd_writer *writer = malloc(sizeof(*writer));

	if (!writer)
		return NULL;
	*writer = (struct perfprofd_writer){ .out = out,
					     .store = store,
					     .tracker = tracker_new(store),
					     .native = { .format = "a perfprofd summary",
							 .log = log } };
	if (writer->tracker)
		return writer;
	free(writer);
	return NULL;
}

void perfprofd_writer_free(struct perfprofd_writer *writer)
{
	if (!writer)
		return;
	tracker_free(writer->tracker);
	native_events_free(&writer->native);
	intern_free(&writer->programs);
	intern_free(&writer->modules);
	intern_free(&writer->rows);
	vec_free(&writer->details);
	vec_free(&writer->counts);
	vec_free(&writer->row);
	arena_free(&writer->message);
	free(writer);
}
