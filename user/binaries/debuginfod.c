#include "binaries/debuginfod.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#ifdef LINKED_STATICALLY

/* A static executable cannot safely load a shared library, which would bring a second C library. */
int debuginfod_fetch(struct debuginfod *servers, UNUSED const struct build_id *build_id,
		     UNUSED bool debug)
{
	const char *urls = secure_getenv(DEBUGINFOD_URLS_ENV_VAR);

	if (urls && *urls && !servers->given_up)
		log_warn(servers->log, "DEBUGINFOD_URLS is ignored by the self-contained ktally: "
				       "use one from 'make install' or 'make deb'");
	servers->given_up = true;
	return -ENOENT;
}

int debuginfod_fetch_source(struct debuginfod *servers, const struct build_id *build_id,
			    UNUSED const char *path)
{
	return debuginfod_fetch(servers, build_id, true);
}

void debuginfod_close(struct debuginfod *servers)
{
	*servers = (struct debuginfod){ 0 };
}

#else

#define CALL(servers, function) ((__typeof__(function) *)dlsym((servers)->library, #function))

static bool start_client(struct debuginfod *servers)
{
	if (!servers->library)
		servers->library = dlopen(DEBUGINFOD_SONAME, RTLD_NOW | RTLD_NODELETE);
	if (!servers->library) {
		log_warn(servers->log, "DEBUGINFOD_URLS is ignored: install libdebuginfod (%s)",
			 dlerror());
		servers->given_up = true;
		return false;
	}
	servers->client = CALL(servers, debuginfod_begin)();
	return servers->client;
}

static bool can_ask(struct debuginfod *servers, const struct build_id *build_id)
{
	const char *urls = secure_getenv(DEBUGINFOD_URLS_ENV_VAR);

	return urls && *urls && build_id->size && !servers->given_up &&
	       (servers->client || start_client(servers));
}

static int take_answer(struct debuginfod *servers, int fd)
{
	if (fd >= 0) {
		fcntl(fd, F_SETFD, FD_CLOEXEC);
	} else if (fd == -ETIME || fd == -ECONNREFUSED || fd == -EHOSTUNREACH) {
		/* To wait for it again with every binary could take hours. */
		servers->given_up = true;
		log_warn(servers->log,
			 "no answer from debuginfod (%s); check or unset DEBUGINFOD_URLS",
			 strerror(-fd));
	}
	return fd;
}

int debuginfod_fetch(struct debuginfod *servers, const struct build_id *build_id, bool debug)
{
	int fd;

	if (!can_ask(servers, build_id))
		return -ENOENT;
	fd = (debug ? CALL(servers, debuginfod_find_debuginfo)
		    : CALL(servers, debuginfod_find_executable))(servers->client, build_id->bytes,
								 build_id->size, NULL);
	return take_answer(servers, fd);
}

int debuginfod_fetch_source(struct debuginfod *servers, const struct build_id *build_id,
			    const char *path)
{
	if (!can_ask(servers, build_id))
		return -ENOENT;
	return take_answer(servers,
			   CALL(servers, debuginfod_find_source)(servers->client, build_id->bytes,
								 build_id->size, path, NULL));
}

void debuginfod_close(struct debuginfod *servers)
{
	if (servers->client)
		CALL(servers, debuginfod_end)(servers->client);
	if (servers->library)
		dlclose(servers->library);
	*servers = (struct debuginfod){ 0 };
}

#endif
