#include "capture/engine.h"

#include <bpf/bpf.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "binaries/file.h"
#include "capture/features.h"
#include "capture/hooks.h"
#include "capture/objects.h"

#define TABLE_ENTRIES 32768
#define HASH_ENTRY_OVERHEAD 64 /* the kernel's own share of an element and its bucket */

struct engine {
	struct bpf_object *object;
	struct hooks hooks;
	bool baseline;
	struct config config;
	const struct capture_options *options;
	struct sizes sizes;
	struct walkers *walkers;
	enum unwind_mode unwind;
	u32 cpu_count;
	u32 slot_count; /* one for each CPU, and those for uprobes */
	struct cpu_state *cpus;
	struct control *control;
	u64 *members, *remaps;
	int map_fds[ENGINE_MAP_COUNT];
};

static struct bpf_map *engine_map(const struct engine *engine, const char *name)
{
	return bpf_object__find_map_by_name(engine->object, name);
}

static size_t map_size(const struct bpf_map *map)
{
	return (size_t)bpf_map__max_entries(map) * bpf_map__value_size(map);
}

static void *map_share(const struct bpf_map *map)
{
	void *memory =
		mmap(NULL, map_size(map), PROT_READ | PROT_WRITE, MAP_SHARED, bpf_map__fd(map), 0);

	return memory == MAP_FAILED ? NULL : memory;
}

static void map_unshare(const struct bpf_map *map, void *memory)
{
	if (memory)
		munmap(memory, map_size(map));
}

static enum unwind_mode choose_unwind_mode(const struct capture_options *options)
{
	struct ktally_error why;

	if (options->no_stacks)
		return UNWIND_LEAF_ONLY;
	if (options->frame_pointers)
		return UNWIND_FRAME_POINTERS;
	if (features_check_unwinding(&why) == 0)
		return UNWIND_TABLES;
	log_warn(options->log, "using frame pointers, so many stacks will be cut short: %s",
		 why.message);
	return UNWIND_FRAME_POINTERS;
}

static enum task_filter choose_filter(const struct target *target)
{
	switch (target->kind) {
	case TARGET_THREADS:
		return FILTER_THREADS;
	case TARGET_NAME:
		return FILTER_NAME;
	case TARGET_USER:
		return FILTER_USER;
	case TARGET_CGROUP:
		return FILTER_CGROUP;
	case TARGET_MACHINE:
		return FILTER_NONE;
	default:
		return FILTER_MEMBERS;
	}
}

static u32 count_choices(const struct target *target)
{
	if (target->kind == TARGET_NAME)
		return MAX_CHOSEN_NAMES;
	return target->kind == TARGET_THREADS ? (u32)target->pid_count : 1;
}

static void engine_size_maps(const struct engine *engine)
{
	const struct sizes *sizes = &engine->sizes;
	const struct {
		const char *name;
		u32 entries;
	} maps[] = {
		{ "cpus", engine->slot_count },
		{ "scratches", engine->slot_count + 1 },
		{ "members", MAX_PIDS / (engine->baseline ? 8 : 64) },
		{ "stack_ids", sizes->stack_ids },
		{ "even_counts", sizes->count_entries },
		{ "odd_counts", sizes->count_entries },
		{ "waits", sizes->waits },
		{ "verdicts", engine->options->judge ? MAX_VERDICTS : 1 },
		{ "ring", sizes->ring_bytes },
		{ "choices", count_choices(&engine->options->target) },
	};

	for (size_t i = 0; i < ARRAY_SIZE(maps); i++)
		bpf_map__set_max_entries(engine_map(engine, maps[i].name), maps[i].entries);
	if (engine->unwind != UNWIND_TABLES)
		return;
	bpf_map__set_max_entries(engine_map(engine, "tables"), TABLE_ENTRIES);
	if (!engine->baseline)
		bpf_map__set_map_flags(engine_map(engine, "tables"), BPF_F_NO_PREALLOC);
}

static void engine_configure(struct engine *engine)
{
	const struct capture_options *options = engine->options;
	const struct target *target = &options->target;
	const struct sizes *sizes = &engine->sizes;

	engine->config = (struct config){
		.filter = choose_filter(target),
		.uid = target->uid,
		.some_cpus = target->cpus,
		.unwind = engine->unwind,
		.timeline = options->timeline,
		.cgroups = options->cgroups,
		.v1_controller = options->v1_controller,
		.screen = options->judge,
		.idle = options->idle,
		.command_pid = target->kind == TARGET_COMMAND ? target->pids[0] : 0,
		.seen_mask = sizes->stack_ids - 1,
		.heap_sampler = MAX_SAMPLERS,
		.thread_clock = capture_thread_clock(options),
		.inherited =
			options->sampler_count > 1 &&
			(options->spare_bystanders || capture_thread_clock(options) < MAX_SAMPLERS),
		.cpu_count = engine->cpu_count,
		.spare_scratch = engine->slot_count,
		.drain_keys = sizes->drain_keys,
		.ring_bytes = sizes->ring_bytes,
		.page_bytes = (u64)getpagesize(),
		.min_off_cpu_ns = options->min_off_cpu_ns,
	};
	for (u32 i = 0; i < options->sampler_count; i++) {
		engine->config.periods[i] = options->samplers[i].period;
		if (options->samplers[i].unit == WEIGHT_OFF_CPU_NS)
			engine->config.off_cpu_sampler = i;
		if (options->samplers[i].unit == WEIGHT_BYTES)
			engine->config.heap_sampler = i;
	}
	engine_size_maps(engine);
	hooks_choose(&engine->hooks);
}

static int engine_share_maps(struct engine *engine, struct ktally_error *err)
{
	static const char *const names[ENGINE_MAP_COUNT] = {
		[MAP_RING] = "ring",
		[MAP_POOL] = "current_pool",
		[MAP_WAITS] = "waits",
		[MAP_EVEN_COUNTS] = "even_counts",
		[MAP_ODD_COUNTS] = "odd_counts",
		[MAP_SIDEBAND] = "sideband",
		[MAP_CHOICES] = "choices",
		[MAP_VERDICTS] = "verdicts",
	};

	for (size_t i = 0; i < ENGINE_MAP_COUNT; i++)
		engine->map_fds[i] = bpf_map__fd(engine_map(engine, names[i]));
	engine->cpus = map_share(engine_map(engine, "cpus"));
	engine->control = map_share(engine_map(engine, ".data.control"));
	engine->members = map_share(engine_map(engine, "members"));
	engine->remaps = map_share(engine_map(engine, "remaps"));
	if (!engine->cpus || !engine->control || !engine->members || !engine->remaps)
		return error_errno(err, "cannot map the BPF programs' memory");
	for (u32 cpu = 0; engine->config.some_cpus && cpu < engine->cpu_count; cpu++)
		engine->cpus[cpu].left_out = !cpu_list_has(engine->options->target.cpus, cpu);
	return 0;
}

/* libbpf has no way to add the argument by which the program knows this call's registers. */
static int engine_find_self(const struct engine *engine)
{
	union bpf_attr run;

	memset(&run, 0, sizeof(run));
	run.test.prog_fd =
		(u32)bpf_program__fd(bpf_object__find_program_by_name(engine->object, "find_self"));
	if (syscall(SYS_bpf, BPF_PROG_TEST_RUN, &run, sizeof(run), SELF_MARK))
		return -errno;
	return run.test.retval ? -EOPNOTSUPP : 0;
}

static int engine_load(struct engine *engine, int cgroup_fd, struct ktally_error *err)
{
	int ret = bpf_map__set_initial_value(engine_map(engine, ".rodata.config"), &engine->config,
					     sizeof(engine->config))
			  ?: bpf_object__load(engine->object);
	u32 zero = 0;

	if (ret)
		return features_explain_failure(err, ret, "load");
	ret = engine_share_maps(engine, err);
	if (ret)
		return ret;
	engine->walkers = walkers_new(engine->object, engine->baseline, &engine->config,
				      engine->control, engine->options->log);
	if (!engine->walkers)
		return error_no_memory(err);
	engine_invalidate_all(engine);
	ret = engine_find_self(engine);
	if (!ret && cgroup_fd >= 0)
		ret = bpf_map_update_elem(bpf_map__fd(engine_map(engine, "target_cgroup")), &zero,
					  &cgroup_fd, BPF_ANY);
	return ret ? features_explain_failure(err, ret, "set up")
		   : hooks_attach(&engine->hooks, err);
}

int engine_new(const struct capture_options *options, int cgroup_fd, struct engine **out,
	       struct ktally_error *err)
{
	struct engine *engine = calloc(1, sizeof(*engine));
	int ret = libbpf_num_possible_cpus();
	struct sysinfo machine = { 0 };
	int types;

	if (!engine)
		return error_no_memory(err);
	if (ret < 0) {
		ret = error_set(err, ret, "cannot count the CPUs: mount /sys");
		goto fail;
	}
	sysinfo(&machine);
	engine->options = options;
	engine->cpu_count = (u32)ret;
	engine->sizes = sizes_choose(options, (u32)get_nprocs(), machine.procs);
	engine->slot_count = engine->cpu_count;
	if (engine->sizes.shared_slots)
		engine->slot_count += engine->cpu_count + engine->sizes.shared_slots;
	engine->unwind = choose_unwind_mode(options);
	ret = probe_features(&engine->hooks.features, err);
	if (ret)
		goto fail;
	for (enum kernel_feature feature = 0; feature < KERNEL_FEATURE_COUNT; feature++)
		if (!engine_kernel_has(engine, feature))
			log_debug(options->log, "the kernel lacks %s",
				  kernel_feature_info(feature)->name);
	engine->baseline = features_call_for_baseline(&engine->hooks.features);
	engine->hooks.options = options;
	engine->hooks.object = engine->object = object_open(FIRST_OBJECT, engine->baseline, &types);
	if (!engine->object) {
		ret = features_explain_failure(err, -errno, "open");
		goto fail;
	}
	engine_configure(engine);
	ret = engine_load(engine, cgroup_fd, err);
	file_close(&types);
	if (ret)
		goto fail;
	*out = engine;
	return 0;
fail:
	engine_free(engine);
	return ret;
}

void engine_free(struct engine *engine)
{
	if (!engine)
		return;
	walkers_free(engine->walkers);
	hooks_detach(&engine->hooks);
	if (engine->object) {
		map_unshare(engine_map(engine, "cpus"), engine->cpus);
		map_unshare(engine_map(engine, ".data.control"), engine->control);
		map_unshare(engine_map(engine, "members"), engine->members);
		map_unshare(engine_map(engine, "remaps"), engine->remaps);
		bpf_object__close(engine->object);
	}
	free(engine);
}

const struct sizes *engine_sizes(const struct engine *engine)
{
	return &engine->sizes;
}

enum unwind_mode engine_unwind_mode(const struct engine *engine)
{
	return engine->unwind;
}

u32 engine_cpu_count(const struct engine *engine)
{
	return engine->cpu_count;
}

bool engine_kernel_has(const struct engine *engine, enum kernel_feature feature)
{
	return engine->hooks.features.has[feature];
}

int engine_map_fd(const struct engine *engine, enum engine_map map)
{
	return engine->map_fds[map];
}

struct walkers *engine_walkers(const struct engine *engine)
{
	return engine->walkers;
}

int engine_attach(struct engine *engine, int perf_fd, u32 sampler, struct ktally_error *err)
{
	return hooks_attach_sampler(&engine->hooks, perf_fd, sampler, err);
}

int engine_attach_uprobe(struct engine *engine, u32 sampler, int fd, const struct probe_site *site,
			 u32 pid, struct bpf_link **link, struct ktally_error *err)
{
	return hooks_attach_uprobe(&engine->hooks, sampler, fd, site, pid, link, err);
}

/* The baseline programs keep a byte for each process, and the others a bit. */
static u32 member_bit(const struct engine *engine, u32 pid)
{
	return engine->baseline ? pid * 8 : pid;
}

void engine_add_member(struct engine *engine, u32 pid)
{
	u32 bit = member_bit(engine, pid);

	if (pid < MAX_PIDS)
		__atomic_fetch_or(&engine->members[bit / 64], UINT64_C(1) << bit % 64,
				  __ATOMIC_SEQ_CST);
}

bool engine_samples_process(const struct engine *engine, u32 pid)
{
	u32 bit = member_bit(engine, pid);

	if (engine->options->target.kind == TARGET_MACHINE)
		return true;
	return pid < MAX_PIDS &&
	       __atomic_load_n(&engine->members[bit / 64], __ATOMIC_RELAXED) >> bit % 64 & 1;
}

u64 engine_remap_time(const struct engine *engine, u32 pid)
{
	return __atomic_load_n(&engine->remaps[pid % REMAP_SLOTS], __ATOMIC_SEQ_CST);
}

u64 engine_missed_changes(const struct engine *engine)
{
	return hooks_missed_changes(&engine->hooks);
}

void engine_set_table(struct engine *engine, u32 pid, const struct process_table *table)
{
	int map = bpf_map__fd(engine_map(engine, "tables"));

	if (table)
		bpf_map_update_elem(map, &pid, table, BPF_ANY);
	else
		bpf_map_delete_elem(map, &pid);
	__atomic_fetch_add(&engine->control->table_changes, 1, __ATOMIC_SEQ_CST);
}

void engine_invalidate(struct engine *engine, u32 pid)
{
	__atomic_fetch_add(&engine->remaps[pid % REMAP_SLOTS], 1, __ATOMIC_SEQ_CST);
}

/* A secret seed also keeps a program from shaping two stacks with one id. */
void engine_invalidate_all(struct engine *engine)
{
	__atomic_store_n(&engine->control->seed, (u64)arc4random() << 32 | arc4random(),
			 __ATOMIC_SEQ_CST);
}

void engine_quiesce(const struct engine *engine)
{
	for (u32 slot = 0; slot < engine->slot_count; slot++) {
		const __u64 *sequence = &engine->cpus[slot].sequence;
		u64 seen = __atomic_load_n(sequence, __ATOMIC_SEQ_CST);

		while (seen & 1 && __atomic_load_n(sequence, __ATOMIC_ACQUIRE) == seen)
			sched_yield();
	}
}

void engine_set_generation(struct engine *engine, u32 generation)
{
	__atomic_store_n(&engine->control->generation, generation, __ATOMIC_SEQ_CST);
	engine_quiesce(engine);
}

void engine_set_napping(struct engine *engine, bool napping)
{
	__atomic_store_n(&engine->control->napping, napping, __ATOMIC_SEQ_CST);
}

void engine_choose_clocks(struct engine *engine, enum clock_kind kind)
{
	__atomic_store_n(&engine->control->clocks, kind, __ATOMIC_SEQ_CST);
}

void engine_take_counters(struct engine *engine, u32 generation, struct cpu_counters *sum)
{
	*sum = (struct cpu_counters){ 0 };
	for (u32 slot = 0; slot < engine->slot_count; slot++) {
		struct cpu_counters *counters = &engine->cpus[slot].counters[generation & 1];

		sum->taken += counters->taken;
		for (size_t i = 0; i < engine->options->sampler_count; i++) {
			for (size_t cause = 0; cause < LOSS_CAUSE_COUNT; cause++)
				sum->lost[i][cause] += counters->lost[i][cause];
		}
		*counters = (struct cpu_counters){ 0 };
	}
}

u64 engine_thread_clock_ticks(const struct engine *engine)
{
	u64 sum = 0;

	for (u32 cpu = 0; cpu < engine->cpu_count; cpu++)
		sum += __atomic_load_n(&engine->cpus[cpu].hits[engine->config.thread_clock],
				       __ATOMIC_RELAXED);
	return sum;
}

u64 engine_lost_frees(const struct engine *engine)
{
	u64 sum = 0;

	for (u32 cpu = 0; cpu < engine->cpu_count; cpu++)
		sum += __atomic_load_n(&engine->cpus[cpu].lost_frees, __ATOMIC_RELAXED);
	return sum;
}

/* Kind 0 is the first set of programs. NULL for a runtime whose set does not run. */
static struct bpf_object *engine_object(const struct engine *engine, u32 kind)
{
	return kind ? walkers_object(engine->walkers, kind) : engine->object;
}

static int engine_iterate(struct engine *engine, const struct bpf_object *object,
			  int (*make_room)(void *context), void *context)
{
	const struct bpf_program *program =
		bpf_object__find_program_by_name(object, "find_waiting");
	struct bpf_link *link;
	int fd, ret = 0;
	char nothing;

	if (!object_runs(object, "find_waiting"))
		return 0;
	link = bpf_program__attach_iter(program, NULL);
	fd = link ? bpf_iter_create(bpf_link__fd(link)) : -1;
	if (fd < 0)
		log_warn(engine->options->log, "threads that are blocked already are left out: %m");
	while (fd >= 0 && !ret && read(fd, &nothing, 1) < 0 && errno == EAGAIN)
		ret = make_room(context);
	if (fd >= 0)
		close(fd);
	bpf_link__destroy(link);
	return ret;
}

int engine_announce_tasks(struct engine *engine, struct ktally_error *err)
{
	struct bpf_link *link = bpf_program__attach_iter(
		bpf_object__find_program_by_name(engine->object, "announce_tasks"), NULL);
	int fd = link ? bpf_iter_create(bpf_link__fd(link)) : -1;
	int ret = fd < 0 ? features_explain_failure(err, -errno, "attach") : 0;
	char nothing;

	if (fd >= 0) {
		while (read(fd, &nothing, 1) < 0 && errno == EAGAIN)
			continue;
		close(fd);
	}
	bpf_link__destroy(link);
	return ret;
}

int engine_find_waiting(struct engine *engine, int (*make_room)(void *context), void *context)
{
	int ret = 0;

	for (u32 kind = 0; !ret && kind <= MAX_RUNTIME_KINDS; kind++) {
		const struct bpf_object *object = engine_object(engine, kind);

		if (object)
			ret = engine_iterate(engine, object, make_room, context);
	}
	return ret;
}

static u64 map_memory(const struct bpf_map *map)
{
	u64 entries = bpf_map__max_entries(map);

	if (bpf_map__type(map) == BPF_MAP_TYPE_RINGBUF)
		return entries;
	if (bpf_map__map_flags(map) & BPF_F_NO_PREALLOC)
		return entries * 2 * sizeof(void *);
	if (bpf_map__type(map) == BPF_MAP_TYPE_HASH)
		return map_size(map) + entries * (bpf_map__key_size(map) + HASH_ENTRY_OVERHEAD);
	return map_size(map);
}

/* Gives the time that an object's programs have run, if the kernel keeps it. Logs their size. */
static u64 engine_run_time(const struct engine *engine, const struct bpf_object *object,
			   const char *kind)
{
	struct bpf_program *program;
	u64 total = 0;

	bpf_object__for_each_program(program, object) {
		struct bpf_prog_info info = { 0 };
		u32 size = sizeof(info);

		if (!bpf_program__autoload(program) ||
		    bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &size))
			continue;
		total += info.run_time_ns;
		log_debug(engine->options->log, "%s %s: %u instructions verified", kind,
			  bpf_program__name(program), info.verified_insns);
	}
	return total;
}

void engine_get_stats(const struct engine *engine, struct capture_stats *stats)
{
	u64 own_ns = 0, kernels_ns = 0;
	struct bpf_map *map;

	for (u32 kind = 0; kind <= MAX_RUNTIME_KINDS; kind++) {
		const struct bpf_object *object = engine_object(engine, kind);

		if (!object)
			continue;
		kernels_ns += engine_run_time(engine, object, kind ? "walker" : "program");
		bpf_object__for_each_map(map, object)
			if (!kind || walkers_own_map(engine->walkers, map))
				stats->map_bytes += map_memory(map);
	}
	for (u32 slot = 0; slot < engine->slot_count; slot++) {
		own_ns += engine->cpus[slot].busy_ns;
		for (size_t i = 0; i < SKIP_VERDICT_COUNT; i++)
			stats->skipped[i] += engine->cpus[slot].skipped[i];
	}
	stats->bpf_ns = MAX_OF(own_ns, kernels_ns);
	stats->withheld[WITHHELD_RECURSION] = hooks_missed_samples(&engine->hooks);
}
