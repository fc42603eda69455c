#include "agent/upload.h"

#include <curl/curl.h>
#include <stdlib.h>
#include <string.h>
#include <version.h>

#include "agent/files.h"
#include "base/text.h"

#define ROUTE "/push.v1.PusherService/Push"
#define MAX_SECRET 16384

struct uploader {
	CURL *curl;
	bool (*cancelled)(void *context);
	void *context;
	long cause;
	char error[CURL_ERROR_SIZE];
	char reply[300]; /* its start, for the log */
};

struct uploader *uploader_new(bool (*cancelled)(void *context), void *context)
{
	struct uploader *uploader = calloc(1, sizeof(*uploader));

	if (!uploader || curl_global_init(CURL_GLOBAL_DEFAULT)) {
		free(uploader);
		return NULL;
	}
	uploader->cancelled = cancelled;
	uploader->context = context;
	uploader->curl = curl_easy_init();
	if (uploader->curl)
		return uploader;
	uploader_free(uploader);
	return NULL;
}

void uploader_free(struct uploader *uploader)
{
	if (!uploader)
		return;
	curl_easy_cleanup(uploader->curl);
	curl_global_cleanup();
	free(uploader);
}

static size_t on_reply(const char *data, size_t size, size_t count, void *context)
{
	struct uploader *uploader = context;
	size_t used = strlen(uploader->reply);

	snprintf(uploader->reply + used, sizeof(uploader->reply) - used, "%.*s",
		 (int)(size * count), data);
	return size * count;
}

static int on_progress(void *context, UNUSED curl_off_t to_get, UNUSED curl_off_t got,
		       UNUSED curl_off_t to_send, UNUSED curl_off_t sent)
{
	struct uploader *uploader = context;

	return uploader->cancelled(uploader->context);
}

/* Messages never quote the content. */
static int read_secret(const char *path, char buffer[static MAX_SECRET], const char **secret,
		       struct ktally_error *err)
{
	FILE *file = files_open(path);
	size_t size;

	if (!file)
		return error_errno(err, "cannot read the credentials in %s", path);
	size = fread(buffer, 1, MAX_SECRET - 1, file);
	fclose(file);
	buffer[size] = '\0';
	if (strlen(buffer) == size && size < MAX_SECRET - 1) {
		*secret = files_trim(buffer);
		if (**secret && !strpbrk(*secret, "\r\n"))
			return 0;
	}
	return error_set(err, -EINVAL, "%s must hold one line of UTF-8, of less than %d bytes",
			 path, MAX_SECRET - 1);
}

static int set_credentials(CURL *curl, const struct push_config *config, struct ktally_error *err)
{
	bool basic = *config->basic_auth_file;
	const char *path = basic ? config->basic_auth_file : config->bearer_token_file;
	char buffer[MAX_SECRET];
	const char *secret;
	int ret;

	if (!*path)
		return 0;
	ret = read_secret(path, buffer, &secret, err);
	if (!ret && basic && !strchr(secret, ':'))
		ret = error_set(err, -EINVAL, "%s must hold USER:PASSWORD", path);
	if (!ret) {
		curl_easy_setopt(curl, CURLOPT_HTTPAUTH, basic ? CURLAUTH_BASIC : CURLAUTH_BEARER);
		curl_easy_setopt(curl, basic ? CURLOPT_USERPWD : CURLOPT_XOAUTH2_BEARER, secret);
	}
	explicit_bzero(buffer, sizeof(buffer));
	return ret;
}

static void set_server(CURL *curl, const struct push_config *config)
{
	size_t length = strlen(config->url), route = strlen(ROUTE);
	char url[CONFIG_TEXT + sizeof(ROUTE)];

	while (config->url[length - 1] == '/')
		length--;
	if (length > route && memcmp(config->url + length - route, ROUTE, route) == 0)
		length -= route;
	snprintf(url, sizeof(url), "%.*s" ROUTE, (int)length, config->url);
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

static struct curl_slist *make_headers(const struct push_config *config)
{
	char tenant[CONFIG_TEXT + 16];
	/* curl leaves out a header that has no value. */
	const char *lines[] = { "Content-Type: application/proto", "Connect-Protocol-Version: 1",
				"Expect:", tenant };
	struct curl_slist *headers = NULL, *longer;

	snprintf(tenant, sizeof(tenant), "X-Scope-OrgID:%s%s", *config->tenant ? " " : "",
		 config->tenant);
	for (size_t i = 0; i < ARRAY_SIZE(lines); i++) {
		longer = curl_slist_append(headers, lines[i]);
		if (!longer) {
			curl_slist_free_all(headers);
			return NULL;
		}
		headers = longer;
	}
	return headers;
}

static CURLcode uploader_post(struct uploader *uploader, const struct push_config *config,
			      const void *body, size_t size)
{
	struct curl_slist *headers = make_headers(config);
	CURL *curl = uploader->curl;
	CURLcode code;

	*uploader->error = *uploader->reply = '\0';
	if (!headers)
		return CURLE_OUT_OF_MEMORY;
	set_server(curl, config);
	curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
	curl_easy_setopt(curl, CURLOPT_USERAGENT, "ktally/" KTALLY_VERSION);
	curl_easy_setopt(curl, CURLOPT_POSTFIELDS, body);
	curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)size);
	curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
	curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, uploader->error);
	curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_reply);
	curl_easy_setopt(curl, CURLOPT_WRITEDATA, uploader);
	curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
	curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, on_progress);
	curl_easy_setopt(curl, CURLOPT_XFERINFODATA, uploader);
	code = curl_easy_perform(curl);
	curl_slist_free_all(headers);
	return code;
}

static enum upload_result classify(long status)
{
	if (status >= 200 && status < 300)
		return UPLOAD_ACCEPTED;
	if (status == 400 || status == 413 || status == 422)
		return UPLOAD_REFUSED;
	if (status == 429)
		return UPLOAD_THROTTLED;
	return status >= 500 || status == 408 ? UPLOAD_SERVER_ERROR : UPLOAD_DENIED;
}

enum upload_result uploader_send(struct uploader *uploader, const struct push_config *config,
				 const void *body, size_t size, u64 *retry_after,
				 struct ktally_error *why)
{
	enum upload_result result;
	curl_off_t seconds = 0;
	long status = 0;
	CURLcode code;

	*retry_after = 0;
	uploader->cause = 0;
	curl_easy_reset(uploader->curl);
	if (set_credentials(uploader->curl, config, why))
		return UPLOAD_DENIED;
	code = uploader_post(uploader, config, body, size);
	if (code) {
		uploader->cause = -(long)code;
		error_format(why, -EIO, "%s",
			     *uploader->error ? uploader->error : curl_easy_strerror(code));
		return code == CURLE_OPERATION_TIMEDOUT || code == CURLE_ABORTED_BY_CALLBACK
			       ? UPLOAD_TIMEOUT
			       : UPLOAD_UNREACHABLE;
	}
	curl_easy_getinfo(uploader->curl, CURLINFO_RESPONSE_CODE, &status);
	curl_easy_getinfo(uploader->curl, CURLINFO_RETRY_AFTER, &seconds);
	*retry_after = seconds > 0 ? (u64)MIN_OF(seconds, 600) * NS_PER_SEC : 0;
	uploader->cause = status;
	result = classify(status);
	error_format(why, -EIO, "HTTP %ld %s%s", status, text_trim(uploader->reply),
		     result == UPLOAD_DENIED ? "; check push_url, push_tenant and the credentials"
					     : "");
	return result;
}

long uploader_cause(const struct uploader *uploader)
{
	return uploader->cause;
}
