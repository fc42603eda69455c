#include "symbols/debuginfod.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#define CALL(servers, function) ((__typeof__(function) *)dlsym((servers)->library, #function))

static bool start_client(struct debuginfod *servers, const struct ktally_log *log)
{
	if (!servers->library)
		servers->library = dlopen(DEBUGINFOD_SONAME, RTLD_NOW | RTLD_NODELETE);
	if (!servers->library) {
		log_warn(log, "DEBUGINFOD_URLS is ignored: install libdebuginfod (%s)", dlerror());
		servers->given_up = true;
		return false;
	}
	servers->client = CALL(servers, debuginfod_begin)();
	return servers->client;
}

int debuginfod_fetch(struct debuginfod *servers, const struct build_id *build_id, bool debug,
		     const struct ktally_log *log)
{
	const char *urls = secure_getenv(DEBUGINFOD_URLS_ENV_VAR);
	int fd;

	if (!urls || !*urls || !build_id->size || servers->given_up ||
	    (!servers->client && !start_client(servers, log)))
		return -ENOENT;
	fd = (debug ? CALL(servers, debuginfod_find_debuginfo)
		    : CALL(servers, debuginfod_find_executable))(servers->client, build_id->bytes,
								 build_id->size, NULL);
	if (fd >= 0) {
		fcntl(fd, F_SETFD, FD_CLOEXEC);
	} else if (fd == -ETIME || fd == -ECONNREFUSED || fd == -EHOSTUNREACH) {
		/* To wait for it again with every binary could take hours. */
		servers->given_up = true;
		log_warn(log, "no answer from debuginfod (%s); check or unset DEBUGINFOD_URLS",
			 strerror(-fd));
	}
	return fd;
}

void debuginfod_close(struct debuginfod *servers)
{
	if (servers->client)
		CALL(servers, debuginfod_end)(servers->client);
	if (servers->library)
		dlclose(servers->library);
	*servers = (struct debuginfod){ 0 };
}
