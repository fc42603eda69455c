#include "capture/engine.h"

#include <bpf/bpf.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "capture/features.h"

#include <ktally.skel.h>

#define TABLE_ENTRIES 32768
#define HASH_ENTRY_OVERHEAD 64 /* the kernel's own share of an element and its bucket */

struct engine {
	struct ktally_bpf *skeleton;
	const struct capture_options *options;
	struct sizes sizes;
	enum unwind_mode unwind;
	u32 cpu_count;
	struct cpu_state *cpus;
	u64 *members, *remaps;
};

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

/* Only the programs that this run needs are verified. */
static void engine_choose_programs(struct engine *engine, struct config *config)
{
	const struct capture_options *options = engine->options;
	struct ktally_bpf *skeleton = engine->skeleton;
	bool counters = false, tracepoints = false, off_cpu = false;

	for (u32 i = 0; i < options->sampler_count; i++) {
		const struct sampler *sampler = &options->samplers[i];

		config->periods[i] = sampler->period;
		if (sampler->unit == WEIGHT_OFF_CPU_NS) {
			config->off_cpu_sampler = i;
			off_cpu = true;
		} else if (sampler->type == PERF_TYPE_TRACEPOINT) {
			tracepoints = true;
		} else {
			counters = true;
		}
	}
	bpf_program__set_autoload(skeleton->progs.on_sample, counters);
	bpf_program__set_autoload(skeleton->progs.on_tracepoint, tracepoints);
	bpf_program__set_autoload(skeleton->progs.on_switch, off_cpu);
	bpf_program__set_autoload(skeleton->progs.on_fork, config->filter == FILTER_MEMBERS);
	bpf_program__set_autoload(skeleton->progs.find_waiting,
				  off_cpu && options->target.kind != TARGET_COMMAND &&
					  !options->no_stacks && !features_check_unwinding(NULL));
	bpf_program__set_autoattach(skeleton->progs.find_waiting, false);
}

static void engine_configure(struct engine *engine)
{
	const struct capture_options *options = engine->options;
	const struct target *target = &options->target;
	struct ktally_bpf *skeleton = engine->skeleton;
	const struct sizes *sizes = &engine->sizes;
	struct config config = {
		.filter = target->kind == TARGET_MACHINE  ? FILTER_NONE
			  : target->kind == TARGET_CGROUP ? FILTER_CGROUP
							  : FILTER_MEMBERS,
		.unwind = engine->unwind,
		.timeline = options->timeline,
		.cgroups = options->cgroups,
		.idle = options->idle,
		.command_pid = target->kind == TARGET_COMMAND ? target->pids[0] : 0,
		.seen_mask = sizes->stack_ids - 1,
		.spare_scratch = engine->cpu_count,
		.drain_keys = sizes->drain_keys,
		.ring_bytes = sizes->ring_bytes,
		.min_off_cpu_ns = options->min_off_cpu_ns,
	};

	engine_choose_programs(engine, &config);
	skeleton->rodata->config = config;
	bpf_map__set_max_entries(skeleton->maps.cpus, engine->cpu_count);
	bpf_map__set_max_entries(skeleton->maps.scratches, engine->cpu_count + 1);
	bpf_map__set_max_entries(skeleton->maps.stack_ids, sizes->stack_ids);
	bpf_map__set_max_entries(skeleton->maps.even_counts, sizes->count_entries);
	bpf_map__set_max_entries(skeleton->maps.odd_counts, sizes->count_entries);
	bpf_map__set_max_entries(skeleton->maps.waits, sizes->waits);
	bpf_map__set_max_entries(skeleton->maps.ring, sizes->ring_bytes);
	if (engine->unwind == UNWIND_TABLES) {
		bpf_map__set_max_entries(skeleton->maps.tables, TABLE_ENTRIES);
		bpf_map__set_map_flags(skeleton->maps.tables, BPF_F_NO_PREALLOC);
	}
}

static int load_error(struct ktally_error *err, int code, const char *step)
{
	const char *cure = "run 'ktally doctor', or set KTALLY_DEBUG=1 to see why";

	if (code == -EPERM)
		cure = "run it as root outside a user namespace, where neither seccomp nor "
		       "lockdown forbids BPF";
	else if (code == -ENOMEM)
		cure = "raise this cgroup's memory limit, or lower the rate";
	errno = -code;
	return error_set(err, code, "cannot %s the BPF programs: %m; %s", step, cure);
}

static int engine_load(struct engine *engine, int cgroup_fd, struct ktally_error *err)
{
	LIBBPF_OPTS(bpf_test_run_opts, run);
	struct ktally_bpf *skeleton = engine->skeleton;
	u32 zero = 0;
	int ret = ktally_bpf__load(skeleton);

	if (ret)
		return load_error(err, ret, "load");
	engine->cpus = map_share(skeleton->maps.cpus);
	engine->members = map_share(skeleton->maps.members);
	engine->remaps = map_share(skeleton->maps.remaps);
	if (!engine->cpus || !engine->members || !engine->remaps)
		return error_errno(err, "cannot map the BPF programs' memory");
	engine_invalidate_all(engine);
	ret = bpf_prog_test_run_opts(bpf_program__fd(skeleton->progs.find_self), &run);
	if (!ret && cgroup_fd >= 0)
		ret = bpf_map_update_elem(bpf_map__fd(skeleton->maps.target_cgroup), &zero,
					  &cgroup_fd, BPF_ANY);
	if (ret)
		return load_error(err, ret, "set up");
	ret = ktally_bpf__attach(skeleton);
	return ret ? load_error(err, ret, "attach") : 0;
}

int engine_new(const struct capture_options *options, int cgroup_fd, struct engine **out,
	       struct ktally_error *err)
{
	struct engine *engine = calloc(1, sizeof(*engine));
	int ret = libbpf_num_possible_cpus();
	struct sysinfo machine = { 0 };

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
	engine->unwind = choose_unwind_mode(options);
	engine->skeleton = ktally_bpf__open();
	if (!engine->skeleton) {
		ret = load_error(err, -errno, "open");
		goto fail;
	}
	engine_configure(engine);
	ret = engine_load(engine, cgroup_fd, err);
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
	if (engine->skeleton) {
		map_unshare(engine->skeleton->maps.cpus, engine->cpus);
		map_unshare(engine->skeleton->maps.members, engine->members);
		map_unshare(engine->skeleton->maps.remaps, engine->remaps);
		ktally_bpf__destroy(engine->skeleton);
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

int engine_map_fd(const struct engine *engine, enum engine_map map)
{
	const struct bpf_map *maps[] = {
		[MAP_RING] = engine->skeleton->maps.ring,
		[MAP_POOL] = engine->skeleton->maps.current_pool,
		[MAP_TABLES] = engine->skeleton->maps.tables,
		[MAP_WAITS] = engine->skeleton->maps.waits,
		[MAP_EVEN_COUNTS] = engine->skeleton->maps.even_counts,
		[MAP_ODD_COUNTS] = engine->skeleton->maps.odd_counts,
	};

	return bpf_map__fd(maps[map]);
}

int engine_attach(struct engine *engine, int perf_fd, u32 sampler, struct ktally_error *err)
{
	LIBBPF_OPTS(bpf_link_create_opts, link, .perf_event.bpf_cookie = sampler);
	bool tracepoint = engine->options->samplers[sampler].type == PERF_TYPE_TRACEPOINT;
	const struct bpf_program *program = tracepoint ? engine->skeleton->progs.on_tracepoint
						       : engine->skeleton->progs.on_sample;
	int fd = bpf_link_create(bpf_program__fd(program), perf_fd, BPF_PERF_EVENT, &link);

	return fd < 0 ? load_error(err, fd, "attach") : fd;
}

void engine_add_member(struct engine *engine, u32 pid)
{
	if (pid < MAX_PIDS)
		__atomic_fetch_or(&engine->members[pid / 64], UINT64_C(1) << pid % 64,
				  __ATOMIC_SEQ_CST);
}

void engine_invalidate(struct engine *engine, u32 pid)
{
	__atomic_fetch_add(&engine->remaps[pid % REMAP_SLOTS], 1, __ATOMIC_SEQ_CST);
}

/* A secret seed also keeps a program from shaping two stacks with one id. */
void engine_invalidate_all(struct engine *engine)
{
	__atomic_store_n(&engine->skeleton->bss->control.seed,
			 (u64)arc4random() << 32 | arc4random(), __ATOMIC_SEQ_CST);
}

void engine_quiesce(const struct engine *engine)
{
	for (u32 cpu = 0; cpu < engine->cpu_count; cpu++) {
		const __u64 *sequence = &engine->cpus[cpu].sequence;
		u64 seen = __atomic_load_n(sequence, __ATOMIC_SEQ_CST);

		while (seen & 1 && __atomic_load_n(sequence, __ATOMIC_ACQUIRE) == seen)
			sched_yield();
	}
}

void engine_set_generation(struct engine *engine, u32 generation)
{
	__atomic_store_n(&engine->skeleton->bss->control.generation, generation, __ATOMIC_SEQ_CST);
	engine_quiesce(engine);
}

void engine_take_counters(struct engine *engine, u32 generation, struct cpu_counters *sum)
{
	*sum = (struct cpu_counters){ 0 };
	for (u32 cpu = 0; cpu < engine->cpu_count; cpu++) {
		struct cpu_counters *counters = &engine->cpus[cpu].counters[generation & 1];

		sum->taken += counters->taken;
		for (size_t i = 0; i < engine->options->sampler_count; i++) {
			for (size_t cause = 0; cause < LOSS_CAUSE_COUNT; cause++)
				sum->lost[i][cause] += counters->lost[i][cause];
		}
		*counters = (struct cpu_counters){ 0 };
	}
}

int engine_find_waiting(struct engine *engine, int (*make_room)(void *context), void *context)
{
	const struct bpf_program *program = engine->skeleton->progs.find_waiting;
	struct bpf_link *link;
	int fd, ret = 0;
	char nothing;

	if (!bpf_program__autoload(program))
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

void engine_get_stats(const struct engine *engine, struct capture_stats *stats)
{
	u64 own_ns = 0, kernels_ns = 0;
	struct bpf_program *program;
	struct bpf_map *map;

	bpf_object__for_each_map(map, engine->skeleton->obj) {
		u64 entries = bpf_map__max_entries(map);

		if (bpf_map__type(map) == BPF_MAP_TYPE_RINGBUF)
			stats->map_bytes += entries;
		else if (bpf_map__map_flags(map) & BPF_F_NO_PREALLOC)
			stats->map_bytes += entries * 2 * sizeof(void *);
		else if (bpf_map__type(map) == BPF_MAP_TYPE_HASH)
			stats->map_bytes += map_size(map) + entries * (bpf_map__key_size(map) +
								       HASH_ENTRY_OVERHEAD);
		else
			stats->map_bytes += map_size(map);
	}
	bpf_object__for_each_program(program, engine->skeleton->obj) {
		struct bpf_prog_info info = { 0 };
		u32 size = sizeof(info);

		if (!bpf_program__autoload(program) ||
		    bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &size))
			continue;
		kernels_ns += info.run_time_ns;
		log_debug(engine->options->log, "program %s: %u instructions verified",
			  bpf_program__name(program), info.verified_insns);
	}
	for (u32 cpu = 0; cpu < engine->cpu_count; cpu++)
		own_ns += engine->cpus[cpu].busy_ns;
	stats->bpf_ns = MAX_OF(own_ns, kernels_ns);
}
