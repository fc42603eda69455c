/* What `record`, `top` and `trace` share: naming a target, and running until it is time to stop. */
#pragma once

#include <getopt.h>

#include "base/vec.h"
#include "capture/command.h"
#include "capture/target.h"

enum {
	OPTION_CGROUP = 0x1000,
	OPTION_DESCENDANTS,
	OPTION_NAME,
};

#define TARGET_SHORT_OPTIONS "ap:t:u:C:d:"
/* clang-format off */
#define TARGET_LONG_OPTIONS \
	{ "all", no_argument, NULL, 'a' }, \
	{ "pid", required_argument, NULL, 'p' }, \
	{ "descendants", no_argument, NULL, OPTION_DESCENDANTS }, \
	{ "tid", required_argument, NULL, 't' }, \
	{ "name", required_argument, NULL, OPTION_NAME }, \
	{ "uid", required_argument, NULL, 'u' }, \
	{ "cgroup", required_argument, NULL, OPTION_CGROUP }, \
	{ "cpu", required_argument, NULL, 'C' }, \
	{ "duration", required_argument, NULL, 'd' }
/* clang-format on */
#define TARGET_HELP                                                                                \
	"  -p, --pid PID,...        running processes, their threads and later children\n"         \
	"      --descendants        with -p, also the descendants that they have already\n"        \
	"  -t, --tid TID,...        these threads alone\n"                                         \
	"      --name PATTERN       processes whose name matches, as for pgrep; later ones too\n"  \
	"  -u, --uid USER           the processes of a user, by name or number; later ones too\n"  \
	"      --cgroup PATH        a cgroup v2 and all below it\n"                                \
	"  -a, --all                the whole machine\n"                                           \
	"  -C, --cpu CPUS           only on these CPUs, such as 0,2-5; with no target, as -a\n"    \
	"  -d, --duration DURATION  stop after this long, such as 30s or 5m\n"

/* Starts as all zeroes. */
struct cli_target {
	struct target target;
	VEC(u32) ids; /* as given to -p or -t */
	VEC(u32) pids;
	struct name_pattern *name;
	struct cpu_list cpus;
	char **argv; /* of the command */
	u64 duration_ns;
	struct command *command;
	bool off_terminal; /* for command_new() */
	bool prepared, released, timed_out, interrupted;
	u64 start_time;
	int signals;
};

#define CLI_TICK_NS (250 * NS_PER_MS)

struct cli_loop {
	void *context;
	int fds[2]; /* -1 where there is none */
	/* Called when a descriptor is readable. Returns 1 to stop, 0 to go on, or an error. */
	int (*service)(void *context, struct ktally_error *err);
	/* If set, it takes the place of `service` for the second descriptor. */
	int (*service_second)(void *context, struct ktally_error *err);
	/* If set, is called about once in CLI_TICK_NS. Returns as `service` does. */
	int (*tick)(void *context, u64 elapsed_ns, struct ktally_error *err);
};

/* These return 0, or print the problem and return an exit status. `name` is the command's. */
int cli_target_option(struct cli_target *target, const char *name, int option);
/* The same for the argument of --runtimes. */
int cli_parse_runtimes(const char *name, const char *text, u32 *skipped);
/* `rest` is what follows the options. */
int cli_target_finish(struct cli_target *target, const char *name, char **rest);

/*
 * Forks the command and leaves it paused. From then on SIGINT, SIGTERM and SIGHUP do not kill
 * ktally, but only make cli_target_run() return. So call this before starting threads or making
 * anything that needs cleaning up. Open the outputs first, though: opening a FIFO can block for
 * ever, and must stay interruptible.
 */
int cli_target_prepare(struct cli_target *target, struct ktally_error *err);

/* Whether the target is a name or a user that no process has at present. */
bool cli_target_is_absent(const struct cli_target *target);
/* Says so, if it is. */
void cli_target_warn_if_absent(const struct cli_target *target);

/*
 * Lets the command run. Returns when it ends, when the duration is over, when a signal arrives, or
 * when `loop` asks to stop.
 */
int cli_target_run(struct cli_target *target, const struct cli_loop *loop,
		   struct ktally_error *err);

/* Goes on after that, in the same way, but whether the command runs or not. */
int cli_target_linger(struct cli_target *target, const struct cli_loop *loop,
		      struct ktally_error *err);

/* After the outputs are written: waits for the command, and gives the exit status. */
int cli_target_status(struct cli_target *target);
/* Prints the error, waits for the command in the same way, and returns EXIT_FAILURE. */
int cli_target_fail(struct cli_target *target, const struct ktally_error *err);

void cli_target_free(struct cli_target *target);
