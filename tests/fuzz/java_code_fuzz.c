/*
 * Names frames from a damaged JVM. The first byte chooses the frame, and the rest flips bits of a
 * sound image.
 */
#include <unistr.h>

#include "../unit/java_image.h"

static bool is_utf8(const char *text)
{
	return !text || !u8_check((const u8 *)text, strlen(text));
}

static void name(const struct java_vm *vm, struct java_memory *memory,
		 const struct java_reference *reference, u32 position)
{
	static struct source_lines lines;
	struct arena arena = { 0 };
	runtime_code code = { 0 };

	if (!java_fetch(vm, memory, reference, &code)) {
		if (java_describe_code(code.items, code.count, position, &arena, &lines))
			abort();
		for (size_t i = 0; i < lines.count; i++)
			if (!is_utf8(lines.items[i].name) || !is_utf8(lines.items[i].file))
				abort();
	}
	arena_free(&arena);
	vec_free(&code);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	struct java_image image = java_image_new();
	struct java_vm vm = java_image_vm();
	struct java_reference reference;
	struct java_memory *memory;

	if (!size)
		return 0;
	for (size_t i = 1; i < size && i <= sizeof(image); i++)
		((u8 *)&image)[i - 1] ^= data[i];
	memory = java_memory_new((struct java_reader){ java_image_read, &image }, 256);
	if (!memory)
		return 0;
	reference = java_image_compiled(data[0] % 64);
	reference.kind = data[0] / 64;
	vm.stub_list = AT(null);
	if (reference.kind == JAVA_INTERPRETED) {
		reference.address = AT(price);
		reference.stamp = java_method_stamp(&vm, memory, reference.address);
	} else if (reference.kind == JAVA_STUB) {
		reference.owner = image.blob.name;
	}
	name(&vm, memory, &reference, data[0] % 64);
	free(memory);
	return 0;
}
