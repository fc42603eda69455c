#include "runtimes/node/sources.h"

#include "base/clock.h"
#include "base/hash.h"
#include "base/map.h"
#include "base/search.h"
#include "base/text.h"

#define SCRIPT_NAME 16
#define SCRIPT_FIRST_LINE 24

#define MAX_FILE_LENGTH 1024
#define MAX_SOURCE_LENGTH (64 << 20)
#define MAX_LINES (1 << 20)
#define MAX_KEPT_BYTES (8 << 20)
#define MAX_HELD_BYTES (16 << 20) /* during a fetch */
#define SOURCE_OVERHEAD 64	  /* for the map and the allocator */
#define PIECE_BYTES 32768
/* Reading a source holds up the drain. So a process may have this much read at once, and then: */
#define MAX_CREDIT (2 * (u64)MAX_SOURCE_LENGTH)
#define NS_PER_CREDIT 64

#define LINE_SEPARATOR 0x2028
#define PARAGRAPH_SEPARATOR 0x2029
#define FILE_URL "file://"

struct node_source {
	struct node_stamp stamp; /* with no function's number */
	s32 first_line;		 /* counted from 0; it may be below that */
	VEC(u32) starts;	 /* of each line; empty if they are unknown */
	char file[];
};

struct node_sources {
	struct map by_id;
	size_t bytes;
	u64 credit, credit_time; /* in characters */
};

struct node_sources *node_sources_new(void)
{
	struct node_sources *sources = malloc(sizeof(*sources));

	if (sources)
		*sources = (struct node_sources){ .credit = MAX_CREDIT };
	return sources;
}

static void source_free(struct node_source *source)
{
	if (source)
		vec_free(&source->starts);
	free(source);
}

static void forget_all(struct node_sources *sources)
{
	map_for_each(entry, &sources->by_id)
		source_free(entry->pointer);
	map_free(&sources->by_id);
	sources->bytes = 0;
}

void node_sources_free(struct node_sources *sources)
{
	if (sources)
		forget_all(sources);
	free(sources);
}

void node_sources_trim(struct node_sources *sources)
{
	if (sources->bytes > MAX_KEPT_BYTES)
		forget_all(sources);
}

static bool take_credit(struct node_sources *sources, u32 length)
{
	u64 now = clock_ns(CLOCK_MONOTONIC);

	sources->credit =
		MIN_OF(sources->credit + (now - sources->credit_time) / NS_PER_CREDIT, MAX_CREDIT);
	sources->credit_time = now;
	if (length > sources->credit)
		return false;
	sources->credit -= length;
	return true;
}

struct line_scan {
	struct node_source *source;
	u32 offset;
	u32 after_return; /* the offset that follows the last carriage return */
};

static bool scan_character(struct line_scan *scan, u16 character)
{
	struct node_source *source = scan->source;
	u32 offset = scan->offset++;

	if (character != '\n' && character != '\r' && character != LINE_SEPARATOR &&
	    character != PARAGRAPH_SEPARATOR)
		return true;
	if (character == '\n' && offset == scan->after_return)
		source->starts.count--;
	if (character == '\r')
		scan->after_return = scan->offset;
	return source->starts.count < MAX_LINES && !vec_push(&source->starts, scan->offset);
}

static bool scan_piece(struct line_scan *scan, const struct node_heap *heap,
		       struct node_characters piece)
{
	union {
		u8 narrow[PIECE_BYTES];
		u16 wide[PIECE_BYTES / 2];
	} text;

	while (piece.count) {
		u32 count = MIN_OF(piece.count, PIECE_BYTES / piece.width);

		if (!runtime_read(heap->process, piece.address, &text, (size_t)count * piece.width))
			return false;
		for (u32 i = 0; i < count; i++)
			if (!scan_character(scan, piece.width == 1 ? text.narrow[i] : text.wide[i]))
				return false;
		piece.address += (u64)count * piece.width;
		piece.count -= count;
	}
	return true;
}

static void find_lines(struct node_source *source, struct node_heap *heap, u64 string)
{
	struct line_scan scan = { source, .after_return = UINT32_MAX };
	node_string pieces = { 0 };
	bool whole = !heap_string(heap, string, &pieces) && !vec_push(&source->starts, 0);

	vec_for_each(piece, &pieces)
		whole = whole && piece->count <= source->stamp.source_length - scan.offset &&
			scan_piece(&scan, heap, *piece);
	if (!whole || scan.offset != source->stamp.source_length)
		vec_free(&source->starts);
	vec_free(&pieces);
}

/* An ES module is named by its URL. */
static void copy_path(char *path, const char *name)
{
	bool is_url = !strncmp(name, FILE_URL "/", strlen(FILE_URL "/"));

	for (name += is_url ? strlen(FILE_URL) : 0; *name; name++) {
		u8 byte;

		if (is_url && *name == '%' && text_from_hex(name + 1, &byte, 1) && byte) {
			*path++ = (char)byte;
			name += 2;
		} else {
			*path++ = *name;
		}
	}
	*path = '\0';
}

static struct node_source *source_read(struct node_sources *sources, struct node_heap *heap,
				       u64 address, const struct node_stamp *stamp)
{
	const char *name = heap_text(heap, address, SCRIPT_NAME, MAX_FILE_LENGTH);
	struct node_source *source = name ? malloc(sizeof(*source) + strlen(name) + 1) : NULL;
	struct node_object before = heap_object(heap, address), after;
	u64 string = object_word(&before, V8_SCRIPT_SOURCE);

	if (!source)
		return NULL;
	*source = (struct node_source){ *stamp,
					integer_of(object_word(&before, SCRIPT_FIRST_LINE)),
					{ 0 } };
	copy_path(source->file, name);
	/* Optimised code may have hundreds of scripts, and none is forgotten while it is read. */
	if (stamp->source_length <= MAX_SOURCE_LENGTH && sources->bytes <= MAX_HELD_BYTES &&
	    take_credit(sources, stamp->source_length))
		find_lines(source, heap, string);
	after = heap_object(heap, address);
	if (after.type == heap->layout.types.script && after.words[0] & V8_TAG &&
	    object_word(&after, V8_SCRIPT_SOURCE) == string &&
	    (u32)integer_of(object_word(&after, V8_SCRIPT_ID)) == stamp->script_id)
		return source;
	source_free(source);
	return NULL;
}

const struct node_source *node_sources_get(struct node_sources *sources, struct node_heap *heap,
					   u64 address, const struct node_stamp *stamp)
{
	struct node_stamp key = { stamp->script_id, 0, stamp->source_length, stamp->thread };
	/* A stale reference may have led to another thread's script, which can have the same id. */
	u64 id = hash_bytes(hash_bytes(0, &address, sizeof(address)), &key, sizeof(key));
	struct node_source *source = map_get(&sources->by_id, id);
	struct map_entry *entry;

	if (source)
		return memcmp(&source->stamp, &key, sizeof(key)) ? NULL : source;
	source = source_read(sources, heap, address, &key);
	entry = source ? map_insert(&sources->by_id, id) : NULL;
	if (!entry) {
		source_free(source);
		return NULL;
	}
	entry->pointer = source;
	sources->bytes += sizeof(*source) + SOURCE_OVERHEAD + strlen(source->file) +
			  source->starts.capacity * sizeof(u32);
	return source;
}

const char *node_source_file(const struct node_source *source)
{
	return source->file;
}

u32 node_source_line(const struct node_source *source, s64 offset)
{
	s64 line;

	if (!source->starts.count || offset < 0 || offset > source->stamp.source_length)
		return 0;
	line = (s64)search_first_not(i, 0, source->starts.count,
				     source->starts.items[i] <= offset) +
	       source->first_line;
	return line > 0 && line <= INT32_MAX ? (u32)line : 0;
}
