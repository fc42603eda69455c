/*
 * Spends CPU time in a function called NAME. Two builds whose names are equally long differ in
 * nothing else. With LIBRARY it is a shared library; with CALLER, a program that calls into one,
 * says so, and calls again once its standard input has ended.
 */
#include <stdio.h>

#include "spin.h"

#ifndef NAME
#define NAME first
#endif

void enter(void);

#ifndef CALLER
static KEEP void NAME(void)
{
	spin(0.2);
}

KEEP void enter(void)
{
	NAME();
}
#endif

#ifndef LIBRARY
int main(void)
{
	enter();
#ifdef CALLER
	puts("called");
	fflush(stdout);
	while (getchar() != EOF)
		;
	enter();
#endif
	return 0;
}
#endif
