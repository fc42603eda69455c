/*
 * `ktally agent` replaces itself with the executable ktally-agent (agent_program.c). The agent
 * needs HTTP and TLS libraries, and loading those would slow the start of every other command.
 */
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/cli.h"

/* Paths from the folder of ktally itself: the first in a build, the second once installed. */
#define BESIDE "ktally-agent"
#define IN_LIBEXEC "../libexec/ktally/ktally-agent"

static int exec_agent(char **argv, struct ktally_error *err)
{
	static const char *const places[] = { BESIDE, IN_LIBEXEC };
	char self[PATH_MAX] = "", path[PATH_MAX + sizeof(IN_LIBEXEC)];
	const char *folder;

	if (readlink("/proc/self/exe", self, sizeof(self) - 1) < 0)
		return error_errno(err, "the agent needs /proc: cannot read /proc/self/exe");
	folder = dirname(self);
	for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
		snprintf(path, sizeof(path), "%s/%s", folder, places[i]);
		if (access(path, F_OK) && (errno == ENOENT || errno == ENOTDIR))
			continue;
		execv(path, argv);
		return error_errno(err, "cannot run %s", path);
	}
	return error_set(err, -ENOENT,
			 "the agent is a separate executable, and it is neither %s/" BESIDE
			 " nor %s/" IN_LIBEXEC "; copy it there, or install ktally again",
			 folder, folder);
}

int agent_main(UNUSED int argc, char **argv)
{
	struct ktally_error err;

	/* The whole command line is passed on, so that ps still shows "ktally agent". */
	(void)exec_agent(argv - 1, &err);
	return cli_fail(&err);
}
