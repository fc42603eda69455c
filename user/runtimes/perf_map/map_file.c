#include "runtimes/perf_map/map_file.h"

#include <ctype.h>
#include <string.h>

#include "base/hash.h"
#include "base/map.h"
#include "binaries/file.h"

#define PIECE_SIZE 65536
#define FINGERPRINT_SIZE 256
/* Replaced lines are dropped whenever the names have grown by this much and doubled. */
#define NAMES_BETWEEN_SWEEPS (8 << 20)
#define MAX_NAMES_SIZE (128 << 20)
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* A hex number with or without "0x", and the blanks after it. */
static char *parse_field(char *text, u64 *value)
{
	char *end;

	if (!isxdigit((unsigned char)*text))
		return NULL;
	errno = 0;
	*value = strtoull(text, &end, 16);
	return !errno && isblank((unsigned char)*end) ? end + strspn(end, " \t") : NULL;
}

static int add_line(struct perf_map *map, char *line)
{
	u64 start, size;
	size_t length;

	if (!strncmp(line, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)))
		line += strlen(BYTE_ORDER_MARK);
	line += strspn(line, " \t\r");
	if (!*line)
		return 0;
	line = parse_field(line, &start);
	line = line ? parse_field(line, &size) : NULL;
	length = line ? strlen(line) : 0;
	while (length && isspace((unsigned char)line[length - 1]))
		length--;
	if (!length || size > MAX_SYMBOL_SIZE || start + size < start) {
		map->bad_lines++;
		return 0;
	}
	return size ? symtab_add(&map->table, start, size, RANK_GLOBAL, line, length) : 0;
}

static u64 end_of(const struct symbol *symbol)
{
	return symbol->start + symbol->size;
}

/* A heap with the latest line on top. Names are stored in the order of their lines. */
struct heap {
	VEC(struct symbol) symbols;
};

static int heap_push(struct heap *heap, struct symbol symbol)
{
	size_t at = heap->symbols.count;

	if (vec_push(&heap->symbols, symbol))
		return -ENOMEM;
	for (; at && heap->symbols.items[(at - 1) / 2].name < symbol.name; at = (at - 1) / 2)
		heap->symbols.items[at] = heap->symbols.items[(at - 1) / 2];
	heap->symbols.items[at] = symbol;
	return 0;
}

static void heap_pop(struct heap *heap)
{
	struct symbol *items = heap->symbols.items, last = items[--heap->symbols.count];
	size_t at = 0, count = heap->symbols.count;

	for (size_t child; (child = 2 * at + 1) < count; at = child) {
		child += child + 1 < count && items[child + 1].name > items[child].name;
		if (items[child].name <= last.name)
			break;
		items[at] = items[child];
	}
	items[at] = last;
}

/* Adds [start, end) of a line to the table of what shows. `copied` maps old names to new ones. */
static int add_visible(const struct symtab *all, struct symtab *visible, struct map *copied,
		       const struct symbol *line, u64 start, u64 end)
{
	const char *name = all->names.items + line->name;
	struct map_entry *entry = map_find(copied, line->name);
	size_t count = visible->symbols.count;

	if (entry && count) {
		struct symbol *last = &visible->symbols.items[count - 1];
		struct symbol piece = { .start = start, .size = end - start, .name = entry->value };

		if (last->name != piece.name || end_of(last) != start)
			return vec_push(&visible->symbols, piece);
		last->size += piece.size;
		return 0;
	}
	if (end != end_of(line)) {
		entry = map_insert(copied, line->name);
		if (!entry)
			return -ENOMEM;
		entry->value = visible->names.count;
	}
	return symtab_add(visible, start, end - start, RANK_GLOBAL, name, strlen(name));
}

/* Leaves of each line only what no later one covers. */
static int sweep(struct symtab *table)
{
	struct symtab visible = { 0 };
	struct map copied = { 0 };
	struct heap open = { 0 };
	size_t next = 0, count = table->symbols.count;
	const struct symbol *lines;
	int status = 0;
	u64 at = 0;

	symtab_sort(table);
	lines = table->symbols.items;
	while (!status && (next < count || open.symbols.count)) {
		const struct symbol *top = open.symbols.items;

		if (next < count && (!open.symbols.count || lines[next].start == at)) {
			at = lines[next].start;
			status = heap_push(&open, lines[next++]);
		} else if (end_of(top) <= at) {
			heap_pop(&open);
		} else {
			u64 end =
				MIN_OF(end_of(top), next < count ? lines[next].start : UINT64_MAX);

			status = add_visible(table, &visible, &copied, top, at, end);
			at = end;
		}
	}
	vec_free(&open.symbols);
	map_free(&copied);
	symtab_free(table);
	*table = visible;
	return status || table->names.count <= MAX_NAMES_SIZE ? status : FILE_TOO_LARGE;
}

static u64 fingerprint(int fd, u64 size)
{
	size_t part = MIN_OF(size, FINGERPRINT_SIZE);
	u8 bytes[2 * FINGERPRINT_SIZE];

	if (!file_read(fd, bytes, part, 0) || !file_read(fd, bytes + part, part, size - part))
		return 0;
	return hash_bytes(1, bytes, 2 * part);
}

/* Takes the whole lines of the next piece. Gives 1 if there may be more. */
static int read_piece(struct perf_map *map, int fd, u64 size, bool complete, char *piece)
{
	size_t count = MIN_OF(size - map->consumed, PIECE_SIZE), taken = 0;
	bool last = map->consumed + count == size;
	int status = 0;

	if (!file_read(fd, piece, count, map->consumed))
		return FILE_CHANGED;
	if (last && complete && piece[count - 1] != '\n')
		piece[count++] = '\n';
	for (char *end; !status && (end = memchr(piece + taken, '\n', count - taken));) {
		*end = '\0';
		status = add_line(map, piece + taken);
		taken = (size_t)(end + 1 - piece);
	}
	if (!taken && !last)
		return FILE_DAMAGED;
	map->consumed = MIN_OF(map->consumed + taken, size);
	return status ? status : !last;
}

int perf_map_update(struct perf_map *map, int fd, u64 size, bool complete)
{
	size_t swept;
	int status = 1;
	char *piece;

	if (size < map->consumed || fingerprint(fd, map->consumed) != map->fingerprint)
		perf_map_free(map);
	if (size == map->consumed)
		return 0;
	if (size > MAX_PERF_MAP_SIZE || !file_justifies(fd, size))
		status = FILE_TOO_LARGE;
	piece = malloc(PIECE_SIZE + 1);
	if (!piece)
		return -ENOMEM;
	for (swept = map->table.names.count; status > 0;) {
		status = read_piece(map, fd, size, complete, piece);
		if (status >= 0 &&
		    map->table.names.count > (status ? 2 * swept + NAMES_BETWEEN_SWEEPS : swept)) {
			int problem = sweep(&map->table);

			status = problem ? problem : status;
			swept = map->table.names.count;
		}
	}
	free(piece);
	map->fingerprint = fingerprint(fd, map->consumed);
	if (status)
		perf_map_free(map);
	return status;
}

void perf_map_free(struct perf_map *map)
{
	symtab_free(&map->table);
	*map = (struct perf_map){ 0 };
}
