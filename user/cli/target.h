/* What `record` and `trace` share: naming a target, and running until it is time to stop. */
#pragma once

#include <getopt.h>

#include "base/vec.h"
#include "capture/command.h"
#include "capture/target.h"

#define OPTION_CGROUP 0x1000
#define TARGET_SHORT_OPTIONS "ap:d:"
/* clang-format off */
#define TARGET_LONG_OPTIONS \
	{ "all", no_argument, NULL, 'a' }, \
	{ "pid", required_argument, NULL, 'p' }, \
	{ "cgroup", required_argument, NULL, OPTION_CGROUP }, \
	{ "duration", required_argument, NULL, 'd' }
/* clang-format on */
#define TARGET_HELP                                                                                \
	"  -p, --pid PID,...        running processes, their threads and later children\n"         \
	"      --cgroup PATH        a cgroup v2 and all below it\n"                                \
	"  -a, --all                the whole machine\n"                                           \
	"  -d, --duration DURATION  stop after this long, such as 30s or 5m\n"

/* Starts as all zeroes. */
struct cli_target {
	struct target target;
	VEC(u32) pids;
	char **argv; /* of the command */
	u64 duration_ns;
	struct command *command;
	bool prepared, released, timed_out;
	int signals;
};

struct cli_loop {
	void *context;
	int fds[2]; /* -1 where there is none */
	/* Called when a descriptor is readable. Gives 1 to stop, 0 to go on, or a failure. */
	int (*service)(void *context, struct ktally_error *err);
	/* If set, is called about four times a second. */
	void (*tick)(void *context, u64 elapsed_ns);
};

/* These two give 0, or an exit status after printing why. `name` is the command's. */
int cli_target_option(struct cli_target *target, const char *name, int option, char **argv);
/* `rest` is what follows the options. */
int cli_target_finish(struct cli_target *target, const char *name, char **rest);

/*
 * Forks the command, paused. From here on SIGINT, SIGTERM and SIGHUP only end cli_target_run(), so
 * call it before starting threads, and before making anything that needs cleaning up. Open outputs
 * first, though: a FIFO may never get its reader.
 */
int cli_target_prepare(struct cli_target *target, struct ktally_error *err);

/* Lets the command go, and returns at its end, the duration's, a signal, or the loop's word. */
int cli_target_run(struct cli_target *target, const struct cli_loop *loop,
		   struct ktally_error *err);

/* After the outputs are written: waits for the command, and gives the exit status. */
int cli_target_status(struct cli_target *target);
/* The same after a failure, which it prints. */
int cli_target_fail(struct cli_target *target, const struct ktally_error *err);

void cli_target_free(struct cli_target *target);
