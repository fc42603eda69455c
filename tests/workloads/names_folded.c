/*
 * Two functions with the same code, for a linker or compiler to fold. Everything that belongs to
 * one has "apples" or "pears" in its name or on its line. It is C and C++, and with -DPART=1 and
 * -DPART=2 it gives two units. It is never run.
 */
#define INLINED static inline __attribute__((always_inline))
#define APART __attribute__((noinline))
#ifndef LINKAGE
#define LINKAGE
#endif

LINKAGE void pears(volatile int *at);
LINKAGE void apples(volatile int *at);

/* clang-format off */
#if PART != 2
INLINED void count_apples(volatile int *at) { while (at[1]--) *at += 3; }
APART LINKAGE void apples(volatile int *at) { count_apples(at); ++*at; }
#endif

#if PART != 1
INLINED void count_pears(volatile int *at) { while (at[1]--) *at += 3; }
APART LINKAGE void pears(volatile int *at) { count_pears(at); ++*at; }

#ifdef __cplusplus
struct with_pears { INLINED void run(volatile int *at) { while (at[1]--) *at += 5; } };
struct with_apples { INLINED void run(volatile int *at) { while (at[1]--) *at += 5; } };
template <class T> APART static void sell(volatile int *at) { T::run(at); --*at; } /* apples, pears */
#endif
/* clang-format on */

static volatile int *volatile pointer;

int main(void)
{
	apples(pointer);
	pears(pointer);
#ifdef __cplusplus
	sell<with_apples>(pointer);
	sell<with_pears>(pointer);
#endif
	return 0;
}
#endif
