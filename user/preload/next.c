#include "preload/next.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>

struct next_functions next;
static uintptr_t allocator_start, allocator_size;

static int find_allocator(struct dl_phdr_info *object, __attribute__((unused)) size_t size,
			  __attribute__((unused)) void *context)
{
	for (size_t i = 0; i < object->dlpi_phnum; i++) {
		const Elf64_Phdr *segment = &object->dlpi_phdr[i];
		uintptr_t start = object->dlpi_addr + segment->p_vaddr;

		if (segment->p_type == PT_LOAD &&
		    (uintptr_t)next.malloc - start < segment->p_memsz) {
			allocator_start = start;
			allocator_size = segment->p_memsz;
			return 1;
		}
	}
	return 0;
}

#define FIND(name) (next.name = dlsym(RTLD_NEXT, #name))

/* dlsym() allocates only when it fails, and by then the first two are known. */
void next_find(void)
{
	FIND(free);
	FIND(malloc);
	dl_iterate_phdr(find_allocator, NULL);
	FIND(calloc);
	FIND(realloc);
	FIND(mmap);
	FIND(munmap);
	FIND(mremap);
	FIND(posix_memalign);
	FIND(aligned_alloc);
	FIND(memalign);
	FIND(valloc);
	if (!FIND(pvalloc))
		dlerror();
}

bool next_owns(const void *code)
{
	return (uintptr_t)code - allocator_start < allocator_size;
}

void *own_memory(size_t size)
{
	void *memory =
		NEXT(mmap)(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (memory == MAP_FAILED)
		return NULL;
	if (!madvise(memory, size, MADV_WIPEONFORK))
		return memory;
	next.munmap(memory, size);
	return NULL;
}

void *own_memory_once(void **place, size_t size)
{
	void *present = __atomic_load_n(place, __ATOMIC_ACQUIRE), *made;

	if (present)
		return present;
	made = own_memory(size);
	if (!made || __atomic_compare_exchange_n(place, &present, made, false, __ATOMIC_ACQ_REL,
						 __ATOMIC_ACQUIRE))
		return made;
	next.munmap(made, size);
	return present;
}
