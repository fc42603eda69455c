#include "server/remote.h"

#include <linux/magic.h>
#include <malloc.h>
#include <poll.h>
#include <string.h>
#include <sys/vfs.h>

#include "binaries/file.h"

#define BURST_GAP_MS 100

/* A core dump is ELF too, and holds a process's secrets. Reading in sysfs may act on a device. */
static bool is_program_file(int fd)
{
	struct statfs system;
	struct stat status;
	Elf32_Ehdr header;

	if (fstat(fd, &status) || status.st_size < (off_t)sizeof(header) || fstatfs(fd, &system) ||
	    system.f_type == SYSFS_MAGIC || !file_read(fd, &header, sizeof(header), 0))
		return false;
	return !memcmp(header.e_ident, ELFMAG, SELFMAG) &&
	       (header.e_type == ET_REL || header.e_type == ET_EXEC || header.e_type == ET_DYN);
}

/* Without DWARF, all that a binary can name is a debug file beside it. */
static bool query_is_allowed(const struct file_query *query, const struct allowance *allowance)
{
	if (query->kind == FILE_KIND_DEBUG)
		return !memchr(query->name, '/', strnlen(query->name, sizeof(query->name)));
	return allowance->dwarf || query->kind == FILE_KIND_BINARY;
}

/* The server chooses the name and the caller opens it as root, so only programs are handed over. */
static int open_for_server(const struct file_finder *finder, const struct allowance *allowance,
			   struct file_query *query)
{
	int fd;

	/* Such files do not count against the server's memory limit, so it only ever gets this one.
	 */
	if (query->kind == FILE_KIND_SCRATCH)
		return lseek(allowance->scratch, 0, SEEK_SET) ? -errno
							      : file_duplicate(allowance->scratch);
	if (!query_is_allowed(query, allowance))
		return -ENOENT;
	while ((fd = finder->open_next(finder->context, query)) >= 0 && !is_program_file(fd))
		close(fd);
	return fd;
}

static int answer_query(const struct channel *channel, const struct file_finder *finder,
			const struct allowance *allowance)
{
	struct file_query query;
	int status = channel_receive(channel, &query, sizeof(query), NULL), fd;

	if (status)
		return status;
	fd = open_for_server(finder, allowance, &query);
	status = channel_send(channel, &(struct offer){ MIN_OF(fd, 0), query.next },
			      sizeof(struct offer), fd);
	file_close(&fd);
	return status;
}

static int receive_parts(const struct channel *channel, u64 room, struct reply *reply)
{
	const u64 *sizes = reply->answer.sizes;
	int status = 0;

	if (reply->answer.memory > room)
		return -EPROTO;
	for (int i = 0; i < PART_COUNT; room -= sizes[i++])
		if (sizes[i] > room)
			return -EPROTO;
	for (int i = 0; i < PART_COUNT && !status; i++) {
		if (!sizes[i])
			continue;
		reply->parts[i] = malloc(sizes[i]);
		status = reply->parts[i] ? channel_receive(channel, reply->parts[i], sizes[i], NULL)
					 : -ENOMEM;
	}
	return status;
}

static int receive_answer(const struct channel *channel, const struct call *call,
			  const struct allowance *allowance, struct reply *reply)
{
	struct message message;
	int status;

	while (!(status = channel_receive(channel, &message, sizeof(message), NULL)) &&
	       message.type == MESSAGE_QUERY)
		if ((status = answer_query(channel, &call->finder, allowance)))
			return status;
	if (status || message.type != MESSAGE_ANSWER)
		return status ?: -EPROTO;
	reply->answer = message.answer;
	status = receive_parts(channel, allowance->memory, reply);
	return status || reply_is_sound(reply, &call->request) ? status : -EPROTO;
}

int remote_call(const struct channel *channel, const struct call *call,
		const struct allowance *allowance, struct reply *reply)
{
	const struct request *request = &call->request;
	struct iovec pieces[] = {
		{ (void *)request, sizeof(*request) },
		{ (void *)call->addresses, request->address_count * sizeof(*call->addresses) },
	};
	int status = channel_send_pieces(channel, pieces, ARRAY_SIZE(pieces), call->fd)
			     ?: receive_answer(channel, call, allowance, reply);

	if (request->type == REQUEST_NAMES)
		(void)!ftruncate(allowance->scratch, 0);
	if (status) {
		reply_clear(reply);
		*reply = (struct reply){ 0 };
	}
	return status;
}

static int ask_caller(void *channel, struct file_query *query)
{
	struct message message = { .type = MESSAGE_QUERY };
	struct iovec pieces[] = { { &message, sizeof(message) }, { query, sizeof(*query) } };
	int fd, status = channel_send_pieces(channel, pieces, ARRAY_SIZE(pieces), -1);
	struct offer offer;

	if (!status)
		status = channel_receive(channel, &offer, sizeof(offer), &fd);
	if (status)
		return status;
	query->next = offer.next;
	return offer.status ?: fd;
}

static int send_answer(const struct channel *channel, const struct reply *reply)
{
	struct message message = { MESSAGE_ANSWER, reply->answer };
	struct iovec pieces[1 + PART_COUNT] = { { &message, sizeof(message) } };

	for (int i = 0; i < PART_COUNT; i++)
		pieces[1 + i] = (struct iovec){ reply->parts[i], reply->answer.sizes[i] };
	return channel_send_pieces(channel, pieces, ARRAY_SIZE(pieces), -1);
}

static int serve_call(const struct channel *channel, struct server *server, u64 *addresses)
{
	struct call call = { .addresses = addresses, .finder = { ask_caller, (void *)channel } };
	struct reply reply = { 0 };
	int status = channel_receive(channel, &call.request, sizeof(call.request), &call.fd);

	if (!status && call.request.address_count > MAX_REQUEST_ADDRESSES)
		status = -EPROTO;
	if (!status)
		status = channel_receive(channel, addresses,
					 call.request.address_count * sizeof(*addresses), NULL);
	if (status) {
		file_close(&call.fd);
		return status;
	}
	if (call.fd == -EMFILE)
		reply.answer.status = -EMFILE;
	else
		server_answer(server, &call, &reply);
	status = send_answer(channel, &reply);
	reply_clear(&reply);
	return status;
}

int remote_serve(const struct channel *channel)
{
	u64 *addresses = calloc(MAX_REQUEST_ADDRESSES, sizeof(*addresses));
	struct server *server = server_new();
	int status = addresses && server ? 0 : -ENOMEM;

	while (!status) {
		struct pollfd next = { channel->fd, POLLIN, 0 };

		status = serve_call(channel, server, addresses);
		/* Calls come in bursts. After each burst, freed memory goes back to the kernel. */
		if (!poll(&next, 1, BURST_GAP_MS))
			malloc_trim(0);
	}
	server_free(server);
	free(addresses);
	return status;
}
