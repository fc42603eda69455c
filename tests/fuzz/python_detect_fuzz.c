/* Asks whether a binary is CPython, as is done for each one that a process maps. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "binaries/elf_file.h"
#include "binaries/file.h"
#include "bpf/runtimes/python/types.h"
#include "runtimes/python/python.h"

/* BPF relies on these bounds. */
static bool is_sound(const struct runtime_layout *layout)
{
	struct python_layout python;

	memcpy(&python, layout->words, sizeof(python));
	return python.minor >= 8 && python.tls_size <= PYTHON_MAX_TLS_SIZE &&
	       python.frame_position + sizeof(u64) <= PYTHON_FRAME_SIZE &&
	       python.code_bytecode <= PYTHON_CODE_SIZE;
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	int fd = file_from_memory(data, size);
	Elf *elf = elf_file_begin(fd);
	struct runtime_layout layout = { 0 };

	if (elf && !python_runtime.detect(elf, fd, &layout) &&
	    (!memchr(layout.version, '\0', sizeof(layout.version)) ||
	     (layout.readable && !is_sound(&layout))))
		abort();
	elf_end(elf);
	close(fd);
	return 0;
}
