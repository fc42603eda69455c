#include "formats/perfetto/cpu_samples.h"

struct count_key {
	u64 stack;
	u64 process;	    /* an index of `processes` */
	struct stamp stamp; /* all zeroes unless times are needed */
};

struct sampled_process {
	struct stamp first, last;
	struct subject subject;
	VEC(u32) counts; /* indexes */
};

void sample_counts_free(struct sample_counts *counts)
{
	intern_free(&counts->keys);
	vec_free(&counts->counts);
}

void cpu_samples_free(struct cpu_samples *samples)
{
	sample_counts_free(&samples->counts);
	map_free(&samples->numbers);
	vec_for_each(process, &samples->processes)
		vec_free(&process->counts);
	vec_free(&samples->processes);
}

static void add_count(struct reading *reading, struct sample_counts *counts, struct count_key key,
		      s64 count)
{
	u32 id = reading_number(reading, &counts->keys, &key, sizeof(key));

	if (id > counts->counts.count)
		reading_ok(reading, vec_push(&counts->counts, count));
	else if (id)
		counts->counts.items[id - 1] += count;
}

bool cpu_sample_has_stack(const Pfread__Sample *sample)
{
	return sample->has_stack && !sample->lost && !sample->has_recorder_event &&
	       !sample->has_skip_reason;
}

void cpu_samples_add(struct cpu_samples *samples, struct sample_counts *waiting,
		     const Pfread__Sample *sample, struct stamp stamp)
{
	struct reading *reading = samples->reading;
	struct sampled_process fresh = { stamp, stamp, { .pid = sample->pid }, { 0 } }, *process;
	struct map_entry *number;

	reading_note(reading, FLAW_LOST_SAMPLE, sample->lost);
	if (!reading_wants_process(reading, sample->pid))
		return;
	reading_note(reading, FLAW_SKIPPED_SAMPLE, sample->has_skip_reason);
	if (!cpu_sample_has_stack(sample))
		return;
	number = reading_slot(reading, &samples->numbers, sample->pid);
	if (!number->value && reading_ok(reading, vec_push(&samples->processes, fresh)))
		number->value = samples->processes.count;
	if (reading->status)
		return;
	process = &samples->processes.items[number->value - 1];
	if (stamp.clock == process->first.clock) {
		process->first.ns = MIN_OF(process->first.ns, stamp.ns);
		process->last.ns = MAX_OF(process->last.ns, stamp.ns);
	}
	if (!reading->options->keep_times && !time_range_is_set(&reading->options->range))
		stamp = (struct stamp){ 0 };
	add_count(reading, waiting, (struct count_key){ sample->stack, number->value - 1, stamp },
		  1);
}

void cpu_samples_settle(struct cpu_samples *samples, struct sample_counts *waiting,
			struct id_tables *tables)
{
	for (u32 i = 0; i < waiting->counts.count; i++) {
		struct count_key key = *(const struct count_key *)intern_data(&waiting->keys, i);
		s64 count = waiting->counts.items[i];

		key.stack = catalog_add_stack(samples->catalog, tables, key.stack);
		if (key.stack)
			add_count(samples->reading, &samples->counts, key, count);
		else
			reading_note(samples->reading, FLAW_UNKNOWN_STACK, (u64)count);
	}
	sample_counts_free(waiting);
}

static int compare_processes(const void *left, const void *right)
{
	const struct subject *a = &((const struct sampled_process *)left)->subject;
	const struct subject *b = &((const struct sampled_process *)right)->subject;

	return COMPARE(a->pid, b->pid);
}

void cpu_samples_deliver(struct cpu_samples *samples, const struct clocks *clocks,
			 struct results *results)
{
	static const char *const types[] = { "samples", NULL };
	const struct sample_counts *counts = &samples->counts;

	results_check_count(samples->reading, samples->processes.count);
	for (u32 i = 0; i < counts->counts.count; i++) {
		const struct count_key *key = intern_data(&counts->keys, i);

		reading_ok(samples->reading,
			   vec_push(&samples->processes.items[key->process].counts, i));
	}
	/*
	 * Counting needs no times. If a clock cannot be converted, the profile's times just stay 0.
	 */
	vec_for_each(process, &samples->processes) {
		clocks_convert(clocks, process->first, &process->subject.first_time);
		clocks_convert(clocks, process->last, &process->subject.last_time);
	}
	vec_sort(&samples->processes, compare_processes);
	vec_for_each(process, &samples->processes) {
		if (process->counts.count)
			results_begin(results, &process->subject, types);
		vec_for_each(index, &process->counts) {
			const struct count_key *key = intern_data(&counts->keys, *index);
			s64 time = -1;

			clocks_convert(clocks, key->stamp, &time);
			if (!reading_is_in_range(samples->reading, time))
				continue;
			if (samples->reading->options->keep_times)
				results_set_time(results, time);
			results_add(results, (u32)key->stack, &counts->counts.items[*index]);
		}
	}
}
