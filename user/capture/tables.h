/* Giving BPF the unwind tables of the binaries and mappings that samples have touched. */
#pragma once

#include "capture/engine.h"
#include "process/tracker.h"

struct tables;

struct tables *tables_new(struct engine *engine, struct binary_store *store);
void tables_free(struct tables *tables);

/*
 * Makes BPF's table for `pid` hold for `epoch`, with the mappings of `addresses` added. What does
 * not fit is left out: its samples go on being finished in user space. `interpreter` is the
 * binary of the runtime that the process runs, or 0.
 */
int tables_publish(struct tables *tables, u32 pid, const struct process *process, u64 interpreter,
		   u64 epoch, const u64 *addresses, size_t count, struct ktally_error *err);

void tables_forget(struct tables *tables, u32 pid);

u64 tables_kernel_memory(const struct tables *tables);
