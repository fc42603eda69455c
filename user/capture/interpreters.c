#include "capture/interpreters.h"

#include <string.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/map.h"
#include "base/text.h"
#include "binaries/file.h"
#include "capture/layout_slots.h"
#include "capture/procfs.h"
#include "runtimes/kinds.h"

#define FIRST_RETRY_NS (2 * NS_PER_MS)

/* A mapping whose binary may turn out to be an interpreter. */
struct candidate {
	u64 binary, time;
	u64 start, size, offset;
	u32 pid;
	bool ended; /* its process is gone, but samples of it may still be waiting */
};

/* A process that runs an interpreter. */
struct attached {
	struct interpreter interpreter;
	struct runtime_process process;
	void *state;	     /* the runtime's */
	u64 since, next_try; /* of getting it ready for BPF */
	bool ready;
};

struct interpreters {
	const struct capture_options *options;
	struct binary_store *store;
	struct engine *engine;
	struct queue *out;
	struct map processes; /* from a pid to a struct attached */
	struct map unready;   /* a set of the pids that are to be tried again */
	VEC(struct candidate) candidates;
	struct layout_slots slots;
	struct map refused; /* a set of the warnings that have been given */
};

struct interpreters *interpreters_new(const struct capture_options *options,
				      struct binary_store *store, struct engine *engine,
				      struct queue *out)
{
	struct interpreters *interpreters = malloc(sizeof(*interpreters));

	if (interpreters)
		*interpreters = (struct interpreters){ options, store, engine, .out = out,
						       .slots = { store, .engine = engine } };
	return interpreters;
}

struct interpreter interpreters_find(const struct interpreters *interpreters, u32 pid)
{
	const struct attached *attached = map_get(&interpreters->processes, pid);

	return attached ? attached->interpreter : (struct interpreter){ 0 };
}

struct script_codes *interpreters_codes(const struct interpreters *interpreters, u32 slot)
{
	return layout_slots_codes(&interpreters->slots, slot);
}

static void attached_free(struct interpreters *interpreters, struct attached *attached)
{
	if (attached->state)
		runtime_kind(attached->process.layout->kind)->free(attached->state);
	file_close(&attached->process.memory);
	binary_release(interpreters->store, attached->interpreter.binary);
	free(attached);
}

void interpreters_free(struct interpreters *interpreters)
{
	if (!interpreters)
		return;
	map_for_each(entry, &interpreters->processes)
		attached_free(interpreters, entry->pointer);
	map_free(&interpreters->processes);
	map_free(&interpreters->unready);
	map_free(&interpreters->refused);
	vec_free(&interpreters->candidates);
	layout_slots_free(&interpreters->slots);
	free(interpreters);
}

static bool is_wanted(const struct interpreters *interpreters, u32 kind)
{
	const struct capture_options *options = interpreters->options;

	return kind && !options->no_stacks && !(options->skipped_runtimes >> kind & 1);
}

/* NULL unless the binary is an interpreter whose frames the user wants. */
static const struct runtime_layout *wanted_layout(struct interpreters *interpreters, u64 binary)
{
	const struct runtime_layout *layout = binary_interpreter(interpreters->store, binary);

	return layout && is_wanted(interpreters, layout->kind) ? layout : NULL;
}

static bool is_first_warning(struct interpreters *interpreters, u32 kind, const char *subject)
{
	u64 key = hash_bytes(kind, subject, strlen(subject));

	return !map_find(&interpreters->refused, key) && map_insert(&interpreters->refused, key);
}

static void warn_of_version(struct interpreters *interpreters, u32 kind, const char *text)
{
	char *version;

	if (!is_first_warning(interpreters, kind, text))
		return;
	version = text_to_printable(text);
	log_warn(interpreters->options->log,
		 "cannot read the frames of %s %s, so its stacks are only native; a later ktally "
		 "may know this version",
		 runtime_kind(kind)->name, version && *version ? version : "(unknown version)");
	free(version);
}

struct interpreter interpreters_of_binary(struct interpreters *interpreters, u64 binary)
{
	const struct runtime_layout *layout = wanted_layout(interpreters, binary);

	if (layout && !layout->readable)
		warn_of_version(interpreters, layout->kind, layout->version);
	if (!layout)
		return (struct interpreter){ 0 };
	return (struct interpreter){
		binary, layout->readable ? layout_slots_find(&interpreters->slots, layout) : 0,
		!layout->readable
	};
}

/* Lets the runtime look at the process, if it wants to. Gives 0, -EAGAIN, or why it cannot. */
static int prepare(struct interpreters *interpreters, u32 pid, struct attached *attached,
		   struct script_process *told)
{
	const struct runtime_layout *layout = attached->process.layout;
	const struct runtime_kind *runtime = runtime_kind(layout->kind);
	char version[RUNTIME_VERSION_SIZE];
	u64 words[PROCESS_WORDS] = { 0 };
	int ret;

	if (!runtime->prepare && !runtime->fetch_code)
		return 0;
	if (attached->process.memory < 0)
		attached->process.memory = procfs_open_memory(pid, pid);
	if (attached->process.memory < 0) {
		ret = -errno;
		if ((ret == -EACCES || ret == -EPERM) &&
		    is_first_warning(interpreters, layout->kind, "memory"))
			log_warn(interpreters->options->log,
				 "%s gets only native stacks, because its memory cannot be read; "
				 "give ktally CAP_SYS_PTRACE",
				 runtime->name);
		return ret;
	}
	if (!runtime->prepare)
		return 0;
	memcpy(version, layout->version, sizeof(version));
	ret = runtime->prepare(&attached->process, words, version, &attached->state);
	memcpy(told->words, words, sizeof(words));
	told->prepared = true;
	attached->interpreter.unknown_version = ret == -ENOTSUP;
	if (ret == -ENOTSUP)
		warn_of_version(interpreters, layout->kind, version);
	return ret;
}

/* Tells BPF of a process, or sets a time to try again. Those times grow further apart. */
static void tell(struct interpreters *interpreters, u32 pid, struct attached *attached)
{
	struct script_process told = { (u8)attached->process.layout->kind,
				       (u8)attached->interpreter.slot, BIAS_TOLD,
				       .bias = attached->process.bias };
	int ret = prepare(interpreters, pid, attached, &told);
	u64 now = clock_ns(CLOCK_MONOTONIC);

	attached->next_try =
		ret == -EAGAIN ? now + FIRST_RETRY_NS + (now - attached->since) / 8 : 0;
	attached->ready = !ret;
	/* If the map is full, its samples are counted as not ready. */
	if (attached->ready)
		walkers_set_process(engine_walkers(interpreters->engine), pid, &told);
}

static void detach(struct interpreters *interpreters, u32 pid)
{
	struct attached *attached = map_get(&interpreters->processes, pid);

	if (!attached)
		return;
	map_remove(&interpreters->processes, pid);
	map_remove(&interpreters->unready, pid);
	if (attached->interpreter.slot) {
		layout_slots_release(&interpreters->slots, attached->interpreter.slot);
		walkers_set_process(engine_walkers(interpreters->engine), pid, NULL);
	}
	attached_free(interpreters, attached);
}

/* With `later`, a runtime that has to look at the process does so at the next review. */
static int attach(struct interpreters *interpreters, u32 pid, struct interpreter interpreter,
		  u64 bias, bool later, struct ktally_error *err)
{
	const struct runtime_layout *layout =
		binary_interpreter(interpreters->store, interpreter.binary);
	struct attached *attached = malloc(sizeof(*attached));
	struct map_entry *entry;

	detach(interpreters, pid);
	entry = attached ? map_insert(&interpreters->processes, pid) : NULL;
	if (!entry) {
		free(attached);
		return error_no_memory(err);
	}
	*attached = (struct attached){ interpreter,
				       { layout, bias, -1 },
				       .since = clock_ns(CLOCK_MONOTONIC) };
	entry->pointer = attached;
	binary_hold(interpreters->store, interpreter.binary);
	if (!interpreter.slot)
		return 0;
	layout_slots_hold(&interpreters->slots, interpreter.slot);
	if (later && runtime_kind(layout->kind)->prepare)
		attached->next_try = attached->since;
	else
		tell(interpreters, pid, attached);
	return attached->next_try && !map_insert(&interpreters->unready, pid) ? error_no_memory(err)
									      : 0;
}

void interpreters_forget(struct interpreters *interpreters, u32 pid)
{
	vec_for_each(candidate, &interpreters->candidates)
		candidate->ended |= candidate->pid == pid;
	detach(interpreters, pid);
}

/* Of two interpreters in one process, the first that was mapped is the one that is read. */
static int consider(struct interpreters *interpreters, const struct candidate *candidate,
		    struct ktally_error *err)
{
	const struct runtime_layout *layout = wanted_layout(interpreters, candidate->binary);
	struct event event = { .type = EVENT_MMAP,
			       .pid = candidate->pid,
			       .tid = candidate->pid,
			       .time = candidate->time };
	struct interpreter interpreter;
	u64 bias;
	int ret;

	if (!layout || (!candidate->ended && map_find(&interpreters->processes, candidate->pid)))
		return 0;
	/*
	 * Only a mapping of the start of the layout's segment tells where the binary lies. A
	 * runtime may map a part of its code a second time, somewhere else.
	 */
	if (candidate->offset > layout->code_offset ||
	    layout->code_offset >= candidate->offset + candidate->size)
		return 0;
	bias = candidate->start - candidate->offset + layout->code_offset - layout->code_start;
	interpreter = interpreters_of_binary(interpreters, candidate->binary);
	ret = candidate->ended
		      ? 0
		      : attach(interpreters, candidate->pid, interpreter, bias, false, err);
	if (ret || !interpreter.slot)
		return ret;
	event.mmap = script_codes_mapping(interpreters_codes(interpreters, interpreter.slot));
	ret = queue_push(interpreters->out, &event, err);
	if (!ret)
		binary_hold(interpreters->store, event.mmap.binary);
	return ret;
}

static int inherit(struct interpreters *interpreters, const struct event *fork,
		   struct ktally_error *err)
{
	const struct attached *parent = map_get(&interpreters->processes, fork->task.parent_pid);

	for (size_t i = 0, count = interpreters->candidates.count; i < count; i++) {
		struct candidate candidate = interpreters->candidates.items[i];

		if (candidate.pid != fork->task.parent_pid || candidate.ended)
			continue;
		candidate.pid = fork->pid;
		candidate.time = fork->time;
		if (vec_push(&interpreters->candidates, candidate))
			return error_no_memory(err);
	}
	/* Most children call exec at once, and are not worth a look. */
	return parent ? attach(interpreters, fork->pid, parent->interpreter, parent->process.bias,
			       true, err)
		      : 0;
}

int interpreters_note(struct interpreters *interpreters, const struct event *event,
		      struct ktally_error *err)
{
	struct candidate candidate = { event->mmap.binary,
				       event->time,
				       event->mmap.start,
				       event->mmap.size,
				       event->mmap.offset,
				       event->pid,
				       false };

	if (event->type == EVENT_FORK && event->pid == event->tid)
		return inherit(interpreters, event, err);
	if (event->type != EVENT_MMAP)
		return 0;
	if (binary_is_identified(interpreters->store, candidate.binary))
		return consider(interpreters, &candidate, err);
	return vec_push(&interpreters->candidates, candidate) ? error_no_memory(err) : 0;
}

static void retry_unready(struct interpreters *interpreters)
{
	u64 now = interpreters->unready.count ? clock_ns(CLOCK_MONOTONIC) : 0;
	bool waiting = false;

	map_for_each(entry, &interpreters->unready) {
		struct attached *attached = map_get(&interpreters->processes, entry->key);

		if (attached->next_try && attached->next_try <= now)
			tell(interpreters, (u32)entry->key, attached);
		waiting |= attached->next_try != 0;
	}
	if (!waiting)
		map_free(&interpreters->unready);
}

int interpreters_review(struct interpreters *interpreters, u64 deadline, struct ktally_error *err)
{
	size_t kept = 0;
	int ret = 0;

	retry_unready(interpreters);
	vec_for_each(candidate, &interpreters->candidates) {
		if (candidate->ended && candidate->time < deadline)
			continue;
		if (!binary_is_identified(interpreters->store, candidate->binary))
			interpreters->candidates.items[kept++] = *candidate;
		else if (!ret)
			ret = consider(interpreters, candidate, err);
	}
	interpreters->candidates.count = kept;
	if (!kept)
		vec_free(&interpreters->candidates);
	return ret;
}

void interpreters_expect(struct interpreters *interpreters, u32 pid, struct program program)
{
	const struct runtime_layout *layout = wanted_layout(interpreters, program.binary);
	u32 slot = layout && layout->readable ? layout_slots_find(&interpreters->slots, layout) : 0;
	struct walkers *walkers = engine_walkers(interpreters->engine);

	if (slot && !runtime_kind(layout->kind)->prepare)
		walkers_set_process(walkers, pid,
				    &(struct script_process){ (u8)layout->kind, (u8)slot,
							      .bias_source = BIAS_OF_PROGRAM });
	else if (!layout && is_wanted(interpreters, program.namesake))
		walkers_load(walkers, program.namesake);
}

u64 interpreters_add_code(const struct interpreters *interpreters, const struct code_record *record)
{
	const struct runtime_kind *runtime =
		layout_slots_runtime(&interpreters->slots, record->layout);
	const struct attached *attached = map_get(&interpreters->processes, record->pid);
	struct script_codes *codes = interpreters_codes(interpreters, record->layout);
	u64 address = script_codes_unknown(codes);
	runtime_code code = { 0 };

	if (!runtime->fetch_code)
		return script_codes_add(codes, record + 1, record->size);
	if (attached && attached->ready && attached->interpreter.slot == record->layout &&
	    !runtime->fetch_code(&attached->process, attached->state, record + 1, record->size,
				 &code) &&
	    code.count)
		address = script_codes_add(codes, code.items, code.count);
	vec_free(&code);
	return address;
}
