#include "agent/address.h"

#include <arpa/inet.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"

static bool parse_host(char *host, u16 port, union address *address)
{
	size_t length = strlen(host);

	if (length > 2 && host[0] == '[' && host[length - 1] == ']') {
		host[length - 1] = '\0';
		address->v6 = (struct sockaddr_in6){ .sin6_family = AF_INET6, .sin6_port = port };
		return inet_pton(AF_INET6, host + 1, &address->v6.sin6_addr) == 1;
	}
	address->v4 = (struct sockaddr_in){ .sin_family = AF_INET, .sin_port = port };
	return inet_pton(AF_INET, length && strcasecmp(host, "localhost") != 0 ? host : "127.0.0.1",
			 &address->v4.sin_addr) == 1;
}

int address_parse(const char *text, union address *address, struct ktally_error *err)
{
	const char *colon = strrchr(text, ':');
	char host[ADDRESS_TEXT];
	u64 port;

	snprintf(host, sizeof(host), "%.*s", colon ? (int)(colon - text) : 0, text);
	if (text_parse_u64(colon ? colon + 1 : text, 0, UINT16_MAX, &port) &&
	    parse_host(host, htons((u16)port), address))
		return 0;
	return error_set(err, -EINVAL, "'%s' is not PORT, IPV4:PORT or [IPV6]:PORT", text);
}

int address_listen(union address *address, struct ktally_error *err)
{
	socklen_t size =
		address->any.sa_family == AF_INET ? sizeof(address->v4) : sizeof(address->v6);
	int fd = socket(address->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
	char text[ADDRESS_TEXT];
	int on = 1, ret;

	if (fd >= 0 && !setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) &&
	    !bind(fd, &address->any, size) && !listen(fd, 64) &&
	    !getsockname(fd, &address->any, &size))
		return fd;
	ret = error_errno(err, "cannot listen on %s", address_format(address, text));
	if (fd >= 0)
		close(fd);
	return ret;
}

const char *address_format(const union address *address, char text[static ADDRESS_TEXT])
{
	char host[INET6_ADDRSTRLEN];

	if (address->any.sa_family == AF_INET)
		snprintf(text, ADDRESS_TEXT, "%s:%u",
			 inet_ntop(AF_INET, &address->v4.sin_addr, host, sizeof(host)),
			 ntohs(address->v4.sin_port));
	else
		snprintf(text, ADDRESS_TEXT, "[%s]:%u",
			 inet_ntop(AF_INET6, &address->v6.sin6_addr, host, sizeof(host)),
			 ntohs(address->v6.sin6_port));
	return text;
}
