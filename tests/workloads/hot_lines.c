/*
 * Spends its time on lines that the tests find by the words in their comments. The argument is the
 * number of rounds.
 */
#include <stdio.h>
#include <stdlib.h>

static volatile unsigned long sink;

static inline __attribute__((always_inline)) unsigned long stir(unsigned long x)
{
	return x * 6364136223846793005UL + 1442695040888963407UL / (x | 1); /* inlined */
}

static __attribute__((noinline)) unsigned long mix(unsigned long x, long count)
{
	for (long i = 0; i < count; i++) /* loop */
		x = stir(x);		 /* caller of stir */
	if (x == 42)
		puts("never"); /* cold */
	return x;
}

__attribute__((noinline)) void work(long rounds)
{
	for (long i = 0; i < rounds; i++)
		sink = mix(sink + 1, 1000 + i % 2); /* caller of mix */
}

int main(int argc, char **argv)
{
	work(argc > 1 ? strtol(argv[1], NULL, 10) : 0);
	return 0;
}
