/* The files of a binary that the server has open: the binary itself, and its debug file. */
#pragma once

#include "binaries/file_query.h"
#include "server/reply.h"

struct served {
	int fd; /* negative if only the debug file could be had */
	int debug_fd;
	bool lacks_debug_file; /* it has been sought in vain */
	u32 flags;	       /* enum open_flag */
	struct identity identity;
	struct file_stamp debug_stamp;
	const struct file_finder *finder;
};

/*
 * Carries out REQUEST_OPEN, and takes over `fd`. If that is negative, the binary is asked for by
 * its build-id. `finder` must outlive `served`, which has to be closed after a failure too.
 */
int served_open(struct served *served, const struct request *request, int fd,
		const struct file_finder *finder, struct reply *reply);
void served_close(struct served *served);

/* Lends the debug file, which is sought when it is first needed; or gives a negative code. */
int served_debug_file(struct served *served);

/* Whether the files still hold what they held when they were mapped or opened. */
bool served_is_intact(struct served *served);
