#include <bpf/libbpf.h>
#include <fcntl.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <version.h>

#include "cli/cli.h"

static const struct {
	const char *name;
	int (*run)(int argc, char **argv);
	const char *summary;
} commands[] = {
	{ "record", record_main, "profile a command, processes, a cgroup or the machine" },
	{ "report", report_main, "show where the time went" },
	{ "convert", convert_main, "turn a recording into pprof, a flame graph or another format" },
	{ "trace", trace_main, "record kernel events on a timeline" },
	{ "agent", agent_main, "profile continuously, into a folder or to a server" },
	{ "doctor", doctor_main, "say what works on this machine" },
};

static void print_usage(FILE *out)
{
	fputs("Usage: ktally COMMAND [OPTIONS]\n\n", out);
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		fprintf(out, "  %-8s %s\n", commands[i].name, commands[i].summary);
	fputs("\nSee 'ktally COMMAND --help' for its options, and 'ktally --version'.\n", out);
}

/* Failures are explained in our own words; libbpf's, and the verifier's, are for debugging. */
static PRINTF_LIKE(2, 0) int print_libbpf(enum libbpf_print_level level, const char *format,
					  va_list args)
{
	return level == LIBBPF_WARN && getenv("KTALLY_DEBUG") ? vfprintf(stderr, format, args) : 0;
}

/*
 * An output that got the number of a closed stream would have messages written into it. The
 * stand-ins refuse writes, and a command finds the streams closed as they were.
 */
static void reserve_standard_streams(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
		if (fcntl(fd, F_GETFD) < 0)
			open("/", O_PATH | O_CLOEXEC);
	}
}

int main(int argc, char **argv)
{
	reserve_standard_streams();
	/* Only for the width of characters: numbers and messages stay as they are. */
	setlocale(LC_CTYPE, "");
	libbpf_set_print(print_libbpf);
	if (argc > 0 && strcmp(basename(argv[0]), "perf_to_profile") == 0)
		return perf_to_profile_main(argc, argv);
	if (argc < 2) {
		print_usage(stderr);
		return EXIT_USAGE;
	}
	if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0 ||
	    strcmp(argv[1], "help") == 0) {
		print_usage(stdout);
		return EXIT_SUCCESS;
	}
	if (strcmp(argv[1], "--version") == 0) {
		puts("ktally " KTALLY_VERSION " (" KTALLY_COMMIT ")");
		return EXIT_SUCCESS;
	}
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
		if (strcmp(argv[1], commands[i].name) == 0)
			return commands[i].run(argc - 1, argv + 1);
	}
	return cli_usage_error("", "unknown command '%s'", argv[1]);
}
