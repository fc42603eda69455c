/* A thread that lists this node's pods at the API server, and then follows their changes. */
#pragma once

#include "agent/origins/pods.h"
#include "agent/settings.h"

struct pod_watch;

enum watch_state {
	WATCH_OFF,	/* none is configured */
	WATCH_STARTING, /* the first list is under way, for a few seconds at most */
	WATCH_UP,
	WATCH_DOWN,
};

struct watch_stats {
	enum watch_state state;
	u64 pods;
	u64 lists, failures;
};

/* Waits a moment for the first list. That the server cannot be reached is no failure. */
int pod_watch_start(const struct kubernetes_config *config, const struct ktally_log *log,
		    struct pod_watch **watch, struct ktally_error *err);
/* Accepts NULL. */
void pod_watch_stop(struct pod_watch *watch);

struct pods *pod_watch_pods(const struct pod_watch *watch);
/* These two accept NULL. */
enum watch_state pod_watch_state(const struct pod_watch *watch);
struct watch_stats pod_watch_stats(const struct pod_watch *watch);

/* Reads the service account's files as a request would, but contacts no server. */
int pod_watch_check(const struct kubernetes_config *config, struct ktally_error *err);
