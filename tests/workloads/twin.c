/*
 * Usage: twin SECONDS [PROGRAM ARGUMENT...]
 * Burns that CPU time in NAME(), and then runs the program in its place. Built twice, as a program
 * or as a library, it gives code of one size and address that differs in name and in frame size.
 */
#include <stdlib.h>
#include <unistd.h>

#include "spin.h"

#ifndef NAME
#define NAME alpha
#define FRAME_BYTES 256
#endif

void twin_run(double seconds);

KEEP static void NAME(double seconds)
{
	char frame[FRAME_BYTES] = { 0 };

	__asm__ volatile("" : : "r"(frame) : "memory");
	spin(seconds);
}

KEEP void twin_run(double seconds)
{
	NAME(seconds);
}

int main(int argc, char **argv)
{
	if (argc < 2)
		return 2;
	twin_run(strtod(argv[1], NULL));
	return argc > 2 ? execv(argv[2], argv + 2) : 0;
}
