#include "agent/agent.h"

#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "agent/http.h"
#include "agent/privileges.h"
#include "agent/rounds.h"
#include "base/proc.h"
#include "capture/cgroups.h"

/* How often to check that the consent file and the target still exist. */
#define TICK NS_PER_SEC
/* With nothing to look out for, steps follow the drains, which come sooner than this. */
#define SLOW_TICK (6 * NS_PER_SEC)

struct agent {
	struct agent_config config;
	const struct ktally_log *log;
	struct metrics metrics;
	struct rounds rounds;
	struct pod_watch *watch; /* NULL unless kubernetes=1 */
	struct exporters exporters;
	u64 announced; /* how many rounds had ended when the exporters were last woken */
	struct http *http;
	u64 step_time; /* when the last step ended */
	u64 dropped;   /* capabilities */
};

/* Allows or forbids pulls and pushes, the two ways in which samples leave the machine. */
static void agent_set_gates(struct agent *agent)
{
	struct ktally_error why = { 0 };

	if (!agent->config.serve_profiles)
		error_format(&why, -EACCES, "this agent has serve_profiles=0");
	else if (!agent->metrics.consent)
		error_format(&why, -EACCES,
			     "profiling is not allowed: " CONSENT_FILE " is missing");
	pulls_close(agent->rounds.pulls, why.code ? &why : NULL);
	exporters_allow(&agent->exporters, agent->metrics.consent);
}

static void agent_check_consent(struct agent *agent, bool first)
{
	char path[PATH_MAX];
	bool consent;

	snprintf(path, sizeof(path), "%s/" CONSENT_FILE, agent->config.config_directory);
	consent = !agent->config.require_opt_in || faccessat(AT_FDCWD, path, F_OK, AT_EACCESS) == 0;
	if (consent == agent->metrics.consent && !first)
		return;
	if (!consent)
		log_warn(agent->log,
			 "nothing is sampled or served without consent: create %s, or set "
			 "require_opt_in=0",
			 path);
	else if (!first)
		log_info(agent->log, "profiling is allowed now");
	agent->metrics.consent = consent;
	agent_set_gates(agent);
}

static void agent_publish(struct agent *agent)
{
	struct metrics *metrics = &agent->metrics;

	if (!agent->http)
		return;
	metrics->update_time = clock_ns(CLOCK_MONOTONIC);
	metrics->memory_budget = agent->config.sampling.memory_budget;
	metrics->watch = pod_watch_stats(agent->watch);
	metrics->spool = spool_get_stats(agent->rounds.spool);
	exporters_measure(&agent->exporters, metrics->exporters);
	http_publish(agent->http, metrics);
}

static void agent_follow_pods(struct agent *agent)
{
	workloads_follow(agent->rounds.aim.workloads,
			 agent->watch ? pod_watch_pods(agent->watch) : NULL,
			 pod_watch_state(agent->watch));
}

/* Consent, pods and rules decide what may be sampled, so a change must not wait for a drain. */
static u64 agent_tick(const struct agent *agent)
{
	bool is_watchful = agent->config.require_opt_in || agent->watch ||
			   workloads_judge(agent->rounds.aim.workloads);

	return is_watchful || !agent->rounds.session ? TICK : SLOW_TICK;
}

/* Returns the time of the next step. */
static u64 agent_step(struct agent *agent)
{
	u64 next;

	agent_check_consent(agent, false);
	agent_follow_pods(agent);
	next = rounds_step(&agent->rounds);
	if (agent->announced != agent->rounds.count)
		exporters_wake(&agent->exporters);
	agent->announced = agent->rounds.count;
	agent_publish(agent);
	agent->step_time = clock_ns(CLOCK_MONOTONIC);
	return MIN_OF(next, agent->step_time + agent_tick(agent));
}

int agent_run(struct agent *agent, int interrupt)
{
	u64 next = agent_step(agent);

	while (!agent->rounds.finished) {
		enum {
			INTERRUPT,
			CAPTURE,
			PULLS
		};
		struct pollfd watched[] = {
			[INTERRUPT] = { interrupt, POLLIN, 0 },
			[CAPTURE] = { rounds_fd(&agent->rounds), POLLIN, 0 },
			[PULLS] = { pulls_fd(agent->rounds.pulls), POLLIN, 0 },
		};
		u64 now = clock_ns(CLOCK_MONOTONIC), wait = next > now ? next - now : 0;
		eventfd_t changes;

		poll(watched, ARRAY_SIZE(watched), (int)((wait + NS_PER_MS - 1) / NS_PER_MS));
		if (watched[INTERRUPT].revents)
			return 1;
		if (watched[CAPTURE].revents && rounds_service(&agent->rounds))
			next = 0;
		if (watched[PULLS].revents && !eventfd_read(watched[PULLS].fd, &changes))
			next = 0;
		if (clock_ns(CLOCK_MONOTONIC) >= MIN_OF(next, agent->step_time + TICK))
			next = agent_step(agent);
	}
	return 0;
}

bool agent_never_sampled(const struct agent *agent)
{
	return agent->rounds.count &&
	       agent->metrics.rounds[ROUND_CAPTURE_FAILED] == agent->rounds.count;
}

/*
 * Starts the exporters and the HTTP server if `config` needs them. A new server is returned in
 * `http`, so that the caller can keep the old one if something else fails.
 */
static int agent_acquire(struct agent *agent, const struct agent_config *config, struct http **http,
			 struct ktally_error *err)
{
	int ret = exporters_acquire(&agent->exporters, config, err);

	agent->metrics.update_time = clock_ns(CLOCK_MONOTONIC);
	if (!ret && *config->listen && !config_same(config, &agent->config, listen))
		ret = http_start(config->listen, agent->rounds.pulls, &agent->metrics, agent->log,
				 http, err);
	if (ret == -EADDRINUSE && agent->http)
		error_prefix(err, "choose a free port, or restart the agent to keep its own");
	return ret;
}

/* What new settings need for their labels. It is made first, since that can fail. */
struct labelling {
	struct workloads *workloads; /* NULL if the old ones stay */
	struct pod_watch *watch;
};

static int agent_prepare_labels(const struct agent *agent, const struct agent_config *config,
				struct labelling *next, struct ktally_error *err)
{
	const struct kubernetes_config *kubernetes = &config->labels.kubernetes;
	int ret = workloads_new(&config->labels, &next->workloads, err);

	if (!ret && kubernetes->enabled && !config_same(config, &agent->config, labels.kubernetes))
		ret = pod_watch_start(kubernetes, agent->log, &next->watch, err);
	return ret;
}

/* Takes what `next` has. */
static void agent_adopt_labels(struct agent *agent, struct labelling *next)
{
	struct aim *aim = &agent->rounds.aim;

	if (aim->workloads)
		workloads_replace(aim->workloads, next->workloads);
	else
		aim->workloads = next->workloads;
	if (next->watch || !agent->config.labels.kubernetes.enabled) {
		pod_watch_stop(agent->watch);
		agent->watch = next->watch;
	}
	*next = (struct labelling){ 0 };
	agent_follow_pods(agent);
}

static void labelling_free(struct labelling *labelling)
{
	workloads_free(labelling->workloads);
	pod_watch_stop(labelling->watch);
}

static void agent_choose_cgroups(struct agent *agent)
{
	struct ktally_error why;
	char own[16384] = "";

	proc_read(PROC_SELF, "cgroup", own, sizeof(own));
	if (cgroups_choose_v1(own, &agent->rounds.aim.v1_controller, &why))
		log_warn(agent->log, "samples get no unit, container or pod: %s", why.message);
}

static int agent_init(struct agent *agent, const struct agent_config *config,
		      struct ktally_error *err)
{
	struct rounds *rounds = &agent->rounds;
	struct labelling labelling = { 0 };
	int ret;

	agent->metrics.start_time = clock_ns(CLOCK_REALTIME);
	agent->metrics.whole_share = NAN;
	*rounds = (struct rounds){ .config = &agent->config,
				   .log = agent->log,
				   .metrics = &agent->metrics,
				   .warden = warden_new(agent->log),
				   .pulls = pulls_new() };
	agent->metrics.warden = rounds->warden;
	if (!rounds->pulls || !rounds->warden)
		return error_errno(err, "cannot start the agent");
	ret = spool_open(config->destination, &rounds->spool, err);
	agent->exporters = (struct exporters){ .spool = rounds->spool, .log = agent->log };
	if (!ret)
		ret = agent_acquire(agent, config, &agent->http, err);
	if (!ret)
		ret = agent_prepare_labels(agent, config, &labelling, err);
	if (ret) {
		labelling_free(&labelling);
		return ret;
	}
	agent->config = *config;
	agent_adopt_labels(agent, &labelling);
	agent_choose_cgroups(agent);
	exporters_configure(&agent->exporters, config);
	rounds_tidy(rounds);
	agent_check_consent(agent, true);
	rounds_start(rounds);
	return 0;
}

int agent_new(const struct agent_config *config, const struct ktally_log *log, struct agent **out,
	      struct ktally_error *err)
{
	struct agent *agent = calloc(1, sizeof(*agent));
	int ret;

	if (!agent)
		return error_no_memory(err);
	agent->log = log;
	ret = privileges_drop(config, &agent->dropped, err) ?: agent_init(agent, config, err);
	if (ret) {
		agent_free(agent);
		return ret;
	}
	*out = agent;
	return 0;
}

/* Ends the open window early. Consent is checked first, since nothing may be written without it. */
static void agent_interrupt(struct agent *agent, bool stop)
{
	if (!agent->rounds.session)
		return;
	agent_check_consent(agent, false);
	if (!agent->metrics.consent)
		rounds_step(&agent->rounds);
	rounds_interrupt(&agent->rounds, stop);
}

void agent_free(struct agent *agent)
{
	if (!agent)
		return;
	agent_interrupt(agent, true);
	exporters_free(&agent->exporters);
	http_stop(agent->http);
	warden_free(agent->rounds.warden);
	pod_watch_stop(agent->watch);
	workloads_free(agent->rounds.aim.workloads);
	aim_free(&agent->rounds.aim);
	pulls_free(agent->rounds.pulls);
	spool_free(agent->rounds.spool);
	free(agent);
}

/* Restarts only what the change affects, so that a new server or label loses no samples. */
static int agent_reconfigure(struct agent *agent, const struct agent_config *config,
			     struct ktally_error *err)
{
	const struct agent_config *old = &agent->config;
	bool resample = !config_same(config, old, sampling);
	bool restart = resample || !config_same(config, old, schedule) ||
		       !config_same(config, old, labels) ||
		       !config_same(config, old, destination) ||
		       !config_same(config, old, config_directory);
	struct labelling labelling = { 0 };
	struct http *http = NULL;
	int ret = config_same(config, old, labels)
			  ? 0
			  : agent_prepare_labels(agent, config, &labelling, err);

	if (!ret)
		ret = agent_acquire(agent, config, &http, err);
	if (ret)
		goto out;
	/* With a judge, any label may decide what is sampled. */
	if (labelling.workloads)
		resample |= workloads_judge(labelling.workloads) ||
			    workloads_judge(agent->rounds.aim.workloads);
	if (restart)
		agent_interrupt(agent, resample);
	if (!config_same(config, old, destination))
		ret = spool_move(agent->rounds.spool, config->destination, err);
	if (!ret && !config_same(config, old, listen)) {
		http_stop(agent->http);
		agent->http = http;
	} else {
		http_stop(http);
	}
	if (!ret)
		agent->config = *config;
	if (!ret && labelling.workloads)
		agent_adopt_labels(agent, &labelling);
	if (restart) {
		rounds_tidy(&agent->rounds);
		rounds_start(&agent->rounds);
	}
	exporters_configure(&agent->exporters, &agent->config);
	agent_check_consent(agent, false);
	agent_set_gates(agent);
out:
	labelling_free(&labelling);
	return ret;
}

void agent_reload(struct agent *agent, const struct config_source *source)
{
	struct ktally_error err;
	struct agent_config config;
	struct config_source again = *source;

	again.reloading = true;
	if (config_load(&again, agent->log, &config, &err) ||
	    privileges_check(&config, agent->dropped, &err) ||
	    agent_reconfigure(agent, &config, &err)) {
		agent->metrics.failed_reloads++;
		log_warn(agent->log, "reload failed, so the old configuration stays: %s",
			 err.message);
		return;
	}
	agent->metrics.reloads++;
	log_info(agent->log, "configuration reloaded");
}
