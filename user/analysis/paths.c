#include "analysis/paths.h"

int paths_add(struct paths *paths, struct cost cost, u32 *id)
{
	struct path path = { .depth = (u32)paths->draft.count };
	int added =
		intern_add(&paths->table, paths->draft.items, path.depth * sizeof(u32), &path.id);

	paths->draft.count = 0;
	if (added < 0)
		return added;
	path.steps = intern_data(&paths->table, path.id);
	if (added && vec_push(&paths->list, path))
		return -ENOMEM;
	cost_add(&paths->list.items[path.id].cost, cost);
	if (id)
		*id = path.id;
	return 0;
}

u32 path_common_depth(const struct path *a, const struct path *b)
{
	u32 depth = 0;

	while (depth < a->depth && depth < b->depth && a->steps[depth] == b->steps[depth])
		depth++;
	return depth;
}

static int compare_paths(const void *left, const void *right)
{
	const struct path *a = left, *b = right;
	u32 depth = path_common_depth(a, b);

	if (depth == a->depth || depth == b->depth)
		return COMPARE(a->depth, b->depth);
	return COMPARE(a->steps[depth], b->steps[depth]);
}

void paths_sort(struct paths *paths)
{
	vec_sort(&paths->list, compare_paths);
}

void paths_free(struct paths *paths)
{
	vec_free(&paths->list);
	intern_free(&paths->table);
	vec_free(&paths->draft);
}

static int draft_names(struct paths *paths, struct calls *calls, const u32 *steps, u32 stack)
{
	size_t count;
	const struct call *call = calls_of_stack(calls, stack, &count);

	if (vec_reserve(&paths->draft, count))
		return -ENOMEM;
	while (count) {
		u32 name = call[--count].name;

		paths->draft.items[paths->draft.count++] = steps ? steps[name] : name;
	}
	return 0;
}

int paths_by_name(const struct selection *selection, const u32 *steps, struct paths *paths)
{
	for (size_t at = 0; at < selection->picks.count; at++) {
		const struct pick *pick = &selection->picks.items[at];

		if (draft_names(paths, selection->calls, steps, pick->stack) ||
		    paths_add(paths, pick->cost, NULL))
			return -ENOMEM;
	}
	paths_sort(paths);
	return 0;
}
