/*
 * The warden, and the confinement from the inside. This program is its own child, as the agent is.
 * Its server stands in for the real one, and does what the text of each "binary" says.
 */
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <cmocka.h>

#include "binaries/file.h"
#include "binaries/places.h"
#include "server/warden.h"

#define MEMORY_LIMIT (32 << 20)
#define BINARIES 4

struct server {
	struct {
		char order[PATH_MAX];
		u32 flags;
	} binaries[BINARIES];
};

struct server *server_new(void)
{
	return calloc(1, sizeof(struct server));
}

void server_free(struct server *server)
{
	free(server);
}

static int code_of(long result)
{
	return result < 0 ? -errno : 0;
}

/* It is never given back. */
static int take_memory(size_t size)
{
	return code_of(
		(long)mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
}

static int ask_for(const struct call *call, u32 kind, const char *name)
{
	struct file_query query = { .kind = kind };

	snprintf(query.name, sizeof(query.name), "%s", name);
	return call->finder.open_next(call->finder.context, &query);
}

/* Each of these would be harmless if it got through. */
static void make_forbidden_call(const char *name)
{
	if (!strcmp(name, "socket"))
		socket(AF_UNIX, SOCK_STREAM, 0);
	else if (!strcmp(name, "kill"))
		kill(0, 0);
	else if (!strcmp(name, "tgkill"))
		tgkill(-1, -1, 0);
	else if (!strcmp(name, "abort"))
		abort();
	else if (!strcmp(name, "clone"))
		syscall(SYS_clone, CLONE_THREAD, 0, 0, 0, 0);
	else if (!strcmp(name, "execve"))
		syscall(SYS_execve, "", NULL, NULL);
	else if (!strcmp(name, "unlink"))
		unlink("");
	else if (!strcmp(name, "setrlimit"))
		setrlimit(RLIMIT_CORE, &(struct rlimit){ 0 });
	else if (!strcmp(name, "memfd_create"))
		memfd_create("", 0);
	else if (!strcmp(name, "sendmsg"))
		syscall(SYS_sendmsg, -1, NULL, 0);
	else if (!strcmp(name, "code"))
		(void)mmap(NULL, 1, PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

static int fill_scratch(const struct call *call)
{
	static const char block[1 << 20];
	int fd = ask_for(call, FILE_KIND_SCRATCH, "");

	for (size_t size = 0; size <= MEMORY_LIMIT; size += sizeof(block))
		if (write(fd, block, sizeof(block)) < 0)
			return -errno;
	return 0;
}

/* An order is a letter, and what it applies to. */
static int obey(const char *order, u32 flags, const struct call *call, struct reply *reply)
{
	const char *what = order + 1;
	struct stat status;

	switch (*order) {
	case 'c':
		make_forbidden_call(what);
		return 0;
	case 'o':
		return code_of(open(what, O_RDONLY));
	case 's':
		return code_of(stat(what, &status));
	case 'a':
		return code_of(faccessat(AT_FDCWD, what, F_OK, AT_EACCESS));
	case 'r':
		return realpath(what, (char[PATH_MAX]){ 0 }) ? 0 : -errno;
	case 'm':
		return take_memory((size_t)strtoul(what, NULL, 10) << 20);
	case 'l':
		return flags & OPEN_NO_LINES ? 0 : take_memory(2 * (size_t)MEMORY_LIMIT);
	case 'f':
		return fill_scratch(call);
	case 'd':
	case 'w':
		return MIN_OF(
			ask_for(call, *order == 'd' ? FILE_KIND_DEBUG : FILE_KIND_SHARED, what), 0);
	case 'u':
		reply->answer.identity.build_id.size = BUILD_ID_MAX + 1;
		return 0;
	case 'h':
		return code_of(syscall(SYS_ppoll, NULL, 0, NULL, NULL, 0));
	case 'q':
		for (;;)
			ask_for(call, FILE_KIND_PACKAGE, "");
	case 'b':
		for (;;)
			__asm__ volatile("");
	default:
		return 0;
	}
}

void server_answer(struct server *server, struct call *call, struct reply *reply)
{
	const struct request *request = &call->request;
	char *order = server->binaries[request->binary].order;

	reply->answer.descriptors = request->type != REQUEST_CLOSE;
	if (request->type == REQUEST_OPEN) {
		server->binaries[request->binary].flags = request->flags;
		reply->answer.status = code_of(pread(call->fd, order, PATH_MAX, 0));
		file_close(&call->fd);
	} else if (request->type != REQUEST_CLOSE) {
		reply->answer.status =
			*order ? obey(order, server->binaries[request->binary].flags, call, reply)
			       : -EBADF;
	}
}

struct fixture {
	struct ktally_log log;
	char message[1024]; /* the last warning */
	struct warden *warden;
	char folder[PATH_MAX / 2], path[PATH_MAX];
	int files[BINARIES];
	struct answer answer; /* the last one */
};

static void on_message(void *context, enum ktally_log_level level, const char *message)
{
	struct fixture *fixture = context;

	if (level == KTALLY_LOG_WARNING)
		snprintf(fixture->message, sizeof(fixture->message), "%s", message);
}

/* Unless a test is about one of them, the times are such that no busy machine reaches them. */
static void restart(struct fixture *fixture, struct child_limits limits)
{
	struct ktally_error err;

	limits = (struct child_limits){ MEMORY_LIMIT, limits.idle_seconds ?: 500,
					limits.cpu_seconds ?: 500, limits.seconds ?: 500 };
	warden_stop(fixture->warden);
	if (warden_start(fixture->warden, &limits, &err))
		fail_msg("%s", err.message);
}

static int set_up(void **state)
{
	struct fixture *fixture = *state = calloc(1, sizeof(*fixture));

	fixture->log = (struct ktally_log){ on_message, fixture };
	fixture->warden = warden_new(&fixture->log);
	snprintf(fixture->folder, sizeof(fixture->folder), "%s/warden-XXXXXX",
		 getenv("TMPDIR") ?: "/tmp");
	assert_non_null(mkdtemp(fixture->folder));
	snprintf(fixture->path, sizeof(fixture->path), "%s/program", fixture->folder);
	memset(fixture->files, -1, sizeof(fixture->files));
	restart(fixture, (struct child_limits){ 0 });
	return 0;
}

static int tear_down(void **state)
{
	struct fixture *fixture = *state;
	int status = rmdir(fixture->folder);

	warden_free(fixture->warden);
	for (int i = 0; i < BINARIES; i++)
		file_close(&fixture->files[i]);
	free(fixture);
	/* No child is left. */
	return status || waitpid(-1, NULL, WNOHANG) != -1;
}

static int open_next(void *places, struct file_query *query)
{
	return places_open_next(places, query);
}

static int ask(struct fixture *fixture, u64 binary, u32 type, u32 flags)
{
	struct answerer answerer = warden_answerer(fixture->warden);
	struct places places = { .path = fixture->path, .root = OWN_ROOT };
	struct call call = { .request = { .type = type, .flags = flags, .binary = binary },
			     .fd = type == REQUEST_OPEN ? dup(fixture->files[binary]) : -1,
			     .finder = { open_next, &places },
			     .path = "/bin/trouble" };
	struct reply reply = { 0 };

	answerer.answer(answerer.context, &call, &reply);
	reply_clear(&reply);
	fixture->answer = reply.answer;
	return reply.answer.status;
}

static void open_order(struct fixture *fixture, u64 binary, u32 flags, const char *letter,
		       const char *what)
{
	static time_t serial;
	char order[PATH_MAX + 1];

	file_close(&fixture->files[binary]);
	fixture->files[binary] = file_from_memory(
		order, (size_t)snprintf(order, sizeof(order), "%s%s", letter, what) + 1);
	/* It is another file, even if it has the inode of an earlier one. */
	futimens(fixture->files[binary], (struct timespec[2]){ [1].tv_sec = ++serial });
	assert_int_equal(ask(fixture, binary, REQUEST_OPEN, flags), 0);
}

static int try(struct fixture *fixture, const char *letter, const char *what)
{
	open_order(fixture, 0, 0, letter, what);
	return ask(fixture, 0, REQUEST_NAMES, 0);
}

static u64 failures(const struct fixture *fixture, enum server_failure cause)
{
	return warden_get_stats(fixture->warden).failures[cause];
}

static void no_path_can_be_opened_or_looked_up(void **state)
{
	struct fixture *fixture = *state;

	assert_int_equal(try(fixture, "o", fixture->folder), -EPERM);
	assert_int_equal(try(fixture, "s", fixture->folder), -EPERM);
	assert_int_equal(try(fixture, "a", fixture->folder), -EPERM);
	assert_int_equal(try(fixture, "r", "relative/.."), -EPERM);
	assert_int_equal(failures(fixture, SERVER_DIED), 0);
}

static void a_forbidden_call_ends_the_server(void **state)
{
	static const char *const calls[] = { "socket",	"kill",	  "tgkill",    "clone",
					     "execve",	"unlink", "setrlimit", "memfd_create",
					     "sendmsg", "code" };
	struct fixture *fixture = *state;

	assert_int_equal(try(fixture, "c", "none"), 0);
	for (size_t i = 0; i < ARRAY_SIZE(calls); i++) {
		assert_int_equal(try(fixture, "c", calls[i]), FILE_HARMFUL);
		assert_int_equal(failures(fixture, SERVER_DIED), i + 1);
		assert_non_null(strstr(fixture->message, "not allowed while it read /bin/trouble"));
	}
	assert_int_equal(try(fixture, "c", "abort"), FILE_HARMFUL);
	assert_non_null(strstr(fixture->message, "died of SIGABRT"));
}

static void the_culprit_is_refused_and_the_others_are_opened_again(void **state)
{
	struct fixture *fixture = *state;

	open_order(fixture, 1, 0, "-", "");
	assert_int_equal(try(fixture, "u", ""), FILE_HARMFUL);
	assert_int_equal(fixture->answer.descriptors, 0);
	assert_int_equal(ask(fixture, 1, REQUEST_TABLE, 0), 0);
	assert_int_equal(ask(fixture, 0, REQUEST_OPEN, 0), FILE_HARMFUL);
	restart(fixture, (struct child_limits){ 0 });
	assert_int_equal(ask(fixture, 0, REQUEST_OPEN, OPEN_BRIEFLY), FILE_HARMFUL);
	assert_int_equal(failures(fixture, SERVER_UNSOUND), 1);
	assert_int_equal(warden_get_stats(fixture->warden).refused_files, 1);

	assert_int_equal(pwrite(fixture->files[0], "-mended", 8, 0), 8);
	assert_int_equal(ask(fixture, 0, REQUEST_OPEN, 0), 0);
	assert_int_equal(ask(fixture, 1, REQUEST_CLOSE, 0), 0);
	assert_int_equal(ask(fixture, 1, REQUEST_NAMES, 0), -EBADF);
}

/* Returns once the signal has had its effect. */
static void signal_child(int signal)
{
	char path[64], pid[32] = "";
	siginfo_t info;
	FILE *children;

	snprintf(path, sizeof(path), "/proc/self/task/%d/children", getpid());
	children = fopen(path, "r");
	assert_non_null(children);
	assert_non_null(fgets(pid, sizeof(pid), children));
	fclose(children);
	assert_int_equal(kill((pid_t)strtol(pid, NULL, 10), signal), 0);
	assert_int_equal(waitid(P_ALL, 0, &info, WEXITED | WSTOPPED | WNOWAIT), 0);
}

static void a_failure_between_requests_costs_no_file(void **state)
{
	struct fixture *fixture = *state;

	open_order(fixture, 0, 0, "-", "");
	signal_child(SIGKILL);
	assert_int_equal(ask(fixture, 0, REQUEST_NAMES, 0), 0);
	assert_int_equal(failures(fixture, SERVER_DIED), 1);
	assert_int_equal(warden_get_stats(fixture->warden).refused_files, 0);
}

/* These use a child directly: its limits can be lowered once it is known to have started. */
static int call_child(struct child *child, u32 type, const char *order)
{
	struct call call = { .request.type = type,
			     .fd = order ? file_from_memory(order, strlen(order) + 1) : -1 };
	struct reply reply = { 0 };
	int status = child_call(child, &call, false, &reply);

	file_close(&call.fd);
	return status;
}

static void each_kind_of_hanging_is_noticed(UNUSED void **state)
{
	static const struct {
		const char *order;
		struct child_limits limits;
	} hangs[] = {
		{ "h", { MEMORY_LIMIT, 2, 500, 500 } }, /* asleep */
		{ "b", { MEMORY_LIMIT, 500, 1, 500 } }, /* busy */
		{ "q", { MEMORY_LIMIT, 500, 500, 1 } }, /* always asking */
		{ "-", { MEMORY_LIMIT, 1, 500, 500 } }, /* stopped before the request */
	};

	for (size_t i = 0; i < ARRAY_SIZE(hangs); i++) {
		bool stopped = *hangs[i].order == '-';
		struct child *child;
		siginfo_t info;

		assert_int_equal(child_start(&(struct child_limits){ MEMORY_LIMIT, 500, 500, 500 },
					     &child, NULL),
				 0);
		assert_int_equal(call_child(child, REQUEST_OPEN, hangs[i].order), 0);
		child->limits = hangs[i].limits;
		if (stopped && !kill(child->pid, SIGSTOP))
			waitid(P_PID, (id_t)child->pid, &info, WSTOPPED);
		assert_int_equal(call_child(child, REQUEST_NAMES, NULL), -ETIMEDOUT);
		if (stopped)
			assert_false(child_has_begun(child, -ETIMEDOUT));
		while (!child_kill(child))
			;
		child_free(child);
	}
}

static void memory_is_limited_and_costs_as_little_as_it_can(void **state)
{
	struct fixture *fixture = *state;

	assert_int_equal(try(fixture, "f", ""), -EFBIG);
	/* The second fits only in a new child. */
	assert_int_equal(try(fixture, "m", "24"), 0);
	assert_int_equal(try(fixture, "m", "24"), 0);
	assert_int_equal(failures(fixture, SERVER_OUT_OF_MEMORY), 1);

	assert_int_equal(try(fixture, "l", ""), 0);
	assert_int_equal(fixture->answer.lines_problem, FILE_TOO_LARGE);

	open_order(fixture, 0, 0, "m", "64");
	assert_int_equal(ask(fixture, 0, REQUEST_TABLE, 0), -ENOMEM);
	assert_int_equal(warden_get_stats(fixture->warden).refused_files, 0);
	assert_int_equal(ask(fixture, 0, REQUEST_NAMES, 0), FILE_HARMFUL);
}

static int ask_for_file(struct fixture *fixture, u32 flags, const char *letter, bool by_path,
			u16 type)
{
	Elf64_Ehdr header = { .e_ident = ELFMAG, .e_type = type };
	char path[PATH_MAX];
	int fd, status;

	if (type == ET_NONE)
		memset(&header, 'a', sizeof(header));
	snprintf(path, sizeof(path), "%s/wanted", fixture->folder);
	fd = open(path, O_WRONLY | O_CREAT, 0600);
	assert_int_equal(write(fd, &header, sizeof(header)), sizeof(header));
	close(fd);
	open_order(fixture, 0, flags, letter, by_path ? path : "wanted");
	status = ask(fixture, 0, REQUEST_NAMES, 0);
	unlink(path);
	return status;
}

static void only_programs_are_handed_over(void **state)
{
	struct fixture *fixture = *state;

	assert_int_equal(ask_for_file(fixture, OPEN_NO_LINES, "d", false, ET_DYN), 0);
	assert_int_equal(ask_for_file(fixture, OPEN_NO_LINES, "d", false, ET_CORE), -ENOENT);
	assert_int_equal(ask_for_file(fixture, OPEN_NO_LINES, "d", false, ET_NONE), -ENOENT);
	assert_int_equal(ask_for_file(fixture, OPEN_NO_LINES, "d", true, ET_DYN), -ENOENT);
	assert_int_equal(ask_for_file(fixture, OPEN_NO_LINES, "w", true, ET_REL), -ENOENT);
	assert_int_equal(ask_for_file(fixture, 0, "w", true, ET_REL), 0);
	assert_int_equal(ask_for_file(fixture, 0, "w", true, ET_NONE), -ENOENT);
}

#define WITH_WARDEN(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		WITH_WARDEN(no_path_can_be_opened_or_looked_up),
		WITH_WARDEN(a_forbidden_call_ends_the_server),
		WITH_WARDEN(the_culprit_is_refused_and_the_others_are_opened_again),
		WITH_WARDEN(a_failure_between_requests_costs_no_file),
		WITH_WARDEN(memory_is_limited_and_costs_as_little_as_it_can),
		WITH_WARDEN(only_programs_are_handed_over),
		cmocka_unit_test(each_kind_of_hanging_is_noticed),
	};

	if (!strcmp(argv[0], CHILD_NAME))
		child_main(argc, argv);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
