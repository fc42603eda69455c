/* The books of a capture: what became of every sample. */
#pragma once

#include "base/util.h"
#include "bpf/script_types.h"

/* Why the kernel did not run the sampling program for an event. */
enum withheld_cause {
	WITHHELD_THROTTLED,  /* the rate was above the kernel's limit; an estimate */
	WITHHELD_RECURSION,  /* its CPU was in a BPF program or a map operation; of any process */
	WITHHELD_UNFINISHED, /* a clock that ran on threads did not complete its period; an estimate
			      */
	WITHHELD_CAUSE_COUNT,
};

/* Since the start, as of the last drain. taken = recorded + all of lost. */
struct capture_stats {
	u64 taken, recorded;
	u64 lost[LOSS_CAUSE_COUNT];
	u64 withheld[WITHHELD_CAUSE_COUNT]; /* never taken */
	u64 skipped[SKIP_VERDICT_COUNT];    /* never taken either, by the judge's verdict */
	u64 ends[STACK_END_COUNT];	    /* recorded samples, by how their stack ends */
	u64 scripts[SCRIPT_END_COUNT]; /* those in a script, by how much of its stack they have */
	u64 deferred;		       /* stacks finished in user space */
	u64 lost_records;	       /* process events that the kernel dropped */
	u64 allocations;	       /* among the recorded samples */
	u64 lost_frees;		       /* of sampled blocks; these are no samples */
	u64 map_bytes;		       /* kernel memory held */
	/* Spent on samples; or, where the kernel keeps BPF statistics, in all runs of all programs.
	 */
	u64 bpf_ns;
};

/* Names for JSON keys and metric labels, such as "map_full" and "too_deep". */
const char *loss_cause_name(enum loss_cause cause);
const char *withheld_cause_name(enum withheld_cause cause);
const char *stack_end_name(enum stack_end end);
const char *script_end_name(enum script_end end);

/* Completes "samples with ". */
const char *script_end_meaning(enum script_end end);
