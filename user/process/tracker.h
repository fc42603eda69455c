/*
 * Processes and their address spaces, as of the last event applied. An incarnation ends with an
 * exec, with the exit of its last thread, or when a fork gives its pid to another.
 */
#pragma once

#include "symbols/binary.h"

struct tracker;
struct process;

struct mapping {
	u64 start, end, offset;
	u64 binary; /* held by the tracker */
	const char *path;
	u64 serial;			 /* no two mappings that differ ever have the same */
	const struct build_id *build_id; /* as its event gave it */
	u32 prot, flags;
	bool anonymous; /* may hold generated code, whose names go by address and not by offset */
};

/*
 * Mappings that come without a binary get one from binary_store_refer(), and only for those does
 * the tracker call binary_store_forget_process(): a source that opens binaries does that itself.
 */
struct tracker *tracker_new(struct binary_store *store);
void tracker_free(struct tracker *tracker);

/*
 * Applies an mmap, comm, fork, exit, cgroup or ksymbol event; a cgroup event with no path forgets
 * the id. Pointers from the calls below are valid until the next event. A process stays known for
 * a while after its exit, because its last samples follow that record. A sample extends that
 * while; other events are ignored.
 */
int tracker_apply(struct tracker *tracker, const struct event *event, struct ktally_error *err);

/* Sends sink->event the events that would bring a new tracker to this one's state. */
int tracker_replay(const struct tracker *tracker, u64 time, const struct event_sink *sink,
		   struct ktally_error *err);

/* On a live stream: ends the threads that this machine no longer has, whose exits were missed. */
void tracker_sweep(struct tracker *tracker, u64 time);

/* NULL if unknown. */
const char *tracker_cgroup_path(const struct tracker *tracker, u64 id);

/* NULL if unknown. KERNEL_PID gives the kernel. */
const struct process *tracker_process(const struct tracker *tracker, u32 pid);

/* A number that no other incarnation has. */
u64 process_incarnation(const struct process *process);
bool process_has_exited(const struct process *process);
/* NULL if nothing is mapped there. Accepts a NULL process. */
const struct mapping *process_find(const struct process *process, u64 address);
/* Equal for two processes, or at two times, only if all mappings are. Accepts a NULL process. */
u64 process_version(const struct process *process);
/* The program's own code, or the kernel's image. NULL if unknown. Accepts a NULL process. */
const struct mapping *process_main_mapping(const struct process *process);
/* The main thread's name is the process's. NULL if unknown. Accepts a NULL process. */
const char *process_thread_name(const struct process *process, u32 tid);
