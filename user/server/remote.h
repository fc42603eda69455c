/*
 * A call to a binary server at the other end of a channel, from both sides. The caller trusts
 * nothing that it receives, since a file may have taken the server over.
 *
 * The caller sends a request, with its descriptor or its addresses. The server sends messages: any
 * number of queries, each of which gets an offer, and then the answer, followed by its parts.
 */
#pragma once

#include "server/channel.h"
#include "server/server.h"

enum message_type {
	MESSAGE_ANSWER,
	MESSAGE_QUERY, /* a struct file_query follows */
};

struct message {
	u64 type; /* enum message_type */
	struct answer answer;
};

struct offer {
	s32 status; /* 0 if a descriptor comes with it */
	u32 next;   /* for the query */
};

/* What the caller grants the server in one call. */
struct allowance {
	u64 memory;  /* the most that it can hold, and so the most that it can send */
	bool dwarf;  /* it reads DWARF, which may name files anywhere in the binary's root */
	int scratch; /* the file that it gets for FILE_KIND_SCRATCH */
};

/*
 * Fills an empty reply with a sound answer, and leaves the call's descriptor open. After a negative
 * code the reply is still empty and the channel is of no more use; -EPROTO blames the server.
 */
int remote_call(const struct channel *channel, const struct call *call,
		const struct allowance *allowance, struct reply *reply);

/* The server's side: answers calls until the channel fails, and gives that code. */
int remote_serve(const struct channel *channel);
