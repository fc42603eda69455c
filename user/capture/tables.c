#include "capture/tables.h"

#include "base/clock.h"
#include "base/map.h"
#include "base/vec.h"
#include "capture/generated_rules.h"
#include "capture/pool.h"

/*
 * The pool is emptied as a whole when it has reached its limit; what is still in use
 * comes back with its next sample. If even that does not fit, emptying it again soon gains nothing.
 */
#define RESET_INTERVAL_NS (10 * NS_PER_SEC)

#define ROWS_PER_STEP 8 /* of a guide, on average: a cache line */

struct published {
	u64 incarnation;
	u64 interpreter; /* its runtime's binary, or 0 */
	struct process_table table;
	VEC(u64) starts;    /* of the mappings that it lists, in order */
	bool partial;	    /* the pool was too full for some of them */
	u64 awaited;	    /* a binary that was left out because its table had not come; or 0 */
	u64 serials_digest; /* tells when one of them has been replaced */
};

struct placed_table {
	u32 rows, row_count, rules;
	u32 guide, guide_count, guide_shift;
};

struct tables {
	struct engine *engine;
	struct binary_store *store;
	struct map processes; /* pid to struct published */
	struct map binaries;  /* id to an index into `placed` */
	VEC(struct placed_table) placed;
	VEC(union pool_slot) regions;
	struct pool pool;
	u32 last_id;
	u64 next_reset;
};

struct tables *tables_new(struct engine *engine, struct binary_store *store)
{
	struct tables *tables = calloc(1, sizeof(*tables));

	if (!tables)
		return NULL;
	*tables = (struct tables){ .engine = engine, .store = store };
	pool_init(&tables->pool, engine);
	return tables;
}

static void published_free(struct published *published)
{
	if (published)
		vec_free(&published->starts);
	free(published);
}

void tables_free(struct tables *tables)
{
	if (!tables)
		return;
	map_for_each(entry, &tables->processes)
		published_free(entry->pointer);
	map_free(&tables->processes);
	map_free(&tables->binaries);
	vec_free(&tables->placed);
	vec_free(&tables->regions);
	pool_free(&tables->pool);
	free(tables);
}

static void tables_withdraw(struct tables *tables, u32 pid, struct published *published)
{
	if (published->table.id)
		engine_set_table(tables->engine, pid, NULL);
	published->table = (struct process_table){ 0 };
}

void tables_forget(struct tables *tables, u32 pid)
{
	struct published *published = map_get(&tables->processes, pid);

	if (published)
		tables_withdraw(tables, pid, published);
	published_free(published);
	map_remove(&tables->processes, pid);
}

static bool tables_may_reset(const struct tables *tables)
{
	return clock_ns(CLOCK_MONOTONIC) >= tables->next_reset;
}

static void tables_reset(struct tables *tables)
{
	tables->next_reset = clock_ns(CLOCK_MONOTONIC) + RESET_INTERVAL_NS;
	map_for_each(entry, &tables->processes) {
		if (entry->pointer)
			tables_withdraw(tables, (u32)entry->key, entry->pointer);
	}
	engine_quiesce(tables->engine);
	map_clear(&tables->binaries);
	tables->placed.count = 0;
	tables->pool.used = 0;
}

/* The guide's last entry lies at or beyond the last row. */
static void guide_measure(const struct unwind_table *table, struct placed_table *placed)
{
	u64 last = table->rows[table->row_count - 1].offset;

	placed->guide_shift = 4;
	while (placed->guide_shift < 31 &&
	       last >> placed->guide_shift > table->row_count / ROWS_PER_STEP)
		placed->guide_shift++;
	placed->guide_count = (u32)(last >> placed->guide_shift) + 2;
}

static bool guide_append(struct tables *tables, const struct unwind_table *table,
			 struct placed_table *placed)
{
	u32 *guide = calloc(placed->guide_count, sizeof(*guide)), row = 0;
	bool done;

	for (u64 step = 0; guide && step < placed->guide_count; step++) {
		while (row + 1 < table->row_count &&
		       table->rows[row + 1].offset <= step << placed->guide_shift)
			row++;
		guide[step] = row;
	}
	done = guide && pool_append(&tables->pool, guide, placed->guide_count * sizeof(*guide),
				    &placed->guide);
	free(guide);
	return done;
}

/*
 * Gives -ENOSPC if emptying the pool would help, -E2BIG if it would not, and -EAGAIN if the table
 * is still being compiled.
 */
static int tables_place(struct tables *tables, u64 binary, struct placed_table *placed)
{
	struct map_entry *entry = map_find(&tables->binaries, binary);
	const struct unwind_table *table;
	size_t rows, rules, slots;

	*placed = (struct placed_table){ 0 };
	if (entry) {
		*placed = tables->placed.items[entry->value];
		return 0;
	}
	if (binary_table(tables->store, binary, &table))
		return -EAGAIN;
	if (!table)
		return 0;
	rows = table->row_count * sizeof(*table->rows);
	rules = table->rule_count * sizeof(*table->rules);
	guide_measure(table, placed);
	slots = pool_slots_for(rows) + pool_slots_for(rules) +
		pool_slots_for(placed->guide_count * sizeof(u32));
	if (table->row_count > MAX_ROWS || slots > engine_sizes(tables->engine)->pool_slots / 8 * 7)
		return -E2BIG;
	placed->row_count = table->row_count;
	if (!pool_has_room(&tables->pool, slots) ||
	    !pool_append(&tables->pool, table->rows, rows, &placed->rows) ||
	    !pool_append(&tables->pool, table->rules, rules, &placed->rules) ||
	    !guide_append(tables, table, placed))
		return -ENOSPC;
	if (vec_push(&tables->placed, *placed))
		return -ENOMEM;
	entry = map_insert(&tables->binaries, binary);
	if (!entry)
		return -ENOMEM;
	entry->value = tables->placed.count - 1;
	return 0;
}

/* The code of the process's runtime, if a sample has touched it. */
static const struct mapping *published_runtime(const struct published *published,
					       const struct process *process)
{
	vec_for_each(start, &published->starts) {
		const struct mapping *mapping = process_find(process, *start);

		if (mapping->binary == published->interpreter)
			return mapping;
	}
	return NULL;
}

/*
 * Puts the runtime's rules for generated code into the pool, for all anonymous regions to share.
 * Leaves `placed` empty if it has none. Gives -EAGAIN if BPF could not choose among them yet.
 */
static int tables_place_generated(struct tables *tables, const struct published *published,
				  const struct process *process, struct placed_table *placed)
{
	const struct mapping *runtime;
	struct generated_code code;

	*placed = (struct placed_table){ 0 };
	if (generated_rules_find(tables->store, published->interpreter, &code.rules))
		return -EAGAIN;
	if (code.rules.items[0].kind == RULE_STOP)
		return 0;
	runtime = published_runtime(published, process);
	if (!runtime)
		return -EAGAIN;
	code.runtime_start = runtime->start;
	code.runtime_end = runtime->end;
	placed->rows = GENERATED_ROWS;
	return pool_has_room(&tables->pool, pool_slots_for(sizeof(code))) &&
			       pool_append(&tables->pool, &code, sizeof(code), &placed->rules)
		       ? 0
		       : -ENOSPC;
}

/* Lists the regions that fit. Gives -ENOSPC if there are more that an empty pool would take. */
static int tables_list_regions(struct tables *tables, struct published *published,
			       const struct process *process)
{
	struct placed_table generated;
	int result = 0, generated_status = 1; /* until an anonymous mapping asks for it */

	tables->regions.count = 0;
	published->awaited = 0;
	if (vec_reserve(&tables->regions, published->starts.count * REGION_SLOTS))
		return -ENOMEM;
	vec_for_each(start, &published->starts) {
		const struct mapping *mapping = process_find(process, *start);
		union pool_slot *slots = tables->regions.items + tables->regions.count;
		/* The offsets and sizes that BPF works with have 32 bits. */
		u64 size = MIN_OF(mapping->end - mapping->start, UINT32_MAX);
		struct placed_table placed;
		int ret = tables_place(tables, mapping->binary, &placed);

		if (ret == -EAGAIN)
			published->awaited = mapping->binary;
		if (!ret && !placed.row_count &&
		    generated_rules_apply(tables->store, published->interpreter, mapping)) {
			if (generated_status > 0)
				generated_status = tables_place_generated(tables, published,
									  process, &generated);
			ret = generated_status;
			placed = generated;
		}
		if (ret == -ENOMEM)
			return ret;
		if (ret == -ENOSPC)
			result = ret;
		if (ret || (placed.row_count && mapping->offset > UINT32_MAX - size))
			continue;
		slots[0] = (union pool_slot){ .range = { mapping->start, mapping->start + size } };
		slots[1] = (union pool_slot){ .table = { (u32)mapping->offset, placed.rows,
							 placed.row_count, placed.rules } };
		slots[2] = (union pool_slot){ .table_guide = { placed.guide, placed.guide_count,
							       placed.guide_shift } };
		tables->regions.count += REGION_SLOTS;
	}
	if (!result && !pool_has_room(&tables->pool, tables->regions.count))
		result = -ENOSPC;
	return result;
}

static int compare_addresses(const void *left, const void *right)
{
	return COMPARE(*(const u64 *)left, *(const u64 *)right);
}

/* Brings the list of mappings up to date. Gives 1 if it has changed. */
static int published_update(struct published *published, const struct process *process,
			    const u64 *addresses, size_t count)
{
	u64 digest = 0, *starts;
	size_t kept = 0;

	if (published->incarnation != process_incarnation(process) ||
	    published->starts.count >= MAX_REGIONS)
		published->starts.count = 0;
	published->incarnation = process_incarnation(process);
	if (vec_reserve(&published->starts, count))
		return -ENOMEM;
	starts = published->starts.items;
	for (size_t i = 0; i < count; i++)
		starts[published->starts.count++] = addresses[i];
	vec_sort(&published->starts, compare_addresses);
	for (size_t i = 0; i < published->starts.count && kept < MAX_REGIONS; i++) {
		const struct mapping *mapping = process_find(process, starts[i]);

		if (!mapping || (kept && starts[kept - 1] == mapping->start))
			continue;
		starts[kept++] = mapping->start;
		digest = (digest ^ digest >> 32 ^ mapping->serial) * 0x9e3779b97f4a7c15 + 1;
	}
	published->starts.count = kept;
	if (digest == published->serials_digest)
		return 0;
	published->serials_digest = digest;
	return 1;
}

static int tables_rebuild(struct tables *tables, u32 pid, struct published *published,
			  const struct process *process)
{
	int ret = tables_list_regions(tables, published, process);
	struct process_table *table = &published->table;

	if (ret == -ENOSPC && tables_may_reset(tables)) {
		tables_reset(tables);
		ret = tables_list_regions(tables, published, process);
	}
	if (ret == -ENOMEM)
		return ret;
	published->partial = ret != 0;
	if (!tables->regions.count ||
	    !pool_append(&tables->pool, tables->regions.items,
			 tables->regions.count * sizeof(union pool_slot), &table->regions)) {
		tables_withdraw(tables, pid, published);
		return 0;
	}
	table->region_count = (u32)tables->regions.count / REGION_SLOTS;
	table->id = ++tables->last_id ?: ++tables->last_id;
	table->epoch = 0;
	return 0;
}

/* Whether some mapping that BPF's table lacks could be put in now. */
static bool tables_can_add(struct tables *tables, const struct published *published)
{
	const struct unwind_table *table;

	return !published->table.id || (published->partial && tables_may_reset(tables)) ||
	       (published->awaited && !binary_table(tables->store, published->awaited, &table));
}

int tables_publish(struct tables *tables, u32 pid, const struct process *process, u64 interpreter,
		   u64 epoch, const u64 *addresses, size_t count, struct ktally_error *err)
{
	struct map_entry *entry = map_insert(&tables->processes, pid);
	struct published *published;
	int ret;

	if (entry && !entry->pointer)
		entry->pointer = calloc(1, sizeof(*published));
	published = entry ? entry->pointer : NULL;
	if (!published)
		return error_no_memory(err);
	ret = published_update(published, process, addresses, count);
	if (!ret && (published->interpreter != interpreter || tables_can_add(tables, published)))
		ret = 1;
	published->interpreter = interpreter;
	if (ret > 0)
		ret = tables_rebuild(tables, pid, published, process);
	if (ret)
		return error_no_memory(err);
	if (published->table.id && published->table.epoch != epoch) {
		published->table.epoch = epoch;
		/* If the map is full, this process stays with user space. */
		engine_set_table(tables->engine, pid, &published->table);
	}
	return 0;
}

u64 tables_kernel_memory(const struct tables *tables)
{
	return (u64)tables->pool.slots * sizeof(union pool_slot);
}
