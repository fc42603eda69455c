#include <stdlib.h>
#include <string.h>
#include <version.h>

#include "capture/samplers.h"
#include "cli/cli.h"
#include "profile/labels.h"

static const struct {
	const char *name;
	int (*run)(int argc, char **argv);
	const char *summary;
} commands[] = {
	{ "record", record_main, "profile a command, processes, a cgroup or the machine" },
	{ "top", top_main, "watch live where the time goes" },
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
	fputs("\nSee 'ktally help COMMAND' for its options, and 'ktally --version'.\n"
	      "'ktally help events' and 'ktally help labels' list what -e and --labels take.\n",
	      out);
}

static int run_command(int argc, char **argv)
{
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
		if (strcmp(argv[1], commands[i].name) == 0)
			return commands[i].run(argc - 1, argv + 1);
	}
	return cli_usage_error("", "unknown command '%s'", argv[1]);
}

/* The completion reads the first word of each indented line of these two lists. */
static void print_events(void)
{
	char name[SAMPLER_NAME_SIZE];

	puts("Events for -e. Those from cycles on need hardware counters.\n");
	for (size_t i = 0; sampler_name_at(i, name); i++)
		printf("  %s\n", name);
	puts("\nThere are also uprobe:PATH:SYMBOL, usdt:PATH:PROVIDER:NAME, raw counters such as "
	     "r01c2,\n"
	     "and the tracepoints that 'ktally trace --list' prints.");
}

static void print_labels(void)
{
	puts("Labels for --labels, --label and --by. A sample gets those that its source has.\n");
	for (enum label label = 0; label < LABEL_COUNT; label++)
		printf("  %s\n", label_key(label));
	puts("\nWaits always have the label " STATE_KEY ".");
}

static int help_main(int argc, char **argv)
{
	char *topic = argv[2], option[] = "--help";

	if (argc > 3)
		return cli_usage_error("", "help takes one command");
	if (!topic || *topic == '-' || strcmp(topic, "help") == 0)
		print_usage(stdout);
	else if (strcmp(topic, "events") == 0)
		print_events();
	else if (strcmp(topic, "labels") == 0)
		print_labels();
	else
		return run_command(3, (char *[]){ argv[0], topic, option, NULL });
	return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
	cli_init();
	if (argc > 0 && strcmp(basename(argv[0]), "perf_to_profile") == 0)
		return perf_to_profile_main(argc, argv);
	if (argc < 2) {
		print_usage(stderr);
		return EXIT_USAGE;
	}
	if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0 ||
	    strcmp(argv[1], "help") == 0)
		return help_main(argc, argv);
	if (strcmp(argv[1], "--version") == 0) {
		puts("ktally " KTALLY_VERSION " (" KTALLY_COMMIT ")");
		return EXIT_SUCCESS;
	}
	return run_command(argc, argv);
}
