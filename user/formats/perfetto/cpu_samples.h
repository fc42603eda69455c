/* Samples of perf events, counted by process and stack. */
#pragma once

#include "formats/perfetto/clocks.h"
#include "formats/perfetto/results.h"

/* Starts as all zeroes. */
struct sample_counts {
	struct intern keys;
	VEC(s64) counts;
};

struct cpu_samples {
	struct reading *reading;
	struct catalog *catalog;
	struct sample_counts counts; /* by the catalog's stacks */
	struct map numbers;	     /* of the processes, by pid */
	VEC(struct sampled_process) processes;
};

void sample_counts_free(struct sample_counts *counts);
void cpu_samples_free(struct cpu_samples *samples);

bool cpu_sample_has_stack(const Pfread__Sample *sample);
/*
 * `waiting` belongs to the sequence. It counts by the sequence's own stack ids, because those may
 * be defined only later.
 */
void cpu_samples_add(struct cpu_samples *samples, struct sample_counts *waiting,
		     const Pfread__Sample *sample, struct stamp stamp);
/* Moves the counts out of `waiting`. Call it before the sequence's tables are dropped. */
void cpu_samples_settle(struct cpu_samples *samples, struct sample_counts *waiting,
			struct id_tables *tables);

void cpu_samples_deliver(struct cpu_samples *samples, const struct clocks *clocks,
			 struct results *results);
