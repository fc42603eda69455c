/* The executable ktally-agent, which `ktally agent` runs. */
#include <malloc.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "agent/agent.h"
#include "agent/config_keys.h"
#include "agent/credentials.h"
#include "agent/origins/pod_watch.h"
#include "cli/cli.h"
#include "cli/long_options.h"
#include "server/child.h"

static const char usage[] =
	"Usage: ktally agent [-c FILE] [--set KEY=VALUE]...\n"
	"Profile continuously: write each window to a folder, push it to a server, or serve\n"
	"profiles to Parca, Alloy and pprof. SIGHUP reloads; SIGTERM writes the last window.\n"
	"Nothing is sampled until " CONSENT_FILE " exists in the destination,\n"
	"unless require_opt_in=0.\n"
	"\n"
	"Options:\n"
	"  -c, --config FILE    read KEY=VALUE lines from FILE\n"
	"      --set KEY=VALUE  set one key; this overrides the file\n"
	"      --check          print all settings, test the credential files, and exit\n"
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
	"  otlp_url               that of a receiver of OpenTelemetry's profiles\n"
	"  listen                 [ADDRESS:]PORT for profiles, metrics and health\n"
	"  label.NAME             a label for all samples\n"
	"  rule.NAME              keep, drop or rename by label: drop namespace=kube-system\n"
	"  kubernetes             1 asks the API server about this node's pods (0)\n"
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

	/* The agent must survive a closed pipe for its log, and a limit on the size of files. */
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
	/*
	 * To save memory, all threads share one heap, and large blocks go back to the kernel when
	 * freed.
	 */
	mallopt(M_ARENA_MAX, 1);
	mallopt(M_MMAP_THRESHOLD, 256 * 1024);
	/* Or else the heap would shrink and grow several times for each window. */
	mallopt(M_TRIM_THRESHOLD, 1024 * 1024);
	if (agent_new(config, &cli_log, &agent, &err))
		status = cli_fail(&err);
	else
		status = run_until_stopped(agent, signals, source);
	agent_free(agent);
	close(signals);
	return status;
}

/* Returns an exit status, or -1 if the agent should start. */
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

	for (int option; (option = cli_getopt("agent", argc, argv, ":c:h", options)) != -1;) {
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
			return EXIT_USAGE;
		}
	}
	if (optind < argc)
		return cli_usage_error("agent", "unexpected '%s'; use -c FILE or --set KEY=VALUE",
				       argv[optind]);
	return -1;
}

static void print_fault(const struct ktally_error *fault)
{
	cli_fail(fault);
}

static int start(const struct config_source *source, bool check)
{
	struct ktally_error err;
	struct agent_config config;
	bool good;

	if (config_load(source, &cli_log, &config, &err))
		return cli_fail(&err);
	if (!check)
		return run(&config, source);
	config_print(&config, stdout);
	/* On a terminal or in a shared pipe, the faults should come after the listing. */
	fflush(stdout);
	good = credentials_check(&config, &cli_log, print_fault);
	if (pod_watch_check(&config.labels.kubernetes, &err))
		return cli_fail(&err);
	return good ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int run_command(int argc, char **argv)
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

int main(int argc, char **argv)
{
	if (argc && !strcmp(argv[0], CHILD_NAME))
		child_main(argc, argv);
	cli_init();
	if (argc < 2 || strcmp(argv[1], "agent") != 0)
		return run_command(argc, argv);
	/* Started as `ktally agent`: keep the name by which pkill and killall find the process. */
	prctl(PR_SET_NAME, basename(argv[0]));
	return run_command(argc - 1, argv + 1);
}
