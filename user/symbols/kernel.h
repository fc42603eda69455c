/* The running kernel: its image, its modules and its BPF programs. */
#pragma once

#include "symbols/kernel_lookup.h"
#include "symbols/store.h"

#define KERNEL_NAME "[kernel.kallsyms]"
#define MODULE_NAME_SIZE 64
/* The image's end is at the far end of kallsyms, which is slow to read. No image is larger. */
#define IMAGE_SIZE (UINT64_C(64) << 20)

struct kernel_module {
	char name[MODULE_NAME_SIZE]; /* in brackets */
	u64 start, size;
};

struct kernel {
	struct binary_store *store;
	struct build_id build_id;
	u64 text, stext; /* 0 if addresses are hidden */
	bool warned, live;

	VEC(struct kernel_module) modules; /* by address */
	bool modules_are_fresh;

	/* BPF programs from before the capture that have gone during it, until the next trim. */
	struct symtab unloaded;

	struct kernel_lookup *lookup; /* while a profile gets its names */
	bool lookup_is_tried;

	/* Where the kernel cannot be asked. */
	struct kallsyms symbols;
	bool symbols_are_read;
	u64 modules_now, modules_then; /* hashes: at the last look, and when those were read */
};

/* The store's kernel. NULL if out of memory. */
struct kernel *kernel_of(struct binary_store *store);

/* These accept NULL. */
void kernel_free(struct kernel *kernel);
size_t kernel_memory(const struct kernel *kernel);
void kernel_shed(struct kernel *kernel);
/* Ends a run of questions: the next one looks again at what is loaded. */
void kernel_expire(struct kernel *kernel);

int kernel_read_modules(struct kernel *kernel);
/* Leaves the size 0 if the module has none. */
void kernel_module_build_id(const struct kernel_module *module, struct build_id *id);
void kernel_warn_if_hidden(struct kernel *kernel);

/* Finds the function that is at `address` now. `owner` is what kallsyms_find() would return. */
int kernel_find_symbol(struct kernel *kernel, u64 address, char name[MAX_NAME_SIZE],
		       const char **owner);

/* kernel_binary.c: binary_store_refer() for the kernel's mappings. */
u64 kernel_refer(struct binary_store *store, const struct mmap_event *mmap);
