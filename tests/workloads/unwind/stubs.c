/* Spends its time in calling functions that do next to nothing: through the PLT, and by pointer. */
#include <string.h>

#include "../spin.h"

static const char *volatile text = "";
static volatile size_t sink;

KEEP static size_t callee(void)
{
	return 0;
}

static size_t (*volatile pointer)(void) = callee;

KEEP static void caller(void)
{
	for (int i = 0; i < 10000; i++)
		sink = strlen(text) + pointer();
}

int main(void)
{
	while (cpu_seconds() < 0.1)
		caller();
	return 0;
}
