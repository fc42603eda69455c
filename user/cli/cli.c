#include "cli/cli.h"

#include <getopt.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/text.h"

static void print_message(const char *prefix, const char *message)
{
	flockfile(stderr);
	/* On a terminal, a status line may be in the way. */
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

int cli_option_error(const char *command, int option, char **argv)
{
	const char *word = argv[optind - 1];

	if (option == ':')
		return cli_usage_error(command, "%s needs a value", word);
	if (optopt && strncmp(word, "--", 2) != 0)
		return cli_usage_error(command, "unknown option -%c", optopt);
	return cli_usage_error(command, "unknown option %s", word);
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
