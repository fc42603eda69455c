#include "cli/target.h"

#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "cli/cli.h"

#define TICK_NS (250 * NS_PER_MS)

static int set_kind(struct cli_target *target, const char *name, enum target_kind kind)
{
	if (target->target.kind && (target->target.kind != kind || kind == TARGET_CGROUP))
		return cli_usage_error(name, "name one target: a command, -p, --cgroup or -a; "
					     "to stop after a time, use -d");
	target->target.kind = kind;
	return 0;
}

static int add_pids(struct cli_target *target, const char *name, const char *list)
{
	char *copy = strdup(list), *position = NULL;
	int status = 0;
	u64 pid = 0;

	/* Lines and spaces too, as pgrep and pidof print them. */
	for (char *word = copy ? strtok_r(copy, ", \t\r\n", &position) : NULL; word && !status;
	     word = strtok_r(NULL, ", \t\r\n", &position)) {
		if (!text_parse_u64(word, 1, INT32_MAX, &pid) || vec_push(&target->pids, (u32)pid))
			status = cli_usage_error(
				name, "'%s' is not a pid: -p takes numbers, such as 412,977", word);
	}
	if (!status && !pid)
		status = cli_usage_error(name, "-p has no pid; is the process running?");
	free(copy);
	return status;
}

int cli_target_option(struct cli_target *target, const char *name, int option, char **argv)
{
	switch (option) {
	case 'a':
		return set_kind(target, name, TARGET_MACHINE);
	case 'p':
		return set_kind(target, name, TARGET_PROCESSES) ?: add_pids(target, name, optarg);
	case OPTION_CGROUP:
		target->target.cgroup = optarg;
		return set_kind(target, name, TARGET_CGROUP);
	case 'd':
		if (text_parse_duration(optarg, &target->duration_ns) && target->duration_ns)
			return 0;
		return cli_usage_error(
			name, "-d takes a time above 0, such as 30, 1.5s or 5m, not '%s'", optarg);
	default:
		return cli_option_error(name, option, argv);
	}
}

int cli_target_finish(struct cli_target *target, const char *name, char **rest)
{
	u64 pid;

	target->target.pids = target->pids.items;
	target->target.pid_count = target->pids.count;
	if (*rest && target->target.kind == TARGET_PROCESSES &&
	    text_parse_u64(*rest, 1, INT32_MAX, &pid))
		return cli_usage_error(name, "-p takes its pids as one word: join them with "
					     "commas, or put quotes around $(pgrep ...)");
	if (*rest) {
		target->argv = rest;
		return set_kind(target, name, TARGET_COMMAND);
	}
	if (!target->target.kind)
		return cli_usage_error(name,
				       "name a target: -- COMMAND, -p PID, --cgroup PATH or -a");
	return 0;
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
		ret = command_new(target->argv, &target->command, err);
		if (ret)
			return ret;
		if (vec_push(&target->pids, command_pid(target->command)))
			return error_no_memory(err);
		target->target.pids = target->pids.items;
		target->target.pid_count = 1;
	}
	/* After the fork, so that the command inherits none of this. */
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

/* The terminal has sent its signal to the command too. A background job ignores SIGINT. */
static void pass_on_signals(struct cli_target *target)
{
	struct signalfd_siginfo info;

	while (read(target->signals, &info, sizeof(info)) == sizeof(info)) {
		int number = (int)info.ssi_signo;

		if (target->command && (info.ssi_code != SI_KERNEL || number == SIGHUP))
			command_signal(target->command, is_ignored(number) ? SIGTERM : number);
	}
}

int cli_target_run(struct cli_target *target, const struct cli_loop *loop, struct ktally_error *err)
{
	struct pollfd fds[] = {
		{ target->signals, POLLIN, 0 },
		{ target->command ? command_fd(target->command) : -1, POLLIN, 0 },
		{ loop->fds[0], POLLIN, 0 },
		{ loop->fds[1], POLLIN, 0 },
	};
	u64 start = clock_ns(CLOCK_MONOTONIC), next_tick = loop->tick ? TICK_NS : UINT64_MAX;
	u64 end = target->duration_ns ?: UINT64_MAX;
	int ret = target->command ? command_release(target->command, err) : 0;

	target->released = !ret;
	while (!ret && !fds[0].revents && !fds[1].revents) {
		u64 elapsed = clock_ns(CLOCK_MONOTONIC) - start, wait;
		struct timespec timeout;

		target->timed_out = elapsed >= end;
		if (target->timed_out)
			break;
		if (loop->tick && elapsed >= next_tick) {
			loop->tick(loop->context, elapsed);
			next_tick = elapsed + TICK_NS;
		}
		wait = MIN_OF(MIN_OF(end, next_tick) - elapsed, 3600 * NS_PER_SEC);
		timeout =
			(struct timespec){ (time_t)(wait / NS_PER_SEC), (long)(wait % NS_PER_SEC) };
		if (ppoll(fds, ARRAY_SIZE(fds), &timeout, NULL) < 0 && errno != EINTR)
			return error_errno(err, "cannot wait for events");
		if (fds[2].revents || fds[3].revents)
			ret = loop->service(loop->context, err);
	}
	pass_on_signals(target);
	return MIN_OF(ret, 0);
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
	/* Being ended at the time that was asked for is no failure. */
	return target->timed_out && status == 128 + SIGTERM ? EXIT_SUCCESS : status;
}

int cli_target_fail(struct cli_target *target, const struct ktally_error *err)
{
	int status = cli_fail(err);

	/* A command that was to be ended anyway has no reason left to run until then. */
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
	vec_free(&target->pids);
}
