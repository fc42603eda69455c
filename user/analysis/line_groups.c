#include "analysis/line_groups.h"

#include <stdio.h>
#include <string.h>

static char *name_group(const struct line_groups *groups, const struct call *call)
{
	const char *file = profile_string(groups->profile, call->file);
	const char *binary = profile_binary_name(groups->profile, call->mapping);
	char *name;
	int size;

	if (*file && groups->by_file)
		return strdup(file);
	if (*file)
		size = asprintf(&name, "%s:%u", file, call->line);
	else if (groups->by_file)
		size = asprintf(&name, "??%s%s", *binary ? " in " : "", binary);
	else
		size = asprintf(&name, "??:0 in %s", calls_name(groups->calls, call->name));
	return size < 0 ? NULL : name;
}

int line_groups_find(struct line_groups *groups, const struct call *call, u32 *id)
{
	u64 with_file = (u64)call->file << 32 | (groups->by_file ? 0 : call->line);
	u64 without_file = groups->by_file ? call->mapping : call->name;
	struct map_entry *known =
		map_insert(&groups->ids[!call->file], call->file ? with_file : without_file);

	if (!known)
		return -ENOMEM;
	if (!known->value) {
		char *name = name_group(groups, call);
		int added = name ? intern_add(groups->names, name, strlen(name), id) : -ENOMEM;

		free(name);
		if (added < 0)
			return added;
		known->value = (u64)*id + 1;
	}
	*id = (u32)known->value - 1;
	return 0;
}

void line_groups_free(struct line_groups *groups)
{
	map_free(&groups->ids[0]);
	map_free(&groups->ids[1]);
}
