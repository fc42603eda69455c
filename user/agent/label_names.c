#include "agent/label_names.h"

#include <ctype.h>
#include <string.h>

#include "profile/labels.h"

bool is_label_character(char c)
{
	return isascii(c) && (isalnum((u8)c) || c == '_');
}

static int check_spelling(const char *name, struct ktally_error *err)
{
	bool good = *name && !isdigit((u8)*name) && strncmp(name, "__", 2) != 0;

	for (const char *c = name; *c; c++)
		good &= is_label_character(*c);
	if (good)
		return 0;
	return error_set(err, -EINVAL,
			 "a name has letters, digits and _, and starts with no digit or __");
}

/* Those that differ from sample to sample, and the one that Pyroscope is sent the service in. */
static bool is_reserved(const char *name)
{
	for (int label = 0; label < LABEL_COUNT; label++) {
		if (label != LABEL_COMM && label != LABEL_CGROUP && !strcmp(name, label_key(label)))
			return true;
	}
	return !strcmp(name, STATE_KEY) || !strcmp(name, "service_name");
}

int label_check_target(const char *name, struct ktally_error *err)
{
	if (is_reserved(name))
		return error_set(err, -EINVAL,
				 "no rule can write %s; the service's label is service", name);
	return check_spelling(name, err);
}

int label_check_static(const char *name, struct ktally_error *err)
{
	static const char *const own[] = { "host",	   SERVICE_KEY, "systemd_unit",
					   "container_id", "comm",	"cgroup" };
	bool taken = is_reserved(name);

	for (size_t i = 0; i < ARRAY_SIZE(own); i++)
		taken |= strcmp(name, own[i]) == 0;
	if (taken)
		return error_set(
			err, -EINVAL,
			"the agent sets this label; the keys host and service change those");
	return check_spelling(name, err);
}
