#include "capture/generated_rules.h"

#include <sys/mman.h>

#include "runtimes/kinds.h"
#include "store/script_codes.h"

bool generated_rules_apply(struct binary_store *store, u64 interpreter,
			   const struct mapping *mapping)
{
	const struct runtime_layout *layout =
		mapping->anonymous ? binary_interpreter(store, interpreter) : NULL;

	return layout &&
	       (mapping->flags & MAP_SHARED || !runtime_kind(layout->kind)->generated_is_shared);
}

int generated_rules_find(struct binary_store *store, u64 interpreter, struct generated_rules *rules)
{
	const struct runtime_layout *layout = binary_interpreter(store, interpreter);
	const struct runtime_kind *runtime = layout ? runtime_kind(layout->kind) : NULL;
	const struct unwind_table *table;

	*rules = (struct generated_rules){ 0 };
	if (!runtime || !layout->readable || !runtime->generated_rules)
		return 0;
	if (binary_table(store, interpreter, &table))
		return -EAGAIN;
	if (table)
		runtime->generated_rules(layout, table, rules);
	return 0;
}
