/* One function under many names and versions, as in glibc; with -DCALLER, a program that calls it.
 */
#include "spin.h"

void release(void);
void stub_target(void);

#ifdef CALLER
int main(void)
{
	release();
	for (double end = cpu_seconds() + 0.15; cpu_seconds() < end;)
		for (int i = 0; i < 100000; i++)
			stub_target();
	return 0;
}
#else
void implementation_of_it(void);

KEEP void implementation_of_it(void)
{
	spin(0.15);
}

void stub_target(void)
{
}

__asm__(".symver implementation_of_it, release@@V2\n"
	".symver implementation_of_it, drop@V1\n"
	".globl __rel\n"
	".set __rel, implementation_of_it\n"
	".set r, implementation_of_it");
#endif
