#include "symbols/probe_sites.h"

#include <stdio.h>
#include <string.h>

#include "base/nearest.h"
#include "binaries/file.h"
#include "symbols/demangle.h"
#include "symbols/elf_symbols.h"

#define NT_STAPSDT 3
#define MAX_NOTES_SIZE (16 << 20)

struct search {
	Elf *elf;
	const char *wanted;
	probe_sites *sites;
	struct nearest nearest;
	bool indirect; /* the name is that of an IFUNC */
	int status;
};

/* Takes addresses as they are linked. One that is not in the file's contents gives no site. */
static void search_add(struct search *search, u64 address, u64 semaphore)
{
	struct probe_site site = { 0 };
	u64 available;

	if (!elf_file_offset_of(search->elf, address, &site.offset, &available) ||
	    (semaphore && !elf_file_offset_of(search->elf, semaphore, &site.semaphore, &available)))
		return;
	vec_for_each(other, search->sites)
		if (other->offset == site.offset)
			return;
	search->status =
		search->sites->count == MAX_PROBE_SITES ? -E2BIG : vec_push(search->sites, site);
}

static int search_finish(struct search *search, const char *kind, struct ktally_error *err)
{
	if (search->status == -E2BIG)
		return error_set(err, -E2BIG,
				 "it has %s in more than %d places: name one by its mangled name",
				 search->wanted, MAX_PROBE_SITES);
	if (search->status)
		return error_set(err, search->status, "%s", file_problem(search->status));
	if (search->indirect)
		return error_set(
			err, -EINVAL,
			"%s only chooses one of several functions when the file is loaded: "
			"probe its caller, or the function that a CPU profile shows",
			search->wanted);
	if (search->sites->count)
		return 0;
	if (!*search->nearest.best[0].name)
		return error_set(err, -ENOENT, "it names no %s at all: use a build that does",
				 kind);
	return error_set(err, -ENOENT, "it has no %s %s; the nearest are %s", kind, search->wanted,
			 nearest_list(&search->nearest));
}

/* Where the parameters of a demangled name begin, or else its end. */
static size_t name_length(const char *name)
{
	const char *at = strrchr(name, ')');

	if (at && strchr(at, ':'))
		return strlen(name);
	for (size_t depth = 0; at && at > name; at--) {
		depth += (*at == ')') - (*at == '(');
		if (!depth)
			return (size_t)(at - name);
	}
	return strlen(name);
}

static void search_symbol(struct search *search, const struct symbol *symbol, const char *name)
{
	char buffer[MAX_NAME_SIZE], brief[MAX_NAME_SIZE];
	const char *readable = demangle(name, buffer);
	/* A name with a dot is a piece or a special copy of its function. */
	bool whole = !strchr(name, '.') || name[1] != 'Z';

	snprintf(brief, sizeof(brief), "%.*s",
		 (int)(readable == name ? strlen(name) : name_length(readable)), readable);
	if (strcmp(name, search->wanted) != 0 && (!whole || strcmp(brief, search->wanted) != 0))
		nearest_offer(&search->nearest, search->wanted, whole ? brief : name);
	else if (symbol->rank == RANK_INDIRECT)
		search->indirect = true;
	else
		search_add(search, symbol->start, 0);
}

static void search_table(struct search *search, int fd, u32 type)
{
	struct symtab table = { 0 };
	char name[MAX_MANGLED_SIZE];

	search->status = elf_symbols_read(search->elf, fd, type, &table);
	vec_for_each(symbol, &table.symbols)
		if (!search->status && symtab_name(&table, symbol, name))
			search_symbol(search, symbol, name);
	symtab_free(&table);
}

int probe_sites_of_function(Elf *elf, int fd, const char *name, probe_sites *sites,
			    struct ktally_error *err)
{
	struct search search = { .elf = elf, .wanted = name, .sites = sites };

	search_table(&search, fd, SHT_SYMTAB);
	if (!search.status && !sites->count)
		search_table(&search, fd, SHT_DYNSYM);
	return search_finish(&search, "function", err);
}

/* A note has three addresses, and then the provider, the name and the arguments as strings. */
static void search_note(struct search *search, const char *note, size_t size, u64 actual_base)
{
	struct {
		u64 site, base, semaphore;
	} head;
	const char *provider = note + sizeof(head), *name, *end = note + size;
	char full[NEAREST_NAME_SIZE];
	u64 moved;

	if (size <= sizeof(head) || !(name = memchr(provider, 0, (size_t)(end - provider))) ||
	    !memchr(name + 1, 0, (size_t)(end - name - 1)))
		return;
	memcpy(&head, note, sizeof(head));
	/* Prelinking moves a file, but not the addresses in its notes. */
	moved = actual_base && head.base ? actual_base - head.base : 0;
	snprintf(full, sizeof(full), "%s:%s", provider, name + 1);
	if (strcmp(full, search->wanted) != 0)
		nearest_offer(&search->nearest, search->wanted, full);
	else
		search_add(search, head.site + moved, head.semaphore ? head.semaphore + moved : 0);
}

int probe_sites_of_usdt(Elf *elf, const char *name, probe_sites *sites, struct ktally_error *err)
{
	Elf_Data *notes = elf_file_section_data(elf, ".note.stapsdt", MAX_NOTES_SIZE);
	struct search search = { .elf = elf, .wanted = name, .sites = sites };
	size_t at = 0, owner, contents;
	GElf_Shdr base;
	GElf_Nhdr note;

	if (!elf_file_section(elf, ".stapsdt.base", &base))
		base.sh_addr = 0;
	while (notes && gelf_getclass(elf) == ELFCLASS64 && !search.status &&
	       (at = gelf_getnote(notes, at, &note, &owner, &contents)))
		if (note.n_type == NT_STAPSDT)
			search_note(&search, (const char *)notes->d_buf + contents, note.n_descsz,
				    base.sh_addr);
	return search_finish(&search, "static probe", err);
}
