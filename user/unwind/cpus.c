#include "unwind/cpus.h"

#include <string.h>

#include "unwind/arm64/cpu.h"
#include "unwind/x86_64/cpu.h"

static const struct unwind_cpu *const cpus[] = { &x86_64_cpu, &arm64_cpu };

const struct unwind_cpu *unwind_cpu_native(void)
{
#if defined(__x86_64__)
	return &x86_64_cpu;
#elif defined(__aarch64__)
	return &arm64_cpu;
#else
#error "ktally cannot sample this CPU"
#endif
}

const struct unwind_cpu *unwind_cpu_of_elf(Elf *elf)
{
	GElf_Ehdr header;

	if (gelf_getclass(elf) != ELFCLASS64 || !gelf_getehdr(elf, &header))
		return NULL;
	for (size_t i = 0; i < ARRAY_SIZE(cpus); i++)
		if (cpus[i]->elf_machine == header.e_machine)
			return cpus[i];
	return NULL;
}

const struct unwind_cpu *unwind_cpu_of_image(const struct image *image)
{
	return unwind_cpu_of_elf(image->elf);
}

const struct unwind_cpu *unwind_cpu_by_name(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(cpus); i++)
		if (!strcmp(cpus[i]->name, name) || !strcmp(cpus[i]->go_name, name))
			return cpus[i];
	return NULL;
}
