/*
 * Spends its time under known names: main, visible, HIDDEN, then two inlined calls. HIDDEN is
 * static, so only full symbol tables have it. Usage: names [SECONDS [FILE_TO_WAIT_FOR]]
 */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "spin.h"

#ifndef HIDDEN
#define HIDDEN hidden
#endif

#ifdef __x86_64__
#define COUNT_DOWN "mov $200000, %%ecx; 1: dec %%ecx; jnz 1b"
#define COUNTER "ecx"
#else
#define COUNT_DOWN "mov w9, #0x30000; 1: subs w9, w9, #1; b.ne 1b"
#define COUNTER "x9"
#endif

#define INLINE static inline __attribute__((always_inline))

void visible(double seconds);

INLINE void inner(void)
{
	__asm__ volatile(COUNT_DOWN ::: COUNTER, "cc"); /* line of inner */
}

INLINE void middle(void)
{
	inner(); /* line of middle */
}

static KEEP void HIDDEN(double seconds)
{
	for (double end = cpu_seconds() + seconds; cpu_seconds() < end;)
		middle(); /* line of hidden */
}

KEEP void visible(double seconds)
{
	HIDDEN(seconds); /* line of visible */
}

int main(int argc, char **argv)
{
	if (argc > 2) {
		puts("ready");
		fflush(stdout);
		while (access(argv[2], F_OK))
			usleep(5000);
	}
	visible(argc > 1 ? strtod(argv[1], NULL) : 0.1);
	return 0;
}
