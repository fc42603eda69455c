/* One end of the stream socket between a binary server in a child process and its caller. */
#pragma once

#include <sys/uio.h>

#include "base/util.h"

struct channel {
	int fd;
	/*
	 * Waits until `fd` is ready for these events of poll(), and gives 0; or gives up with a
	 * negative code. If it is NULL, the socket itself blocks.
	 */
	int (*wait)(void *context, short events);
	void *context;
};

/* These move all of the bytes, or give a negative code: -EPIPE if the other end has gone. */

/* Unless `fd` is negative, the other end gets a copy of it along with the first byte. */
int channel_send(const struct channel *channel, const void *data, size_t size, int fd);
/* Small pieces go in one call, so that the other end wakes up once. */
int channel_send_pieces(const struct channel *channel, const struct iovec *pieces, size_t count,
			int fd);
/*
 * `fd` gets the descriptor that came along: -ENOENT if none did, or -EMFILE if there was no room
 * for it. If `fd` is NULL, no descriptor is accepted.
 */
int channel_receive(const struct channel *channel, void *data, size_t size, int *fd);
