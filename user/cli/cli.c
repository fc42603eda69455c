#include "cli/cli.h"

#include <bpf/libbpf.h>
#include <fcntl.h>
#include <locale.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/text.h"
#include "runtimes/kinds.h"

/* ktally explains failures itself. The messages of libbpf and the verifier need KTALLY_DEBUG. */
static PRINTF_LIKE(2, 0) int print_libbpf(enum libbpf_print_level level, const char *format,
					  va_list args)
{
	return level == LIBBPF_WARN && getenv("KTALLY_DEBUG") ? vfprintf(stderr, format, args) : 0;
}

/*
 * If a standard stream is closed, an output file could get its number, and messages would then be
 * written into that file. So each closed stream gets a placeholder that refuses writes. The
 * placeholders close on exec, so a profiled command sees the streams as they were.
 */
static void reserve_standard_streams(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
		if (fcntl(fd, F_GETFD) < 0)
			open("/", O_PATH | O_CLOEXEC);
	}
}

void cli_init(void)
{
	reserve_standard_streams();
	/* The locale is used only for the width of characters, not for numbers or messages. */
	setlocale(LC_CTYPE, "");
	libbpf_set_print(print_libbpf);
}

static void print_message(const char *prefix, const char *message)
{
	flockfile(stderr);
	/* On a terminal, first erase the status line. */
	fprintf(stderr, "%sktally: %s", isatty(STDERR_FILENO) ? "\r\033[K" : "", prefix);
	text_print(stderr, message);
	fputc('\n', stderr);
	funlockfile(stderr);
}

static void write_log(UNUSED void *context, enum ktally_log_level level, const char *message)
{
	if (level != KTALLY_LOG_DEBUG || getenv("KTALLY_DEBUG"))
		print_message(level == KTALLY_LOG_WARNING ? "warning: " : "", message);
}

const struct ktally_log cli_log = { .write = write_log };

int cli_fail(const struct ktally_error *err)
{
	print_message("", err->message);
	return EXIT_FAILURE;
}

int cli_no_memory(void)
{
	print_message("", "out of memory");
	return EXIT_FAILURE;
}

int cli_usage_error(const char *command, const char *format, ...)
{
	char message[1024];
	va_list args;

	va_start(args, format);
	vsnprintf(message, sizeof(message), format, args);
	va_end(args);
	print_message("", message);
	fprintf(stderr, "See 'ktally %s%s--help'.\n", command, *command ? " " : "");
	return EXIT_USAGE;
}

struct outfile_options cli_outfile_options(void)
{
	const char *uid_text = getenv("SUDO_UID"), *gid_text = getenv("SUDO_GID");
	u64 uid, gid;

	if (geteuid() != 0 || !uid_text || !gid_text ||
	    !text_parse_u64(uid_text, 0, UINT32_MAX - 1, &uid) ||
	    !text_parse_u64(gid_text, 0, UINT32_MAX - 1, &gid))
		return (struct outfile_options){ 0 };
	return (struct outfile_options){ .chown = true, .uid = (uid_t)uid, .gid = (gid_t)gid };
}

void cli_raise_file_limit(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(RLIMIT_NOFILE, &limit);
	}
}

void cli_print_help(const char *text)
{
	const char *mark = strstr(text, RUNTIMES_MARK);
	char names[RUNTIMES_LIST_SIZE];

	if (mark) {
		printf("%.*s%s", (int)(mark - text), text, runtimes_list("|", names));
		text = mark + strlen(RUNTIMES_MARK);
	}
	fputs(text, stdout);
}
