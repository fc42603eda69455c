/*
 * The seam for CPUs: everything that unwinding has to know about one. Each CPU has a folder here
 * that fills in this table, and cpus.c lists them. All of them are in every build, because a
 * recording may come from another machine.
 */
#pragma once

#include "base/util.h"
#include "bpf/rows.h"

struct cfi_state;
struct code_reader;
struct go_code;
struct go_notes;
struct image;
struct table_builder;
struct unwind_memory;

struct unwind_cpu {
	u16 elf_machine;
	const char *name;    /* as uname gives it */
	const char *go_name; /* as GOARCH gives it */
	u8 stack_pointer;
	struct unwind_rule entry_rule;	       /* at a function's first instruction */
	struct unwind_rule frame_pointer_rule; /* for code that has no table */
	struct unwind_rule signal_rule;	       /* for the trampoline that a handler returns to */

	/* Moves `state` from a frame to its caller. Gives STACK_CONTINUES, or why it cannot. */
	enum stack_end (*step)(struct unwind_state *state, const struct unwind_rule *rule,
			       struct unwind_memory *memory);

	/* perf's numbers for the pc, and for each register of a state. */
	u8 perf_pc;
	u8 perf_registers[MAX_REGISTERS];
	u8 register_count;

	/* For each register, the column of a cfi_state that follows it; see enum cfi_column. */
	u8 cfi_columns[MAX_REGISTERS];
	/* The bytes that start the .eh_frame of a static program. */
	u8 first_cie[16];
	/* Whether some compilers write CFI that holds only at calls, for analyse_code to mend. */
	bool has_coarse_cfi;
	/* Adds the rule for the file offsets [start, end), for each row of an FDE in turn. */
	void (*add_cfi_row)(struct cfi_state *state, u32 start, u32 end,
			    struct table_builder *builder);
	/* May be NULL. Whether a frame that CFI calls a signal frame is the one that the kernel
	 * makes. */
	bool (*is_sigreturn)(const struct cfi_state *state);
	/* May be NULL. Whether a function with empty CFI is the one that a makecontext function
	 * returns to. */
	bool (*is_context_start)(const struct image *image, u32 start, u32 end);
	/* Whether such a function visibly makes a frame, which proves its CFI wrong. */
	bool (*makes_frame)(const struct image *image, u32 start, u32 end);

	/* Adds the rules for one function of a Go program. */
	void (*add_go_function)(const struct image *image, const struct go_code *function,
				struct go_notes *notes, struct table_builder *builder);

	/*
	 * For a program's function that only returns a thread-local variable: finds that variable's
	 * offset in the program's block of them. `block_size` is rounded up to `alignment`.
	 */
	bool (*find_thread_local)(const u8 *code, size_t size, u64 block_size, u64 alignment,
				  u64 *offset);

	/* Whether gaps of a few bytes may hold code, so that analyse_code has to read them too. */
	bool has_code_in_padding;
	/* Reads the machine code for what the binary's own tables have left open. */
	void (*analyse_code)(const struct image *image, struct table_builder *builder);
	/* May be NULL. Runs last, and settles where a frame may rely on a register that its callees
	 * need not keep.
	 */
	void (*check_callees)(const struct image *image, struct table_builder *builder);

	/* For naming PLT stubs, and symbols that have no size. */
	const struct code_reader *code_reader;
};
