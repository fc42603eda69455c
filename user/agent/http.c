#include "agent/http.h"

#include <microhttpd.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "agent/address.h"
#include "agent/encode.h"
#include "base/clock.h"
#include "base/text.h"

#define MAX_CONNECTIONS 64U
#define IDLE_SECONDS 30U
#define STACK_BYTES ((size_t)512 * 1024)
#define DEFAULT_SECONDS 30
#define MAX_SECONDS 300
#define STALLED (60 * NS_PER_SEC)
#define PLAIN_TEXT "text/plain; charset=utf-8"

struct http {
	struct MHD_Daemon *daemon;
	struct pulls *pulls;
	pthread_mutex_t lock;
	struct metrics metrics;
};

/* Takes the body. */
static enum MHD_Result reply(struct MHD_Connection *connection, unsigned int status,
			     const char *type, char *body, size_t size)
{
	struct MHD_Response *response =
		MHD_create_response_from_buffer(size, body, MHD_RESPMEM_MUST_FREE);
	enum MHD_Result result;

	if (!response) {
		free(body);
		return MHD_NO;
	}
	MHD_add_response_header(response, "Content-Type", type);
	MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
	MHD_add_response_header(response, "Cache-Control", "no-store");
	if (status == MHD_HTTP_METHOD_NOT_ALLOWED)
		MHD_add_response_header(response, "Allow", "GET, HEAD");
	/* With this, pprof shows the reason to its user. */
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
	pulls_get_counts(http->pulls, &metrics.pulls_served, &metrics.pulls_refused);
	metrics_write(&metrics, stream);
	if (fclose(stream) == 0)
		return reply(connection, MHD_HTTP_OK, "text/plain; version=0.0.4; charset=utf-8",
			     text, size);
	free(text);
	return MHD_NO;
}

/* Waiting for consent or for the target is what the agent is meant to do. */
static enum MHD_Result serve_health(struct http *http, struct MHD_Connection *connection)
{
	struct metrics metrics = http_metrics(http);

	if (clock_ns(CLOCK_MONOTONIC) > metrics.update_time + STALLED)
		return reply_text(connection, MHD_HTTP_SERVICE_UNAVAILABLE, "stalled\n");
	if (metrics.last_round >= ROUND_CAPTURE_FAILED)
		return reply_text(connection, MHD_HTTP_SERVICE_UNAVAILABLE, "%s\n",
				  round_result_name(metrics.last_round));
	return reply_text(connection, MHD_HTTP_OK, "ok\n");
}

static int take_profile(struct http *http, struct MHD_Connection *connection, u64 seconds,
			struct encoded *pprof, struct ktally_error *err)
{
	const union MHD_ConnectionInfo *info =
		MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD);
	struct profile *profile = NULL;
	int ret;

	/* This wait is not idleness. */
	MHD_set_connection_option(connection, MHD_CONNECTION_OPTION_TIMEOUT, 0U);
	ret = pulls_wait(http->pulls, seconds * NS_PER_SEC, info ? info->connect_fd : -1, &profile,
			 err);
	if (!ret)
		ret = encode_profile(profile, pprof, err);
	profile_free(profile);
	MHD_set_connection_option(connection, MHD_CONNECTION_OPTION_TIMEOUT, IDLE_SECONDS);
	return ret;
}

static enum MHD_Result serve_profile(struct http *http, struct MHD_Connection *connection)
{
	const char *text =
		MHD_lookup_connection_value(connection, MHD_GET_ARGUMENT_KIND, "seconds");
	u64 seconds = DEFAULT_SECONDS;
	struct ktally_error err;
	struct encoded pprof;
	int ret;

	if (text && !text_parse_u64(text, 1, MAX_SECONDS, &seconds))
		return reply_text(connection, MHD_HTTP_BAD_REQUEST,
				  "seconds must be a whole number from 1 to %d\n", MAX_SECONDS);
	ret = take_profile(http, connection, seconds, &pprof, &err);
	if (!ret)
		return reply(connection, MHD_HTTP_OK, "application/octet-stream", pprof.data,
			     pprof.size);
	return reply_text(connection,
			  ret == -EBUSY	   ? MHD_HTTP_TOO_MANY_REQUESTS
			  : ret == -EACCES ? MHD_HTTP_FORBIDDEN
					   : MHD_HTTP_SERVICE_UNAVAILABLE,
			  "%s\n", err.message);
}

static enum MHD_Result serve(void *context, struct MHD_Connection *connection, const char *route,
			     const char *method, UNUSED const char *version,
			     UNUSED const char *upload, size_t *upload_size, void **request)
{
	if (strcmp(method, "GET") != 0 && strcmp(method, "HEAD") != 0)
		return reply_text(connection, MHD_HTTP_METHOD_NOT_ALLOWED, "use GET\n");
	/* A reply before the request's end would close the connection. */
	if (!*request || *upload_size) {
		*request = context;
		*upload_size = 0;
		return MHD_YES;
	}
	if (strcmp(route, "/debug/pprof/profile") == 0)
		return serve_profile(context, connection);
	if (strcmp(route, "/metrics") == 0)
		return serve_metrics(context, connection);
	if (strcmp(route, "/healthz") == 0)
		return serve_health(context, connection);
	return reply_text(connection, MHD_HTTP_NOT_FOUND,
			  "ktally serves /debug/pprof/profile?seconds=N, /metrics and /healthz\n");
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
			0, NULL, NULL, serve, http, MHD_OPTION_LISTEN_SOCKET, fd,
			MHD_OPTION_CONNECTION_LIMIT, MAX_CONNECTIONS, MHD_OPTION_CONNECTION_TIMEOUT,
			IDLE_SECONDS, MHD_OPTION_THREAD_STACK_SIZE, STACK_BYTES, MHD_OPTION_END);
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
	/* It shuts the clients' sockets down, which ends their waits. */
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
