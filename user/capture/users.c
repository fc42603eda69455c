#include "capture/users.h"

#include <pwd.h>
#include <stdlib.h>

#include "base/proc.h"
#include "base/text.h"

#ifdef LINKED_STATICALLY

/* Other sources of names, such as LDAP, would need the host's C library. */
static const struct passwd *user_named(const char *name)
{
	FILE *file = fopen("/etc/passwd", "re");
	const struct passwd *user;

	if (!file)
		return NULL;
	while ((user = fgetpwent(file)) && strcmp(user->pw_name, name) != 0)
		;
	fclose(file);
	return user;
}

#else
#define user_named getpwnam
#endif

int user_parse(const char *text, u32 *uid, struct ktally_error *err)
{
	const struct passwd *user;
	u64 number;

	if (text_parse_u64(text, 0, UINT32_MAX - 1, &number)) {
		*uid = (u32)number;
		return 0;
	}
	user = user_named(text);
	if (!user)
		return error_set(err, -ENOENT,
				 "there is no user '%s'; a number will do, and 'ps -eo ruid,comm' "
				 "shows each process's",
				 text);
	*uid = user->pw_uid;
	return 0;
}

bool user_has_process(u32 uid, u32 pid)
{
	static const char label[] = "\nUid:";
	char status[512];
	const char *line =
		proc_read(pid, "status", status, sizeof(status)) ? strstr(status, label) : NULL;

	return line && strtoul(line + strlen(label), NULL, 10) == uid;
}
