#include "agent/upload.h"

#include <curl/curl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <version.h>

#include "agent/credentials.h"
#include "base/clock.h"

#define MAX_ROUTE 128
/* Enough for an error that names each series of a request. */
#define MAX_REPLY ((size_t)256 << 10)
#define MAX_RETRY_AFTER 600

struct upload {
	CURL *curl; /* NULL while the slot is free */
	struct curl_slist *headers;
	struct encoded body;
	VEC(char) reply;
	char error[CURL_ERROR_SIZE];
};

struct uploader {
	const struct backend *backend;
	CURLM *multi;
	struct upload uploads[UPLOAD_SLOTS];
};

struct uploader *uploader_new(const struct backend *backend)
{
	struct uploader *uploader = calloc(1, sizeof(*uploader));

	if (!uploader || curl_global_init(CURL_GLOBAL_DEFAULT)) {
		free(uploader);
		return NULL;
	}
	uploader->backend = backend;
	uploader->multi = curl_multi_init();
	if (!uploader->multi) {
		uploader_free(uploader);
		return NULL;
	}
	curl_multi_setopt(uploader->multi, CURLMOPT_MAXCONNECTS, (long)UPLOAD_SLOTS);
	return uploader;
}

void uploader_release(struct uploader *uploader, size_t slot)
{
	struct upload *upload = &uploader->uploads[slot];

	if (upload->curl)
		curl_multi_remove_handle(uploader->multi, upload->curl);
	curl_easy_cleanup(upload->curl);
	curl_slist_free_all(upload->headers);
	free(upload->body.data);
	vec_free(&upload->reply);
	*upload = (struct upload){ 0 };
}

void uploader_free(struct uploader *uploader)
{
	if (!uploader)
		return;
	for (size_t slot = 0; slot < UPLOAD_SLOTS; slot++)
		uploader_release(uploader, slot);
	curl_multi_cleanup(uploader->multi);
	curl_global_cleanup();
	free(uploader);
}

static size_t on_reply(const char *data, size_t size, size_t count, void *context)
{
	struct upload *upload = context;
	size_t kept = MIN_OF(size * count, MAX_REPLY - upload->reply.count);

	if (!vec_reserve(&upload->reply, kept + 1)) {
		*(char *)mempcpy(upload->reply.items + upload->reply.count, data, kept) = '\0';
		upload->reply.count += kept;
	}
	return size * count;
}

static int set_credentials(CURL *curl, const struct push_config *config, struct ktally_error *err)
{
	bool basic = *config->basic_auth_file;
	struct secret secret;
	int ret = secret_read(config, &secret, err);

	if (!ret && secret.text) {
		curl_easy_setopt(curl, CURLOPT_HTTPAUTH, basic ? CURLAUTH_BASIC : CURLAUTH_BEARER);
		curl_easy_setopt(curl, basic ? CURLOPT_USERPWD : CURLOPT_XOAUTH2_BEARER,
				 secret.text);
	}
	explicit_bzero(&secret, sizeof(secret));
	return ret;
}

static void set_server(CURL *curl, const struct push_config *config, const char *route)
{
	size_t length = strlen(config->url), route_length = strlen(route);
	char url[CONFIG_TEXT + MAX_ROUTE];

	/* The configured address may end in slashes, or already have the route. */
	while (config->url[length - 1] == '/')
		length--;
	if (length > route_length &&
	    memcmp(config->url + length - route_length, route, route_length) == 0)
		length -= route_length;
	snprintf(url, sizeof(url), "%.*s%s", (int)length, config->url, route);
	curl_easy_setopt(curl, CURLOPT_URL, url);
	curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)(config->timeout / NS_PER_MS));
	if (*config->ca_file) {
		curl_easy_setopt(curl, CURLOPT_CAINFO, config->ca_file);
		curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
	}
	if (*config->cert_file)
		curl_easy_setopt(curl, CURLOPT_SSLCERT, config->cert_file);
	if (*config->key_file)
		curl_easy_setopt(curl, CURLOPT_SSLKEY, config->key_file);
}

/* Frees the list and returns NULL if memory runs out. */
static struct curl_slist *add_header(struct curl_slist *headers, const char *line)
{
	struct curl_slist *longer = curl_slist_append(headers, line);

	if (!longer)
		curl_slist_free_all(headers);
	return longer;
}

static struct curl_slist *make_headers(const struct backend *backend,
				       const struct push_config *config)
{
	/* An empty Expect header keeps curl from waiting for "100 Continue" before each body. */
	struct curl_slist *headers = add_header(NULL, "Expect:");
	char tenant[CONFIG_TEXT + 16];

	for (const char *const *line = backend->headers; headers && *line; line++)
		headers = add_header(headers, *line);
	if (!headers || !*config->tenant)
		return headers;
	snprintf(tenant, sizeof(tenant), "X-Scope-OrgID: %s", config->tenant);
	return add_header(headers, tenant);
}

static void set_request(struct upload *upload)
{
	CURL *curl = upload->curl;

	curl_easy_setopt(curl, CURLOPT_HTTPHEADER, upload->headers);
	curl_easy_setopt(curl, CURLOPT_USERAGENT, "ktally/" KTALLY_VERSION);
	curl_easy_setopt(curl, CURLOPT_POSTFIELDS, upload->body.data);
	curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)upload->body.size);
	curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
	curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, upload->error);
	curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_reply);
	curl_easy_setopt(curl, CURLOPT_WRITEDATA, upload);
}

int uploader_start(struct uploader *uploader, size_t slot, const struct push_config *config,
		   struct encoded body, struct ktally_error *err)
{
	struct upload *upload = &uploader->uploads[slot];
	int ret;

	upload->body = body;
	upload->curl = curl_easy_init();
	upload->headers = make_headers(uploader->backend, config);
	ret = upload->curl && upload->headers ? set_credentials(upload->curl, config, err)
					      : error_no_memory(err);
	if (!ret) {
		set_server(upload->curl, config, uploader->backend->route);
		set_request(upload);
		if (curl_multi_add_handle(uploader->multi, upload->curl))
			ret = error_no_memory(err);
	}
	if (ret)
		uploader_release(uploader, slot);
	return ret;
}

void uploader_run(struct uploader *uploader, u64 until)
{
	u64 now = clock_ns(CLOCK_MONOTONIC);
	u64 wait = until > now ? (until - now - 1) / NS_PER_MS + 1 : 0;
	int running;

	curl_multi_poll(uploader->multi, NULL, 0, (int)MIN_OF(wait, INT_MAX), NULL);
	curl_multi_perform(uploader->multi, &running);
}

void uploader_wake(struct uploader *uploader)
{
	curl_multi_wakeup(uploader->multi);
}

static void read_answer(const struct upload *upload, struct push_answer *answer)
{
	curl_off_t seconds = 0;

	curl_easy_getinfo(upload->curl, CURLINFO_RESPONSE_CODE, &answer->status);
	curl_easy_getinfo(upload->curl, CURLINFO_RETRY_AFTER, &seconds);
	answer->retry_after = seconds > 0 ? (u64)MIN_OF(seconds, MAX_RETRY_AFTER) * NS_PER_SEC : 0;
	answer->body = upload->reply.items ?: "";
	answer->size = upload->reply.count;
}

bool uploader_next(struct uploader *uploader, struct upload_outcome *outcome)
{
	const struct upload *upload = uploader->uploads;
	int more;
	const CURLMsg *message = curl_multi_info_read(uploader->multi, &more);
	CURLcode code;

	if (!message)
		return false;
	while (upload->curl != message->easy_handle)
		upload++;
	code = message->data.result;
	*outcome = (struct upload_outcome){ .slot = (size_t)(upload - uploader->uploads) };
	if (code) {
		outcome->failure =
			code == CURLE_OPERATION_TIMEDOUT ? UPLOAD_TIMEOUT : UPLOAD_UNREACHABLE;
		outcome->why = *upload->error ? upload->error : curl_easy_strerror(code);
		outcome->cause = -(long)code;
	} else {
		read_answer(upload, &outcome->answer);
		outcome->cause = outcome->answer.status;
	}
	return true;
}
