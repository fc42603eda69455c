#include "server/channel.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>

#define MAX_JOINED 32768

union control {
	struct cmsghdr header;
	char bytes[CMSG_SPACE(sizeof(int))];
};

static ssize_t send_some(int socket, const void *data, size_t size, int fd, int flags)
{
	union control control = { .header = { .cmsg_len = CMSG_LEN(sizeof(fd)),
					      .cmsg_level = SOL_SOCKET,
					      .cmsg_type = SCM_RIGHTS } };
	struct msghdr message = { .msg_iov = &(struct iovec){ (void *)data, size },
				  .msg_iovlen = 1,
				  .msg_control = &control,
				  .msg_controllen = sizeof(control) };

	/* The confined server may call send(), but not sendmsg(). */
	if (fd < 0)
		return send(socket, data, size, flags);
	memcpy(CMSG_DATA(&control.header), &fd, sizeof(fd));
	return sendmsg(socket, &message, flags);
}

int channel_send(const struct channel *channel, const void *data, size_t size, int fd)
{
	int flags = MSG_NOSIGNAL | (channel->wait ? MSG_DONTWAIT : 0), status = 0;

	for (size_t done = 0; done < size && !status;) {
		ssize_t sent = send_some(channel->fd, (const char *)data + done, size - done,
					 done ? -1 : fd, flags);

		if (sent >= 0)
			done += (size_t)sent;
		else if (errno == EAGAIN && channel->wait)
			status = channel->wait(channel->context, POLLOUT);
		else if (errno != EINTR)
			status = -errno;
	}
	return status;
}

int channel_send_pieces(const struct channel *channel, const struct iovec *pieces, size_t count,
			int fd)
{
	const struct iovec *end = pieces + count;
	char joined[MAX_JOINED];
	size_t size = 0;
	int status;

	for (; pieces < end && pieces->iov_len <= sizeof(joined) - size; size += pieces++->iov_len)
		if (pieces->iov_len)
			memcpy(joined + size, pieces->iov_base, pieces->iov_len);
	status = size ? channel_send(channel, joined, size, fd) : 0;
	for (; pieces < end && !status; size += pieces++->iov_len)
		status = channel_send(channel, pieces->iov_base, pieces->iov_len, size ? -1 : fd);
	return status;
}

static ssize_t receive_some(int socket, void *data, size_t size, int *fd)
{
	union control control;
	struct msghdr message = { .msg_iov = &(struct iovec){ data, size },
				  .msg_iovlen = 1,
				  .msg_control = fd ? &control : NULL,
				  .msg_controllen = fd ? CMSG_LEN(sizeof(*fd)) : 0 };
	ssize_t got = recvmsg(socket, &message, MSG_CMSG_CLOEXEC);

	if (got <= 0 || !fd)
		return got;
	if (CMSG_FIRSTHDR(&message))
		memcpy(fd, CMSG_DATA(&control.header), sizeof(*fd));
	else if (message.msg_flags & MSG_CTRUNC)
		*fd = -EMFILE;
	return got;
}

int channel_receive(const struct channel *channel, void *data, size_t size, int *fd)
{
	if (fd)
		*fd = -ENOENT;
	for (size_t done = 0; done < size;) {
		/* Even if bytes are there, so that an endless talker runs out of time too. */
		int status = channel->wait ? channel->wait(channel->context, POLLIN) : 0;
		ssize_t got;

		if (status)
			return status;
		got = receive_some(channel->fd, (char *)data + done, size - done, done ? NULL : fd);
		if (got > 0)
			done += (size_t)got;
		else if (!got || errno != EINTR)
			return got ? -errno : -EPIPE;
	}
	return 0;
}
