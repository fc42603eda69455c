/* The agent's HTTP server: profiles on request, metrics and health. Each client has a thread. */
#pragma once

#include "agent/metrics.h"
#include "agent/pulls.h"

struct http;

/* `pulls` must outlive the server. */
int http_start(const char *listen, struct pulls *pulls, const struct metrics *metrics,
	       const struct ktally_log *log, struct http **http, struct ktally_error *err);
/* Cuts off any clients. Accepts NULL. */
void http_stop(struct http *http);

/* Gives the server a copy of the metrics to serve from now on. `http` may be NULL. */
void http_publish(struct http *http, const struct metrics *metrics);
