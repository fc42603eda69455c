/*
 * The process of a confined binary server: starting it, watching that it answers, and ending it.
 * It is this same program, run anew, so the two always speak the same protocol, and it has neither
 * the memory nor the addresses of its parent.
 */
#pragma once

#include "server/confine.h"
#include "server/remote.h"

/* The name under which the program is run. Its main() then has to call child_main(). */
#define CHILD_NAME "ktally-server"

struct child_limits {
	u64 memory;
	/* For one call: without running at all, of CPU time, and in all. */
	u32 idle_seconds, cpu_seconds, seconds;
};

struct child {
	pid_t pid;
	int pidfd, scratch;
	struct channel channel;
	struct child_limits limits;
	int guards; /* enum guard */
	u64 calls;  /* that it has answered */

	/* Of the call at hand. */
	struct {
		u64 next_look, last_cpu_ns, busy_ns;
		u32 seconds, idle_seconds;
	} watch;
};

/* The process ends with the thread that starts it, if not sooner. */
int child_start(const struct child_limits *limits, struct child **child, struct ktally_error *err);

/* As remote_call(), or -ETIMEDOUT. */
int child_call(struct child *child, const struct call *call, bool dwarf, struct reply *reply);

/* After a call that failed with `status`: whether the process had begun to read it. */
bool child_has_begun(const struct child *child, int status);

bool child_has_ended(const struct child *child);
u64 child_cpu_ns(const struct child *child);

/* Kills it. Gives false if it has not ended within a second, as on a mount that is dead. */
bool child_kill(struct child *child);
/* Completes "the binary server " for a process that has ended. */
void child_describe_end(const struct child *child, char *text, size_t size);
/* Accepts NULL. */
void child_free(struct child *child);

/* The child's side. Never returns. */
_Noreturn void child_main(int argc, char **argv);
