#include "capture/walkers.h"

#include <bpf/bpf.h>
#include <stdlib.h>
#include <string.h>

#include "base/thread.h"
#include "binaries/file.h"
#include "capture/features.h"
#include "capture/objects.h"
#include "runtimes/kinds.h"

/* One runtime's programs. */
struct set {
	struct walkers *walkers;   /* NULL until it is wanted */
	struct bpf_object *object; /* the thread's, while the status is -EINPROGRESS */
	int types;		   /* see object_open() */
	pthread_t thread;
	bool has_thread, given_up;
	int status;
};

struct walkers {
	struct bpf_object *first;
	bool baseline;
	struct config config;
	struct control *control;
	const struct ktally_log *log;
	int layouts; /* user space writes to this map while programs are loading, so it makes it */
	struct set sets[MAX_RUNTIME_KINDS + 1];
};

/* The programs that take samples, each with the map through which it hands over. */
static const struct {
	const char *program, *map;
} successors[] = {
	{ "on_sample", "next_sample" },
	{ "on_tracepoint", "next_tracepoint" },
	{ "on_uprobe", "next_uprobe" },
	{ "on_switch", "next_switch" },
};

struct walkers *walkers_new(struct bpf_object *first, bool baseline, const struct config *config,
			    struct control *control, const struct ktally_log *log)
{
	struct walkers *walkers = malloc(sizeof(*walkers));

	if (walkers)
		*walkers =
			(struct walkers){ first, baseline, *config, control, log, .layouts = -1 };
	return walkers;
}

static u32 set_kind(const struct set *set)
{
	return (u32)(set - set->walkers->sets);
}

/* The descriptor of the map that all sets have in place of this one; or a negative number. */
static int shared_map(const struct walkers *walkers, const struct bpf_map *map)
{
	const char *name = bpf_map__name(map);

	if (strstr(name, ".rodata"))
		return -1;
	if (!strcmp(name, "layouts"))
		return walkers->layouts;
	return bpf_object__find_map_fd_by_name(walkers->first,
					       strstr(name, ".bss") ? ".bss" : name);
}

bool walkers_own_map(const struct walkers *walkers, const struct bpf_map *map)
{
	return shared_map(walkers, map) < 0;
}

static int set_configure(struct set *set)
{
	const struct walkers *walkers = set->walkers;
	struct config config = walkers->config;
	struct bpf_program *program;
	struct bpf_map *map;
	int ret = 0;

	bpf_object__for_each_program(program, set->object)
		bpf_program__set_autoload(program,
					  object_runs(walkers->first, bpf_program__name(program)));
	bpf_map__set_max_entries(bpf_object__find_map_by_name(set->object, "script_scratches"),
				 config.spare_scratch + 1);
	bpf_object__for_each_map(map, set->object)
		if (!ret && !walkers_own_map(walkers, map))
			ret = bpf_map__reuse_fd(map, shared_map(walkers, map));
	config.runtime = set_kind(set);
	return ret
		       ?: bpf_map__set_initial_value(
				  bpf_object__find_map_by_name(set->object, ".rodata.config"),
				  &config, sizeof(config));
}

static int set_take_over(struct set *set, const char *name, const char *map)
{
	int program = bpf_program__fd(bpf_object__find_program_by_name(set->object, name));
	u32 kind = set_kind(set);

	return bpf_map_update_elem(bpf_object__find_map_fd_by_name(set->walkers->first, map), &kind,
				   &program, BPF_ANY);
}

static void *set_load(void *context)
{
	struct set *set = context;
	int ret = bpf_object__load(set->object);

	file_close(&set->types);
	for (size_t i = 0; !ret && i < ARRAY_SIZE(successors); i++)
		if (object_runs(set->walkers->first, successors[i].program))
			ret = set_take_over(set, successors[i].program, successors[i].map);
	if (!ret)
		__atomic_fetch_or(&set->walkers->control->walkers, 1U << set_kind(set),
				  __ATOMIC_SEQ_CST);
	__atomic_store_n(&set->status, ret, __ATOMIC_RELEASE);
	return NULL;
}

static int set_start(struct set *set)
{
	struct walkers *walkers = set->walkers;
	int ret;

	if (walkers->layouts < 0)
		walkers->layouts = bpf_map_create(BPF_MAP_TYPE_ARRAY, "layouts", sizeof(u32),
						  sizeof(struct script_layout), LAYOUT_SLOTS, NULL);
	if (walkers->layouts < 0)
		return walkers->layouts;
	set->object =
		object_open(runtime_kind(set_kind(set))->name, walkers->baseline, &set->types);
	if (!set->object)
		return -errno;
	set->status = -EINPROGRESS;
	ret = set_configure(set) ?: thread_start(&set->thread, set_load, set);
	set->has_thread = !ret;
	if (ret)
		file_close(&set->types);
	return ret;
}

static void set_give_up(struct set *set, const struct ktally_error *why)
{
	set->given_up = true;
	log_warn(set->walkers->log, "%s gets only native stacks: %s",
		 runtime_kind(set_kind(set))->name, why->message);
}

bool walkers_load(struct walkers *walkers, u32 kind)
{
	struct set *set = &walkers->sets[kind];
	struct ktally_error why;
	int ret;

	if (set->walkers)
		return !set->given_up;
	set->walkers = walkers;
	/* A walker reads user memory, so it needs all that unwinding does. */
	ret = features_check_unwinding(&why);
	if (!ret && (ret = set_start(set)))
		features_explain_failure(&why, ret, "set up");
	if (!ret)
		return true;
	set->status = ret;
	set_give_up(set, &why);
	return false;
}

/* Gives 0 once the set runs, -EINPROGRESS before, or why it cannot be loaded. */
static int set_status(struct set *set, bool wait)
{
	if (!wait && __atomic_load_n(&set->status, __ATOMIC_ACQUIRE) == -EINPROGRESS)
		return -EINPROGRESS;
	if (set->has_thread)
		pthread_join(set->thread, NULL);
	set->has_thread = false;
	return set->status;
}

void walkers_check(struct walkers *walkers, bool wait)
{
	for (struct set *set = walkers->sets; set <= walkers->sets + MAX_RUNTIME_KINDS; set++) {
		int status = set_status(set, wait);
		struct ktally_error why;

		if (!status || status == -EINPROGRESS || set->given_up)
			continue;
		features_explain_failure(&why, status, "load");
		set_give_up(set, &why);
	}
}

void walkers_free(struct walkers *walkers)
{
	if (!walkers)
		return;
	for (struct set *set = walkers->sets; set <= walkers->sets + MAX_RUNTIME_KINDS; set++) {
		set_status(set, true);
		bpf_object__close(set->object);
	}
	file_close(&walkers->layouts);
	free(walkers);
}

struct bpf_object *walkers_object(struct walkers *walkers, u32 kind)
{
	struct set *set = &walkers->sets[kind];

	return set_status(set, false) ? NULL : set->object;
}

int walkers_set_layout(struct walkers *walkers, u32 slot, const struct script_layout *layout)
{
	return bpf_map_update_elem(walkers->layouts, &slot, layout, BPF_ANY);
}

int walkers_set_process(struct walkers *walkers, u32 pid, const struct script_process *process)
{
	int map = bpf_object__find_map_fd_by_name(walkers->first, "interpreters");

	return process ? bpf_map_update_elem(map, &pid, process, BPF_ANY)
		       : bpf_map_delete_elem(map, &pid);
}
