#include "base/error.h"
#include "base/map.h"
#include "base/text.h"
#include "base/vec.h"
#include "symbols/file.h"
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

struct debug_request {
	struct binary_store *store;
	u64 binary;
};

static Elf *read_debug_file(void *context)
{
	const struct debug_request *request = context;

	return binary_read_debug_elf(request->store, request->binary);
}

static void compile(struct unwind_cache *cache, struct cached_table *cached)
{
	struct debug_request request = { cache->store, cached->binary };
	/* A descriptor of our own, because the store may close its one to open the debug file. */
	int fd = fcntl(binary_descriptor(cache->store, cached->binary), F_DUPFD_CLOEXEC, 0);
	struct unwind_source source = { fd, read_debug_file, &request };
	int status = unwind_table_compile(&source, &cached->table);
	char *path;

	file_close(&fd);
	if (!status || status == -ENOEXEC)
		return;
	path = text_to_printable(binary_path(cache->store, cached->binary));
	log_warn(cache->log, "no unwind table for %s: %s; its frames are walked by frame pointers",
		 path ? path : "a binary", status == -E2BIG ? "it is too large" : "out of memory");
	free(path);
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
		compile(cache, cached);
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
