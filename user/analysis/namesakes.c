#include "analysis/namesakes.h"

#include <string.h>

#include "base/intern.h"
#include "base/vec.h"

/* A call of a script function, and the part of its file's path that may tell it apart. */
struct entry {
	struct call *call;
	const char *path;
	size_t size;
	u32 name; /* as it was before any renaming */
};

struct entries {
	VEC(struct entry) list;
	bool *is_native; /* by name */
};

/* How many bytes the two paths have in common at their ends. */
static size_t common_ending(const struct entry *a, const struct entry *b)
{
	size_t size = 0;

	while (size < a->size && size < b->size &&
	       a->path[a->size - size - 1] == b->path[b->size - size - 1])
		size++;
	return size;
}

/* By name, and then by the path read backwards, so that the most similar paths are neighbours. */
static int compare_entries(const void *left, const void *right)
{
	const struct entry *a = left, *b = right;
	size_t common;

	if (a->name != b->name || a->path == b->path)
		return COMPARE(a->name, b->name);
	common = common_ending(a, b);
	if (common == a->size || common == b->size)
		return COMPARE(a->size, b->size);
	return COMPARE(a->path[a->size - common - 1], b->path[b->size - common - 1]);
}

static void entries_free(struct entries *entries)
{
	vec_free(&entries->list);
	free(entries->is_native);
}

static int collect(struct entries *entries, struct calls *calls, const struct profile *profile,
		   bool with_folders)
{
	size_t count;
	struct call *all = calls_edit(calls, &count);

	entries->is_native = calloc(calls_name_count(calls), sizeof(*entries->is_native));
	if (!entries->is_native)
		return -ENOMEM;
	for (struct call *call = all; call < all + count; call++) {
		const char *path = profile_string(profile, call->file), *slash;

		if (!profile_mapping_is_script(profile, call->mapping)) {
			entries->is_native[call->name] = true;
			continue;
		}
		slash = with_folders ? NULL : strrchr(path, '/');
		path = slash ? slash + 1 : path;
		if (*path && vec_push(&entries->list,
				      (struct entry){ call, path, strlen(path), call->name }))
			return -ENOMEM;
	}
	vec_sort(&entries->list, compare_entries);
	return 0;
}

/* Adds to `shared` the names that several functions among the entries have. */
static int find_shared(const struct entries *entries, const struct calls *calls,
		       struct intern *shared)
{
	const struct entry *list = entries->list.items;

	for (size_t i = 0; i < entries->list.count; i++) {
		const char *name = calls_name(calls, list[i].name);
		bool is_first = !i || list[i - 1].name != list[i].name;
		bool is_shared = is_first ? entries->is_native[list[i].name]
					  : compare_entries(&list[i - 1], &list[i]) != 0;
		u32 id;

		if (is_shared && intern_add(shared, name, strlen(name), &id) < 0)
			return -ENOMEM;
	}
	return 0;
}

/*
 * The last parts of a path, just enough of them to differ from the paths of its namesakes. The
 * entries from `first` up to `end` are all those of one name and one path.
 */
static const char *telling_end(const struct entries *entries, size_t first, size_t end)
{
	const struct entry *list = entries->list.items, *entry = &list[first];
	size_t common = 0;
	const char *slash;

	if (first && entry[-1].name == entry->name)
		common = common_ending(entry, entry - 1);
	if (end < entries->list.count && list[end].name == entry->name)
		common = MAX_OF(common, common_ending(entry, &list[end]));
	slash = memrchr(entry->path, '/', entry->size - common);
	return slash ? slash + 1 : entry->path;
}

static int rename_shared(const struct entries *entries, struct calls *calls,
			 const struct intern *shared)
{
	const struct entry *list = entries->list.items;

	for (size_t first = 0, end = 0; first < entries->list.count; first = end) {
		const char *plain = calls_name(calls, list[first].name);
		u32 name;

		while (end < entries->list.count && !compare_entries(&list[first], &list[end]))
			end++;
		if (!intern_find(shared, plain, strlen(plain), &name))
			continue;
		if (calls_qualify_name(calls, list[first].name, telling_end(entries, first, end),
				       &name))
			return -ENOMEM;
		for (size_t i = first; i < end; i++)
			list[i].call->name = name;
	}
	return 0;
}

int namesakes_separate(struct calls *calls, const struct profile *profile)
{
	struct entries entries = { 0 };
	struct intern shared = { 0 };
	int status = collect(&entries, calls, profile, true);

	status = status ?: find_shared(&entries, calls, &shared);
	status = status ?: rename_shared(&entries, calls, &shared);
	entries_free(&entries);
	intern_free(&shared);
	return status;
}

static int find_shared_in_side(const struct profile *side, struct intern *shared)
{
	struct calls *calls = calls_new(side);
	struct entries entries = { 0 };
	int status = calls ? collect(&entries, calls, side, false) : -ENOMEM;

	status = status ?: find_shared(&entries, calls, shared);
	entries_free(&entries);
	calls_free(calls);
	return status;
}

int namesakes_separate_compared(struct calls *calls, const struct profile *profile,
				const struct profile *own, const struct profile *base)
{
	struct entries entries = { 0 };
	struct intern shared = { 0 };
	int status = find_shared_in_side(own, &shared) ?: find_shared_in_side(base, &shared);

	status = status ?: collect(&entries, calls, profile, false);
	status = status ?: rename_shared(&entries, calls, &shared);
	entries_free(&entries);
	intern_free(&shared);
	return status;
}
