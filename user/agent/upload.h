/* One request at a time to Pyroscope's Push API, over a connection that is kept. */
#pragma once

#include "agent/config.h"

struct uploader;

enum upload_result {
	UPLOAD_ACCEPTED,
	UPLOAD_REFUSED,	     /* the profile is at fault: a retry would fare no better */
	UPLOAD_THROTTLED,    /* 429 */
	UPLOAD_SERVER_ERROR, /* 5xx and 408 */
	UPLOAD_DENIED,	     /* the address or the credentials are at fault */
	UPLOAD_TIMEOUT,
	UPLOAD_UNREACHABLE,
	UPLOAD_RESULT_COUNT,
};

/* `cancelled` is asked at least once a second during a request. NULL if out of memory. */
struct uploader *uploader_new(bool (*cancelled)(void *context), void *context);
void uploader_free(struct uploader *uploader);

/*
 * Unless it is accepted, `why` says what happened. `retry_after` is how long the server asks to be
 * left alone, or 0. Credentials are read each time, so that they can be replaced.
 */
enum upload_result uploader_send(struct uploader *uploader, const struct push_config *config,
				 const void *body, size_t size, u64 *retry_after,
				 struct ktally_error *why);
/* Of the last request: equal for two that ended in the same way, whatever their messages. */
long uploader_cause(const struct uploader *uploader);
