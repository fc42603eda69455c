/* Reads a function of each tier from a sound heap that the input has been XORed into. */
#include <unistr.h>

#include "binaries/file.h"
#include "runtimes/node/code.h"
#include "runtimes/node/fetch.h"
#include "tests/workloads/node/small_heap.h"

static bool is_utf8(const char *text)
{
	return !u8_check((const u8 *)text, strlen(text));
}

/* Whatever has been fetched can be described. */
static void describe(const runtime_code *code)
{
	static struct source_lines lines;
	struct arena arena = { 0 };

	for (u32 position = 0; position <= 64; position += 12)
		if (node_describe_code(code->items, code->count, position, &arena, &lines) ||
		    !*lines.items[0].name || !is_utf8(lines.items[0].name) ||
		    !is_utf8(lines.items[0].file))
			abort();
	arena_free(&arena);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	static struct small_heap heap;
	struct runtime_layout layout = { 0 };
	struct runtime_process process = { .layout = &layout };
	struct node_sources *sources = node_sources_new();

	small_heap_make(&heap);
	for (size_t i = 0; i < MIN_OF(size, sizeof(heap.words)); i++)
		((u8 *)heap.words)[i] ^= data[i];
	memcpy(layout.words, &small_layout, sizeof(small_layout));
	process.memory = file_from_memory(heap.words, sizeof(heap.words));
	for (size_t i = 0; sources && i < ARRAY_SIZE(heap.references); i++) {
		runtime_code code = { 0 };

		if (!node_fetch_code(&process, sources, &heap.references[i],
				     sizeof(*heap.references), &code))
			describe(&code);
		vec_free(&code);
	}
	node_sources_free(sources);
	close(process.memory);
	return 0;
}
