/*
 * Usage: names_jit [no-map | stepwise]
 * Generates two functions, one after the other, and spends time in each. It appends them to its
 * perf map as `first` and `second`. With `stepwise`, it stops itself before and after each.
 */
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "spin.h"

#define CODE_ADDRESS 0x70000000

/* A frame with a frame pointer, around a loop that counts down from 2^18. */
static const unsigned char loop[] = { 0x55, 0x48, 0x89, 0xe5, 0xb9, 0x00, 0x00, 0x04,
				      0x00, 0xff, 0xc9, 0x75, 0xfc, 0x5d, 0xc3 };

static KEEP void generate_and_run(unsigned char *code, const char *name, FILE *map)
{
	memcpy(code, loop, sizeof(loop));
	if (map) {
		fprintf(map, "%lx %zx %s\n", (unsigned long)code, sizeof(loop), name);
		fflush(map);
	}
	for (double end = cpu_seconds() + 0.1; cpu_seconds() < end;)
		((void (*)(void))code)();
}

int main(int argc, char **argv)
{
	unsigned char *code = mmap((void *)CODE_ADDRESS, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
				   MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
	const char *mode = argc > 1 ? argv[1] : "";
	int stop = strcmp(mode, "stepwise") ? 0 : SIGSTOP;
	FILE *map = NULL;
	char path[64];

	if (code == MAP_FAILED)
		return 1;
	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	if (strcmp(mode, "no-map") != 0)
		map = fopen(path, "we");
	raise(stop);
	generate_and_run(code, "first", map);
	raise(stop);
	generate_and_run(code + 0x100, "second", map);
	raise(stop);
	return map && fclose(map);
}
