#include <string.h>

#include "base/error.h"
#include "base/map.h"
#include "base/vec.h"
#include "unwind/image.h"
#include "unwind/table.h"

struct cached_table {
	struct unwind_table table; /* without rows if the binary has none */
	u64 binary, last_used;
};

struct unwind_cache {
	struct binary_store *store;
	const struct ktally_log *log;
	struct map tables; /* by binary */
	size_t size;
	u64 clock;
};

struct unwind_cache *unwind_cache_new(struct binary_store *store, const struct ktally_log *log)
{
	struct unwind_cache *cache = calloc(1, sizeof(*cache));

	if (cache)
		*cache = (struct unwind_cache){ .store = store, .log = log };
	return cache;
}

static void cached_free(struct cached_table *cached)
{
	unwind_table_free(&cached->table);
	free(cached);
}

void unwind_cache_free(struct unwind_cache *cache)
{
	if (!cache)
		return;
	map_for_each(entry, &cache->tables)
		cached_free(entry->pointer);
	map_free(&cache->tables);
	free(cache);
}

static size_t cached_size(const struct cached_table *cached)
{
	return sizeof(*cached) + cached->table.row_count * sizeof(struct unwind_row) +
	       cached->table.rule_count * sizeof(struct unwind_rule);
}

static void compile(struct unwind_cache *cache, struct cached_table *cached,
		    const struct unwind_debug_frame *separate)
{
	Elf *elf = binary_read_elf(cache->store, cached->binary);
	int status;

	if (!elf)
		return;
	unwind_table_free(&cached->table);
	status = unwind_table_compile(elf, separate, &cached->table);
	elf_end(elf);
	if (status && status != -ENOEXEC)
		log_warn(cache->log, "%s: no unwind table: %s",
			 binary_path(cache->store, cached->binary),
			 status == -E2BIG ? "it would be too large" : "out of memory");
}

/* The store lends one reader at a time, hence the copy. */
static void compile_with_debug_file(struct unwind_cache *cache, struct cached_table *cached)
{
	Elf *elf = binary_read_debug_elf(cache->store, cached->binary);
	struct unwind_debug_frame copy = { 0 };
	struct image_bytes section;

	if (elf && image_read_section(elf, ".debug_frame", &section)) {
		copy = (struct unwind_debug_frame){ malloc(section.size), section.size };
		if (copy.data)
			memcpy(copy.data, section.data, section.size);
	}
	elf_end(elf);
	if (copy.data)
		compile(cache, cached, &copy);
	free(copy.data);
}

const struct unwind_table *unwind_cache_get(struct unwind_cache *cache, u64 binary)
{
	struct cached_table *cached = map_get(&cache->tables, binary);

	if (!cached) {
		struct map_entry *entry;

		cached = calloc(1, sizeof(*cached));
		entry = cached ? map_insert(&cache->tables, binary) : NULL;
		if (!entry) {
			free(cached);
			return NULL;
		}
		entry->pointer = cached;
		cached->binary = binary;
		compile(cache, cached, NULL);
		if (cached->table.lacks_cfi)
			compile_with_debug_file(cache, cached);
		cache->size += cached_size(cached);
	}
	cached->last_used = ++cache->clock;
	return cached->table.row_count ? &cached->table : NULL;
}

static int compare_use(const void *left, const void *right)
{
	const struct cached_table *const *a = left, *const *b = right;

	return COMPARE((*a)->last_used, (*b)->last_used);
}

void unwind_cache_trim(struct unwind_cache *cache, size_t budget)
{
	VEC(struct cached_table *) order = { 0 };

	if (vec_reserve(&order, cache->tables.count))
		return;
	map_for_each(entry, &cache->tables) {
		struct cached_table *cached = entry->pointer;

		if (!binary_exists(cache->store, cached->binary))
			cached->last_used = 0;
		order.items[order.count++] = cached;
	}
	vec_sort(&order, compare_use);
	vec_for_each(cached, &order) {
		if ((*cached)->last_used && cache->size <= budget)
			break;
		cache->size -= cached_size(*cached);
		map_remove(&cache->tables, (*cached)->binary);
		cached_free(*cached);
	}
	vec_free(&order);
}
