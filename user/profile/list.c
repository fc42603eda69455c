#include "profile/list.h"

int profile_list_add(struct profile_list *list, const struct profile_entry *entry,
		     struct ktally_error *err)
{
	if (vec_push(&list->entries, *entry) == 0)
		return 0;
	profile_free(entry->profile);
	return error_no_memory(err);
}

void profile_list_free(struct profile_list *list)
{
	vec_for_each(entry, &list->entries)
		profile_free(entry->profile);
	vec_free(&list->entries);
}
