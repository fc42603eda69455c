#include "formats/perf/simpleperf.h"

#include <simpleperf.pb-c.h>

#include "base/text.h"

#define PROT_JIT 0x4000
#define NO_OFFSET UINT64_MAX

enum dso_kind {
	DSO_KERNEL,
	DSO_MODULE,
	DSO_ELF,
	DSO_DEX,
	DSO_SYMBOL_MAP
};

/* A binary, as simpleperf calls it. */
struct dso {
	u32 kind;
	u64 lowest_address; /* of its code */
	u64 offset;	    /* of that address, in the file or the loaded module; or NO_OFFSET */
	VEC(struct listed_symbol) symbols;
	u64 binary; /* held */
};

struct simpleperf_symbols {
	struct intern paths;
	VEC(struct dso) dsos; /* by the id of the path */
	struct map by_number; /* the same ids, by the numbers in DSO records */
	u64 kallsyms;	      /* a binary, held */
};

void simpleperf_free(struct recording *recording)
{
	struct simpleperf_symbols *symbols = recording->symbols;
	struct binary_store *store = recording->options->store;

	if (!symbols)
		return;
	vec_for_each(dso, &symbols->dsos) {
		if (dso->binary)
			binary_release(store, dso->binary);
		vec_free(&dso->symbols);
	}
	if (symbols->kallsyms)
		binary_release(store, symbols->kallsyms);
	intern_free(&symbols->paths);
	vec_free(&symbols->dsos);
	map_free(&symbols->by_number);
	free(symbols);
}

static struct simpleperf_symbols *symbols_of(struct recording *recording)
{
	if (!recording->symbols)
		recording->symbols = calloc(1, sizeof(*recording->symbols));
	return recording->symbols;
}

/* Valid until the next is added. NULL if out of memory. */
static struct dso *add_dso(struct recording *recording, const char *path, u32 kind,
			   u64 lowest_address)
{
	struct simpleperf_symbols *symbols = symbols_of(recording);
	struct dso *dso;
	int added;
	u32 id;

	if (!symbols || vec_reserve(&symbols->dsos, 1))
		return NULL;
	added = intern_add(&symbols->paths, path, strlen(path), &id);
	if (added < 0)
		return NULL;
	dso = &symbols->dsos.items[id];
	if (added) {
		*dso = (struct dso){ .offset = NO_OFFSET };
		symbols->dsos.count++;
	}
	dso->kind = kind;
	dso->lowest_address = lowest_address;
	return dso;
}

static int add_symbol(struct recording *recording, struct dso *dso, struct listed_symbol symbol,
		      struct ktally_error *err)
{
	if (!symbol.size || !symbol.name || !*symbol.name)
		return 0;
	symbol.name = arena_strdup(&recording->strings, symbol.name);
	return !symbol.name || vec_push(&dso->symbols, symbol) ? error_no_memory(err) : 0;
}

/* A line is NAME,TYPE,CONFIG. */
static void name_event(struct recording *recording, char *line)
{
	u64 numbers[2];

	for (int i = 1; i >= 0; i--) {
		char *comma = strrchr(line, ',');

		if (!comma || !text_parse_u64(comma + 1, 0, UINT64_MAX, &numbers[i]))
			return;
		*comma = '\0';
	}
	vec_for_each(attr, &recording->attrs) {
		if (!attr->name && *line && attr->type == numbers[0] && attr->config == numbers[1])
			attr->name = line;
	}
}

static int name_events(struct recording *recording, const char *text, struct ktally_error *err)
{
	char *rest = arena_strdup(&recording->strings, text);

	if (!rest)
		return error_no_memory(err);
	for (size_t i = 0; rest && i < MAX_ATTRS; i++)
		name_event(recording, strsep(&rest, "\n"));
	return 0;
}

int simpleperf_parse_meta_info(struct recording *recording, struct cursor *cursor,
			       struct ktally_error *err)
{
	const char *events = "";

	/*
	 * Versions of simpleperf that write this feature are taken to move return addresses back
	 * themselves. The two changes date from the same year.
	 */
	recording->simpleperf = recording->returns_adjusted = true;
	while (cursor_left(cursor) && *cursor->at) {
		const char *key = cursor_string(cursor), *value = cursor_string(cursor);

		if (!strcmp(key, "event_type_info"))
			events = value;
		else if (!strcmp(key, "trace_offcpu"))
			recording->traces_off_cpu = !strcmp(value, "true");
	}
	return name_events(recording, events, err);
}

static int parse_file(struct recording *recording, struct cursor *file, struct ktally_error *err)
{
	const char *path = cursor_string(file);
	u32 kind = cursor_u32(file), count;
	struct dso *dso = add_dso(recording, path, kind, cursor_u64(file));
	int status = dso ? 0 : error_no_memory(err);

	count = cursor_u32(file);
	for (u32 i = 0; i < count && !status && !file->overrun; i++) {
		struct listed_symbol symbol = { .start = cursor_u64(file) };

		symbol.size = cursor_u32(file);
		symbol.name = cursor_string(file);
		status = add_symbol(recording, dso, symbol, err);
	}
	if (!status && (kind == DSO_ELF || kind == DSO_MODULE) && cursor_left(file))
		dso->offset = cursor_u64(file);
	return status;
}

static int parse_file_message(struct recording *recording, struct cursor *bytes,
			      struct ktally_error *err)
{
	Simpleperf__File *file = simpleperf__file__unpack(NULL, cursor_left(bytes), bytes->at);
	const Simpleperf__Offset *offset;
	struct dso *dso;
	int status;

	if (!file) {
		bytes->overrun = true;
		return 0;
	}
	dso = add_dso(recording, file->path ?: "", file->kind, file->lowest_address);
	status = dso ? 0 : error_no_memory(err);
	offset = file->elf ?: file->module;
	if (dso && offset)
		dso->offset = offset->offset;
	for (size_t i = 0; i < file->n_symbols && !status; i++) {
		const Simpleperf__Symbol *symbol = file->symbols[i];

		status = add_symbol(
			recording, dso,
			(struct listed_symbol){ symbol->address, symbol->size, symbol->name }, err);
	}
	simpleperf__file__free_unpacked(file, NULL);
	return status;
}

/* Each entry follows its size. */
static int parse_entries(struct recording *recording, struct cursor *cursor,
			 int (*parse)(struct recording *, struct cursor *, struct ktally_error *),
			 struct ktally_error *err)
{
	int status = 0;

	recording->simpleperf = true;
	while (!status && cursor_left(cursor) && !cursor->overrun) {
		struct cursor entry = cursor_slice(cursor, cursor_u32(cursor));

		status = parse(recording, &entry, err);
		cursor->overrun |= entry.overrun;
	}
	return status;
}

int simpleperf_parse_files(struct recording *recording, struct cursor *cursor,
			   struct ktally_error *err)
{
	return parse_entries(recording, cursor, parse_file, err);
}

int simpleperf_parse_file_messages(struct recording *recording, struct cursor *cursor,
				   struct ktally_error *err)
{
	return parse_entries(recording, cursor, parse_file_message, err);
}

static int parse_kallsyms(struct recording *recording, struct cursor *body,
			  struct ktally_error *err)
{
	struct binary_store *store = recording->options->store;
	struct cursor text = cursor_slice(body, cursor_u32(body));
	struct simpleperf_symbols *symbols = symbols_of(recording);

	if (!symbols)
		return error_no_memory(err);
	if (!store || !cursor_left(&text) || symbols->kallsyms)
		return 0;
	symbols->kallsyms = binary_store_add_kallsyms(store, PERF_KERNEL_NAME,
						      (const char *)text.at, cursor_left(&text));
	binary_hold(store, symbols->kallsyms);
	return symbols->kallsyms ? 0 : error_no_memory(err);
}

static int parse_dso(struct recording *recording, struct cursor *body, struct ktally_error *err)
{
	u64 kind = cursor_u64(body), number = cursor_u64(body), lowest_address = 0;
	struct map_entry *entry;
	struct dso *dso;

	/*
	 * The first version of this record has the path here, and later ones have an address first.
	 * An address has a zero among its 8 bytes, and a long path does not.
	 */
	if (cursor_left(body) > sizeof(u64) && memchr(body->at, 0, sizeof(u64)))
		lowest_address = cursor_u64(body);
	dso = add_dso(recording, cursor_string(body), (u32)kind, lowest_address);
	entry = dso ? map_insert(&recording->symbols->by_number, number) : NULL;
	if (!entry)
		return error_no_memory(err);
	entry->value = (u64)(dso - recording->symbols->dsos.items);
	return 0;
}

static int parse_symbol(struct recording *recording, struct cursor *body, struct ktally_error *err)
{
	struct simpleperf_symbols *symbols = recording->symbols;
	struct listed_symbol symbol = { .start = cursor_u64(body) };
	const struct map_entry *entry;
	u64 number;

	symbol.size = cursor_u64(body);
	number = cursor_u64(body);
	symbol.name = cursor_string(body);
	entry = symbols ? map_find(&symbols->by_number, number) : NULL;
	if (!entry || !strcmp(symbol.name, "unknown"))
		return 0;
	return add_symbol(recording, &symbols->dsos.items[entry->value], symbol, err);
}

static int parse_event_ids(struct recording *recording, struct cursor *body,
			   struct ktally_error *err)
{
	u64 count = cursor_u64(body);
	int status = 0;

	for (u64 i = 0; i < count && !status && !body->overrun; i++) {
		u64 attr = cursor_u64(body), id = cursor_u64(body);

		if (attr < recording->attrs.count)
			status = recording_add_id(recording, id, attr, err);
	}
	return status;
}

int simpleperf_parse_record(struct recording *recording, u32 type, struct cursor *body,
			    struct ktally_error *err)
{
	recording->simpleperf |= type > RECORD_SIMPLEPERF && type <= RECORD_LAST_OF_SIMPLEPERF;
	switch (type) {
	case RECORD_KERNEL_SYMBOL:
		return parse_kallsyms(recording, body, err);
	case RECORD_DSO:
		return parse_dso(recording, body, err);
	case RECORD_SYMBOL:
		return parse_symbol(recording, body, err);
	case RECORD_EVENT_ID:
		return parse_event_ids(recording, body, err);
	default:
		return 0;
	}
}

/* NULL unless the recording has symbols for that path. */
static struct dso *find_dso(const struct simpleperf_symbols *symbols, const char *path)
{
	u32 id;

	if (!intern_find(&symbols->paths, path, strlen(path), &id))
		return NULL;
	return symbols->dsos.items[id].symbols.count ? &symbols->dsos.items[id] : NULL;
}

static void set_address_rule(const struct dso *dso, const struct mmap_event *mmap,
			     struct symbol_list *list)
{
	if (mmap->prot & PROT_JIT || dso->kind == DSO_KERNEL || dso->kind == DSO_SYMBOL_MAP) {
		list->rule = ADDRESS_ABSOLUTE;
	} else if (dso->kind == DSO_DEX) {
		list->rule = ADDRESS_FILE_OFFSET;
	} else if (dso->offset == NO_OFFSET) {
		list->rule = ADDRESS_IN_MAPPING;
		list->bias = dso->lowest_address;
	} else {
		list->rule = dso->kind == DSO_MODULE ? ADDRESS_IN_MAPPING : ADDRESS_FILE_OFFSET;
		list->bias = dso->lowest_address - dso->offset;
	}
}

int simpleperf_set_binary(struct recording *recording, struct event *mapping,
			  struct ktally_error *err)
{
	const struct simpleperf_symbols *symbols = recording->symbols;
	struct binary_store *store = recording->options->store;
	struct mmap_event *mmap = &mapping->mmap;
	struct dso *dso;

	if (!symbols || !store)
		return 0;
	dso = find_dso(symbols, mmap->path);
	/* The kernel's own tables also cover its modules. */
	if (!dso && mapping->pid == KERNEL_PID) {
		mmap->binary = symbols->kallsyms;
		dso = mmap->binary ? NULL : find_dso(symbols, PERF_KERNEL_NAME);
	}
	if (!dso)
		return 0;
	if (!dso->binary) {
		struct symbol_list list = { .path = mmap->path,
					    .build_id = mmap->build_id,
					    .symbols = dso->symbols.items,
					    .count = dso->symbols.count };

		set_address_rule(dso, mmap, &list);
		dso->binary = binary_store_add_symbols(store, &list);
		binary_hold(store, dso->binary);
	}
	mmap->binary = dso->binary;
	return mmap->binary ? 0 : error_no_memory(err);
}
