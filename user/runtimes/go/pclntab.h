/*
 * The table of functions that every Go program keeps for its own tracebacks, stripped or not. Reads
 * Go 1.16 and later, 64-bit little-endian, straight from the file through a small cache.
 * Addresses are as linked.
 */
#pragma once

#include "base/arena.h"
#include "binaries/elf_file.h"
#include "runtimes/go/module.h"
#include "symbols/source_line.h"

/* What an open table takes, whatever its size. */
#define GOPCLNTAB_MEMORY (129 << 10)

struct gopclntab;

enum go_function_flag {
	GO_TOP_FRAME = 1 << 0, /* a stack's root */
	GO_WRITES_SP = 1 << 1, /* switches stacks, so its frame sizes cannot be trusted */
};

struct go_function {
	u64 start, end;
	u8 flags; /* enum go_function_flag; 0 before Go 1.17 */

	u32 name, start_line, unit;
	u32 frame_sizes, files, lines, inline_indexes;
	u64 inline_tree_slot;
};

/* Runs through a function's addresses: `value` holds in [start, end). */
struct go_steps {
	u64 start, end;
	s32 value;

	struct gopclntab *table;
	u64 next, limit;
};

/*
 * Borrows `fd`, but needs `elf` only now. Gives 0, -ENOENT if this is no such program, -ENOMEM or
 * FILE_DAMAGED.
 */
int gopclntab_open(Elf *elf, int fd, struct gopclntab **table);
/* The same, if the table has been found already. */
int gopclntab_open_at(Elf *elf, int fd, const struct go_table_place *place,
		      struct gopclntab **table);
void gopclntab_free(struct gopclntab *table);

/* Functions are in the order of their addresses. */
u32 gopclntab_count(const struct gopclntab *table);
bool gopclntab_function(struct gopclntab *table, u32 index, struct go_function *function);
bool gopclntab_name(struct gopclntab *table, const struct go_function *function,
		    char name[MAX_NAME_SIZE]);

/* The bytes between the stack pointer and the return address. Call go_steps_next() first. */
struct go_steps gopclntab_frame_sizes(struct gopclntab *table, const struct go_function *function);
bool go_steps_next(struct go_steps *steps);

/* Adds nothing if no function covers the address. Puts the strings in `arena`. */
int gopclntab_lines(struct gopclntab *table, u64 address, bool name_only, struct arena *arena,
		    struct source_lines *lines);
