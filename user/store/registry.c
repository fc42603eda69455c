#include "store/registry.h"

#include <poll.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/utsname.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/vec.h"
#include "binaries/file.h"
#include "symbols/kernel.h"

#define FIRST_BUDGET (128 << 20)
#define MAX_DESCRIPTORS 4096
/* What naming one binary may open at once. */
#define SPARE_DESCRIPTORS 8
/* A recording from elsewhere lacks dozens of files, all for one reason. */
#define MAX_LISTED_ABSENT 4

struct key_entry {
	struct binary_key key;
	u64 binary;
};

struct binary_store *binary_store_new(const struct binary_store_options *options)
{
	struct binary_store *store = calloc(1, sizeof(*store));

	if (!store)
		return NULL;
	if (options)
		store->options = *options;
	store->budget = FIRST_BUDGET;
	store->host = (struct runtime_host){ .roots = &store->roots,
					     .symfs = store->options.symfs,
					     .started_ns = (s64)clock_ns(CLOCK_REALTIME_COARSE) };
	if (!errands_init(&store->errands, &store->options))
		return store;
	free(store);
	return NULL;
}

static void binary_free(struct binary *binary)
{
	if (binary->kind->destroy)
		binary->kind->destroy(binary);
	free(binary->path);
	free(binary);
}

void binary_store_free(struct binary_store *store)
{
	if (!store)
		return;
	errands_stop(&store->errands);
	vec_free(&store->postponed);
	map_for_each(entry, &store->binaries)
		binary_free(entry->pointer);
	map_for_each(entry, &store->keys)
		free(entry->pointer);
	map_free(&store->binaries);
	map_free(&store->keys);
	map_free(&store->generated);
	map_free(&store->process_warnings);
	roots_close(&store->roots);
	kernel_free(store->kernel);
	errands_free(&store->errands);
	free(store);
}

int binary_store_start_server(struct binary_store *store, const struct keep_up *keep_up,
			      struct ktally_error *err)
{
	return errands_start(&store->errands, keep_up, err);
}

void binary_store_stop_server(struct binary_store *store)
{
	errands_stop(&store->errands);
}

int binary_store_answers_fd(const struct binary_store *store)
{
	return worker_fd(store->errands.worker);
}

void binary_store_take_answers(struct binary_store *store)
{
	errands_collect(&store->errands);
}

void binary_store_set_clock(struct binary_store *store, s64 offset_ns)
{
	store->clock_offset_ns = offset_ns;
}

void binary_store_set_recording(struct binary_store *store, const char *hostname,
				const char *kernel_release, s64 time_ns)
{
	struct utsname here;
	bool local = hostname && kernel_release && !uname(&here) &&
		     !strcmp(hostname, here.nodename) && !strcmp(kernel_release, here.release) &&
		     time_ns > boot_time_ns();

	store->host.recorded_ns = local ? time_ns : 0;
}

void *store_add(struct binary_store *store, const struct binary_kind *kind, size_t size,
		const char *path, const struct build_id *build_id)
{
	struct binary *binary = calloc(1, size);
	char *copy = strdup(path);
	struct map_entry *entry =
		binary && copy ? map_insert(&store->binaries, store->last_id + 1) : NULL;

	if (!entry) {
		free(binary);
		free(copy);
		return NULL;
	}
	*binary = (struct binary){
		.kind = kind, .store = store, .id = ++store->last_id, .path = copy
	};
	if (build_id)
		binary->build_id = *build_id;
	binary_touch(binary);
	entry->pointer = binary;
	return binary;
}

struct binary *store_get(const struct binary_store *store, u64 id)
{
	return map_get(&store->binaries, id);
}

static int find_nothing(UNUSED struct binary *binary, UNUSED const struct question *question,
			UNUSED size_t index, UNUSED struct source_lines *lines)
{
	return 0;
}

u64 store_empty_binary(struct binary_store *store, const char *path)
{
	static const struct binary_kind empty = { .find = find_nothing };
	struct binary_key key = { .type = KEY_EMPTY };
	struct binary *binary = store_find(store, &key, path);

	if (binary)
		return binary->id;
	return store_index(store_add(store, &empty, sizeof(*binary), path, NULL), &key);
}

/* Keys that collide displace each other, which only costs a second copy of a binary. */
static u64 key_hash(const struct binary_store *store, const struct binary_key *key,
		    const char *path)
{
	u64 hash = hash_bytes((uintptr_t)store + key->type, key->numbers, sizeof(key->numbers));

	hash = hash_bytes(hash, key->build_id.bytes, key->build_id.size);
	return hash_bytes(hash, path, strlen(path));
}

static bool keys_equal(const struct binary_key *a, const struct binary_key *b)
{
	return a->type == b->type && !memcmp(a->numbers, b->numbers, sizeof(a->numbers)) &&
	       a->build_id.size == b->build_id.size &&
	       !memcmp(a->build_id.bytes, b->build_id.bytes, a->build_id.size);
}

void *store_find(struct binary_store *store, const struct binary_key *key, const char *path)
{
	const struct key_entry *entry = map_get(&store->keys, key_hash(store, key, path));
	struct binary *binary = entry ? store_get(store, entry->binary) : NULL;

	if (!binary || !keys_equal(&entry->key, key) || strcmp(binary->path, path) != 0)
		return NULL;
	binary_touch(binary);
	return binary;
}

u64 store_index(struct binary *binary, const struct binary_key *key)
{
	struct key_entry *known;
	struct map_entry *entry;
	u64 hash;

	if (!binary)
		return 0;
	hash = key_hash(binary->store, key, binary->path);
	known = map_get(&binary->store->keys, hash);
	if (!known) {
		known = malloc(sizeof(*known));
		entry = known ? map_insert(&binary->store->keys, hash) : NULL;
		if (!entry) {
			free(known);
			return 0;
		}
		entry->pointer = known;
	}
	*known = (struct key_entry){ *key, binary->id };
	return binary->id;
}

int store_keep(struct binary_store *store, int fd)
{
	store->descriptors += fd >= 0;
	return fd;
}

void store_close(struct binary_store *store, int *fd)
{
	store->descriptors -= *fd >= 0;
	file_close(fd);
}

static int compare_last_use(const void *left, const void *right)
{
	const struct binary *const *a = left, *const *b = right;

	return COMPARE((*a)->last_use, (*b)->last_use);
}

/* Those that can shed something, least recently used first, then NULL. The caller frees it. */
static struct binary **list_by_age(const struct binary_store *store)
{
	struct binary **list = calloc(store->binaries.count + 1, sizeof(struct binary *));
	size_t count = 0;

	if (!list)
		return NULL;
	map_for_each(entry, &store->binaries)
		if (((struct binary *)entry->pointer)->kind->shed)
			list[count++] = entry->pointer;
	qsort(list, count, sizeof(struct binary *), compare_last_use);
	return list;
}

/* A file that has been deleted is lost with its descriptor. */
static bool is_last_reference(struct binary *binary)
{
	return binary->kind->is_irreplaceable && binary->kind->is_irreplaceable(binary);
}

static void shed_descriptors(struct binary_store *store, size_t target)
{
	struct binary **list = list_by_age(store);

	for (int pass = 0; list && pass < 2; pass++)
		for (struct binary **at = list; *at && store->descriptors > target; at++)
			if (pass || !is_last_reference(*at))
				(*at)->kind->shed(*at, SHED_DESCRIPTORS);
	free(list);
}

/* The highest numbers are used last, and one call tells that they are all free. */
static bool last_descriptors_are_free(rlim_t limit)
{
	struct pollfd last[SPARE_DESCRIPTORS];
	bool unused = limit >= SPARE_DESCRIPTORS && limit <= INT_MAX;

	for (int i = 0; i < SPARE_DESCRIPTORS; i++)
		last[i] = (struct pollfd){ .fd = (int)(limit - 1 - (rlim_t)i) };
	unused = unused && poll(last, SPARE_DESCRIPTORS, 0) == SPARE_DESCRIPTORS;
	for (int i = 0; i < SPARE_DESCRIPTORS; i++)
		unused &= last[i].revents == POLLNVAL;
	return unused;
}

static bool descriptors_are_short(void)
{
	int spare[SPARE_DESCRIPTORS], count = 0;
	bool lacking;

	while (count < SPARE_DESCRIPTORS && (spare[count] = file_find_folder(OWN_ROOT, "/")) >= 0)
		count++;
	lacking = count < SPARE_DESCRIPTORS;
	while (count)
		file_close(&spare[--count]);
	return lacking;
}

void store_make_room(struct binary_store *store, bool probe)
{
	struct rlimit limit = { 0 };
	size_t share;

	getrlimit(RLIMIT_NOFILE, &limit);
	share = MIN_OF(limit.rlim_cur / 2, MAX_DESCRIPTORS);
	if (store->descriptors >= share)
		shed_descriptors(store, share - share / 4);
	if (probe && !last_descriptors_are_free(limit.rlim_cur) && descriptors_are_short()) {
		shed_descriptors(store, store->descriptors > SPARE_DESCRIPTORS
						? (store->descriptors - SPARE_DESCRIPTORS) / 2
						: 0);
		if (descriptors_are_short())
			roots_close(&store->roots);
	}
}

size_t binary_memory(const struct binary *binary)
{
	return binary->kind->memory ? binary->kind->memory(binary) : 0;
}

size_t binary_store_memory(const struct binary_store *store)
{
	size_t total = kernel_memory(store->kernel);

	map_for_each(entry, &store->binaries)
		total += binary_memory(entry->pointer);
	return total;
}

/* DWARF goes first: it is the largest, and the answers from it stay. */
void store_shrink(struct binary_store *store)
{
	size_t total = binary_store_memory(store);
	struct binary **list = total > store->budget ? list_by_age(store) : NULL;

	for (enum shed what = SHED_DWARF; list && what <= SHED_TABLES; what++) {
		for (struct binary **at = list; *at && total > store->budget; at++) {
			total -= binary_memory(*at);
			(*at)->kind->shed(*at, what);
			total += binary_memory(*at);
		}
	}
	free(list);
}

/* Removes the entries for which `drop` says so. Without memory, some stay until the next time. */
static void remove_where(struct binary_store *store, struct map *map,
			 bool (*drop)(struct binary_store *store, struct map_entry *entry))
{
	VEC(u64) keys = { 0 };

	map_for_each(entry, map)
		if (!vec_reserve(&keys, 1) && drop(store, entry))
			keys.items[keys.count++] = entry->key;
	vec_for_each(key, &keys)
		map_remove(map, *key);
	vec_free(&keys);
}

static bool drop_binary(UNUSED struct binary_store *store, struct map_entry *entry)
{
	struct binary *binary = entry->pointer;

	if (binary->holds)
		return false;
	binary_free(binary);
	return true;
}

static bool drop_key(struct binary_store *store, struct map_entry *entry)
{
	struct key_entry *key = entry->pointer;

	if (store_get(store, key->binary))
		return false;
	free(key);
	return true;
}

static bool drop_generated(struct binary_store *store, struct map_entry *entry)
{
	return !store_get(store, entry->value);
}

void binary_store_trim(struct binary_store *store, size_t budget)
{
	remove_where(store, &store->binaries, drop_binary);
	remove_where(store, &store->keys, drop_key);
	remove_where(store, &store->generated, drop_generated);
	map_for_each(entry, &store->binaries) {
		struct binary *binary = entry->pointer;

		if (binary->kind->shed)
			binary->kind->shed(binary, SHED_UNUSED);
	}
	roots_close(&store->roots);
	store->budget = budget;
	store_shrink(store);
	if (store->kernel)
		symtab_free(&store->kernel->unloaded);
	/* The kernel's table, where one is needed, is the slowest to read again. */
	if (kernel_memory(store->kernel) > budget)
		kernel_shed(store->kernel);
}

void binary_hold(struct binary_store *store, u64 id)
{
	struct binary *binary = store_get(store, id);

	if (binary)
		binary->holds++;
}

void binary_release(struct binary_store *store, u64 id)
{
	struct binary *binary = store_get(store, id);

	if (binary && binary->holds)
		binary->holds--;
}

bool binary_exists(const struct binary_store *store, u64 id)
{
	return store_get(store, id);
}

const struct build_id *binary_build_id(struct binary_store *store, u64 id)
{
	const struct binary *binary = store_get(store, id);

	return binary ? &binary->build_id : NULL;
}

bool binary_is_identified(const struct binary_store *store, u64 id)
{
	const struct binary *binary = store_get(store, id);

	return !binary || !binary->identifying;
}

void binary_warn_of(struct binary *binary, const char *what, const char *path, int problem,
		    const char *cure)
{
	struct binary_store *store = binary->store;
	bool quiet = false;

	if (binary->warned)
		return;
	binary->warned = true;
	if (problem == -ENOENT || problem == FILE_UNPROVEN || problem == FILE_DIFFERENT)
		quiet = ++store->absent > MAX_LISTED_ABSENT;
	log_write(store->options.log, quiet ? KTALLY_LOG_DEBUG : KTALLY_LOG_WARNING,
		  "no %s for %s: %s%s%s", what, path, file_problem(problem), cure ? "; " : "",
		  cure ? cure : "");
}

void store_sum_up_warnings(struct binary_store *store)
{
	if (store->absent > MAX_LISTED_ABSENT)
		log_warn(store->options.log,
			 "no names for %zu more, whose files are not here either",
			 store->absent - MAX_LISTED_ABSENT);
	store->absent = 0;
}

void binary_warn(struct binary *binary, int problem, const char *cure)
{
	binary_warn_of(binary, "names", binary->path, problem, cure);
}
