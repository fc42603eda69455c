#include <getopt.h>
#include <malloc.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "agent/agent.h"
#include "cli/cli.h"

static const char usage[] =
	"Usage: ktally agent [-c FILE] [--set KEY=VALUE]...\n"
	"Profile continuously: write each window to a folder, push it to Pyroscope, or serve\n"
	"profiles to Parca, Alloy and pprof. SIGHUP reloads; SIGTERM writes the last window.\n"
	"Nothing is sampled until " CONSENT_FILE " exists in the destination,\n"
	"unless require_opt_in=0.\n"
	"\n"
	"Options:\n"
	"  -c, --config FILE    read KEY=VALUE lines from FILE\n"
	"      --set KEY=VALUE  set one key; this overrides the file\n"
	"      --check          print every key with the value that would hold, and exit\n"
	"  -h, --help           show this help\n"
	"\n"
	"Common keys:\n"
	"  destination_directory  where windows are kept (/var/lib/ktally)\n"
	"  process, cgroup        what to profile (everything)\n"
	"  events                 cpu-clock, off-cpu, or a list of events (cpu-clock)\n"
	"  sampling_frequency     samples a second on each CPU (19)\n"
	"  collection_interval    the length of a round (15s)\n"
	"  sample_duration        how much of each round is sampled (all)\n"
	"  push_url               the base address of a Pyroscope server\n"
	"  listen                 [ADDRESS:]PORT for profiles, metrics and health\n"
	"  label.NAME             a label for all samples\n"
	"\n"
	"Examples:\n"
	"  $ ktally agent -c /etc/ktally/agent.conf\n"
	"  $ ktally agent --set require_opt_in=0 --set push_url=http://localhost:4040\n";

static int run_until_stopped(struct agent *agent, int signals, const struct config_source *source)
{
	struct signalfd_siginfo info;

	while (agent_run(agent, signals)) {
		if (read(signals, &info, sizeof(info)) != sizeof(info) || info.ssi_signo != SIGHUP)
			return EXIT_SUCCESS;
		agent_reload(agent, source);
	}
	return agent_never_sampled(agent) ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int catch_signals(void)
{
	sigset_t set;

	/* Neither a log that nobody reads nor a limit on file size may end the agent. */
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	sigemptyset(&set);
	sigaddset(&set, SIGHUP);
	sigaddset(&set, SIGINT);
	sigaddset(&set, SIGTERM);
	sigprocmask(SIG_BLOCK, &set, NULL);
	return signalfd(-1, &set, SFD_CLOEXEC);
}

static int run(const struct agent_config *config, const struct config_source *source)
{
	struct agent *agent = NULL;
	struct ktally_error err;
	int signals = catch_signals(), status;

	if (signals < 0) {
		(void)error_errno(&err, "cannot catch signals");
		return cli_fail(&err);
	}
	cli_raise_file_limit();
	/* One heap for all threads, and large blocks that go back to the kernel when freed. */
	mallopt(M_ARENA_MAX, 1);
	mallopt(M_MMAP_THRESHOLD, 256 * 1024);
	if (agent_new(config, &cli_log, &agent, &err))
		status = cli_fail(&err);
	else
		status = run_until_stopped(agent, signals, source);
	agent_free(agent);
	close(signals);
	return status;
}

/* Gives an exit status, or -1 to go on. */
static int parse_arguments(int argc, char **argv, struct config_source *source,
			   const char **settings, bool *check)
{
	static const struct option options[] = {
		{ "config", required_argument, NULL, 'c' },
		{ "set", required_argument, NULL, 's' },
		{ "check", no_argument, NULL, 'k' },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	struct ktally_error err;

	for (int option; (option = getopt_long(argc, argv, ":c:h", options, NULL)) != -1;) {
		switch (option) {
		case 'c':
			if (source->path)
				return cli_usage_error("agent", "give one configuration file");
			source->path = optarg;
			break;
		case 's':
			if (config_check_setting(optarg, &err))
				return cli_usage_error("agent", "%s", err.message);
			settings[source->setting_count++] = optarg;
			break;
		case 'k':
			*check = true;
			break;
		case 'h':
			fputs(usage, stdout);
			return EXIT_SUCCESS;
		default:
			return cli_option_error("agent", option, argv);
		}
	}
	if (optind < argc)
		return cli_usage_error("agent", "unexpected '%s'; use -c FILE or --set KEY=VALUE",
				       argv[optind]);
	return -1;
}

static int start(const struct config_source *source, bool check)
{
	struct ktally_error err;
	struct agent_config config;

	if (config_load(source, &cli_log, &config, &err))
		return cli_fail(&err);
	if (!check)
		return run(&config, source);
	config_print(&config, stdout);
	return EXIT_SUCCESS;
}

int agent_main(int argc, char **argv)
{
	const char **settings = calloc((size_t)argc, sizeof(*settings));
	struct config_source source = { .settings = settings };
	struct ktally_error err;
	bool check = false;
	int status;

	if (!settings) {
		error_no_memory(&err);
		return cli_fail(&err);
	}
	status = parse_arguments(argc, argv, &source, settings, &check);
	if (status < 0)
		status = start(&source, check);
	free(settings);
	return status;
}
