#include "store/generated.h"

#include "binaries/file.h"
#include "runtimes/kinds.h"
#include "store/announced.h"

#define PATH "generated code"

struct attached {
	const struct runtime_kind *runtime;
	void *state;
};

struct generated {
	struct binary binary;
	u32 pid;
	bool recorded, ended;
	u32 trims_since_end;
	VEC(struct attached) attached;
	VEC(struct announced *) files; /* those that a runtime has taken */
	size_t descriptors;	       /* as the store last heard */
	u64 warning;		       /* its key in the store's process_warnings, if it gave one */
	struct arena arena;	       /* for the strings of one batch */
};

/* Call it after anything that may have made a runtime open or close a file. */
static void count_descriptors(struct generated *code)
{
	struct binary_store *store = code->binary.store;

	store->descriptors -= code->descriptors;
	code->descriptors = 0;
	vec_for_each(at, &code->attached)
		code->descriptors += at->runtime->usage(at->state).descriptors;
	store->descriptors += code->descriptors;
}

static const char *cure_of(const struct generated *code, int problem)
{
	if (!code->recorded)
		return NULL;
	if (problem == FILE_AMBIGUOUS)
		return "record with 'perf record -k mono'";
	return problem == -ENOENT ? "copy it into a folder, and name that with --symfs" : NULL;
}

/*
 * A process gets a new binary with each exec and each reading of /proc, but one warning is enough.
 */
static void warn_once(struct generated *code, const struct attached *attached, int problem)
{
	struct runtime_usage usage = attached->runtime->usage(attached->state);
	struct map *warnings = &code->binary.store->process_warnings;
	u64 key = (u64)code->pid << 32 | (u32)problem;

	if (code->binary.warned || map_find(warnings, key))
		return;
	if (!code->recorded && map_insert(warnings, key))
		code->warning = key;
	binary_warn_of(&code->binary, usage.has_names ? "further names" : "names",
		       usage.source ? usage.source : PATH, problem, cure_of(code, problem));
}

static int generated_begin(struct binary *binary, UNUSED const struct question *questions,
			   UNUSED size_t count)
{
	struct generated *code = (struct generated *)binary;
	int status = 0;

	vec_for_each(at, &code->attached) {
		int problem = at->runtime->refresh ? at->runtime->refresh(at->state) : 0;

		if (problem == -ENOMEM)
			status = problem;
		else if (problem)
			warn_once(code, at, problem);
	}
	count_descriptors(code);
	return status;
}

static int generated_find(struct binary *binary, const struct question *question,
			  UNUSED size_t index, struct source_lines *lines)
{
	struct generated *code = (struct generated *)binary;
	const struct attached *unfinished = NULL;

	vec_for_each(at, &code->attached) {
		const struct runtime_kind *runtime = at->runtime;
		int status = runtime->describe_at
				     ? runtime->describe_at(at->state, question->address,
							    question->when, lines)
				     : runtime->describe(at->state, question->address, &code->arena,
							 lines);

		/* If the address has had several owners, a later runtime would only guess. */
		if (status == FILE_AMBIGUOUS) {
			if (code->recorded && span_is_any_time(question->when))
				warn_once(code, at, status);
			return 0;
		}
		if (status == FILE_UNFINISHED)
			unfinished = at;
		else if (status || lines->count)
			return status;
	}
	if (unfinished)
		warn_once(code, unfinished, FILE_UNFINISHED);
	return 0;
}

static void generated_end(struct binary *binary)
{
	arena_free(&((struct generated *)binary)->arena);
}

static size_t generated_memory(const struct binary *binary)
{
	size_t total = 0;

	vec_for_each(at, &((const struct generated *)binary)->attached)
		total += at->runtime->usage(at->state).memory;
	return total;
}

static void shed_runtimes(struct generated *code, enum runtime_shed what)
{
	vec_for_each(at, &code->attached)
		if (at->runtime->shed)
			at->runtime->shed(at->state, what);
	count_descriptors(code);
}

static void generated_shed(struct binary *binary, enum shed what)
{
	struct generated *code = (struct generated *)binary;
	/* The last samples of a process may just miss the profile before the first trim. */
	bool is_over = what == SHED_UNUSED && code->ended && ++code->trims_since_end > 1;

	if (what == SHED_TABLES || is_over)
		shed_runtimes(code, RUNTIME_SHED_MEMORY);
	if (what == SHED_DESCRIPTORS || is_over)
		shed_runtimes(code, RUNTIME_SHED_DESCRIPTORS);
}

static void generated_destroy(struct binary *binary)
{
	struct generated *code = (struct generated *)binary;

	vec_for_each(at, &code->attached)
		at->runtime->free(at->state);
	vec_free(&code->attached);
	vec_for_each(file, &code->files)
		free(*file);
	vec_free(&code->files);
	count_descriptors(code);
	map_remove(&binary->store->process_warnings, code->warning);
}

static int attach_runtimes(struct generated *code)
{
	struct runtime_subject subject = { .names_only = code->binary.store->options.no_lines,
					   .host = &code->binary.store->host,
					   .pid = code->pid,
					   .recorded = code->recorded };
	const struct runtime_kind *runtime;
	int status = 0;

	for (u32 i = 1; status != -ENOMEM && (runtime = runtime_kind(i)); i++) {
		void *state;

		if (runtime->scope != RUNTIME_IN_PROCESS)
			continue;
		status = vec_reserve(&code->attached, 1) ?: runtime->attach(&subject, &state);
		if (!status)
			code->attached.items[code->attached.count++] =
				(struct attached){ runtime, state };
	}
	count_descriptors(code);
	return status == -ENOMEM ? status : 0;
}

static const struct binary_kind generated_kind = {
	.begin = generated_begin,
	.find = generated_find,
	.end = generated_end,
	.memory = generated_memory,
	.shed = generated_shed,
	.destroy = generated_destroy,
};

/* NULL if the id is not that of generated code. */
static struct generated *generated_get(const struct binary_store *store, u64 id)
{
	struct binary *binary = store_get(store, id);

	return binary && binary->kind == &generated_kind ? (struct generated *)binary : NULL;
}

static struct binary *generated_new(struct binary_store *store, u32 pid, bool recorded)
{
	struct generated *code = store_add(store, &generated_kind, sizeof(*code), PATH, NULL);

	if (!code)
		return NULL;
	code->pid = pid;
	code->recorded = recorded;
	return attach_runtimes(code) ? NULL : &code->binary;
}

u64 generated_open(struct binary_store *store, u32 pid)
{
	struct map_entry *entry = map_insert(&store->generated, pid);
	const struct binary *binary;

	if (!entry || entry->value)
		return entry ? entry->value : 0;
	store_make_room(store, true);
	binary = generated_new(store, pid, false);
	entry->value = binary ? binary->id : 0;
	return entry->value;
}

void binary_store_forget_process(struct binary_store *store, u32 pid)
{
	const struct map_entry *entry = map_find(&store->generated, pid);
	struct generated *code = entry ? generated_get(store, entry->value) : NULL;

	map_remove(&store->generated, pid);
	if (!code)
		return;
	code->ended = true;
	vec_for_each(at, &code->attached)
		if (at->runtime->detach)
			at->runtime->detach(at->state);
	count_descriptors(code);
}

u64 generated_refer(struct binary_store *store, u32 pid)
{
	struct binary_key key = { .type = KEY_RECORDED_GENERATED, .numbers = { pid } };
	const struct binary *known = store_find(store, &key, PATH);

	return known ? known->id : store_index(generated_new(store, pid, true), &key);
}

u64 generated_add_file(struct binary_store *store, u64 id, const struct mmap_event *mmap)
{
	struct generated *code = generated_get(store, id);
	struct announced *added;
	int status = -ENOENT;

	if (!code)
		return id;
	vec_for_each(file, &code->files)
		if (announced_is_of(*file, mmap))
			return id;
	if (vec_reserve(&code->files, 1))
		return 0;
	added = announced_new(store, code->pid, code->recorded, mmap);
	if (!added)
		return 0;
	store_make_room(store, false);
	vec_for_each(at, &code->attached)
		if (status && at->runtime->claims_file && at->runtime->claims_file(added->path))
			status = at->runtime->add_file(at->state, &added->file);
	if (status)
		free(added);
	else
		code->files.items[code->files.count++] = added;
	count_descriptors(code);
	return status == -ENOMEM ? 0 : id;
}

/* A descriptor that this opens is counted when the frame is named. */
bool binary_settle(struct binary_store *store, u64 id, u64 address, struct time_span *when)
{
	struct generated *code = generated_get(store, id);

	if (!code)
		return false;
	vec_for_each(at, &code->attached)
		if (at->runtime->settle && at->runtime->settle(at->state, address, when))
			return true;
	return false;
}
