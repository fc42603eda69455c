/*
 * The binary server: a descriptor goes in, and the binary's identity, unwind table and names come
 * out. All parsing of the ELF and DWARF of other programs happens behind this interface. The server
 * opens no file, writes no message and shares nothing with its caller.
 */
#pragma once

#include "binaries/file_query.h"
#include "server/reply.h"

struct server;

/* A request, with what travels beside it. */
struct call {
	struct request request;
	int fd; /* REQUEST_OPEN takes it over. If negative, the file is asked for by its build-id.
		 */
	const u64 *addresses;
	struct file_finder finder; /* answers the server's queries for further files */
	const char *path;	   /* of the binary, for messages */
};

/* Something that answers in place of a server, as server_answer() does, with sound replies. */
struct answerer {
	void (*answer)(void *context, struct call *call, struct reply *reply);
	void *context;
};

struct server *server_new(void);
void server_free(struct server *server);

/* Fills an empty reply, which the caller clears. */
void server_answer(struct server *server, struct call *call, struct reply *reply);
