/* Reading functions from a heap whose answers are known, and from that heap after a change. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/uio.h>

#include <cmocka.h>

#include "binaries/file.h"
#include "runtimes/node/code.h"
#include "runtimes/node/fetch.h"
#include "tests/workloads/node/small_heap.h"

enum {
	IGNITION,
	SPARKPLUG,
	MAGLEV,
	TURBOFAN
};

static struct small_heap heap;

/* The heap as it is from a certain read on, if that is not 0. */
static struct small_heap later;
static u32 reads, first_later_read;

/* This takes the place of the C library's, so that the heap can change during a fetch. */
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
ssize_t pread(int fd, void *buffer, size_t size, off_t offset)
{
	if (++reads == first_later_read)
		assert_int_equal(pwrite(fd, later.words, sizeof(later.words), 0),
				 sizeof(later.words));
	return preadv(fd, &(struct iovec){ buffer, size }, 1, offset);
}

static int make_heap(UNUSED void **state)
{
	small_heap_make(&heap);
	reads = first_later_read = 0;
	return 0;
}

/* The functions at an offset in the code, innermost first. Empty if they cannot be read. */
static const char *with_sources(struct node_sources *sources, u32 tier, u32 offset)
{
	static struct source_lines lines;
	static char text[1024];
	struct runtime_layout layout = { 0 };
	struct runtime_process process = { &layout, 0,
					   file_from_memory(heap.words, sizeof(heap.words)) };
	struct arena arena = { 0 };
	runtime_code code = { 0 };
	FILE *out = fmemopen(text, sizeof(text), "w");

	*text = '\0';
	lines.count = 0;
	memcpy(layout.words, &small_layout, sizeof(small_layout));
	if (!node_fetch_code(&process, sources, &heap.references[tier], sizeof(*heap.references),
			     &code))
		assert_int_equal(
			node_describe_code(code.items, code.count, offset + 1, &arena, &lines), 0);
	for (const struct source_line *line = lines.items; line < lines.items + lines.count; line++)
		fprintf(out, "%s %s:%u-%u;", line->name, line->file, line->start_line, line->line);
	fclose(out);
	close(process.memory);
	arena_free(&arena);
	vec_free(&code);
	return text;
}

static const char *at(u32 tier, u32 offset)
{
	struct node_sources *sources = node_sources_new();
	const char *text = with_sources(sources, tier, offset);

	node_sources_free(sources);
	return text;
}

static u64 *field(u64 object, u32 offset)
{
	return &heap.words[(object + offset) / 8];
}

static void each_tier_has_its_lines(UNUSED void **state)
{
	assert_string_equal(at(IGNITION, 1), "outer /a.js:2-2;");
	assert_string_equal(at(IGNITION, 2), "outer /a.js:2-3;");
	assert_string_equal(at(SPARKPLUG, 23), "outer /a.js:2-2;");
	assert_string_equal(at(SPARKPLUG, 24), "outer /a.js:2-3;");
	assert_string_equal(at(MAGLEV, 22), "outer /a.js:2-0;");
	assert_string_equal(at(MAGLEV, 23), "outer /a.js:2-3;");
	assert_string_equal(at(TURBOFAN, 15), "outer /a.js:2-2;");
	assert_string_equal(at(TURBOFAN, 16), "inner /a.js:4-4;outer /a.js:2-3;");
}

static void an_exit_has_the_place_of_its_call(UNUSED void **state)
{
	assert_string_equal(at(MAGLEV, 59), "outer /a.js:2-3;");
	assert_string_equal(at(TURBOFAN, 59), "inner /a.js:4-4;outer /a.js:2-3;");
	assert_string_equal(at(TURBOFAN, 60), "outer /a.js:2-0;");
}

static void another_stamp_gives_no_name(UNUSED void **state)
{
	heap.references[IGNITION].stamp.script_id++;
	heap.references[SPARKPLUG].stamp.number++;
	heap.references[MAGLEV].stamp.source_length++;
	heap.references[TURBOFAN].serial++;
	for (u32 tier = IGNITION; tier <= TURBOFAN; tier++)
		assert_string_equal(at(tier, 16), "");
}

static void a_function_that_has_just_moved_is_read(UNUSED void **state)
{
	u64 *shared = &heap.words[heap.references[IGNITION].shared / 8];

	memcpy(&heap.words[heap.used], shared, 64);
	*shared = 8 * heap.used;
	assert_string_equal(at(IGNITION, 2), "outer /a.js:2-3;");
}

/* Before each read in turn, inner() moves, and another function takes its place. */
static void an_inlined_function_that_moves_meanwhile_keeps_its_name(UNUSED void **state)
{
	u64 deopt = *field(heap.references[TURBOFAN].code, small_layout.code.data);
	u64 literals = *field(deopt, V8_ARRAY_ITEMS + 8 * small_layout.deopt.literals);
	u64 *literal = field(literals, V8_ARRAY_ITEMS), inner = *literal - 2;
	u64 name = ADD_BYTES(&heap, TEXT, "other");
	u64 other =
		small_add_function(&heap, name, 9, 0, *field(inner, small_layout.shared.script));
	u64 moved = small_add(&heap, SHARED, field(inner, 8), 56);

	later = heap;
	later.words[literal - heap.words] = moved + 2;
	memcpy(&later.words[inner / 8], field(other, 0), 64);
	do {
		first_later_read++;
		reads = 0;
		assert_string_equal(at(TURBOFAN, 16), "inner /a.js:4-4;outer /a.js:2-3;");
	} while (reads >= first_later_read);
	assert_in_range(first_later_read, 20, 1000);
}

/* A worker has taken over the memory of a function, and has a script with the same id. */
static void another_threads_script_is_not_kept_for_this_one(UNUSED void **state)
{
	u64 shared = heap.references[IGNITION].shared;
	u64 *script = field(shared, small_layout.shared.script), own = *script;
	u64 *number = field(shared, small_layout.shared.number);
	u64 name = ADD_BYTES(&heap, TEXT, "/worker.js");
	struct node_sources *sources = node_sources_new();

	*script = ADD(&heap, SCRIPT, *field(own, V8_SCRIPT_SOURCE), name, 0, 0, 0, INTEGER(2), 0,
		      INTEGER(77));
	*number += INTEGER(1);
	assert_string_equal(with_sources(sources, IGNITION, 2), "");
	*script = own;
	*number -= INTEGER(1);
	assert_string_equal(with_sources(sources, IGNITION, 2), "outer /a.js:2-3;");
	node_sources_free(sources);
}

static void one_fetch_reads_only_so_much(UNUSED void **state)
{
	u64 loop = ADD(&heap, JOINED, INTEGER(1), 0, 0);
	struct runtime_process process = { 0 };
	struct node_heap reader = { .process = &process, .layout = small_layout };

	*field(loop, 16) = loop;
	process.memory = file_from_memory(heap.words, sizeof(heap.words));
	for (u32 i = 0; i < 1000; i++)
		assert_null(heap_text(&reader, loop, 16, 1));
	assert_in_range(reads, HEAP_MAX_OBJECTS, 2 * HEAP_MAX_OBJECTS);
	arena_free(&reader.arena);
	close(process.memory);
}

/* The lines of each of these scripts take 4 MB. */
static void one_fetch_holds_only_so_many_lines(UNUSED void **state)
{
	static char text[1000000];
	u64 name = ADD_BYTES(&heap, TEXT, "/long.js");
	u64 script = ADD(&heap, SCRIPT, 0, name, 0, 0, 0, INTEGER(2), 0, INTEGER(1));
	struct node_stamp stamp = { .script_id = 1, .source_length = sizeof(text) };
	struct node_sources *sources = node_sources_new();
	struct runtime_process process = { 0 };
	struct node_heap reader = { .process = &process, .layout = small_layout };
	u32 with_lines = 0;

	*field(script, V8_SCRIPT_SOURCE) = ADD(&heap, TEXT, INTEGER(sizeof(text)));
	memset(text, '\n', sizeof(text));
	process.memory = memfd_create("heap", MFD_CLOEXEC);
	assert_int_equal(write(process.memory, heap.words, 8 * heap.used), 8 * heap.used);
	assert_int_equal(write(process.memory, text, sizeof(text)), sizeof(text));
	for (stamp.thread = 1; stamp.thread <= 8; stamp.thread++) {
		const struct node_source *source =
			node_sources_get(sources, &reader, script, &stamp);

		assert_string_equal(node_source_file(source), "/long.js");
		with_lines += node_source_line(source, 9) == 10;
	}
	assert_in_range(with_lines, 3, 5);
	node_sources_trim(sources);
	assert_int_equal(node_source_line(node_sources_get(sources, &reader, script, &stamp), 9),
			 10);
	node_sources_free(sources);
	arena_free(&reader.arena);
	close(process.memory);
}

/* Each word in turn becomes a loop, or a huge length. */
static void damage_does_no_harm(UNUSED void **state)
{
	u32 named = 0;

	for (u64 i = 0; i < heap.used; i++) {
		const u64 values[] = { 8 * i - 16 + V8_TAG, INTEGER(UINT32_MAX), heap.words[i] };

		for (size_t k = 0; k < ARRAY_SIZE(values); k++) {
			heap.words[i] = values[k];
			for (u32 tier = IGNITION; tier <= TURBOFAN; tier++)
				named += *at(tier, 23) != '\0';
		}
	}
	assert_in_range(named, 4 * heap.used, 12 * heap.used - 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(each_tier_has_its_lines, make_heap),
		cmocka_unit_test_setup(an_exit_has_the_place_of_its_call, make_heap),
		cmocka_unit_test_setup(another_stamp_gives_no_name, make_heap),
		cmocka_unit_test_setup(a_function_that_has_just_moved_is_read, make_heap),
		cmocka_unit_test_setup(an_inlined_function_that_moves_meanwhile_keeps_its_name,
				       make_heap),
		cmocka_unit_test_setup(another_threads_script_is_not_kept_for_this_one, make_heap),
		cmocka_unit_test_setup(one_fetch_reads_only_so_much, make_heap),
		cmocka_unit_test_setup(one_fetch_holds_only_so_many_lines, make_heap),
		cmocka_unit_test_setup(damage_does_no_harm, make_heap),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
