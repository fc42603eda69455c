#include "agent/http.h"

#include <inttypes.h>
#include <microhttpd.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "agent/address.h"
#include "agent/encode.h"
#include "agent/labels.h"
#include "base/clock.h"
#include "base/text.h"

/* Those that wait for the profile of one service are not counted in this. */
#define MAX_CONNECTIONS 64U
#define IDLE_SECONDS 30U
#define STACK_BYTES ((size_t)512 * 1024)
#define DEFAULT_SECONDS 30
#define MAX_SECONDS 300
#define STALLED (60 * NS_PER_SEC)
#define UNHEALTHY_BACKLOG 4
#define HOST_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_:[]%"
#define PLAIN_TEXT "text/plain; charset=utf-8"

struct http {
	struct MHD_Daemon *daemon;
	struct pulls *pulls;
	pthread_mutex_t lock;
	struct metrics metrics;
	atomic_uint connections;
};

struct client {
	bool is_exempt; /* from MAX_CONNECTIONS */
};

/* NULL if memory has run out. */
static struct client *client_of(struct MHD_Connection *connection)
{
	return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)
		->socket_context;
}

static enum MHD_Result admit(void *context, UNUSED const struct sockaddr *address,
			     UNUSED socklen_t size)
{
	const struct http *http = context;

	return http->connections < MAX_CONNECTIONS ? MHD_YES : MHD_NO;
}

static void on_connection(void *context, UNUSED struct MHD_Connection *connection, void **state,
			  enum MHD_ConnectionNotificationCode event)
{
	struct client *client = *state;
	struct http *http = context;

	if (event == MHD_CONNECTION_NOTIFY_STARTED) {
		*state = calloc(1, sizeof(*client));
		http->connections++;
	} else {
		http->connections -= !client || !client->is_exempt;
		free(client);
	}
}

/* The connection is closed after its answer, so it never idles outside the limit. */
static void exempt(struct http *http, struct client *client)
{
	if (client && !client->is_exempt) {
		client->is_exempt = true;
		http->connections--;
	}
}

/* Takes ownership of `body`. */
static enum MHD_Result reply(struct MHD_Connection *connection, unsigned int status,
			     const char *type, char *body, size_t size)
{
	struct MHD_Response *response =
		MHD_create_response_from_buffer(size, body, MHD_RESPMEM_MUST_FREE);
	const struct client *client = client_of(connection);
	enum MHD_Result result;

	if (!response) {
		free(body);
		return MHD_NO;
	}
	MHD_add_response_header(response, "Content-Type", type);
	MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
	MHD_add_response_header(response, "Cache-Control", "no-store");
	if (client && client->is_exempt)
		MHD_add_response_header(response, "Connection", "close");
	if (status == MHD_HTTP_METHOD_NOT_ALLOWED)
		MHD_add_response_header(response, "Allow", "GET, HEAD");
	/* This header makes `go tool pprof` show the error's text to its user. */
	if (status != MHD_HTTP_OK)
		MHD_add_response_header(response, "X-Go-Pprof", "1");
	result = MHD_queue_response(connection, status, response);
	MHD_destroy_response(response);
	return result;
}

PRINTF_LIKE(3, 4)
static enum MHD_Result reply_text(struct MHD_Connection *connection, unsigned int status,
				  const char *format, ...)
{
	va_list args;
	char *text;
	int size;

	va_start(args, format);
	size = vasprintf(&text, format, args);
	va_end(args);
	return size < 0 ? MHD_NO : reply(connection, status, PLAIN_TEXT, text, (size_t)size);
}

static struct metrics http_metrics(struct http *http)
{
	struct metrics metrics;

	pthread_mutex_lock(&http->lock);
	metrics = http->metrics;
	pthread_mutex_unlock(&http->lock);
	return metrics;
}

static enum MHD_Result serve_metrics(struct http *http, struct MHD_Connection *connection)
{
	struct metrics metrics = http_metrics(http);
	char *text = NULL;
	size_t size;
	FILE *stream = open_memstream(&text, &size);

	if (!stream)
		return MHD_NO;
	metrics.pulls = pulls_get_counts(http->pulls);
	metrics_write(&metrics, stream);
	if (fclose(stream) == 0)
		return reply(connection, MHD_HTTP_OK, "text/plain; version=0.0.4; charset=utf-8",
			     text, size);
	free(text);
	return MHD_NO;
}

/*
 * An agent that is waiting for consent or for its target counts as healthy. A restart does not cure
 * a backlog, and probes go by the status. So a backlog fails only a strict request.
 */
static enum MHD_Result serve_health(struct http *http, struct MHD_Connection *connection)
{
	const char *strict =
		MHD_lookup_connection_value(connection, MHD_GET_ARGUMENT_KIND, "strict");
	bool is_strict = strict && strcmp(strict, "1") == 0;
	struct metrics metrics = http_metrics(http);

	if (clock_ns(CLOCK_MONOTONIC) > metrics.update_time + STALLED)
		return reply_text(connection, MHD_HTTP_SERVICE_UNAVAILABLE, "stalled\n");
	if (metrics.last_round >= ROUND_CAPTURE_FAILED)
		return reply_text(connection, MHD_HTTP_SERVICE_UNAVAILABLE, "%s\n",
				  round_result_name(metrics.last_round));
	for (enum exporter i = 0; metrics.consent && i < EXPORTER_COUNT; i++) {
		u64 backlog = metrics.exporters[i].backlog.windows;

		if (backlog >= UNHEALTHY_BACKLOG)
			return reply_text(connection,
					  is_strict ? MHD_HTTP_SERVICE_UNAVAILABLE : MHD_HTTP_OK,
					  "backlog: %" PRIu64 " windows wait for %s_url\n", backlog,
					  exporter_name(i));
	}
	return reply_text(connection, MHD_HTTP_OK, "ok\n");
}

static int take_profile(struct http *http, struct MHD_Connection *connection, u64 seconds,
			struct encoded *pprof, struct ktally_error *err)
{
	const union MHD_ConnectionInfo *info =
		MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD);
	const char *service =
		MHD_lookup_connection_value(connection, MHD_GET_ARGUMENT_KIND, SERVICE_KEY);
	struct profile *profile = NULL;
	int ret;

	if (service)
		exempt(http, client_of(connection));
	/* Turn the idle timeout off while the client waits for its profile. */
	MHD_set_connection_option(connection, MHD_CONNECTION_OPTION_TIMEOUT, 0U);
	ret = pulls_wait(http->pulls, seconds * NS_PER_SEC, service, info ? info->connect_fd : -1,
			 &profile, err);
	if (!ret)
		ret = encode_profile(profile, pprof, err);
	profile_free(profile);
	MHD_set_connection_option(connection, MHD_CONNECTION_OPTION_TIMEOUT, IDLE_SECONDS);
	return ret;
}

static enum MHD_Result reply_error(struct MHD_Connection *connection,
				   const struct ktally_error *err)
{
	return reply_text(connection,
			  err->code == -EBUSY	 ? MHD_HTTP_TOO_MANY_REQUESTS
			  : err->code == -EACCES ? MHD_HTTP_FORBIDDEN
						 : MHD_HTTP_SERVICE_UNAVAILABLE,
			  "%s\n", err->message);
}

static enum MHD_Result serve_profile(struct http *http, struct MHD_Connection *connection)
{
	const char *text =
		MHD_lookup_connection_value(connection, MHD_GET_ARGUMENT_KIND, "seconds");
	u64 seconds = DEFAULT_SECONDS;
	struct ktally_error err;
	struct encoded pprof;

	if (text && !text_parse_u64(text, 1, MAX_SECONDS, &seconds))
		return reply_text(connection, MHD_HTTP_BAD_REQUEST,
				  "seconds must be a whole number from 1 to %d\n", MAX_SECONDS);
	if (take_profile(http, connection, seconds, &pprof, &err))
		return reply_error(connection, &err);
	return reply(connection, MHD_HTTP_OK, "application/octet-stream", pprof.data, pprof.size);
}

/* The targets have the address by which the scraper has just reached the agent. */
static enum MHD_Result serve_targets(struct http *http, struct MHD_Connection *connection)
{
	const char *host =
		MHD_lookup_connection_value(connection, MHD_HEADER_KIND, MHD_HTTP_HEADER_HOST);
	struct ktally_error err;
	char *json;

	if (!host || !*host || host[strspn(host, HOST_CHARACTERS)])
		return reply_text(connection, MHD_HTTP_BAD_REQUEST,
				  "the Host header must be HOST:PORT\n");
	if (pulls_list_targets(http->pulls, host, &json, &err))
		return reply_error(connection, &err);
	return reply(connection, MHD_HTTP_OK, "application/json", json, strlen(json));
}

static enum MHD_Result serve(void *context, struct MHD_Connection *connection, const char *route,
			     const char *method, UNUSED const char *version,
			     UNUSED const char *upload, size_t *upload_size, void **request)
{
	if (strcmp(method, "GET") != 0 && strcmp(method, "HEAD") != 0)
		return reply_text(connection, MHD_HTTP_METHOD_NOT_ALLOWED, "use GET\n");
	/* Wait for the end of the request, because an earlier reply would close the connection. */
	if (!*request || *upload_size) {
		*request = context;
		*upload_size = 0;
		return MHD_YES;
	}
	if (strcmp(route, "/debug/pprof/profile") == 0)
		return serve_profile(context, connection);
	if (strcmp(route, "/targets") == 0)
		return serve_targets(context, connection);
	if (strcmp(route, "/metrics") == 0)
		return serve_metrics(context, connection);
	if (strcmp(route, "/healthz") == 0)
		return serve_health(context, connection);
	return reply_text(connection, MHD_HTTP_NOT_FOUND,
			  "ktally serves /debug/pprof/profile?seconds=N&service=NAME, /targets, "
			  "/metrics and /healthz\n");
}

int http_start(const char *listen, struct pulls *pulls, const struct metrics *metrics,
	       const struct ktally_log *log, struct http **out, struct ktally_error *err)
{
	char text[ADDRESS_TEXT];
	union address address;
	struct http *http;
	int fd = address_parse(listen, &address, err);

	if (!fd)
		fd = address_listen(&address, err);
	if (fd < 0)
		return fd;
	http = calloc(1, sizeof(*http));
	if (http) {
		http->pulls = pulls;
		http->metrics = *metrics;
		pthread_mutex_init(&http->lock, NULL);
		http->daemon = MHD_start_daemon(
			MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION | MHD_USE_ITC,
			0, admit, http, serve, http, MHD_OPTION_NOTIFY_CONNECTION, on_connection,
			http, MHD_OPTION_LISTEN_SOCKET, fd, MHD_OPTION_CONNECTION_LIMIT,
			MAX_CONNECTIONS + SERVICES_MAX, MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS,
			MHD_OPTION_THREAD_STACK_SIZE, STACK_BYTES, MHD_OPTION_END);
	}
	if (!http || !http->daemon) {
		close(fd);
		free(http);
		return error_set(err, -ENOMEM, "cannot start the HTTP server on %s", listen);
	}
	log_info(log, "listening on http://%s", address_format(&address, text));
	*out = http;
	return 0;
}

void http_stop(struct http *http)
{
	if (!http)
		return;
	/* This shuts down the clients' sockets, which wakes the threads that wait for pulls. */
	MHD_stop_daemon(http->daemon);
	pthread_mutex_destroy(&http->lock);
	free(http);
}

void http_publish(struct http *http, const struct metrics *metrics)
{
	if (!http)
		return;
	pthread_mutex_lock(&http->lock);
	http->metrics = *metrics;
	pthread_mutex_unlock(&http->lock);
}
