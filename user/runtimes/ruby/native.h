/* Chooses what depends on the CPU that ktally runs on. */
#pragma once

#include "runtimes/ruby/x86_64/yjit.h"
#include "unwind/cpus.h"

/* On arm64, YJIT keeps frame pointers and needs no rules. */
static inline void ruby_native_rules(struct generated_rules *rules)
{
	if (unwind_cpu_native()->elf_machine == EM_X86_64)
		yjit_list_rules(rules);
}
