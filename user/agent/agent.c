#include "agent/agent.h"

#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "agent/http.h"
#include "agent/rounds.h"

/* How often consent and the target are looked at. */
#define TICK NS_PER_SEC

struct agent {
	struct agent_config config;
	const struct ktally_log *log;
	struct metrics metrics;
	struct rounds rounds;
	struct pusher *pusher; /* made when first needed */
	u64 announced;	       /* the rounds that it has been told of */
	struct http *http;
};

/* Opens or closes all the ways by which samples leave. */
static void agent_set_gates(struct agent *agent)
{
	struct ktally_error why = { 0 };

	if (!agent->config.serve_profiles)
		error_format(&why, -EACCES, "this agent has serve_profiles=0");
	else if (!agent->metrics.consent)
		error_format(&why, -EACCES,
			     "profiling is not allowed: " CONSENT_FILE " is missing");
	pulls_close(agent->rounds.pulls, why.code ? &why : NULL);
	if (agent->pusher)
		pusher_allow(agent->pusher, agent->metrics.consent);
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
	metrics->spool = spool_get_stats(agent->rounds.spool);
	if (agent->pusher)
		metrics->push = pusher_get_stats(agent->pusher);
	http_publish(agent->http, metrics);
}

/* Gives the time of the next step. */
static u64 agent_step(struct agent *agent)
{
	u64 next;

	agent_check_consent(agent, false);
	next = rounds_step(&agent->rounds);
	if (agent->pusher && agent->announced != agent->rounds.count)
		pusher_wake(agent->pusher);
	agent->announced = agent->rounds.count;
	agent_publish(agent);
	return MIN_OF(next, clock_ns(CLOCK_MONOTONIC) + TICK);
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
		if (clock_ns(CLOCK_MONOTONIC) >= next)
			next = agent_step(agent);
	}
	return 0;
}

bool agent_never_sampled(const struct agent *agent)
{
	return agent->rounds.count &&
	       agent->metrics.rounds[ROUND_CAPTURE_FAILED] == agent->rounds.count;
}

/* Starts what `config` needs and the agent lacks. A new server is left for the caller to adopt. */
static int agent_acquire(struct agent *agent, const struct agent_config *config, struct http **http,
			 struct ktally_error *err)
{
	int ret = 0;

	if (*config->push.url && !agent->pusher)
		ret = pusher_new(agent->rounds.spool, agent->log, &agent->pusher, err);
	agent->metrics.update_time = clock_ns(CLOCK_MONOTONIC);
	if (!ret && *config->listen && !config_same(config, &agent->config, listen))
		ret = http_start(config->listen, agent->rounds.pulls, &agent->metrics, agent->log,
				 http, err);
	if (ret == -EADDRINUSE && agent->http)
		error_prefix(err, "choose a free port, or restart the agent to keep its own");
	return ret;
}

static int agent_init(struct agent *agent, const struct agent_config *config,
		      struct ktally_error *err)
{
	struct rounds *rounds = &agent->rounds;
	int ret;

	agent->metrics.start_time = clock_ns(CLOCK_REALTIME);
	agent->metrics.whole_share = NAN;
	*rounds = (struct rounds){ .config = &agent->config,
				   .log = agent->log,
				   .metrics = &agent->metrics,
				   .pulls = pulls_new() };
	if (!rounds->pulls)
		return error_errno(err, "cannot start the agent");
	ret = spool_open(config->destination, &rounds->spool, err);
	if (!ret)
		ret = agent_acquire(agent, config, &agent->http, err);
	if (ret)
		return ret;
	agent->config = *config;
	if (agent->pusher)
		pusher_configure(agent->pusher, &config->push);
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
	ret = agent_init(agent, config, err);
	if (ret) {
		agent_free(agent);
		return ret;
	}
	*out = agent;
	return 0;
}

/* A window is never written unless consent still stands. */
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
	pusher_free(agent->pusher);
	http_stop(agent->http);
	aim_free(&agent->rounds.aim);
	pulls_free(agent->rounds.pulls);
	spool_free(agent->rounds.spool);
	free(agent);
}

/* Only what has changed is disturbed: a new server or label costs no sample. */
static int agent_reconfigure(struct agent *agent, const struct agent_config *config,
			     struct ktally_error *err)
{
	const struct agent_config *old = &agent->config;
	bool resample = !config_same(config, old, sampling);
	bool restart = resample || !config_same(config, old, schedule) ||
		       !config_same(config, old, labels) ||
		       !config_same(config, old, destination) ||
		       !config_same(config, old, config_directory);
	struct http *http = NULL;
	int ret = agent_acquire(agent, config, &http, err);

	if (ret)
		return ret;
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
	if (restart) {
		rounds_tidy(&agent->rounds);
		rounds_start(&agent->rounds);
	}
	if (agent->pusher)
		pusher_configure(agent->pusher, &agent->config.push);
	agent_check_consent(agent, false);
	agent_set_gates(agent);
	return ret;
}

void agent_reload(struct agent *agent, const struct config_source *source)
{
	struct ktally_error err;
	struct agent_config config;
	struct config_source again = *source;

	again.reloading = true;
	if (config_load(&again, agent->log, &config, &err) ||
	    agent_reconfigure(agent, &config, &err)) {
		agent->metrics.failed_reloads++;
		log_warn(agent->log, "reload failed, so the old configuration stays: %s",
			 err.message);
		return;
	}
	agent->metrics.reloads++;
	log_info(agent->log, "configuration reloaded");
}
