#include "base/resident.h"

#include <link.h>
#include <malloc.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/proc.h"

u64 resident_size(u32 pid)
{
	char line[128], *resident;

	if (!proc_read(pid, "statm", line, sizeof(line)) || !strtoull(line, &resident, 10))
		return 0;
	return strtoull(resident, NULL, 10) * (u64)getpagesize();
}

/* Only whole pages of segments that are never written, and so are the same as in the file. */
static int shed_object(struct dl_phdr_info *object, UNUSED size_t size, UNUSED void *context)
{
	uintptr_t page = (uintptr_t)getpagesize();

	for (size_t i = 0; i < object->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
		uintptr_t start = object->dlpi_addr + segment->p_vaddr;
		uintptr_t end = (start + segment->p_filesz) & -page;

		start = (start + page - 1) & -page;
		if (segment->p_type == PT_LOAD && !(segment->p_flags & PF_W) && start < end)
			madvise((void *)start, end - start, MADV_DONTNEED); // NOLINT(*-int-to-ptr)
	}
	return 0;
}

void resident_shed_start_up(void)
{
	malloc_trim(0);
	dl_iterate_phdr(shed_object, NULL);
}
