/* Multiplies matrices with OpenBLAS for some time. */
#include <time.h>

#ifndef SIDE
#define SIDE 1000
#define SECONDS 1
#endif

/* BLAS's interface is Fortran's, so every argument is a pointer. */
void dgemm_(const char *transpose_a, const char *transpose_b, const int *m, const int *n,
	    const int *k, const double *alpha, const double *a, const int *stride_a,
	    const double *b, const int *stride_b, const double *beta, double *c,
	    const int *stride_c);

int main(void)
{
	static double a[SIDE * SIDE], b[SIDE * SIDE], c[SIDE * SIDE];
	const double one = 1, zero = 0;
	const int side = SIDE;
	const clock_t end = clock() + (clock_t)(SECONDS * CLOCKS_PER_SEC);

	for (int i = 0; i < SIDE * SIDE; i++)
		a[i] = b[i] = i % 7;
	while (clock() < end)
		dgemm_("N", "N", &side, &side, &side, &one, a, &side, b, &side, &zero, c, &side);
	return 0;
}
