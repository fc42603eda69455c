/*
 * The code objects of one runtime's scripts, as a binary. Each gets a range of made-up addresses,
 * so that script frames pass through events and profiles like any others. Equal code from different
 * processes is kept once, and no address ever comes to mean other code.
 */
#pragma once

#include "runtimes/runtime.h"
#include "store/store.h"

struct script_codes;

/* What the server has found out about a runtime's binary. NULL for any other. */
const struct runtime_layout *binary_runtime(struct binary_store *store, u64 id);
/* The same, but only for an interpreter. */
const struct runtime_layout *binary_interpreter(struct binary_store *store, u64 id);

/*
 * `kind` is the runtime's row, and `limit` the bytes of code that it may keep. The binary is held
 * until it is put back. NULL if out of memory.
 */
struct script_codes *script_codes_get(struct binary_store *store, u32 kind, size_t limit);
void script_codes_put(struct script_codes *codes);

/* The mapping that covers all of its addresses. */
struct mmap_event script_codes_mapping(const struct script_codes *codes);

/*
 * Keeps a code object as BPF has sent it, holds it, and gives the address of its position 0. If
 * there is no room, it gives script_codes_unknown() instead.
 */
u64 script_codes_add(struct script_codes *codes, const void *code, size_t size);
u64 script_codes_unknown(const struct script_codes *codes);

/* Code that nobody holds is dropped by binary_store_trim(). These take any of its addresses. */
void script_codes_hold(struct script_codes *codes, u64 address);
void script_codes_release(struct script_codes *codes, u64 address);

/* A position has several addresses, because a caller's frame is looked up one byte early. */
#define SCRIPT_POSITION_SIZE 4

static inline u64 script_address(u64 code, u32 position)
{
	return code + (u64)position * SCRIPT_POSITION_SIZE;
}
