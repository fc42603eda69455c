/* Asks whether a binary is Ruby, as is done for each one that a process maps. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "binaries/elf_file.h"
#include "binaries/file.h"
#include "bpf/runtimes/ruby/types.h"
#include "runtimes/ruby/ruby.h"

/* BPF relies on these. */
static bool is_sound(const struct runtime_layout *layout)
{
	struct ruby_layout ruby;

	memcpy(&ruby, layout->words, sizeof(ruby));
	return ruby.frame_size && ruby.tls_size >= sizeof(u64) &&
	       ruby.tls_size <= RUBY_MAX_TLS_SIZE;
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	int fd = file_from_memory(data, size);
	Elf *elf = elf_file_begin(fd);
	struct runtime_layout layout = { 0 };

	if (elf && !ruby_runtime.detect(elf, fd, &layout) &&
	    (!memchr(layout.version, '\0', sizeof(layout.version)) ||
	     (layout.readable && !is_sound(&layout))))
		abort();
	elf_end(elf);
	close(fd);
	return 0;
}
