/*
 * Processes and their address spaces, as of the last event applied.
 *
 * An incarnation is one process running one program. It ends with an exec, with the exit of the
 * last thread, or when a fork gives the pid to another process.
 */
#pragma once

#include "process/space.h"

struct tracker;
struct process;

/*
 * A mapping that comes without a binary gets one from binary_store_refer(). The tracker then also
 * calls binary_store_forget_process() in the end. A source that opens binaries does that itself.
 */
struct tracker *tracker_new(struct binary_store *store);
void tracker_free(struct tracker *tracker);

/*
 * Applies an mmap, comm, fork, exit, cgroup or ksymbol event. A cgroup event with no path forgets
 * the id. Pointers from the calls below are valid until the next event.
 *
 * A process stays known for a while after its exit, because its last samples follow that record.
 * Each such sample keeps it for longer. Events of other types are ignored.
 */
int tracker_apply(struct tracker *tracker, const struct event *event, struct ktally_error *err);

/* On a live stream: ends the threads that this machine no longer has, whose exits were missed. */
void tracker_sweep(struct tracker *tracker, u64 time);

/* NULL if unknown. */
const char *tracker_cgroup_path(const struct tracker *tracker, u64 id);

/* NULL if unknown. KERNEL_PID gives the kernel. */
const struct process *tracker_process(const struct tracker *tracker, u32 pid);

/*
 * A copy of the process's mappings as they are now, for process_find(). It takes constant time, and
 * holds their binaries until it is released. NULL if out of memory. Releasing accepts NULL.
 */
struct process *tracker_keep_process(const struct process *process);
void tracker_release_process(struct tracker *tracker, struct process *kept);

/* A number that no other incarnation has. */
u64 process_incarnation(const struct process *process);
bool process_has_exited(const struct process *process);
/* NULL if nothing is mapped there. Accepts a NULL process. */
const struct mapping *process_find(const struct process *process, u64 address);
/* The mapping at `address`, or else the next one after it; NULL if none. Accepts a NULL process. */
const struct mapping *process_find_from(const struct process *process, u64 address);
/* Changes with every mapping. Equal versions mean equal mappings. Accepts a NULL process. */
u64 process_version(const struct process *process);
/* The program's own code, or the kernel's image. NULL if unknown. Accepts a NULL process. */
const struct mapping *process_main_mapping(const struct process *process);
/*
 * The binary of its generated code, if it has said when each piece was made; or 0. A child does not
 * inherit it. Accepts a NULL process.
 */
u64 process_dated_code(const struct process *process);
/* The main thread's name is the process's. NULL if unknown. Accepts a NULL process. */
const char *process_thread_name(const struct process *process, u32 tid);
