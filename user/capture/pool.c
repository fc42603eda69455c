#include "capture/pool.h"

#include <bpf/bpf.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define FIRST_BYTES (1 << 20) /* enough for the C library and an interpreter */
#define SMALL_BYTES (4 << 20)

bool pool_has_room(const struct pool *pool, size_t slots)
{
	return slots <= engine_sizes(pool->engine)->pool_slots - pool->used;
}

/* Maps just the pages that it writes, and only briefly. Otherwise they would count as ours too. */
static bool map_write(int fd, size_t offset, const void *data, size_t size)
{
	size_t lead = offset % (size_t)getpagesize();
	u8 *window = mmap(NULL, lead + size, PROT_READ | PROT_WRITE, MAP_SHARED, fd,
			  (off_t)(offset - lead));

	if (window == MAP_FAILED)
		return false;
	memcpy(window + lead, data, size);
	munmap(window, lead + size);
	return true;
}

static bool pool_copy_to(const struct pool *pool, int fd)
{
	size_t size = pool->used * sizeof(union pool_slot);
	void *data = mmap(NULL, size, PROT_READ, MAP_SHARED, pool->fd, 0);
	bool copied = data != MAP_FAILED && map_write(fd, 0, data, size);

	if (data != MAP_FAILED)
		munmap(data, size);
	return copied;
}

/* Each slot has the same index in the new map, so a walk that is under way can use either. */
static bool pool_grow(struct pool *pool, size_t wanted)
{
	LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = POOL_FLAGS);
	size_t slots = MAX_OF(pool_slots_for(pool->slots ? SMALL_BYTES : FIRST_BYTES),
			      MAX_OF(2 * (size_t)pool->slots, wanted));
	u32 zero = 0;
	int fd;

	slots = MIN_OF(slots, engine_sizes(pool->engine)->pool_slots);
	fd = bpf_map_create(BPF_MAP_TYPE_ARRAY, "pool", sizeof(u32), sizeof(union pool_slot),
			    (u32)slots, &options);
	if (fd < 0)
		return false;
	if ((pool->used && !pool_copy_to(pool, fd)) ||
	    bpf_map_update_elem(engine_map_fd(pool->engine, MAP_POOL), &zero, &fd, BPF_ANY)) {
		close(fd);
		return false;
	}
	pool_free(pool);
	pool->fd = fd;
	pool->slots = (u32)slots;
	return true;
}

void pool_init(struct pool *pool, struct engine *engine)
{
	*pool = (struct pool){ .engine = engine };
	/* If this fails, it is tried again when the first table is added. */
	if (engine_unwind_mode(engine) == UNWIND_TABLES)
		pool_grow(pool, 0);
}

bool pool_append(struct pool *pool, const void *data, size_t size, u32 *slot)
{
	size_t slots = pool_slots_for(size), end = pool->used + slots;

	if (!pool_has_room(pool, slots) || (end > pool->slots && !pool_grow(pool, end + end / 4)) ||
	    !map_write(pool->fd, pool->used * sizeof(union pool_slot), data, size))
		return false;
	*slot = pool->used;
	pool->used = (u32)end;
	return true;
}

void pool_free(struct pool *pool)
{
	if (pool->slots)
		close(pool->fd);
	pool->slots = 0;
}
