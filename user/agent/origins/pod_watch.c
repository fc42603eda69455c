#include "agent/origins/pod_watch.h"

#include <curl/curl.h>
#include <limits.h>
#include <semaphore.h>
#include <stdlib.h>
#include <version.h>

#include "agent/credentials.h"
#include "agent/origins/json_stream.h"
#include "base/clock.h"
#include "base/text.h"
#include "base/thread.h"

/* Sampling starts after the first of these even without a list, and of pods after the second. */
#define START_WAIT (2 * NS_PER_SEC)
#define START_LIMIT (5 * NS_PER_SEC)
#define MIN_PAUSE_MS 250
#define MAX_PAUSE_MS 30000
#define MAX_UNNOTICED_PAUSE_MS 2000
#define MAX_RETRY_AFTER 600
#define CONNECT_SECONDS 10L
#define LIST_SECONDS 60L
/* A watch is renewed after this long, or up to twice that. Each request reads the token anew. */
#define WATCH_SECONDS 300L
/* A server that ends watches sooner than this is not asked again at once. */
#define STEADY_TIME (10 * NS_PER_SEC)
#define HTTP_OK 200
#define HTTP_GONE 410

/* Pods that have run to their end can pile up, and have no samples. */
#define SELECTOR "spec.nodeName=%s,status.phase!=Succeeded,status.phase!=Failed"

struct pod_watch {
	struct kubernetes_config config;
	const struct ktally_log *log;
	struct pods *pods;
	CURLM *multi;
	CURL *curl;
	pthread_t thread;
	bool has_thread;
	sem_t first_outcome;
	u64 start_time;

	/* These are read and written atomically. */
	bool stopping;
	enum watch_state state;
	u64 lists, failures;

	bool listed, just_listed;
	u32 pause_ms; /* before the next request */

	/* Of the request that is under way. */
	enum pods_answer answer;
	struct ktally_error failure;
	char curl_error[CURL_ERROR_SIZE];
	char refusal[1024]; /* the start of an answer other than 200 */

	char logged[sizeof(((struct ktally_error *)0)->message)]; /* the cause of the outage */
};

static bool watch_is_stopping(const struct pod_watch *watch)
{
	return __atomic_load_n(&watch->stopping, __ATOMIC_SEQ_CST);
}

static void watch_set_state(struct pod_watch *watch, enum watch_state state)
{
	if (__atomic_exchange_n(&watch->state, state, __ATOMIC_SEQ_CST) == WATCH_STARTING)
		sem_post(&watch->first_outcome);
}

static long watch_status(const struct pod_watch *watch)
{
	long status = 0;

	curl_easy_getinfo(watch->curl, CURLINFO_RESPONSE_CODE, &status);
	return status;
}

/* A watch may be silent for minutes, so its header is the only sign that it works. */
static size_t on_header(UNUSED const char *line, size_t size, size_t count, void *context)
{
	struct pod_watch *watch = context;

	if (watch->answer != PODS_WATCH || watch_status(watch) != HTTP_OK)
		return size * count;
	if (*watch->logged)
		log_info(watch->log, "the API server answers again");
	*watch->logged = '\0';
	watch_set_state(watch, WATCH_UP);
	return size * count;
}

static size_t on_body(const char *bytes, size_t size, size_t count, void *context)
{
	struct pod_watch *watch = context;
	size_t used = strlen(watch->refusal);

	if (watch_status(watch) == HTTP_OK)
		return pods_feed(watch->pods, bytes, size * count, &watch->failure) ? 0
										    : size * count;
	snprintf(watch->refusal + used, sizeof(watch->refusal) - used, "%.*s", (int)(size * count),
		 bytes);
	return size * count;
}

static bool is_encrypted(const struct kubernetes_config *config)
{
	return strncasecmp(config->url, "https:", strlen("https:")) == 0;
}

/* The kubelet replaces the token every hour or so. It is never sent in the clear. */
static int set_account(CURL *curl, const struct kubernetes_config *config, struct ktally_error *err)
{
	struct secret token;
	char path[PATH_MAX];
	int ret;

	if (!is_encrypted(config))
		return 0;
	snprintf(path, sizeof(path), "%s/token", config->account);
	ret = secret_read_file(path, &token, err);
	if (!ret && curl) {
		curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
		curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, token.text);
	}
	explicit_bzero(&token, sizeof(token));
	snprintf(path, sizeof(path), "%s/ca.crt", config->account);
	if (curl) {
		curl_easy_setopt(curl, CURLOPT_CAINFO, path);
		curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
	}
	return ret ?: credentials_check_authorities(path, err);
}

int pod_watch_check(const struct kubernetes_config *config, struct ktally_error *err)
{
	int ret = config->enabled ? set_account(NULL, config, err) : 0;

	if (ret)
		error_prefix(err, "kubernetes_account_directory");
	return ret;
}

static bool add_parameter(CURLU *url, const char *name, const char *value)
{
	char text[2 * CONFIG_TEXT];

	snprintf(text, sizeof(text), "%s=%s", name, value);
	return !curl_url_set(url, CURLUPART_QUERY, text, CURLU_APPENDQUERY | CURLU_URLENCODE);
}

static bool watch_make_url(const struct pod_watch *watch, const char *version, long seconds,
			   CURLU *url)
{
	size_t length = strlen(watch->config.url);
	char text[CONFIG_TEXT + sizeof(SELECTOR)], timeout[24];

	while (watch->config.url[length - 1] == '/')
		length--;
	snprintf(text, sizeof(text), "%.*s/api/v1/pods", (int)length, watch->config.url);
	if (curl_url_set(url, CURLUPART_URL, text, 0))
		return false;
	snprintf(text, sizeof(text), SELECTOR, watch->config.node);
	snprintf(timeout, sizeof(timeout), "%ld", seconds);
	return add_parameter(url, "fieldSelector", text) &&
	       add_parameter(url, "timeoutSeconds", timeout) &&
	       (!*version || add_parameter(url, "resourceVersion", version)) &&
	       (watch->answer == PODS_LIST || (add_parameter(url, "watch", "true") &&
					       add_parameter(url, "allowWatchBookmarks", "true")));
}

static void watch_set_options(struct pod_watch *watch, CURLU *url, long seconds)
{
	CURL *curl = watch->curl;

	curl_easy_setopt(curl, CURLOPT_CURLU, url);
	/* A proxy that is set for pushing does not lead into the cluster. */
	curl_easy_setopt(curl, CURLOPT_PROXY, "");
	curl_easy_setopt(curl, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
	curl_easy_setopt(curl, CURLOPT_USERAGENT, "ktally/" KTALLY_VERSION);
	curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
	curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, CONNECT_SECONDS);
	curl_easy_setopt(curl, CURLOPT_TIMEOUT, seconds + CONNECT_SECONDS);
	curl_easy_setopt(curl, CURLOPT_TCP_KEEPALIVE, 1L);
	curl_easy_setopt(curl, CURLOPT_TCP_KEEPIDLE, 30L);
	curl_easy_setopt(curl, CURLOPT_TCP_KEEPINTVL, 5L);
	curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, watch->curl_error);
	curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, on_header);
	curl_easy_setopt(curl, CURLOPT_HEADERDATA, watch);
	curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_body);
	curl_easy_setopt(curl, CURLOPT_WRITEDATA, watch);
}

/* Unlike curl_easy_perform(), this sleeps until there is something to do. */
static CURLcode watch_transfer(struct pod_watch *watch)
{
	CURLcode code = CURLE_ABORTED_BY_CALLBACK;
	const CURLMsg *message;
	int running, left;

	if (curl_multi_add_handle(watch->multi, watch->curl))
		return CURLE_OUT_OF_MEMORY;
	while (!curl_multi_perform(watch->multi, &running) && running && !watch_is_stopping(watch))
		curl_multi_poll(watch->multi, NULL, 0, INT_MAX, NULL);
	message = curl_multi_info_read(watch->multi, &left);
	if (message)
		code = message->data.result;
	curl_multi_remove_handle(watch->multi, watch->curl);
	return code;
}

static int watch_explain_refusal(const struct pod_watch *watch, struct ktally_error *err)
{
	json_t *status = json_loads(watch->refusal, 0, NULL);
	long code = watch_status(watch);
	const char *cure = code == 401	 ? "; check the service account's token"
			   : code == 403 ? "; let the service account list and watch pods"
					 : "";
	int ret = error_set(err, code == HTTP_GONE ? -ESTALE : -EIO, "HTTP %ld %.200s%s", code,
			    json_text(status, "message"), cure);

	json_decref(status);
	return ret;
}

static int watch_conclude(struct pod_watch *watch, CURLcode code, struct ktally_error *err)
{
	if (watch->failure.code)
		return error_set(err, watch->failure.code, "%s", watch->failure.message);
	/* curl's own text tells how long it took, so that no two failures would look the same. */
	if (code == CURLE_COULDNT_CONNECT || code == CURLE_OPERATION_TIMEDOUT ||
	    (code && !*watch->curl_error))
		return error_set(err, -EIO, "%s", curl_easy_strerror(code));
	if (code)
		return error_set(err, -EIO, "%s", watch->curl_error);
	return watch_status(watch) == HTTP_OK ? pods_end(watch->pods, err)
					      : watch_explain_refusal(watch, err);
}

static int watch_request(struct pod_watch *watch, enum pods_answer answer, const char *version,
			 struct ktally_error *err)
{
	long seconds = answer == PODS_LIST ? LIST_SECONDS
					   : WATCH_SECONDS + arc4random_uniform(WATCH_SECONDS);
	CURLU *url = curl_url();
	int ret;

	watch->answer = answer;
	watch->failure.code = 0;
	*watch->curl_error = *watch->refusal = '\0';
	curl_easy_reset(watch->curl);
	ret = url && watch_make_url(watch, version, seconds, url)
		      ? set_account(watch->curl, &watch->config, err)
		      : error_no_memory(err);
	if (!ret) {
		watch_set_options(watch, url, seconds);
		pods_begin(watch->pods, answer);
		ret = watch_conclude(watch, watch_transfer(watch), err);
	}
	curl_url_cleanup(url);
	return ret;
}

static void watch_note_failure(struct pod_watch *watch, const struct ktally_error *why)
{
	__atomic_fetch_add(&watch->failures, 1, __ATOMIC_SEQ_CST);
	if (strcmp(watch->logged, why->message) != 0)
		log_warn(watch->log,
			 "cannot watch pods at %s, so new ones get no workload and cannot opt out: "
			 "%s",
			 watch->config.url, why->message);
	snprintf(watch->logged, sizeof(watch->logged), "%s", why->message);
	watch_set_state(watch, WATCH_DOWN);
}

/* The pause is random, so that the agents of a cluster do not all come back at once. */
static void watch_pause(struct pod_watch *watch, u32 longest_ms)
{
	u64 now = clock_ns(CLOCK_MONOTONIC),
	    pause = longest_ms - arc4random_uniform(longest_ms / 2);
	curl_off_t asked = 0;
	u64 end;

	curl_easy_getinfo(watch->curl, CURLINFO_RETRY_AFTER, &asked);
	if (asked > 0)
		pause += (u64)MIN_OF(asked, MAX_RETRY_AFTER) * 1000;
	for (end = now + pause * NS_PER_MS; now < end && !watch_is_stopping(watch);
	     now = clock_ns(CLOCK_MONOTONIC))
		curl_multi_poll(watch->multi, NULL, 0, (int)((end - now) / NS_PER_MS) + 1, NULL);
}

/* Watches from the last version. Gives what the request does. */
static int watch_follow(struct pod_watch *watch, struct ktally_error *why)
{
	u64 start = clock_ns(CLOCK_MONOTONIC);
	int ret = watch_request(watch, PODS_WATCH, pods_version(watch->pods), why);
	bool steady =
		watch_status(watch) == HTTP_OK && clock_ns(CLOCK_MONOTONIC) - start >= STEADY_TIME;

	/* After a long outage the version is expected to be gone. Right after a list, it is not. */
	if (steady || (ret == -ESTALE && !watch->just_listed))
		watch->pause_ms = MIN_PAUSE_MS;
	watch->just_listed = false;
	/* An error within a watch may recur for as long as it starts there. */
	watch->listed = ret != -ESTALE && !watch->failure.code;
	return ret;
}

static int watch_list(struct pod_watch *watch, struct ktally_error *why)
{
	/* "0" takes the server's cache as it is. A later list must not go back in time. */
	int ret = watch_request(watch, PODS_LIST, *pods_version(watch->pods) ? "" : "0", why);

	watch->listed = watch->just_listed = !ret;
	__atomic_fetch_add(&watch->lists, !ret, __ATOMIC_SEQ_CST);
	return ret;
}

static void *watch_run(void *context)
{
	struct pod_watch *watch = context;

	while (!watch_is_stopping(watch)) {
		struct ktally_error why;
		int ret = watch->listed ? 0 : watch_list(watch, &why);

		if (!ret)
			ret = watch_follow(watch, &why);
		if (ret && ret != -ESTALE && !watch_is_stopping(watch))
			watch_note_failure(watch, &why);
		else if (watch->pause_ms > MAX_UNNOTICED_PAUSE_MS)
			watch_set_state(watch, WATCH_DOWN);
		watch_pause(watch, watch->pause_ms);
		watch->pause_ms = MIN_OF(2 * watch->pause_ms, MAX_PAUSE_MS);
	}
	return NULL;
}

static int watch_init(struct pod_watch *watch, struct ktally_error *err)
{
	u64 end = watch->start_time + START_WAIT;
	struct timespec deadline = { (time_t)(end / NS_PER_SEC), (long)(end % NS_PER_SEC) };
	struct pod_keys keys;
	int ret = pod_keys_parse(watch->config.pod_labels, &keys, err);

	if (ret)
		return ret;
	watch->pods = pods_new(&keys, watch->log);
	watch->multi = curl_multi_init();
	watch->curl = curl_easy_init();
	if (!watch->pods || !watch->multi || !watch->curl)
		return error_no_memory(err);
	ret = thread_start(&watch->thread, watch_run, watch);
	if (ret)
		return error_set(err, ret, "cannot start to watch pods: %s", strerror(-ret));
	watch->has_thread = true;
	sem_clockwait(&watch->first_outcome, CLOCK_MONOTONIC, &deadline);
	return 0;
}

int pod_watch_start(const struct kubernetes_config *config, const struct ktally_log *log,
		    struct pod_watch **out, struct ktally_error *err)
{
	struct pod_watch *watch = calloc(1, sizeof(*watch));
	int ret;

	if (!watch || curl_global_init(CURL_GLOBAL_DEFAULT)) {
		free(watch);
		return error_no_memory(err);
	}
	watch->config = *config;
	watch->log = log;
	watch->state = WATCH_STARTING;
	watch->pause_ms = MIN_PAUSE_MS;
	watch->start_time = clock_ns(CLOCK_MONOTONIC);
	sem_init(&watch->first_outcome, 0, 0);
	ret = watch_init(watch, err);
	if (ret)
		pod_watch_stop(watch);
	else
		*out = watch;
	return ret;
}

void pod_watch_stop(struct pod_watch *watch)
{
	if (!watch)
		return;
	if (watch->has_thread) {
		__atomic_store_n(&watch->stopping, true, __ATOMIC_SEQ_CST);
		curl_multi_wakeup(watch->multi);
		pthread_join(watch->thread, NULL);
	}
	curl_easy_cleanup(watch->curl);
	curl_multi_cleanup(watch->multi);
	curl_global_cleanup();
	pods_free(watch->pods);
	sem_destroy(&watch->first_outcome);
	free(watch);
}

struct pods *pod_watch_pods(const struct pod_watch *watch)
{
	return watch->pods;
}

enum watch_state pod_watch_state(const struct pod_watch *watch)
{
	enum watch_state state =
		watch ? __atomic_load_n(&watch->state, __ATOMIC_SEQ_CST) : WATCH_OFF;

	if (state == WATCH_STARTING && clock_ns(CLOCK_MONOTONIC) > watch->start_time + START_LIMIT)
		return WATCH_DOWN;
	return state;
}

struct watch_stats pod_watch_stats(const struct pod_watch *watch)
{
	if (!watch)
		return (struct watch_stats){ .state = WATCH_OFF };
	return (struct watch_stats){ pod_watch_state(watch), pods_count(watch->pods),
				     __atomic_load_n(&watch->lists, __ATOMIC_SEQ_CST),
				     __atomic_load_n(&watch->failures, __ATOMIC_SEQ_CST) };
}
