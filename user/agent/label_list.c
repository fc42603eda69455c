#include "agent/label_list.h"

#include <string.h>

const struct list_label *label_list_find(const struct label_list *list, const char *name)
{
	vec_for_each(label, &list->labels) {
		if (strcmp(label->name, name) == 0)
			return label;
	}
	return NULL;
}

void label_list_set(struct label_list *list, const char *name, const char *value, u32 doubts)
{
	const struct list_label *old = label_list_find(list, name);
	struct list_label label = { name, value, doubts };

	if (old)
		list->labels.items[old - list->labels.items] = label;
	else
		list->failed |= vec_push(&list->labels, label) != 0;
}

const char *label_list_keep(struct label_list *list, const char *text)
{
	const char *copy = arena_strdup(&list->texts, text);

	list->failed |= !copy;
	return copy ?: "";
}

void label_list_free(struct label_list *list)
{
	vec_free(&list->labels);
	arena_free(&list->texts);
	list->failed = false;
}
