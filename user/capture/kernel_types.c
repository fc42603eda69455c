#include "capture/kernel_types.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/map.h"
#include "base/vec.h"
#include "binaries/file.h"

/* How far ahead of its work each loop asks for memory: words of types, and names. */
#define WORDS_AHEAD 256
#define NAMES_AHEAD 16

struct candidate {
	u32 id, name;
};

struct excerpt {
	/* Of the whole. Types are runs of 32-bit words, and the first has id 1. */
	const u32 *words;
	size_t word_count;
	const char *text;
	size_t text_size;
	VEC(u32) starts; /* by id */
	VEC(struct candidate) candidates;

	struct map names;   /* the hashes of those that are wanted */
	struct map new_ids; /* by old id */
	VEC(u32) old_ids;   /* by new id, less one */
	VEC(u32) new_words;
	VEC(char) new_text;
};

/* The words that follow a type's first three: some for the kind, and some for each of its items. */
static const struct shape {
	u8 own, each;
	bool refers; /* its third word is a type, and no size */
} shapes[] = {
	[BTF_KIND_INT] = { .own = 1 },
	[BTF_KIND_ARRAY] = { .own = 3 },
	[BTF_KIND_STRUCT] = { .each = 3 },
	[BTF_KIND_UNION] = { .each = 3 },
	[BTF_KIND_ENUM] = { .each = 2 },
	[BTF_KIND_TYPEDEF] = { .refers = true },
	[BTF_KIND_VOLATILE] = { .refers = true },
	[BTF_KIND_CONST] = { .refers = true },
	[BTF_KIND_RESTRICT] = { .refers = true },
	[BTF_KIND_FUNC_PROTO] = { .each = 2 },
	[BTF_KIND_VAR] = { .own = 1 },
	[BTF_KIND_DATASEC] = { .each = 3 },
	[BTF_KIND_DECL_TAG] = { .own = 1 },
	[BTF_KIND_TYPE_TAG] = { .refers = true },
	[BTF_KIND_ENUM64] = { .each = 3 },
};

#define HEAD_WORDS (sizeof(struct btf_type) / sizeof(u32))

static size_t type_words(const struct btf_type *type)
{
	const struct shape *shape = &shapes[btf_kind(type)];

	return HEAD_WORDS + shape->own + (size_t)shape->each * btf_vlen(type);
}

static bool can_be_wanted(const struct btf_type *type)
{
	return type->name_off && (btf_is_composite(type) || btf_is_any_enum(type));
}

/* Like libbpf, it ignores what follows "___". Equal hashes only make the excerpt longer. */
static u64 name_hash(const char *name)
{
	u64 hash = 0;

	for (; *name && (*name != '_' || name[1] != '_' || name[2] != '_'); name++)
		hash = hash * 131 + (u8)*name;
	return hash;
}

static const char *excerpt_name(const struct excerpt *excerpt, u32 offset)
{
	return offset < excerpt->text_size ? excerpt->text + offset : "";
}

static int excerpt_want(struct excerpt *excerpt, const struct btf *wanted)
{
	for (u32 id = 1; id < btf__type_cnt(wanted); id++) {
		const struct btf_type *type = btf__type_by_id(wanted, id);

		if (can_be_wanted(type) &&
		    !map_insert(&excerpt->names,
				name_hash(btf__name_by_offset(wanted, type->name_off))))
			return -ENOMEM;
	}
	return 0;
}

/* Has a type copied, and changes `id` to the new one. */
static int excerpt_keep(struct excerpt *excerpt, u32 *id)
{
	struct map_entry *entry;

	if (!*id)
		return 0;
	if (*id >= excerpt->starts.count)
		return FILE_DAMAGED;
	entry = map_insert(&excerpt->new_ids, *id);
	if (!entry || (!entry->value && vec_push(&excerpt->old_ids, *id)))
		return -ENOMEM;
	entry->value = entry->value ?: excerpt->old_ids.count;
	*id = (u32)entry->value;
	return 0;
}

/* The same for a name. */
static int excerpt_keep_name(struct excerpt *excerpt, u32 *offset)
{
	const char *name = excerpt_name(excerpt, *offset);
	size_t size = strlen(name) + 1;

	if (vec_reserve(&excerpt->new_text, size))
		return -ENOMEM;
	*offset = *name ? (u32)excerpt->new_text.count : 0;
	memcpy(excerpt->new_text.items + excerpt->new_text.count, name, size);
	excerpt->new_text.count += size;
	return 0;
}

static int excerpt_find_sections(struct excerpt *excerpt, const u8 *data, size_t size)
{
	const struct btf_header *header = (const void *)data;
	u64 types, text;

	if (size < sizeof(*header) || header->magic != BTF_MAGIC)
		return FILE_DAMAGED;
	types = (u64)header->hdr_len + header->type_off;
	text = (u64)header->hdr_len + header->str_off;
	if (types % sizeof(u32) || types + header->type_len > size ||
	    text + header->str_len > size || !header->str_len || data[text + header->str_len - 1])
		return FILE_DAMAGED;
	excerpt->words = (const u32 *)(data + types);
	excerpt->word_count = header->type_len / sizeof(u32);
	excerpt->text = (const char *)data + text;
	excerpt->text_size = header->str_len;
	return 0;
}

/* The one pass over all types. */
static int excerpt_index(struct excerpt *excerpt)
{
	size_t at = 0;
	int ret = vec_reserve(&excerpt->starts, excerpt->word_count / HEAD_WORDS + 1);

	excerpt->starts.count = 1;
	while (!ret && at + HEAD_WORDS <= excerpt->word_count) {
		const struct btf_type *type = (const void *)(excerpt->words + at);
		u32 id = (u32)excerpt->starts.count++;

		if (btf_kind(type) >= ARRAY_SIZE(shapes))
			return FILE_UNKNOWN_VERSION;
		excerpt->starts.items[id] = (u32)at;
		at += type_words(type);
		__builtin_prefetch((const u32 *)type + WORDS_AHEAD);
		if (can_be_wanted(type))
			ret = vec_push(&excerpt->candidates,
				       (struct candidate){ id, type->name_off });
	}
	return ret ?: at == excerpt->word_count ? 0 : FILE_DAMAGED;
}

static int excerpt_search(struct excerpt *excerpt)
{
	struct candidate *all = excerpt->candidates.items;
	int ret = 0;

	for (size_t i = 0; !ret && i < excerpt->candidates.count; i++) {
		if (i + NAMES_AHEAD < excerpt->candidates.count)
			__builtin_prefetch(excerpt_name(excerpt, all[i + NAMES_AHEAD].name));
		if (map_find(&excerpt->names, name_hash(excerpt_name(excerpt, all[i].name))))
			ret = excerpt_keep(excerpt, &all[i].id);
	}
	return ret;
}

static int excerpt_copy(struct excerpt *excerpt, u32 old_id)
{
	const struct btf_type *old = (const void *)(excerpt->words + excerpt->starts.items[old_id]);
	const struct shape *shape = &shapes[btf_kind(old)];
	size_t count = type_words(old);
	struct btf_type *type;
	u32 *words;
	int ret;

	if (vec_reserve(&excerpt->new_words, count))
		return -ENOMEM;
	words = memcpy(excerpt->new_words.items + excerpt->new_words.count, old,
		       count * sizeof(u32));
	excerpt->new_words.count += count;
	type = (struct btf_type *)words;
	if (btf_is_ptr(type))
		type->type = 0;
	ret = excerpt_keep_name(excerpt, &type->name_off);
	if (!ret && shape->refers)
		ret = excerpt_keep(excerpt, &type->type);
	if (!ret && btf_is_array(type))
		ret = excerpt_keep(excerpt, &btf_array(type)->type)
			      ?: excerpt_keep(excerpt, &btf_array(type)->index_type);
	/* A member starts with its name and its type, and an enum's value with its name. */
	for (size_t at = HEAD_WORDS + shape->own; !ret && at < count; at += shape->each) {
		ret = excerpt_keep_name(excerpt, &words[at]);
		if (!ret && btf_is_composite(type))
			ret = excerpt_keep(excerpt, &words[at + 1]);
	}
	return ret;
}

static int excerpt_write(const struct excerpt *excerpt, int fd)
{
	u32 type_bytes = (u32)(excerpt->new_words.count * sizeof(u32));
	struct btf_header header = {
		.magic = BTF_MAGIC,
		.version = BTF_VERSION,
		.hdr_len = sizeof(header),
		.type_len = type_bytes,
		.str_off = type_bytes,
		.str_len = (u32)excerpt->new_text.count,
	};
	struct iovec parts[] = {
		{ &header, sizeof(header) },
		{ excerpt->new_words.items, header.type_len },
		{ excerpt->new_text.items, header.str_len },
	};
	size_t size = sizeof(header) + header.type_len + header.str_len;

	return writev(fd, parts, ARRAY_SIZE(parts)) == (ssize_t)size ? 0 : -ENOSPC;
}

static int excerpt_make(const void *data, size_t size, const struct btf *wanted, int fd)
{
	struct excerpt excerpt = { 0 };
	int ret = excerpt_find_sections(&excerpt, data, size);

	ret = ret ?: vec_push(&excerpt.new_text, '\0');
	ret = ret ?: excerpt_want(&excerpt, wanted);
	ret = ret ?: excerpt_index(&excerpt);
	ret = ret ?: excerpt_search(&excerpt);
	/* The list grows meanwhile. */
	for (size_t i = 0; !ret && i < excerpt.old_ids.count; i++)
		ret = excerpt_copy(&excerpt, excerpt.old_ids.items[i]);
	ret = ret ?: excerpt_write(&excerpt, fd);
	vec_free(&excerpt.starts);
	vec_free(&excerpt.candidates);
	map_free(&excerpt.names);
	map_free(&excerpt.new_ids);
	vec_free(&excerpt.old_ids);
	vec_free(&excerpt.new_words);
	vec_free(&excerpt.new_text);
	return ret;
}

/* Before Linux 6.16, the kernel's BTF can only be read. */
static void *map_or_read(int fd, size_t size)
{
	void *data = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);

	if (data != MAP_FAILED)
		return data;
	data = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE,
		    -1, 0);
	if (data == MAP_FAILED)
		return NULL;
	if (file_read(fd, data, size, 0))
		return data;
	munmap(data, size);
	return NULL;
}

int kernel_types_excerpt(const char *path, const struct btf *wanted, int fd)
{
	struct stat status;
	int whole = file_open(OWN_ROOT, path, &status), ret;
	void *data;

	if (whole < 0)
		return whole;
	data = map_or_read(whole, (size_t)status.st_size);
	close(whole);
	if (!data)
		return -EIO;
	ret = excerpt_make(data, (size_t)status.st_size, wanted, fd);
	munmap(data, (size_t)status.st_size);
	return ret;
}
