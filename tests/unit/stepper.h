/*
 * Checks unwind rules against what really happens. It runs a function one instruction at a time,
 * notes each call on a stack of its own, and at each instruction unwinds with ktally's tables.
 */
#pragma once

#include "base/util.h"

/* Counts of instructions. */
struct stepper_tally {
	u64 whole;	/* the walk found every caller, and the first one's registers or none */
	u64 cut;	/* it stopped early, and was right up to there */
	u64 wrong;	/* it found a false caller, root or register */
	u64 misdecoded; /* it changed a register that the decoder did not list */
};

/*
 * Compiles the tables of all that is loaded. The library whose path contains `without_cfi` gets its
 * rules from the code alone; NULL means none.
 */
void stepper_load(const char *without_cfi);
void stepper_unload(void);

/* Prints the tally under `name`, and where the first few walks went wrong. */
struct stepper_tally stepper_run(const char *name, void (*function)(void *), void *argument);
