/* Reads a JVM's description of itself. The input is its memory, and starts with the exports. */
#include <stdlib.h>
#include <string.h>

#include "runtimes/java/vm.h"

struct input {
	const u8 *data;
	size_t size;
};

static bool read_input(const void *context, u64 address, void *buffer, size_t size)
{
	const struct input *input = context;

	if (address >= input->size)
		return false;
	memset(buffer, 0, size);
	memcpy(buffer, input->data + address, MIN_OF(size, input->size - address));
	return true;
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	struct input input = { data, size };
	struct java_memory *memory =
		java_memory_new((struct java_reader){ read_input, &input }, 1024);
	struct java_library library = { .major = 21 };
	struct java_vm vm;

	for (size_t i = 0; i < EXPORT_COUNT; i++)
		library.exports[i] = i * sizeof(u64);
	/* BPF relies on these bounds. */
	if (memory && !java_vm_read(&vm, memory, &library, 0) &&
	    (vm.process.blob.read_size > JAVA_BLOB_REACH ||
	     vm.process.method.header_size > JAVA_METHOD_REACH))
		abort();
	free(memory);
	return 0;
}
