#include "process/space.h"

#include <stdlib.h>
#include <string.h>

#include "profile/profile.h"

/* simpleperf sets this on a mapping whose symbols are found by address, not by file offset. */
#define PROT_JIT_SYMFILE 0x4000

/* The file behind mappings, stored once however many processes map it. */
struct origin {
	size_t references;
	u64 binary, inode;
	u32 major, minor;
	struct build_id build_id;
	bool generated;
	char path[];
};

struct space_node {
	struct mapping mapping; /* comes first, so a pointer to it is one to the node */
	struct space_node *left, *right;
	struct origin *origin;
	u32 references, priority;
};

static bool origin_matches(const struct origin *origin, const struct mmap_event *mmap)
{
	return origin->inode == mmap->inode && origin->major == mmap->major &&
	       origin->minor == mmap->minor && origin->build_id.size == mmap->build_id.size &&
	       memcmp(origin->build_id.bytes, mmap->build_id.bytes, mmap->build_id.size) == 0 &&
	       strcmp(origin->path, mmap->path) == 0;
}

static struct origin *origin_get(struct space_pool *pool, const struct mmap_event *mmap,
				 bool generated)
{
	struct origin *origin = map_get(&pool->origins, mmap->binary);
	size_t size = strlen(mmap->path) + 1;
	struct map_entry *entry;

	if (origin && origin->generated == generated && origin_matches(origin, mmap)) {
		origin->references++;
		return origin;
	}
	origin = malloc(sizeof(*origin) + size);
	entry = origin ? map_insert(&pool->origins, mmap->binary) : NULL;
	if (!entry) {
		free(origin);
		return NULL;
	}
	origin->references = 1;
	origin->binary = mmap->binary;
	origin->inode = mmap->inode;
	origin->major = mmap->major;
	origin->minor = mmap->minor;
	origin->build_id = mmap->build_id;
	origin->generated = generated;
	memcpy(origin->path, mmap->path, size);
	entry->pointer = origin;
	binary_hold(pool->store, origin->binary);
	return origin;
}

static void origin_put(struct space_pool *pool, struct origin *origin)
{
	if (--origin->references)
		return;
	if (map_get(&pool->origins, origin->binary) == origin)
		map_remove(&pool->origins, origin->binary);
	binary_release(pool->store, origin->binary);
	free(origin);
}

void space_pool_free(struct space_pool *pool)
{
	map_free(&pool->origins);
}

static struct space_node *node_get(struct space_node *node)
{
	if (node)
		node->references++;
	return node;
}

static void node_put(struct space_pool *pool, struct space_node *node)
{
	struct space_node *pending = NULL; /* dead nodes whose right child is yet to be released */

	while (node || pending) {
		if (!node) {
			struct space_node *done = pending;

			node = done->right;
			pending = done->left;
			origin_put(pool, done->origin);
			free(done);
		} else if (--node->references) {
			node = NULL;
		} else {
			struct space_node *left = node->left;

			node->left = pending;
			pending = node;
			node = left;
		}
	}
}

/*
 * Gives the node a serial and a random priority. The pool's address is the seed, so that nobody can
 * craft a recording that unbalances the tree.
 */
static void node_stamp(struct space_pool *pool, struct space_node *node)
{
	u64 hash = (++pool->serial ^ (uintptr_t)pool) * 0x9e3779b97f4a7c15;

	node->mapping.serial = pool->serial;
	node->priority = (u32)((hash ^ hash >> 32) * 0xd6e8feb86659fd93 >> 32);
}

static bool may_hold_generated_code(const struct mmap_event *mmap)
{
	return path_holds_generated_code(mmap->path) || mmap->prot & PROT_JIT_SYMFILE;
}

static struct space_node *node_new(struct space_pool *pool, const struct mmap_event *mmap,
				   bool generated)
{
	struct space_node *node = calloc(1, sizeof(*node));
	struct origin *origin = node ? origin_get(pool, mmap, generated) : NULL;

	if (!origin) {
		free(node);
		return NULL;
	}
	node->origin = origin;
	node->references = 1;
	node->mapping = (struct mapping){
		.start = mmap->start,
		.end = mmap->start + mmap->size,
		.offset = mmap->offset,
		.binary = origin->binary,
		.path = origin->path,
		.build_id = &origin->build_id,
		.prot = mmap->prot,
		.flags = mmap->flags,
		.anonymous = may_hold_generated_code(mmap),
	};
	node_stamp(pool, node);
	return node;
}

/* A copy without children. */
static struct space_node *node_clone(const struct space_node *node)
{
	struct space_node *copy = malloc(sizeof(*copy));

	if (!copy)
		return NULL;
	*copy = *node;
	copy->left = copy->right = NULL;
	copy->references = 1;
	copy->origin->references++;
	return copy;
}

/*
 * Copies the shared nodes on the way to `address`. Splitting the tree there and joining it again
 * changes only those nodes. So these two steps need no memory, and cannot fail halfway.
 */
static int tree_unshare(struct space_node **link, u64 address)
{
	while (*link) {
		struct space_node *node = *link;

		if (node->references > 1) {
			struct space_node *copy = node_clone(node);

			if (!copy)
				return -ENOMEM;
			copy->left = node_get(node->left);
			copy->right = node_get(node->right);
			node->references--;
			node = *link = copy;
		}
		link = node->mapping.start < address ? &node->right : &node->left;
	}
	return 0;
}

static void tree_split(struct space_node *node, u64 address, struct space_node **below,
		       struct space_node **rest)
{
	while (node) {
		if (node->mapping.start < address) {
			*below = node;
			below = &node->right;
			node = node->right;
		} else {
			*rest = node;
			rest = &node->left;
			node = node->left;
		}
	}
	*below = *rest = NULL;
}

static struct space_node *tree_join(struct space_node *low, struct space_node *high)
{
	struct space_node *root, **link = &root;

	while (low && high) {
		if (low->priority > high->priority) {
			*link = low;
			link = &low->right;
			low = low->right;
		} else {
			*link = high;
			link = &high->left;
			high = high->left;
		}
	}
	*link = low ? low : high;
	return root;
}

static struct space_node *tree_find(struct space_node *node, u64 address)
{
	while (node && (address < node->mapping.start || address >= node->mapping.end))
		node = address < node->mapping.start ? node->left : node->right;
	return node;
}

/* Puts `node`, which may be NULL, in place of all that lies in [start, end). */
static int space_replace(struct space_pool *pool, struct space *space, u64 start, u64 end,
			 struct space_node *node)
{
	struct space_node *head, *tail, *below, *covered, *above;

	if (tree_unshare(&space->root, start) || tree_unshare(&space->root, end))
		return -ENOMEM;
	head = tree_find(space->root, start);
	tail = tree_find(space->root, end - 1);
	if (tail && tail->mapping.end > end) {
		tail = node_clone(tail);
		if (!tail)
			return -ENOMEM;
		tail->mapping.offset += end - tail->mapping.start;
		tail->mapping.start = end;
		node_stamp(pool, tail);
	} else {
		tail = NULL;
	}
	if (head && head->mapping.start < start) {
		head->mapping.end = start;
		head->mapping.serial = ++pool->serial;
	}
	tree_split(space->root, start, &below, &above);
	tree_split(above, end, &covered, &above);
	space->root = tree_join(tree_join(below, node), tree_join(tail, above));
	space->version = ++pool->serial;
	node_put(pool, covered);
	return 0;
}

int space_map(struct space_pool *pool, struct space *space, const struct mmap_event *mmap,
	      bool generated)
{
	struct space_node *node = node_new(pool, mmap, generated);

	if (node && space_replace(pool, space, node->mapping.start, node->mapping.end, node) == 0)
		return 0;
	node_put(pool, node);
	return -ENOMEM;
}

int space_unmap(struct space_pool *pool, struct space *space, u64 start, u64 end)
{
	return space_replace(pool, space, start, end, NULL);
}

int space_set_main(struct space_pool *pool, struct space *space, const struct mmap_event *mmap)
{
	struct space_node *node = node_new(pool, mmap, false);

	if (!node)
		return -ENOMEM;
	node_put(pool, space->main);
	space->main = node;
	return 0;
}

void space_forget_main(struct space_pool *pool, struct space *space)
{
	node_put(pool, space->main);
	space->main = NULL;
}

struct space space_copy(const struct space *space)
{
	return (struct space){ .root = node_get(space->root),
			       .main = node_get(space->main),
			       .version = space->version };
}

void space_clear(struct space_pool *pool, struct space *space)
{
	node_put(pool, space->root);
	space->root = NULL;
	space->version = 0;
	space_forget_main(pool, space);
}

const struct mapping *space_find(const struct space *space, u64 address)
{
	return (const struct mapping *)tree_find(space->root, address);
}

const struct mapping *space_next(const struct space *space, u64 address)
{
	const struct mapping *next = NULL;

	for (const struct space_node *node = space->root; node;) {
		if (node->mapping.start < address) {
			node = node->right;
		} else {
			next = &node->mapping;
			node = node->left;
		}
	}
	return next;
}

const struct mapping *space_main(const struct space *space)
{
	return (const struct mapping *)space->main;
}

struct mmap_event mapping_to_event(const struct mapping *mapping)
{
	const struct origin *origin = ((const struct space_node *)mapping)->origin;

	return (struct mmap_event){
		.start = mapping->start,
		.size = mapping->end - mapping->start,
		.offset = mapping->offset,
		.path = origin->path,
		.build_id = origin->build_id,
		.major = origin->major,
		.minor = origin->minor,
		.inode = origin->inode,
		.prot = mapping->prot,
		.flags = mapping->flags,
		.binary = origin->binary,
	};
}

bool mapping_is_generated(const struct mapping *mapping)
{
	return ((const struct space_node *)mapping)->origin->generated;
}
