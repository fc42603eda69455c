#include "store/script_codes.h"

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "base/hash.h"
#include "bpf/script_types.h"
#include "runtimes/kinds.h"
#include "store/native.h"

/* An address has the runtime's row, then the code's number, then the position. */
#define KIND_SHIFT 56
#define NUMBER_SHIFT 24
_Static_assert((u64)SCRIPT_POSITION_SIZE << SCRIPT_POSITION_BITS == 1 << NUMBER_SHIFT, "it fits");

#define UNKNOWN_NAME "[unknown]"

struct code {
	u64 hash;
	u32 number, holds;
	size_t size;
	u8 bytes[];
};

struct script_codes {
	struct binary binary;
	const struct runtime_kind *runtime;
	u64 start;
	struct map by_number, by_hash;
	u32 last_number;
	size_t bytes, limit;
	struct arena arena; /* for the strings of one answer */
};

const struct runtime_layout *binary_runtime(struct binary_store *store, u64 id)
{
	const struct native *native = native_of(store_get(store, id));

	return native ? native->runtime : NULL;
}

const struct runtime_layout *binary_interpreter(struct binary_store *store, u64 id)
{
	const struct runtime_layout *layout = binary_runtime(store, id);

	return layout && runtime_kind(layout->kind)->scope == RUNTIME_IN_KERNEL ? layout : NULL;
}

bool binary_is_interpreter(struct binary_store *store, u64 id)
{
	return binary_interpreter(store, id);
}

static struct code *code_at(const struct script_codes *codes, u64 address)
{
	return map_get(&codes->by_number, (u32)(address >> NUMBER_SHIFT));
}

static u64 address_of(const struct script_codes *codes, u32 number)
{
	return codes->start + ((u64)number << NUMBER_SHIFT) + 1;
}

u64 script_codes_unknown(const struct script_codes *codes)
{
	return address_of(codes, 0);
}

static struct code *code_new(struct script_codes *codes, const void *bytes, size_t size, u64 hash)
{
	struct map_entry *numbered, *hashed;
	struct code *code;

	/* Numbers are not used twice, so a program that makes code forever runs out of them. */
	if (codes->bytes + size > codes->limit || codes->last_number == UINT32_MAX)
		return NULL;
	code = malloc(sizeof(*code) + size);
	numbered = code ? map_insert(&codes->by_number, codes->last_number + 1) : NULL;
	if (!numbered) {
		free(code);
		return NULL;
	}
	*code = (struct code){ .hash = hash, .number = ++codes->last_number, .size = size };
	memcpy(code->bytes, bytes, size);
	numbered->pointer = code;
	codes->bytes += sizeof(*code) + size;
	hashed = map_insert(&codes->by_hash, hash);
	if (hashed)
		hashed->pointer = code;
	return code;
}

u64 script_codes_add(struct script_codes *codes, const void *bytes, size_t size)
{
	u64 hash = hash_bytes((uintptr_t)codes, bytes, size);
	struct code *code = map_get(&codes->by_hash, hash);

	if (!code || code->size != size || memcmp(code->bytes, bytes, size) != 0)
		code = code_new(codes, bytes, size, hash);
	if (code)
		code->holds++;
	return address_of(codes, code ? code->number : 0);
}

void script_codes_hold(struct script_codes *codes, u64 address)
{
	struct code *code = code_at(codes, address);

	if (code)
		code->holds++;
}

void script_codes_release(struct script_codes *codes, u64 address)
{
	struct code *code = code_at(codes, address);

	if (code)
		code->holds--;
}

static int codes_find(struct binary *binary, const struct question *question, UNUSED size_t index,
		      struct source_lines *lines)
{
	struct script_codes *codes = (struct script_codes *)binary;
	const struct code *code = code_at(codes, question->address);
	u32 position = question->address % (1 << NUMBER_SHIFT) / SCRIPT_POSITION_SIZE;
	int status = 0;

	if (code)
		status = codes->runtime->describe_code(code->bytes, code->size, position,
						       &codes->arena, lines);
	if (!lines->count)
		source_lines_set(lines, UNKNOWN_NAME);
	return status == -ENOMEM ? status : 0;
}

static void codes_end(struct binary *binary)
{
	arena_free(&((struct script_codes *)binary)->arena);
}

static void codes_shed(struct binary *binary, enum shed what)
{
	struct script_codes *codes = (struct script_codes *)binary;
	VEC(struct code *) unused = { 0 };

	if (what != SHED_UNUSED || vec_reserve(&unused, codes->by_number.count))
		return;
	map_for_each(entry, &codes->by_number)
		if (!((struct code *)entry->pointer)->holds)
			unused.items[unused.count++] = entry->pointer;
	vec_for_each(at, &unused) {
		struct code *code = *at;

		if (map_get(&codes->by_hash, code->hash) == code)
			map_remove(&codes->by_hash, code->hash);
		map_remove(&codes->by_number, code->number);
		codes->bytes -= sizeof(*code) + code->size;
		free(code);
	}
	vec_free(&unused);
}

static void codes_destroy(struct binary *binary)
{
	struct script_codes *codes = (struct script_codes *)binary;

	map_for_each(entry, &codes->by_number)
		free(entry->pointer);
	map_free(&codes->by_number);
	map_free(&codes->by_hash);
}

struct script_codes *script_codes_get(struct binary_store *store, u32 kind, size_t limit)
{
	static const struct binary_kind binary_kind = {
		.find = codes_find, .end = codes_end, .shed = codes_shed, .destroy = codes_destroy
	};
	const struct runtime_kind *runtime = runtime_kind(kind);
	struct binary_key key = { .type = KEY_SCRIPT };
	struct script_codes *codes;
	char path[32];

	snprintf(path, sizeof(path), "[%s]", runtime->name);
	codes = store_find(store, &key, path);
	if (!codes)
		codes = store_add(store, &binary_kind, sizeof(*codes), path, NULL);
	if (!codes || !store_index(&codes->binary, &key))
		return NULL;
	codes->runtime = runtime;
	codes->limit = limit;
	codes->start = SCRIPT_ADDRESS_BASE + ((u64)kind << KIND_SHIFT);
	codes->binary.holds++;
	return codes;
}

void script_codes_put(struct script_codes *codes)
{
	if (codes)
		codes->binary.holds--;
}

struct mmap_event script_codes_mapping(const struct script_codes *codes)
{
	return (struct mmap_event){ .start = codes->start,
				    .size = UINT64_C(1) << KIND_SHIFT,
				    .path = codes->binary.path,
				    .prot = PROT_READ | PROT_EXEC,
				    .flags = MAP_PRIVATE,
				    .binary = codes->binary.id };
}
