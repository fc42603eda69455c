#include "preload/sampler.h"

#include <time.h>

/* So many bytes at most pass before a thread notices a new rate. */
#define MAX_STEP 16384
#define LN_2 0.6931471805599453

#define QUOTE(text) #text
#define STRING(macro) QUOTE(macro)

__thread struct thread_state thread;
volatile struct heap_semaphores semaphores = { .mark = HEAP_DATA_MARK };
bool malloc_is_bypassed;

/* The code that protocol.h describes. These instructions have the same names on every CPU. */
// clang-format off
__asm__(".pushsection .text\n"
	".balign " STRING(HEAP_MARK_SIZE) "\n"
	".ascii \"" HEAP_CODE_MARK "\"\n"
	".globl probe\n"
	".hidden probe\n"
	".type probe, %function\n"
	"probe:\n"
	".cfi_startproc\n"
	"nop\n"
	"ret\n"
	".cfi_endproc\n"
	".size probe, . - probe\n"
	".balign " STRING(HEAP_MARK_SIZE) "\n"
	".rept " STRING(HEAP_RATES) "\n"
	"nop\n"
	".balign 4\n"
	".endr\n"
	".popsection\n");
// clang-format on

/* SplitMix64. */
static uint64_t next_random(void)
{
	uint64_t bits = thread.random += 0x9e3779b97f4a7c15;

	bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
	bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
	return bits ^ bits >> 31;
}

static void seed_random(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	thread.random ^= (uintptr_t)&thread;
	thread.random = next_random() + (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

/* -ln(bits / 2^64), to seven digits. log() would make every program load libm. */
static double negative_log(uint64_t bits)
{
	int zeroes = __builtin_clzll(bits | 1);
	double fraction = (double)((bits | 1) << zeroes >> 11) * 0x1p-53;
	double z = (1 - fraction) / (1 + fraction), sum = 0;

	for (int power = 13; power > 0; power -= 2)
		sum = sum * z * z + 1.0 / power;
	return zeroes * LN_2 + 2 * z * sum;
}

/* The bytes up to and including the next one that is sampled. */
static size_t draw_gap(void)
{
	return (size_t)(negative_log(next_random()) * (double)(1U << thread.rate)) + 1;
}

/* With several listeners, the finest. Each is told the rate, so all their estimates hold. */
static uint8_t current_rate(void)
{
	uint8_t rate = 0;

	while (rate < HEAP_RATES - 1 && !semaphores.rates[rate])
		rate++;
	return rate;
}

/* A Poisson process has no memory, so a gap may be cut short and drawn again at any byte. */
bool sampler_chooses(size_t size)
{
	uint8_t rate = current_rate();
	bool chosen;
	size_t gap;

	if (!thread.drawn)
		seed_random();
	if (!thread.drawn || rate != thread.rate) {
		thread.drawn = true;
		thread.due = false;
		thread.rate = rate;
		thread.left = 0;
	}
	if (!rate)
		return true;
	chosen = thread.due || draw_gap() <= size - thread.left;
	gap = draw_gap();
	thread.due = gap <= MAX_STEP;
	thread.left = thread.due ? gap : MAX_STEP;
	return chosen;
}

uint64_t sampler_report(size_t size)
{
	static uint64_t count;
	uint64_t block = __atomic_add_fetch(&count, 1, __ATOMIC_RELAXED);

	/* A listener that came late has not heard it yet. */
	if (malloc_is_bypassed)
		probe(HEAP_OWN_ALLOCATOR, 0, 0, 0);
	probe(HEAP_ALLOCATED, block, size, thread.rate);
	return block;
}

void sampler_reset(void)
{
	thread.drawn = false;
	thread.left = 0;
}
