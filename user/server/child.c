#include "server/child.h"

#include <inttypes.h>
#include <linux/sockios.h>
#include <malloc.h>
#include <poll.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/resident.h"
#include "binaries/file.h"

#define CHANNEL_FD 3
#define KILL_WAIT_MS 1000

/* The first thing that the child sends. It has read no file yet. */
struct greeting {
	s32 guards; /* or a negative code */
	struct ktally_error error;
};

u64 child_cpu_ns(const struct child *child)
{
	clockid_t clock;

	return clock_getcpuclockid(child->pid, &clock) ? 0 : clock_ns(clock);
}

/*
 * Called once a second. A busy machine may give the child little time, and so long as it gets some
 * it does not hang. A pause of the whole agent counts as one second, however long it was. So does
 * a pause of the whole machine, which the kernel may charge to the process that was running.
 */
static bool child_hangs(struct child *child)
{
	const struct child_limits *limits = &child->limits;
	u64 cpu_ns = child_cpu_ns(child);

	if (!child->watch.seconds++)
		child->watch.last_cpu_ns = cpu_ns;
	if (cpu_ns != child->watch.last_cpu_ns)
		child->watch.idle_seconds = 0;
	else
		child->watch.idle_seconds++;
	child->watch.busy_ns += MIN_OF(cpu_ns - child->watch.last_cpu_ns, NS_PER_SEC);
	child->watch.last_cpu_ns = cpu_ns;
	return child->watch.idle_seconds >= limits->idle_seconds ||
	       child->watch.busy_ns >= limits->cpu_seconds * NS_PER_SEC ||
	       child->watch.seconds >= limits->seconds;
}

static int child_wait(void *context, short events)
{
	struct child *child = context;
	struct pollfd ready = { child->channel.fd, events, 0 };
	u64 now;

	do {
		now = clock_ns(CLOCK_MONOTONIC);
		if (now >= child->watch.next_look) {
			if (child->watch.next_look && child_hangs(child))
				return -ETIMEDOUT;
			child->watch.next_look = now + NS_PER_SEC;
		}
	} while (poll(&ready, 1, (int)((child->watch.next_look - now) / NS_PER_MS) + 1) <= 0);
	return 0;
}

int child_call(struct child *child, const struct call *call, bool dwarf, struct reply *reply)
{
	struct allowance allowance = { child->limits.memory, dwarf, child->scratch };
	int status;

	memset(&child->watch, 0, sizeof(child->watch));
	status = remote_call(&child->channel, call, &allowance, reply);
	child->calls += !status;
	return status;
}

bool child_has_ended(const struct child *child)
{
	return poll(&(struct pollfd){ child->pidfd, POLLIN, 0 }, 1, 0) > 0;
}

/* The kernel resets a connection whose other end has died with bytes unread. */
bool child_has_begun(const struct child *child, int status)
{
	int unread = 0;

	if (status == -ETIMEDOUT)
		ioctl(child->channel.fd, SIOCOUTQ, &unread);
	return status != -ECONNRESET && !unread && child->watch.next_look;
}

bool child_kill(struct child *child)
{
	kill(child->pid, SIGKILL);
	return poll(&(struct pollfd){ child->pidfd, POLLIN, 0 }, 1, KILL_WAIT_MS) > 0;
}

void child_describe_end(const struct child *child, char *text, size_t size)
{
	siginfo_t end = { 0 };

	waitid(P_PID, (id_t)child->pid, &end, WEXITED | WNOHANG | WNOWAIT);
	if (!end.si_pid)
		snprintf(text, size, "has ended");
	else if (end.si_code == CLD_EXITED)
		snprintf(text, size, "exited with status %d", end.si_status);
	else if (end.si_status == SIGSYS)
		snprintf(text, size, "made a system call that it is not allowed");
	else
		snprintf(text, size, "died of SIG%s", sigabbrev_np(end.si_status) ?: "RT");
}

void child_free(struct child *child)
{
	if (!child)
		return;
	if (child->pid)
		waitpid(child->pid, NULL, WNOHANG);
	file_close(&child->channel.fd);
	file_close(&child->scratch);
	file_close(&child->pidfd);
	free(child);
}

/* The agent's environment may hold secrets, so the child gets only what it needs to run. */
static void choose_environment(char *chosen[static 4])
{
	/* It never uses TLS. */
	*chosen++ = (char *)"GNUTLS_NO_IMPLICIT_INIT=1";
#ifdef __SANITIZE_ADDRESS__
	*chosen++ =
		(char *)"ASAN_OPTIONS=allocator_may_return_null=1:quarantine_size_mb=4:symbolize=0";
#endif
	for (char **at = environ; *at && !*chosen; at++)
		if (!strncmp(*at, "LD_LIBRARY_PATH=", strlen("LD_LIBRARY_PATH=")))
			*chosen = *at;
}

/* Gives 0 or a value of errno. */
static int spawn(struct child *child, int socket)
{
	char memory[24], *arguments[] = { (char *)CHILD_NAME, memory, NULL }, *settings[4] = { 0 };
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	sigset_t blocked;
	int failure;

	snprintf(memory, sizeof(memory), "%" PRIu64, child->limits.memory);
	choose_environment(settings);
	/* A terminal or systemd sends these to the child too, and the last window needs it. */
	sigemptyset(&blocked);
	sigaddset(&blocked, SIGHUP);
	sigaddset(&blocked, SIGINT);
	sigaddset(&blocked, SIGTERM);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
	posix_spawnattr_setsigmask(&attributes, &blocked);
	posix_spawn_file_actions_init(&actions);
	failure = posix_spawn_file_actions_adddup2(&actions, socket, CHANNEL_FD) ?:
		  posix_spawn_file_actions_addclosefrom_np(&actions, CHANNEL_FD + 1) ?:
		  posix_spawn(&child->pid, "/proc/self/exe", &actions, &attributes, arguments, settings);
	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attributes);
	return failure;
}

static int child_launch(struct child *child, struct ktally_error *err)
{
	int ends[2], failure;

	if (child->scratch < 0 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return error_errno(err, "no descriptor for it");
	child->channel.fd = ends[0];
	failure = spawn(child, ends[1]);
	close(ends[1]);
	errno = failure;
	if (failure)
		return error_errno(err, "cannot run /proc/self/exe");
	child->pidfd = pidfd_open(child->pid, 0);
	return child->pidfd < 0 ? error_errno(err, "cannot watch its process") : 0;
}

static int child_greet(struct child *child, struct ktally_error *err)
{
	struct greeting greeting;
	char end[64] = "does not answer";
	int status = channel_receive(&child->channel, &greeting, sizeof(greeting), NULL);

	if (!status && greeting.guards < 0)
		return error_set(err, greeting.guards, "%s", greeting.error.message);
	if (!status) {
		child->guards = greeting.guards;
		return 0;
	}
	if (status != -ETIMEDOUT && child_kill(child))
		child_describe_end(child, end, sizeof(end));
	return error_set(err, status, "it %s", end);
}

int child_start(const struct child_limits *limits, struct child **out, struct ktally_error *err)
{
	struct child *child = malloc(sizeof(*child));
	int ret;

	if (!child)
		return error_no_memory(err);
	*child = (struct child){ .pidfd = -1,
				 .scratch = file_from_memory("", 0),
				 .channel = { -1, child_wait, child },
				 .limits = *limits };
	ret = child_launch(child, err) ?: child_greet(child, err);
	if (!ret) {
		*out = child;
		return 0;
	}
	if (child->pid && !kill(child->pid, SIGKILL))
		waitpid(child->pid, NULL, 0);
	child->pid = 0;
	child_free(child);
	error_prefix(err, "cannot start the binary server");
	return ret;
}

/* It must not write to the agent's log or terminal. Only a sanitizer's report may go there. */
static int close_standard_streams(struct ktally_error *err)
{
	int null = open("/dev/null", O_RDWR | O_CLOEXEC), last = STDERR_FILENO;

#ifdef __SANITIZE_ADDRESS__
	last = STDOUT_FILENO;
#endif
	if (null < 0)
		return error_errno(err, "cannot open /dev/null");
	for (int fd = 0; fd <= last; fd++)
		dup2(null, fd);
	close(null);
	return 0;
}

void child_main(int argc, char **argv)
{
	struct channel channel = { .fd = CHANNEL_FD };
	struct greeting greeting = { 0 };

	if (argc != 2)
		_exit(EXIT_FAILURE);
	prctl(PR_SET_NAME, CHILD_NAME);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	/* Past the limit on the size of files, a write just fails. */
	signal(SIGXFSZ, SIG_IGN);
	/* One heap, since another would count against the limit; and large blocks go back when
	 * freed. */
	mallopt(M_ARENA_MAX, 1);
	mallopt(M_MMAP_THRESHOLD, 256 * 1024);
	greeting.guards = close_standard_streams(&greeting.error)
				  ?: confine_process(strtoull(argv[1], NULL, 10), &greeting.error);
	if (channel_send(&channel, &greeting, sizeof(greeting), -1) || greeting.guards < 0)
		_exit(EXIT_FAILURE);
	resident_shed_start_up();
	/* Not exit(): what the libraries do at the end needs calls that are forbidden now. */
	_exit(remote_serve(&channel) == -EPIPE ? EXIT_SUCCESS : EXIT_FAILURE);
}
