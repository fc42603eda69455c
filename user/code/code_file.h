/*
 * A binary that is open for a close look: the machine code of its functions, and what each
 * instruction was compiled from. Addresses are those that the linker gave. Failures are codes of
 * file.h.
 */
#pragma once

#include "binaries/debuginfod.h"
#include "profile/profile.h"
#include "symbols/code_reader.h"
#include "symbols/dwarf_lines.h"

/* Of a longer function there is no code. */
#define MAX_FUNCTION_SIZE (4 << 20)

struct code_file;

/* Where files are sought. It must outlive them. Set `symfs` and the log, and leave the rest 0. */
struct code_search {
	const char *symfs; /* may be NULL */
	struct debuginfod debuginfod;
};

/* Opens the file that the user has named. */
int code_file_open(struct code_search *search, const char *path, struct code_file **file);
/* Finds the binary of a frame's mapping, or else its debug file, and checks that it is the one. */
int code_file_find(struct code_search *search, const struct profile *profile, u32 frame,
		   struct code_file **file);
/* Accepts NULL. */
void code_file_free(struct code_file *file);

/*
 * Whether the file gives other names or lines than the profile has, to the frames of the binary
 * that has no build-id and whose path is the string `path`.
 */
bool code_file_contradicts(struct code_file *file, const struct profile *profile, u32 path);

/* The size is 0 if it has none. */
const struct build_id *code_file_build_id(const struct code_file *file);
s64 code_file_modified_ns(const struct code_file *file);
/* As in the ELF header. */
u16 code_file_machine(const struct code_file *file);
bool code_file_has_section(const struct code_file *file, const char *name);
/* NULL unless ktally knows the CPU. */
const struct code_reader *code_file_reader(const struct code_file *file);

/* The address in this file of a frame that lies in it. */
bool code_file_place(const struct code_file *file, const struct profile *profile, u32 frame,
		     u64 *address);

/*
 * The code of the function that holds `address`, valid until the next such call. -ENOENT if there
 * is only a debug file, and FILE_UNPLACED if it is not known where the function starts and ends.
 */
int code_file_function(struct code_file *file, u64 address, struct code *code);

/* The results of these are valid until the next call of any of them. They may be empty. */
int code_file_lines(struct code_file *file, u64 address, const struct source_lines **lines);
int code_file_sites(struct code_file *file, u64 address, const struct source_sites **sites);

struct code_symbol {
	const struct symtab *table;
	const struct symbol *symbol; /* NULL if none covers the address */
	const char *name;
};

int code_file_symbol(struct code_file *file, u64 address, struct code_symbol *found);

/* The MD5 that the compiler of the code at `address` noted for a source file, if it did. */
bool code_file_checksum(struct code_file *file, u64 address, const char *path, u8 md5[MD5_SIZE]);
