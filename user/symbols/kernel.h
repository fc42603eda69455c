/* The running kernel: its image, its modules and its BPF programs. */
#pragma once

#include "symbols/kallsyms.h"
#include "symbols/store.h"

#define KERNEL_NAME "[kernel.kallsyms]"
#define MODULE_NAME_SIZE 64

struct kernel_module {
	char name[MODULE_NAME_SIZE]; /* in brackets */
	u64 start, size;
};

struct kernel {
	const struct ktally_log *log;
	struct build_id build_id;
	u64 text; /* 0 if addresses are hidden */
	bool warned;

	VEC(struct kernel_module) modules; /* by address */
	struct kallsyms symbols;
	bool symbols_are_read;
	/* What was loaded at the last look, and when the symbols were read. */
	u64 modules_now, programs_now, modules_then, programs_then;
	bool modules_are_fresh, programs_are_fresh;
};

/* The store's kernel. NULL if out of memory. */
struct kernel *kernel_of(struct binary_store *store);

/* These accept NULL. */
void kernel_free(struct kernel *kernel);
size_t kernel_memory(const struct kernel *kernel);
void kernel_shed(struct kernel *kernel);
/* Makes the next question look again at what is loaded. */
void kernel_expire(struct kernel *kernel);

int kernel_read_modules(struct kernel *kernel);
/* Leaves the size 0 if the module has none. */
void kernel_module_build_id(const struct kernel_module *module, struct build_id *id);
void kernel_warn_if_hidden(struct kernel *kernel);

/* Makes `symbols` hold whatever is at `address` now. */
int kernel_read_symbols(struct kernel *kernel, u64 address);

/* kernel_binary.c: binary_store_refer() for the kernel's mappings. */
u64 kernel_refer(struct binary_store *store, const struct mmap_event *mmap);
