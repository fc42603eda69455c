/*
 * Sends a few HTTP requests to a back end at once, and keeps the connections open between them. One
 * thread uses it, but for uploader_wake().
 */
#pragma once

#include "agent/export/backend.h"
#include "agent/settings.h"

/* Each request under way has a slot, which the caller chooses. */
#define UPLOAD_SLOTS 4

struct uploader;

struct upload_outcome {
	size_t slot;
	/* If there was no answer, `why` is not NULL, and `failure` is set. */
	struct push_answer answer;
	enum upload_result failure;
	const char *why;
	/* Two failures of the same kind have the same number, even if their messages differ. */
	long cause;
};

/* Returns NULL if out of memory. */
struct uploader *uploader_new(const struct backend *backend);
void uploader_free(struct uploader *uploader);

/*
 * Takes ownership of the body, also if it fails. The credentials are read for each request, so
 * their files can be replaced while the agent runs.
 */
int uploader_start(struct uploader *uploader, size_t slot, const struct push_config *config,
		   struct encoded body, struct ktally_error *err);
/* Ends the request in this slot, if there is one, and frees all that its outcome refers to. */
void uploader_release(struct uploader *uploader, size_t slot);

/* Moves the requests on. It waits until one needs attention, or until this MONOTONIC time. */
void uploader_run(struct uploader *uploader, u64 until);
/* Ends that wait, or the next one. */
void uploader_wake(struct uploader *uploader);
/* Gives a request that has ended, whose slot must then be released. False if there is none. */
bool uploader_next(struct uploader *uploader, struct upload_outcome *outcome);
