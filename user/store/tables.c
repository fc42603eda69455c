/* The unwind tables that the store keeps. Each is compiled when it is first asked for. */
#include "store/native.h"

int binary_table(struct binary_store *store, u64 id, const struct unwind_table **table)
{
	struct native *native = native_of(store_get(store, id));

	*table = NULL;
	if (!native)
		return 0;
	binary_touch(&native->binary);
	if (native->table_state == TABLE_ABSENT) {
		if (errands_are_crowded(&store->errands))
			return -EAGAIN;
		store_make_room(store, true);
		native_ask_for_table(native);
	}
	if (native->table_state == TABLE_ASKED_FOR)
		return -EAGAIN;
	native->table_is_used = true;
	if (native->table.row_count)
		*table = &native->table;
	return 0;
}

static int compare_last_use(const void *left, const void *right)
{
	const struct native *const *a = left, *const *b = right;

	return COMPARE((*a)->binary.last_use, (*b)->binary.last_use);
}

void binary_store_trim_tables(struct binary_store *store, size_t budget, bool spare_used)
{
	VEC(struct native *) order = { 0 };

	if (store->table_bytes <= budget || vec_reserve(&order, store->binaries.count))
		return;
	map_for_each(entry, &store->binaries) {
		struct native *native = native_of(entry->pointer);

		if (!native || native->table_state != TABLE_PRESENT)
			continue;
		if (!spare_used || !native->table_is_used)
			order.items[order.count++] = native;
		native->table_is_used = false;
	}
	vec_sort(&order, compare_last_use);
	for (size_t i = 0; i < order.count && store->table_bytes > budget; i++)
		native_drop_table(order.items[i]);
	vec_free(&order);
}
