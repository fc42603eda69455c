/*
 * Asks the running kernel for the symbol at an address. /proc/kallsyms takes it 40 ms or more to
 * print, and has no sizes; a BPF program that formats "%pS" answers in microseconds.
 */
#pragma once

#include "symbols/kallsyms.h"

/* The longest name, its offset and size, and a module. */
#define LOOKUP_TEXT_SIZE 640

struct kernel_lookup {
	int program, answers;
	/* The last symbol found. The text is its name, then its owner. */
	u64 start, size;
	char text[LOOKUP_TEXT_SIZE];
	const char *owner;
};

/* NULL without CAP_BPF and CAP_PERFMON, or before Linux 5.13. */
struct kernel_lookup *kernel_lookup_new(void);
void kernel_lookup_free(struct kernel_lookup *lookup);

/* Whether a function covers the address. The owner is a module in brackets, or else "". */
bool kernel_lookup_find(struct kernel_lookup *lookup, u64 address);

/* The next question goes to the kernel, even if the last symbol covers its address. */
static inline void kernel_lookup_forget(struct kernel_lookup *lookup)
{
	lookup->size = 0;
}
