#include "capture/hooks.h"

#include <bpf/bpf.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "capture/features.h"
#include "capture/objects.h"

static const char *const kprobes[] = { "on_mmap", "on_move", "on_growth" };

/* The programs that do the work for a sampler. In the baseline build, entries lead to them. */
static const struct worker {
	const char *program, *entry, *successors;
} counter_worker = { "on_sample", "enter_sample_", "next_sample" },
  tracepoint_worker = { "on_tracepoint", "enter_trace_", "next_tracepoint" },
  uprobe_worker = { "on_uprobe", "enter_uprobe_", "next_uprobe" },
  switch_worker = { "on_switch", "enter_switch", "next_switch" };

static const struct worker *worker_of(const struct sampler *sampler)
{
	if (sampler->unit == WEIGHT_OFF_CPU_NS)
		return &switch_worker;
	if (sampler->type == SAMPLER_UPROBE)
		return &uprobe_worker;
	return sampler->type == PERF_TYPE_TRACEPOINT ? &tracepoint_worker : &counter_worker;
}

static struct bpf_program *program_named(const struct hooks *hooks, const char *name)
{
	return bpf_object__find_program_by_name(hooks->object, name);
}

/* The program that the kernel runs for a sampler's events. */
static struct bpf_program *sampler_program(const struct hooks *hooks, u32 sampler)
{
	const struct worker *worker = worker_of(&hooks->options->samplers[sampler]);
	char name[32];

	if (!features_call_for_baseline(&hooks->features))
		return program_named(hooks, worker->program);
	if (worker == &switch_worker)
		return program_named(hooks, worker->entry);
	snprintf(name, sizeof(name), "%s%u", worker->entry, sampler);
	return program_named(hooks, name);
}

static void choose(const struct hooks *hooks, const char *name, bool wanted)
{
	bpf_program__set_autoload(program_named(hooks, name), wanted);
}

void hooks_choose(const struct hooks *hooks)
{
	const struct capture_options *options = hooks->options;
	bool maple_tree = hooks->features.has[KERNEL_MAPLE_TREE];
	struct bpf_program *program;

	bpf_object__for_each_program(program, hooks->object)
		bpf_program__set_autoload(program, false);
	for (u32 i = 0; i < options->sampler_count; i++) {
		choose(hooks, worker_of(&options->samplers[i])->program, true);
		bpf_program__set_autoload(sampler_program(hooks, i), true);
	}
	choose(hooks, "find_self", true);
	choose(hooks, "find_waiting",
	       object_runs(hooks->object, switch_worker.program) &&
		       options->target.kind != TARGET_COMMAND && !options->no_stacks &&
		       !features_check_unwinding(NULL));
	choose(hooks, "announce_tasks", options->judge);
	choose(hooks, "on_fork", options->target.kind != TARGET_MACHINE);
	choose(hooks, "on_mapping", maple_tree);
	for (size_t i = 0; i < ARRAY_SIZE(kprobes); i++)
		choose(hooks, kprobes[i], !maple_tree);
}

/* Gives 0 for a program that was not chosen. */
static int attach(struct hooks *hooks, const struct bpf_program *program)
{
	struct bpf_link *link;

	if (!bpf_program__autoload(program))
		return 0;
	if (vec_reserve(&hooks->links, 1))
		return -ENOMEM;
	link = bpf_program__attach(program);
	return link ? vec_push(&hooks->links, link) : -errno;
}

/* An entry goes on to the successor in slot 0 for a process that has no runtime with a walker. */
static int connect_entry(const struct hooks *hooks, const struct worker *worker)
{
	int program = bpf_program__fd(program_named(hooks, worker->program));
	u32 zero = 0;

	return bpf_map_update_elem(
		bpf_object__find_map_fd_by_name(hooks->object, worker->successors), &zero, &program,
		BPF_ANY);
}

/* Without a watch on mappings, code that takes the place of other code would get the old names. */
static int attach_kprobes(struct hooks *hooks, struct ktally_error *err)
{
	int ret = 0;

	if (hooks->features.has[KERNEL_MAPLE_TREE])
		return 0;
	if (access("/sys/bus/event_source/devices/kprobe", F_OK))
		return error_set(
			err, -EOPNOTSUPP,
			"cannot watch processes map code: that needs Linux %s, or a kernel "
			"built with CONFIG_KPROBE_EVENTS",
			kernel_feature_info(KERNEL_MAPLE_TREE)->since);
	for (size_t i = 0; !ret && i < ARRAY_SIZE(kprobes); i++)
		ret = attach(hooks, program_named(hooks, kprobes[i]));
	if (ret == -EACCES)
		return error_set(
			err, ret,
			"not allowed to set kprobes, which are needed before Linux %s: use sudo, "
			"%s",
			kernel_feature_info(KERNEL_MAPLE_TREE)->since,
			sysctl_number("kernel/perf_event_paranoid", 0) > 2
				? "grant CAP_SYS_ADMIN, or set kernel.perf_event_paranoid to 2"
				: "or grant CAP_SYS_ADMIN");
	return ret ? features_explain_failure(err, ret, "attach") : 0;
}

int hooks_attach(struct hooks *hooks, struct ktally_error *err)
{
	int ret = attach(hooks, program_named(hooks, "on_fork"))
			  ?: attach(hooks, program_named(hooks, "on_mapping"));

	for (u32 i = 0; !ret && i < hooks->options->sampler_count; i++) {
		const struct worker *worker = worker_of(&hooks->options->samplers[i]);

		if (features_call_for_baseline(&hooks->features))
			ret = connect_entry(hooks, worker);
		if (!ret && worker == &switch_worker)
			ret = attach(hooks, sampler_program(hooks, i));
	}
	return ret ? features_explain_failure(err, ret, "attach") : attach_kprobes(hooks, err);
}

int hooks_attach_sampler(const struct hooks *hooks, int perf_fd, u32 sampler,
			 struct ktally_error *err)
{
	LIBBPF_OPTS(bpf_link_create_opts, link, .perf_event.bpf_cookie = sampler);
	int program = bpf_program__fd(sampler_program(hooks, sampler)), fd;

	/* Links to perf events came with cookies. Before them, the event itself holds the program.
	 */
	if (!features_call_for_baseline(&hooks->features))
		fd = bpf_link_create(program, perf_fd, BPF_PERF_EVENT, &link);
	else if (ioctl(perf_fd, PERF_EVENT_IOC_SET_BPF, program))
		fd = -1;
	else
		fd = fcntl(perf_fd, F_DUPFD_CLOEXEC, 0);
	return fd < 0 ? features_explain_failure(err, -errno, "attach") : fd;
}

int hooks_attach_uprobe(const struct hooks *hooks, u32 sampler, int fd,
			const struct probe_site *site, u32 pid, struct bpf_link **link,
			struct ktally_error *err)
{
	LIBBPF_OPTS(bpf_uprobe_opts, settings, .ref_ctr_offset = site->semaphore);
	char path[32];

	if (access("/sys/bus/event_source/devices/uprobe", F_OK))
		return error_set(
			err, -EOPNOTSUPP,
			"this kernel has no uprobes: it must be built with CONFIG_UPROBE_EVENTS");
	if (!features_call_for_baseline(&hooks->features))
		settings.bpf_cookie = sampler | (u64)pid << UPROBE_COOKIE_SHIFT;
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	*link = bpf_program__attach_uprobe_opts(sampler_program(hooks, sampler),
						pid ? (pid_t)pid : -1, path, site->offset,
						&settings);
	if (*link)
		return 0;
	if (errno == EACCES || errno == EPERM)
		return error_set(err, -EACCES,
				 "not allowed to set uprobes: use sudo, or grant CAP_SYS_ADMIN");
	return error_errno(err, "the kernel cannot set a uprobe for %s",
			   hooks->options->samplers[sampler].name);
}

void hooks_detach(struct hooks *hooks)
{
	vec_for_each(link, &hooks->links)
		bpf_link__destroy(*link);
	vec_free(&hooks->links);
}

static u64 program_misses(const struct bpf_program *program)
{
	struct bpf_prog_info info = { 0 };
	u32 size = sizeof(info);

	if (bpf_program__autoload(program))
		bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &size);
	return info.recursion_misses;
}

u64 hooks_missed_samples(const struct hooks *hooks)
{
	u64 misses = 0;

	for (u32 i = 0; i < hooks->options->sampler_count; i++) {
		const struct bpf_program *program = sampler_program(hooks, i);
		u32 first = 0;

		/* Samplers may share a program. */
		while (sampler_program(hooks, first) != program)
			first++;
		misses += first == i ? program_misses(program) : 0;
	}
	return misses;
}

u64 hooks_missed_changes(const struct hooks *hooks)
{
	u64 misses = program_misses(program_named(hooks, "on_fork")) +
		     program_misses(program_named(hooks, "on_mapping"));

	for (size_t i = 0; i < ARRAY_SIZE(kprobes); i++)
		misses += program_misses(program_named(hooks, kprobes[i]));
	return misses;
}
