/* The running kernel: its image, its modules and its BPF programs. */
#pragma once

#include "profile/event.h"
#include "symbols/kernel_lookup.h"

#define KERNEL_NAME "[kernel.kallsyms]"
#define MODULE_NAME_SIZE 64
/* The image's end is at the far end of kallsyms, which is slow to read. No image is larger. */
#define IMAGE_SIZE (UINT64_C(64) << 20)

struct kernel_module {
	char name[MODULE_NAME_SIZE]; /* in brackets */
	u64 start, size;
};

struct kernel {
	const struct ktally_log *log;
	struct build_id build_id;
	u64 text, stext; /* 0 if addresses are hidden */
	bool warned, live;

	VEC(struct kernel_module) modules; /* by address */
	bool modules_are_fresh;

	/* BPF programs from before the capture that have gone during it, until the next trim. */
	struct symtab unloaded;

	struct kernel_lookup *lookup; /* kept, since loading it costs more than using it */
	bool lookup_is_tried;

	/* Where the kernel cannot be asked. */
	struct kallsyms symbols;
	bool symbols_are_read;
	u64 modules_now, modules_then; /* hashes: at the last look, and when those were read */
};

struct kernel *kernel_new(const struct ktally_log *log);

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

/* Keeps the name of generated code that has been unloaded. */
void kernel_note_unloaded(struct kernel *kernel, const struct ksymbol_event *ksymbol);

struct kernel_symbol {
	const char *owner; /* what kallsyms_find() would return */
	u64 start, size;   /* of generated code that is loaded now; otherwise 0 */
};

/* Finds the function that is at `address` now. */
int kernel_find_symbol(struct kernel *kernel, u64 address, char name[MAX_NAME_SIZE],
		       struct kernel_symbol *symbol);
