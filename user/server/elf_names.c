#include "server/elf_names.h"

#include <string.h>

#include "binaries/debug_file.h"
#include "binaries/file.h"
#include "runtimes/kinds.h"
#include "server/name_cache.h"
#include "symbols/dwarf_lines.h"
#include "symbols/elf_symbols.h"
#include "symbols/frame_index.h"
#include "symbols/stubs.h"
#include "symbols/symbol_sizes.h"
#include "unwind/cpus.h"

/* The symbol tables, in the order in which they are asked. Each is read when first needed. */
enum table {
	TABLE_FULL,
	TABLE_DYNAMIC,
	TABLE_EMBEDDED,
	TABLE_STUBS,
	TABLE_COUNT,
};

/* Both are NULL if no symbol covers the address. */
struct match {
	const struct symtab *table;
	const struct symbol *symbol;
};

/* Addresses are asked for in order, so many in a row have the same symbol. */
struct stretch {
	u64 start, end;
	struct match match;
	char name[MAX_MANGLED_SIZE];
};

struct elf_names {
	struct served *served;
	struct name_cache cache;

	struct symtab tables[TABLE_COUNT];
	bool table_is_read[TABLE_COUNT];

	const struct runtime_kind *runtime; /* NULL if there is none, or it failed to attach */
	void *runtime_state;

	struct dwarf_lines *dwarf;
	bool lacks_dwarf;

	/* For the request at hand. */
	struct answer *answer;
	struct frame_index frames;
	struct stretch *stretch;
};

struct elf_names *elf_names_new(struct served *served)
{
	const struct runtime_kind *runtime = runtime_kind(served->identity.runtime.kind);
	struct elf_names *names = calloc(1, sizeof(*names));

	if (!names)
		return NULL;
	names->served = served;
	if (runtime && runtime->scope == RUNTIME_IN_BINARY)
		names->runtime = runtime;
	return names;
}

void elf_names_drop_dwarf(struct elf_names *names)
{
	if (!names)
		return;
	dwarf_lines_free(names->dwarf);
	names->dwarf = NULL;
}

void elf_names_free(struct elf_names *names)
{
	if (!names)
		return;
	elf_names_drop_dwarf(names);
	if (names->runtime_state)
		names->runtime->free(names->runtime_state);
	for (int i = 0; i < TABLE_COUNT; i++)
		symtab_free(&names->tables[i]);
	name_cache_free(&names->cache);
	free(names);
}

size_t elf_names_memory(const struct elf_names *names)
{
	size_t total;

	if (!names)
		return 0;
	total = sizeof(*names) + name_cache_memory(&names->cache) +
		dwarf_lines_memory(names->dwarf);
	for (int i = 0; i < TABLE_COUNT; i++)
		total += symtab_memory(&names->tables[i]);
	if (names->runtime_state)
		total += names->runtime->usage(names->runtime_state).memory;
	return total;
}

size_t elf_names_dwarf_memory(const struct elf_names *names)
{
	return names ? dwarf_lines_memory(names->dwarf) : 0;
}

/* A fault in the file costs some names and no more, so it is only noted in the answer. */
static int tolerate(struct elf_names *names, int status)
{
	if (status == -ENOMEM)
		return status;
	if (!names->answer->names_problem)
		names->answer->names_problem = status;
	return 0;
}

static int read_symbols_of(int fd, struct symtab *table)
{
	Elf *elf = elf_file_begin(fd);
	int status = elf ? elf_symbols_read(elf, fd, SHT_SYMTAB, table) : FILE_DAMAGED;

	elf_end(elf);
	return status;
}

static int read_full_table(struct served *served, Elf *elf, struct symtab *table)
{
	int status = elf ? elf_symbols_read(elf, served->fd, SHT_SYMTAB, table) : 0;

	if (!table->symbols.count && status != -ENOMEM && served_debug_file(served) >= 0)
		return read_symbols_of(served->debug_fd, table);
	return status;
}

static int read_embedded_table(const struct served *served, Elf *elf, struct symtab *table)
{
	int fd = debug_file_open_embedded(served->finder, elf, served->fd), status;

	if (fd < 0)
		return fd == -ENOENT ? 0 : fd;
	status = read_symbols_of(fd, table) ?: symtab_leave_file(table);
	if (status)
		symtab_free(table);
	file_close(&fd);
	return status;
}

static int read_table(struct elf_names *names, enum table which)
{
	struct symtab *table = &names->tables[which];
	struct served *served = names->served;
	Elf *elf = elf_file_begin(served->fd);
	const struct unwind_cpu *cpu = unwind_cpu_of_elf(elf);
	const struct code_reader *code = cpu ? cpu->code_reader : NULL;
	int status = 0;

	names->table_is_read[which] = true;
	if (which == TABLE_FULL)
		status = read_full_table(served, elf, table);
	else if (elf && which == TABLE_DYNAMIC)
		status = elf_symbols_read(elf, served->fd, SHT_DYNSYM, table);
	else if (elf && which == TABLE_EMBEDDED)
		status = read_embedded_table(served, elf, table);
	else if (elf)
		status = stubs_read(elf, code, names->tables, TABLE_STUBS, table);
	if (!status && elf && which != TABLE_STUBS)
		status = symbol_sizes_complete(elf, served->fd, code, table);
	if (!status && which != TABLE_STUBS && served->flags & OPEN_VDSO)
		status = symbol_sizes_follow_jumps(elf, served->fd, code, table);
	elf_end(elf);
	return tolerate(names, status);
}

static bool stretch_holds(const struct stretch *stretch, u64 address)
{
	return address >= stretch->start && address < stretch->end;
}

/* Moves the stretch to one that holds the address. */
static int find_symbol(struct elf_names *names, u64 address)
{
	struct stretch *stretch = names->stretch;
	struct match match = { 0 };
	u64 end = UINT64_MAX;

	if (stretch_holds(stretch, address))
		return 0;
	for (enum table which = 0; which < TABLE_COUNT && !match.symbol; which++) {
		const struct symtab *table = &names->tables[which];

		if (!names->table_is_read[which] && read_table(names, which))
			return -ENOMEM;
		match.symbol = symtab_find_whole(table, address, stretch->name);
		match.table = match.symbol ? table : NULL;
		end = MIN_OF(end, symtab_next_start(table, address));
	}
	stretch->start = address;
	stretch->end = match.symbol ? MIN_OF(end, match.symbol->start + match.symbol->size) : end;
	stretch->match = match;
	return 0;
}

static int attach_runtime(struct elf_names *names)
{
	struct served *served = names->served;
	struct runtime_subject subject = { .elf = elf_file_begin(served->fd),
					   .fd = served->fd,
					   .layout = &served->identity.runtime,
					   .names_only = served->flags & OPEN_NO_LINES };
	int status =
		subject.elf ? names->runtime->attach(&subject, &names->runtime_state) : -ENOENT;

	elf_end(subject.elf);
	if (status)
		names->runtime = NULL;
	return status == -ENOENT ? 0 : tolerate(names, status);
}

static int find_in_runtime(struct elf_names *names, u64 address, struct arena *arena,
			   struct source_lines *lines)
{
	if (names->runtime && !names->runtime_state && attach_runtime(names))
		return -ENOMEM;
	return names->runtime
		       ? names->runtime->describe(names->runtime_state, address, arena, lines)
		       : 0;
}

static bool wants_dwarf(const struct elf_names *names)
{
	return !names->lacks_dwarf && !(names->served->flags & OPEN_NO_LINES);
}

static int open_dwarf(struct elf_names *names)
{
	struct served *served = names->served;
	int status = dwarf_lines_open(served->fd, served->finder, &names->dwarf);

	if (status != -ENOENT || served_debug_file(served) < 0)
		return status;
	return dwarf_lines_open(served->debug_fd, served->finder, &names->dwarf);
}

static int find_in_dwarf(struct elf_names *names, u64 address, struct match match,
			 struct arena *arena, struct source_lines *lines)
{
	int status;

	if (!wants_dwarf(names))
		return 0;
	status = names->dwarf ? 0 : open_dwarf(names);
	if (!status)
		status = dwarf_lines_find(names->dwarf, address, match.table, match.symbol, arena,
					  lines);
	if (!status || status == -ENOMEM)
		return status;
	if (status != -ENOENT)
		names->answer->lines_problem = status;
	elf_names_drop_dwarf(names);
	names->lacks_dwarf = true;
	lines->count = 0;
	return 0;
}

static int find_in_tables(struct elf_names *names, u64 address, struct arena *arena,
			  struct source_lines *lines)
{
	const struct stretch *stretch = names->stretch;
	int status = find_symbol(names, address);

	if (!status && stretch->match.symbol)
		memcpy(lines->buffer, stretch->name, strlen(stretch->name) + 1);
	if (!status)
		status = find_in_dwarf(names, address, stretch->match, arena, lines);
	if (!status && stretch->match.symbol && !lines->count)
		source_lines_set(lines, lines->buffer);
	return status;
}

static u32 find_inset(struct elf_names *names, u64 address)
{
	int fd = names->served->fd;

	if (!names->frames.elf && fd >= 0) {
		names->frames = (struct frame_index){ .elf = elf_file_begin(fd), .fd = fd };
		if (names->frames.elf)
			frame_index_read(&names->frames);
	}
	return frame_index_inset(&names->frames, address);
}

static int resolve(void *context, u64 address)
{
	struct elf_names *names = context;
	struct arena arena = { 0 };
	struct source_lines lines;
	int status;

	/* With nothing but symbols to go by, all addresses of one have the same answer. */
	if (!names->runtime && !wants_dwarf(names) && stretch_holds(names->stretch, address) &&
	    names->stretch->match.symbol)
		return 0;
	lines.count = lines.inset = 0;
	status = find_in_runtime(names, address, &arena, &lines);
	if (!status && !lines.count)
		status = find_in_tables(names, address, &arena, &lines);
	if (!status && !lines.count)
		lines.inset = find_inset(names, address);
	if (!status)
		status = name_cache_add(&names->cache, &lines);
	arena_free(&arena);
	return status;
}

static void start_request(struct elf_names *names, struct stretch *stretch, struct answer *answer)
{
	stretch->start = stretch->end = 0;
	stretch->match = (struct match){ 0 };
	names->stretch = stretch;
	names->answer = answer;
}

static void end_request(struct elf_names *names)
{
	elf_end(names->frames.elf);
	names->frames = (struct frame_index){ 0 };
	names->answer = NULL;
	names->stretch = NULL;
}

int elf_names_answer(struct elf_names *names, const u64 *addresses, size_t count,
		     struct reply *reply)
{
	struct stretch stretch;
	int status;

	start_request(names, &stretch, &reply->answer);
	status = name_cache_answer(&names->cache, addresses, count, resolve, names, reply);
	end_request(names);
	return status;
}

int elf_names_find(struct elf_names *names, u64 address, struct arena *arena,
		   struct source_lines *lines, struct answer *faults)
{
	struct stretch stretch;
	int status;

	start_request(names, &stretch, faults);
	lines->count = lines->inset = 0;
	status = find_in_runtime(names, address, arena, lines);
	if (!status && !lines->count)
		status = find_in_tables(names, address, arena, lines);
	end_request(names);
	return status;
}

int elf_names_find_symbol(struct elf_names *names, u64 address, char name[MAX_MANGLED_SIZE],
			  const struct symtab **table, const struct symbol **symbol,
			  struct answer *faults)
{
	struct stretch stretch;
	int status;

	start_request(names, &stretch, faults);
	status = find_symbol(names, address);
	*table = stretch.match.table;
	*symbol = stretch.match.symbol;
	if (*symbol)
		memcpy(name, stretch.name, strlen(stretch.name) + 1);
	end_request(names);
	return status;
}

int elf_names_dwarf(struct elf_names *names, struct dwarf_lines **dwarf)
{
	int status = names->lacks_dwarf ? -ENOENT : names->dwarf ? 0 : open_dwarf(names);

	names->lacks_dwarf = status != 0;
	*dwarf = names->dwarf;
	return status;
}
