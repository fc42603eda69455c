#include "capture/command.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

struct command {
	const char *name;
	pid_t pid;
	int pidfd;
	int channel; /* a byte lets the child exec; it answers with errno, or closes on success */
	bool released;
};

static void leave_terminal(void)
{
	int null = open("/dev/null", O_RDWR | O_CLOEXEC);

	for (int fd = STDIN_FILENO; null >= 0 && fd <= STDERR_FILENO; fd++) {
		if (isatty(fd))
			dup2(null, fd);
	}
}

static _Noreturn void command_child(char *const argv[], int channel)
{
	sigset_t none;
	int cause;
	char go;

	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	if (TEMP_FAILURE_RETRY(read(channel, &go, 1)) == 1) {
		execvp(argv[0], argv);
		cause = errno;
		send(channel, &cause, sizeof(cause), MSG_NOSIGNAL);
	}
	_exit(127);
}

int command_new(char *const argv[], bool off_terminal, struct command **out,
		struct ktally_error *err)
{
	struct command *command = calloc(1, sizeof(*command));
	int channel[2], ret;

	if (!command)
		return error_no_memory(err);
	*command = (struct command){ .name = argv[0], .pidfd = -1, .channel = -1 };
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, channel))
		goto fail;
	command->channel = channel[0];
	command->pid = fork();
	if (!command->pid) {
		close(channel[0]);
		if (off_terminal)
			leave_terminal();
		command_child(argv, channel[1]);
	}
	close(channel[1]);
	if (command->pid > 0)
		command->pidfd = pidfd_open(command->pid, 0);
	if (command->pidfd < 0)
		goto fail;
	*out = command;
	return 0;
fail:
	ret = error_errno(err, "cannot start %s", argv[0]);
	command_free(command);
	return ret;
}

void command_free(struct command *command)
{
	if (!command)
		return;
	/* A child that is still waiting exits when the channel closes. */
	if (command->channel >= 0)
		close(command->channel);
	if (command->pid > 0 && !command->released)
		command_wait(command);
	if (command->pidfd >= 0)
		close(command->pidfd);
	free(command);
}

u32 command_pid(const struct command *command)
{
	return (u32)command->pid;
}

int command_release(struct command *command, struct ktally_error *err)
{
	int cause;

	if (send(command->channel, "", 1, MSG_NOSIGNAL) != 1)
		return error_set(err, -EINTR, "%s was interrupted before it began", command->name);
	if (TEMP_FAILURE_RETRY(read(command->channel, &cause, sizeof(cause))) == sizeof(cause)) {
		errno = cause;
		return error_set(err, -cause,
				 "cannot run %s: %m; check its name, its mode and PATH",
				 command->name);
	}
	command->released = true;
	return 0;
}

int command_fd(const struct command *command)
{
	return command->pidfd;
}

void command_signal(struct command *command, int signal)
{
	pidfd_send_signal(command->pidfd, signal, NULL, 0);
}

int command_wait(struct command *command)
{
	int status;

	if (TEMP_FAILURE_RETRY(waitpid(command->pid, &status, 0)) < 0)
		return EXIT_FAILURE;
	return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}
