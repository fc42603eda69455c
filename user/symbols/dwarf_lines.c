#include "symbols/dwarf_lines.h"

#include <stdio.h>
#include <string.h>

#include "symbols/dwarf_function.h"

#define NO_FIT UINT64_MAX
#define AT_GNU_DISCRIMINATOR 0x2136

struct dwarf_lines {
	struct dwarf_index index;
	struct function_namer namer;
	/* The inlined calls of the last function, since questions come in order of address. */
	const void *function;
	struct ranges calls;
};

int dwarf_lines_open(int fd, const struct file_finder *finder, struct dwarf_lines **reader)
{
	int status;

	*reader = calloc(1, sizeof(**reader));
	if (!*reader)
		return -ENOMEM;
	(*reader)->namer.index = &(*reader)->index;
	status = dwarf_index_open(&(*reader)->index, fd, finder);
	if (status) {
		dwarf_lines_free(*reader);
		*reader = NULL;
	}
	return status;
}

void dwarf_lines_free(struct dwarf_lines *reader)
{
	if (!reader)
		return;
	vec_free(&reader->calls.list);
	function_namer_free(&reader->namer);
	dwarf_index_close(&reader->index);
	free(reader);
}

size_t dwarf_lines_memory(const struct dwarf_lines *reader)
{
	return reader ? dwarf_index_memory(&reader->index) + reader->namer.text.size : 0;
}

static const char *file_name(const struct unit *unit, u64 index)
{
	return line_files_get(&unit->files, index).name;
}

/* Puts the folder before a path that is relative. Gives the path, or NULL if out of memory. */
static const char *path_within(const char *folder, const char *path, struct arena *arena)
{
	char joined[MAX_NAME_SIZE];

	if (!folder || *path == '/')
		return path;
	snprintf(joined, sizeof(joined), "%s/%s", folder, path);
	return arena_strdup(arena, joined);
}

static int set_position(struct unit *unit, u64 index, u64 number, struct arena *arena,
			struct source_line *line)
{
	const char *build_folder = entry_text(&unit->top, DW_AT_comp_dir);
	struct line_file file = line_files_get(&unit->files, index);

	*line = (struct source_line){ .line = (u32)number };
	if (!file.name)
		return 0;
	line->file = path_within(file.folder ? file.folder : build_folder, file.name, arena);
	if (line->file && build_folder &&
	    strncmp(line->file, build_folder, strlen(build_folder)) != 0)
		line->file = path_within(build_folder, line->file, arena);
	return line->file ? 0 : -ENOMEM;
}

/* Where a function is defined. */
struct origin {
	const char *file; /* without its folder; NULL if it is not known */
	u64 line;
};

static struct origin origin_of(struct entry_tree *tree, struct unit *unit, Dwarf_Die *function)
{
	Dwarf_Die declaration = entry_declaration(function), class, top;
	struct origin origin = { 0 };
	Dwarf_Attribute attribute;
	Dwarf_Files *files;
	Dwarf_Word index;

	/* gcc gives the place of a lambda only to its class. */
	if (!entry_attribute(function, DW_AT_decl_line, &attribute) &&
	    entry_parent(tree, &declaration, &class))
		function = &class;
	origin.line = entry_number(function, DW_AT_decl_line, 0);
	if (dwarf_formudata(entry_attribute(function, DW_AT_decl_file, &attribute), &index))
		return origin;
	/* The number counts in the files of the unit that holds the attribute. */
	if (attribute.cu == unit_root(unit)->cu)
		origin.file = file_name(unit, index);
	else if (dwarf_cu_die(attribute.cu, &top, NULL, NULL, NULL, NULL, NULL, NULL) &&
		 !dwarf_getsrcfiles(&top, &files, NULL))
		origin.file = dwarf_filesrc(files, index, NULL, NULL);
	origin.file = origin.file ? basename(origin.file) : NULL;
	return origin;
}

/* How many lines a row lies below the start of a function, or NO_FIT. */
static u64 distance(const struct unit *unit, struct origin origin, const struct line_row *row)
{
	const char *file = file_name(unit, row->file);

	if (!origin.line || row->line < origin.line ||
	    (origin.file && file && strcmp(basename(file), origin.file) != 0))
		return NO_FIT;
	return row->line - origin.line;
}

static bool is_same_position(const struct line_row *a, const struct line_row *b)
{
	return a->file == b->file && a->line == b->line;
}

/*
 * Nothing links a sequence of lines to its function. Of several, this takes the one that starts
 * closest below the function's definition. Instances of a template all start on one line, and are
 * told apart in the same way by the innermost inlined function. There is no row after a tie, or
 * if the two tests disagree.
 */
static const struct line_row *choose_row(struct entry_tree *tree, struct function *function,
					 Dwarf_Die *innermost,
					 const struct line_sequence *sequences, size_t count,
					 u64 address)
{
	struct unit *unit = function->unit;
	struct origin outer = origin_of(tree, unit, &function->entry);
	struct origin inner = origin_of(tree, unit, innermost);
	u64 best_outer = NO_FIT, best_inner = NO_FIT, least_inner = NO_FIT;
	const struct line_row *best = NULL;
	bool is_tied = false;

	for (size_t i = 0; i < count; i++) {
		const struct line_row *row = line_table_row(&unit->lines, &sequences[i], address);
		u64 from_outer = distance(unit, outer, &unit->lines.rows.items[sequences[i].first]);
		u64 from_inner = distance(unit, inner, row);
		int order = COMPARE(from_outer, best_outer) ?: COMPARE(from_inner, best_inner);

		least_inner = MIN_OF(least_inner, from_inner);
		if (!best || order < 0) {
			best = row;
			best_outer = from_outer;
			best_inner = from_inner;
			is_tied = false;
		} else if (!order) {
			is_tied |= !is_same_position(best, row);
		}
	}
	return is_tied || least_inner < best_inner ? NULL : best;
}

/* The next inlined call outwards that covers the address, or NULL. Starts with NULL. */
static const struct range *next_call(const struct ranges *calls, u64 address,
				     const struct range *inner)
{
	for (size_t i = inner ? (size_t)(inner - calls->list.items) : calls->list.count; i--;) {
		const struct range *call = &calls->list.items[i];

		if (address >= call->start && address < call->end &&
		    (!inner || call->number < inner->number))
			return call;
	}
	return NULL;
}

static const struct line_row *find_row(struct entry_tree *tree, struct function *function,
				       const struct range *call, u64 address)
{
	struct unit *unit = function->unit;
	const struct line_sequence *sequences;
	size_t count = line_table_find(&unit->lines, address, &sequences);
	Dwarf_Die innermost = function->entry;

	if (count == 1)
		return line_table_row(&unit->lines, sequences, address);
	if (count && innermost.addr && (!call || unit_entry(unit, call, &innermost)))
		return choose_row(tree, function, &innermost, sequences, count, address);
	return NULL;
}

/* Adds the function that is inlined, and moves `line` to where it is called. */
static int add_call(struct dwarf_lines *reader, struct unit *unit, const struct range *call,
		    struct arena *arena, struct source_line *line, struct source_lines *lines)
{
	Dwarf_Die entry;
	int status;

	if (!unit_entry(unit, call, &entry))
		return 0;
	status = function_name_inlined(&reader->namer, unit, &entry, &line->system_name);
	line->start_line = (u32)entry_number(&entry, DW_AT_decl_line, 0);
	if (!status && line->system_name)
		source_lines_add(lines, *line);
	return status
		       ?: set_position(unit, entry_number(&entry, DW_AT_call_file, UINT32_MAX),
				       entry_number(&entry, DW_AT_call_line, 0), arena, line);
}

static int read_calls(struct dwarf_lines *reader, struct function *function)
{
	if (reader->function == function->entry.addr)
		return 0;
	reader->function = function->entry.addr;
	reader->calls.list.count = 0;
	return reader->function ? dwarf_index_calls(&reader->index, function->unit,
						    &function->entry, &reader->calls)
				: 0;
}

int dwarf_lines_find(struct dwarf_lines *reader, u64 address, const struct symtab *symbols,
		     const struct symbol *symbol, struct arena *arena, struct source_lines *lines)
{
	struct source_line line = { 0 };
	const struct line_row *row;
	struct function function;
	const struct range *call;
	int status;

	dwarf_index_start(&reader->index);
	reader->namer.symbols = symbols;
	status = function_find(&reader->namer, address, symbol, lines->buffer, &function);
	if (status || !function.unit || !function.name)
		return status;
	status = read_calls(reader, &function);
	call = next_call(&reader->calls, address, NULL);
	row = status ? NULL : find_row(&reader->index.tree, &function, call, address);
	if (row)
		status = set_position(function.unit, row->file, row->line, arena, &line);
	for (; call && !status; call = next_call(&reader->calls, address, call))
		status = add_call(reader, function.unit, call, arena, &line, lines);
	line.system_name = function.name;
	line.start_line =
		function.entry.addr ? (u32)entry_number(&function.entry, DW_AT_decl_line, 0) : 0;
	source_lines_add(lines, line);
	return status;
}

static void add_site(struct source_sites *sites, struct source_site site, Dwarf_Die *function)
{
	site.name = entry_mangled_name(function) ?: entry_text(function, DW_AT_name);
	site.start_line = (u32)entry_number(function, DW_AT_decl_line, 0);
	sites->items[sites->count++] = site;
}

int dwarf_lines_find_sites(struct dwarf_lines *reader, u64 address, const struct symtab *symbols,
			   const struct symbol *symbol, struct source_sites *sites)
{
	struct source_site site = { 0 };
	const struct line_row *row;
	struct function function;
	const struct range *call;
	Dwarf_Die entry;
	int status;

	dwarf_index_start(&reader->index);
	reader->namer.symbols = symbols;
	status = function_find(&reader->namer, address, symbol, sites->buffer, &function);
	if (status || !function.unit || !function.entry.addr)
		return status;
	status = read_calls(reader, &function);
	if (status)
		return status;
	call = next_call(&reader->calls, address, NULL);
	row = find_row(&reader->index.tree, &function, call, address);
	if (row)
		site = (struct source_site){ .line = row->line,
					     .discriminator = row->discriminator };
	for (; call; call = next_call(&reader->calls, address, call)) {
		if (!unit_entry(function.unit, call, &entry))
			continue;
		/* Past the limit, the innermost calls give way. */
		if (sites->count == MAX_INLINE_DEPTH - 1)
			sites->count = 0;
		add_site(sites, site, &entry);
		site.line = (u32)entry_number(&entry, DW_AT_call_line, 0);
		site.discriminator = (u32)entry_number(&entry, AT_GNU_DISCRIMINATOR, 0);
	}
	add_site(sites, site, &function.entry);
	return 0;
}

bool dwarf_lines_checksum(struct dwarf_lines *reader, u64 address, const char *path,
			  u8 md5[MD5_SIZE])
{
	struct dwarf_index *index = &reader->index;
	const struct range *place = ranges_next(&index->unit_ranges, address, NULL);
	struct arena arena = { 0 };
	static const u8 none[MD5_SIZE];
	struct source_line line;
	struct unit *unit;
	bool found = false;

	dwarf_index_start(index);
	if (!place || dwarf_index_unit(index, place, &unit))
		return false;
	for (u64 i = 0; !found && i < unit->files.list.count; i++) {
		struct line_file file = line_files_get(&unit->files, i);

		/* If only some files have one, the GNU assembler gives the others zeroes. */
		found = file.name && file.md5 && memcmp(file.md5, none, MD5_SIZE) != 0 &&
			!strcmp(basename(file.name), basename(path)) &&
			!set_position(unit, i, 0, &arena, &line) && line.file &&
			!strcmp(line.file, path);
		if (found)
			memcpy(md5, file.md5, MD5_SIZE);
		arena_free(&arena);
	}
	return found;
}
