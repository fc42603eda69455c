/*
 * A back end is a kind of server that windows are pushed to. It only says what a request looks like
 * and what an answer means. The spool, pacing, TLS and credentials work alike for all of them.
 */
#pragma once

#include "agent/encode.h"
#include "agent/export/division.h"
#include "agent/settings.h"
#include "agent/spool.h"

enum upload_result {
	UPLOAD_ACCEPTED,
	UPLOAD_REFUSED,	     /* a retry would not help, or is not allowed */
	UPLOAD_THROTTLED,    /* 429 */
	UPLOAD_SERVER_ERROR, /* 5xx and 408 */
	UPLOAD_DENIED,	     /* the address or the credentials are at fault */
	UPLOAD_TIMEOUT,
	UPLOAD_UNREACHABLE,
	UPLOAD_RESULT_COUNT,
};

struct push_request {
	struct encoded body; /* empty if there is nothing to send */
	size_t plain_size;   /* before compression; pushes are paced by this */
};

struct push_answer {
	long status;
	u64 retry_after;  /* how long the server asks us to wait, or 0 */
	const char *body; /* followed by a NUL; a long one is cut */
	size_t size;
};

/* To which of a request's parts a failure applies. The others were stored. */
enum extent {
	EXTENT_ALL,
	EXTENT_NAMED,	/* those that the verdict marks */
	EXTENT_UNKNOWN, /* at least one */
};

struct verdict {
	enum upload_result result;
	enum extent extent;
	bool *failed;		 /* one for each part, all false at first */
	bool too_large;		 /* nothing was stored, and fewer parts might be */
	bool too_fast;		 /* the limit is on the rate of the whole tenant */
	struct ktally_error why; /* for the log; of an accepted request, the server's warning */
};

struct backend {
	enum exporter exporter;
	const char *route;	      /* added to the server's base address */
	const char *const *headers;   /* ended by NULL */
	size_t max_parts, max_weight; /* of a request with several parts */
	/* Whether series that the server refuses are looked for, and sent apart from the others. */
	bool isolates;
	part_measure *measure;
	int (*encode)(const struct division *division, const struct part *const *chosen,
		      size_t count, const struct spool_name *name, struct push_request *request,
		      struct ktally_error *err);
	void (*judge)(const struct push_answer *answer, size_t count, struct verdict *verdict);
};
