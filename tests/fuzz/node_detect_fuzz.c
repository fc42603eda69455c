/* Asks whether a binary has V8 in it, as is done for each one that a process maps. */
#include <stdlib.h>
#include <string.h>

#include "binaries/elf_file.h"
#include "binaries/file.h"
#include "runtimes/node/layouts.h"

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	int fd = file_from_memory(data, size);
	Elf *elf = elf_file_begin(fd);
	char version[RUNTIME_VERSION_SIZE];
	struct node_layout layout;

	if (elf && !node_find_layout(elf, fd, &layout, version) &&
	    (layout.tls_size > NODE_MAX_TLS_SIZE || layout.bytecode_count > NODE_MAX_BYTECODES))
		abort();
	elf_end(elf);
	close(fd);
	return 0;
}
