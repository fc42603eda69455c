#include "cli/target.h"

#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/proc.h"
#include "base/text.h"
#include "capture/users.h"
#include "cli/cli.h"
#include "runtimes/kinds.h"

static int set_kind(struct cli_target *target, const char *name, enum target_kind kind)
{
	bool repeatable =
		kind == TARGET_PROCESSES || kind == TARGET_THREADS || kind == TARGET_MACHINE;

	if (target->target.kind && (target->target.kind != kind || !repeatable))
		return cli_usage_error(name, "name one target: a command, -p, -t, --name, -u, "
					     "--cgroup or -a; to stop after a time, use -d");
	target->target.kind = kind;
	return 0;
}

/* `option` is 'p' or 't'. */
static int add_ids(struct cli_target *target, const char *name, int option, const char *list)
{
	char *copy = strdup(list), *position = NULL;
	int status = 0;
	u64 id = 0;

	/* Accept newlines and spaces too, because pgrep and pidof print those. */
	for (char *word = copy ? strtok_r(copy, ", \t\r\n", &position) : NULL; word && !status;
	     word = strtok_r(NULL, ", \t\r\n", &position)) {
		if (!text_parse_u64(word, 1, INT32_MAX, &id) || vec_push(&target->ids, (u32)id))
			status = cli_usage_error(
				name, "'%s' is not a %cid: -%c takes numbers, such as 412,977%s",
				word, option, option,
				option == 'p' ? "; for a name, use --name" : "");
	}
	if (!status && !id)
		status = cli_usage_error(name, "-%c has no %cid; is the process running?", option,
					 option);
	free(copy);
	return status;
}

static int parse_value(struct cli_target *target, const char *name, int option)
{
	struct ktally_error err;

	if (option == OPTION_NAME && name_pattern_new(optarg, &target->name, &err))
		return cli_usage_error(name, "--name: %s", err.message);
	if ((option == 'u' && user_parse(optarg, &target->target.uid, &err)) ||
	    (option == 'C' && cpu_list_parse(optarg, &target->cpus, &err)))
		return cli_usage_error(name, "-%c: %s", option, err.message);
	return 0;
}

int cli_target_option(struct cli_target *target, const char *name, int option)
{
	switch (option) {
	case 'a':
		return set_kind(target, name, TARGET_MACHINE);
	case 'p':
	case 't':
		return set_kind(target, name, option == 'p' ? TARGET_PROCESSES : TARGET_THREADS)
			       ?: add_ids(target, name, option, optarg);
	case OPTION_DESCENDANTS:
		target->target.descendants = true;
		return 0;
	case OPTION_NAME:
		return set_kind(target, name, TARGET_NAME) ?: parse_value(target, name, option);
	case 'u':
		return set_kind(target, name, TARGET_USER) ?: parse_value(target, name, option);
	case OPTION_CGROUP:
		target->target.cgroup = optarg;
		return set_kind(target, name, TARGET_CGROUP);
	case 'C':
		target->target.cpus = &target->cpus;
		return parse_value(target, name, option);
	case 'd':
		if (text_parse_duration(optarg, &target->duration_ns) && target->duration_ns)
			return 0;
		return cli_usage_error(
			name, "-d takes a time above 0, such as 30, 1.5s or 5m, not '%s'", optarg);
	default:
		return EXIT_USAGE;
	}
}

int cli_parse_runtimes(const char *name, const char *text, u32 *skipped)
{
	struct ktally_error err;

	return runtimes_parse(text, skipped, &err)
		       ? cli_usage_error(name, "--runtimes: %s", err.message)
		       : 0;
}

/* A thread that is not there stands for itself, and is refused when the target is opened. */
static u32 process_of_thread(u32 tid)
{
	char status[512];

	return proc_read(tid, "status", status, sizeof(status))
		       ? proc_last_number(status, "Tgid", tid)
		       : tid;
}

static int resolve_ids(struct cli_target *target)
{
	vec_for_each(id, &target->ids) {
		if (vec_push(&target->pids,
			     target->target.kind == TARGET_THREADS ? process_of_thread(*id) : *id))
			return cli_no_memory();
	}
	target->target.tids = target->ids.items;
	target->target.pids = target->pids.items;
	target->target.pid_count = target->pids.count;
	return 0;
}

int cli_target_finish(struct cli_target *target, const char *name, char **rest)
{
	enum target_kind kind = target->target.kind;
	u64 id;

	target->target.name = target->name;
	if (*rest && target->ids.count && text_parse_u64(*rest, 1, INT32_MAX, &id))
		return cli_usage_error(
			name,
			"%s as one word: join them with commas, or put quotes around "
			"$(pgrep ...)",
			kind == TARGET_THREADS ? "-t takes its tids" : "-p takes its pids");
	if (target->target.descendants && kind != TARGET_PROCESSES)
		return cli_usage_error(name, "--descendants goes with -p");
	if (*rest) {
		target->argv = rest;
		target->target.argv = rest;
		return set_kind(target, name, TARGET_COMMAND);
	}
	if (!kind && target->target.cpus)
		return set_kind(target, name, TARGET_MACHINE);
	if (!kind)
		return cli_usage_error(name, "name a target: -- COMMAND, -p PID, -t TID, --name "
					     "PATTERN, -u USER, --cgroup PATH or -a");
	return resolve_ids(target);
}

static int stop_at_first(UNUSED void *context, UNUSED u32 pid)
{
	return 1;
}

bool cli_target_is_absent(const struct cli_target *target)
{
	return target_is_by_trait(&target->target) &&
	       !target_for_each_process(&target->target, stop_at_first, NULL, NULL);
}

void cli_target_warn_if_absent(const struct cli_target *target)
{
	if (!cli_target_is_absent(target))
		return;
	if (target->name)
		log_info(&cli_log,
			 "no process's name matches '%s' yet; 'ps -eo pid,comm' shows the names",
			 name_pattern_text(target->name));
	else
		log_info(&cli_log, "user %u has no process yet", target->target.uid);
}

static bool is_ignored(int signal)
{
	struct sigaction action;

	return sigaction(signal, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
}

static sigset_t stop_signals(void)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGINT);
	sigaddset(&set, SIGTERM);
	if (!is_ignored(SIGHUP))
		sigaddset(&set, SIGHUP);
	return set;
}

int cli_target_prepare(struct cli_target *target, struct ktally_error *err)
{
	sigset_t set = stop_signals();
	int ret;

	sigprocmask(SIG_BLOCK, &set, NULL);
	if (target->argv) {
		ret = command_new(target->argv, target->off_terminal, &target->command, err);
		if (ret)
			return ret;
		if (vec_push(&target->pids, command_pid(target->command)))
			return error_no_memory(err);
		target->target.pids = target->pids.items;
		target->target.pid_count = 1;
	}
	/* Do this after the fork, so that the command does not inherit it. */
	signal(SIGCHLD, SIG_DFL);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	cli_raise_file_limit();
	target->signals = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
	if (target->signals < 0)
		return error_errno(err, "cannot wait for signals");
	target->prepared = true;
	return 0;
}

/*
 * Forwards signals to the command, except for Ctrl-C, which the terminal has sent to it too. A
 * signal that the command would ignore, as a background job does SIGINT, becomes SIGTERM.
 */
static void pass_on_signals(struct cli_target *target)
{
	struct signalfd_siginfo info;

	while (read(target->signals, &info, sizeof(info)) == sizeof(info)) {
		int number = (int)info.ssi_signo;

		if (target->command && (info.ssi_code != SI_KERNEL || number == SIGHUP))
			command_signal(target->command, is_ignored(number) ? SIGTERM : number);
	}
}

static int run_loop(struct cli_target *target, int command, const struct cli_loop *loop,
		    struct ktally_error *err)
{
	struct pollfd fds[] = {
		{ target->signals, POLLIN, 0 },
		{ command, POLLIN, 0 },
		{ loop->fds[0], POLLIN, 0 },
		{ loop->fds[1], POLLIN, 0 },
	};
	u64 start = target->start_time, next_tick = loop->tick ? CLI_TICK_NS : UINT64_MAX;
	u64 end = target->duration_ns ?: UINT64_MAX;
	int ret = 0;

	while (!ret && !fds[0].revents && !fds[1].revents) {
		u64 elapsed = clock_ns(CLOCK_MONOTONIC) - start, wait;
		struct timespec timeout;

		target->timed_out = elapsed >= end;
		if (target->timed_out)
			break;
		if (loop->tick && elapsed >= next_tick) {
			ret = loop->tick(loop->context, elapsed, err);
			if (ret)
				break;
			next_tick = elapsed + CLI_TICK_NS;
		}
		wait = MIN_OF(MIN_OF(end, next_tick) - elapsed, 3600 * NS_PER_SEC);
		timeout =
			(struct timespec){ (time_t)(wait / NS_PER_SEC), (long)(wait % NS_PER_SEC) };
		if (ppoll(fds, ARRAY_SIZE(fds), &timeout, NULL) < 0 && errno != EINTR)
			return error_errno(err, "cannot wait for events");
		if (fds[2].revents || (fds[3].revents && !loop->service_second))
			ret = loop->service(loop->context, err);
		if (!ret && fds[3].revents && loop->service_second)
			ret = loop->service_second(loop->context, err);
	}
	target->interrupted = fds[0].revents;
	pass_on_signals(target);
	return MIN_OF(ret, 0);
}

int cli_target_run(struct cli_target *target, const struct cli_loop *loop, struct ktally_error *err)
{
	int ret;

	target->start_time = clock_ns(CLOCK_MONOTONIC);
	ret = target->command ? command_release(target->command, err) : 0;
	target->released = !ret;
	return ret
		       ?: run_loop(target, target->command ? command_fd(target->command) : -1, loop,
				   err);
}

int cli_target_linger(struct cli_target *target, const struct cli_loop *loop,
		      struct ktally_error *err)
{
	return run_loop(target, -1, loop, err);
}

int cli_target_status(struct cli_target *target)
{
	struct pollfd fds[] = { { -1, POLLIN, 0 }, { target->signals, POLLIN, 0 } };
	int status;

	if (!target->command)
		return EXIT_SUCCESS;
	if (target->timed_out)
		command_signal(target->command, SIGTERM);
	pass_on_signals(target);
	fds[0].fd = command_fd(target->command);
	if (poll(fds, 1, 1000) == 0) {
		log_info(&cli_log, "waiting for %s to end; interrupt again to leave it running",
			 target->argv[0]);
		TEMP_FAILURE_RETRY(poll(fds, ARRAY_SIZE(fds), -1));
	}
	if (!fds[0].revents)
		return 128 + SIGINT;
	status = command_wait(target->command);
	/* A command that ktally ended at the end of -d has not failed. */
	return target->timed_out && status == 128 + SIGTERM ? EXIT_SUCCESS : status;
}

int cli_target_fail(struct cli_target *target, const struct ktally_error *err)
{
	int status = cli_fail(err);

	/* With -d the command was going to be ended anyway, so end it now. */
	target->timed_out = target->duration_ns != 0;
	if (target->released)
		cli_target_status(target);
	return status;
}

void cli_target_free(struct cli_target *target)
{
	command_free(target->command);
	if (target->prepared)
		close(target->signals);
	vec_free(&target->ids);
	vec_free(&target->pids);
	name_pattern_free(target->name);
}
