/* Reading the current task's memory through a window: one large read costs less than many small. */
#pragma once

#include "bpf/compat.h"

#define NO_WINDOW 1 /* no window starts at this address */

/* Whether there is an aligned word at `address` in the window, which must not be NO_WINDOW. */
static __always_inline bool window_holds(const struct unwind_memory *memory, __u64 address)
{
	return (address & ~(__u64)(WINDOW_SIZE - 8)) == memory->base;
}

static __always_inline __u64 window_word(const struct unwind_memory *memory, __u64 address)
{
	return memory->words[address % WINDOW_SIZE / 8];
}

/* A window is aligned, so it lies within one page, which is readable whole or not at all. */
static __always_inline bool unwind_read(struct unwind_memory *memory, __u64 address, __u64 *word)
{
	__u64 base = address & ~(__u64)(WINDOW_SIZE - 1);

	if (address % 8)
		return false;
	if (base != memory->base) {
		memory->base = NO_WINDOW;
		if (bpf_probe_read_user(memory->words, WINDOW_SIZE, (void *)base))
			return false;
		memory->base = base;
	}
	*word = window_word(memory, address);
	return true;
}

/* Without the window a read is far less code, and the verifier's time goes by the code's size. */
static __always_inline bool unwind_read_rare(struct unwind_memory *memory __attribute__((unused)),
					     __u64 address, __u64 *word)
{
	return !bpf_probe_read_user(word, sizeof(*word), (void *)address);
}
