/* The address that the agent listens on. */
#pragma once

#include <netinet/in.h>

#include "base/error.h"

union address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

/* Accepts IPV4:PORT and [IPV6]:PORT. PORT, :PORT and localhost:PORT all mean loopback. */
int address_parse(const char *text, union address *address, struct ktally_error *err);

/*
 * Returns a listening socket, or a negative code. If the port in `address` is 0, it is replaced by
 * the one that the kernel chose.
 */
int address_listen(union address *address, struct ktally_error *err);

#define ADDRESS_TEXT (INET6_ADDRSTRLEN + 8)
const char *address_format(const union address *address, char text[static ADDRESS_TEXT]);
