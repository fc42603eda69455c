#include "erase_cfi.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "binaries/elf_file.h"
#include "binaries/file.h"

int erase_cfi(int fd)
{
	size_t size = (size_t)lseek(fd, 0, SEEK_END);
	u8 *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE, fd, 0);
	Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
	GElf_Shdr header;

	assert_ptr_not_equal(bytes, MAP_FAILED);
	assert_non_null(elf_file_section(elf, ".eh_frame", &header));
	memset(bytes + header.sh_offset, 0, header.sh_size);
	elf_end(elf);
	close(fd);
	fd = file_from_memory(bytes, size);
	munmap(bytes, size);
	return fd;
}
