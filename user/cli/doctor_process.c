#include "cli/doctor_process.h"

#include <sys/mman.h>

#include "base/map.h"
#include "base/text.h"
#include "capture/procfs.h"
#include "cli/trial.h"
#include "runtimes/kinds.h"
#include "store/script_codes.h"

#define TRIAL_NS (300 * NS_PER_MS)

/* Samples threads on and off the CPU, so that a process that only waits can be judged too. */
static int try_frames(u32 pid, struct ktally_error *why)
{
	struct trial trial = { .pid = pid,
			       .events = { "cpu-clock", "off-cpu" },
			       .duration_ns = TRIAL_NS,
			       .clock = CLOCK_MONOTONIC };
	struct capture_stats stats;
	enum script_end usual = SCRIPT_WHOLE;
	int ret = trial_run(&trial, &stats, why);

	if (ret)
		return ret;
	for (enum script_end end = 0; end < SCRIPT_END_COUNT; end++)
		usual = stats.scripts[end] > stats.scripts[usual] ? end : usual;
	if (!stats.scripts[usual])
		return error_set(why, -ENODATA,
				 "no thread was seen running a script: try again while one does");
	if (usual != SCRIPT_WHOLE && usual != SCRIPT_TOO_DEEP)
		return error_set(why, -EIO, "most samples have %s", script_end_meaning(usual));
	return 0;
}

/* NULL if out of memory. `first` says that no interpreter is mapped before this one. */
static json_t *examine_runtime(u32 pid, const char *mapped, const struct runtime_layout *layout,
			       bool first)
{
	const struct runtime_kind *runtime = runtime_kind(layout->kind);
	char *path = text_to_printable(mapped), *version = text_to_printable(layout->version), *why;
	struct ktally_error problem;
	json_t *finding;
	int ret = 0;

	if (!layout->readable)
		ret = error_set(&problem, -ENOTSUP,
				"ktally does not know this version, so its stacks are only native");
	else if (runtime->scope == RUNTIME_IN_KERNEL && !first)
		ret = error_set(&problem, -ENOTSUP, "only one interpreter of a process is read");
	else if (runtime->scope == RUNTIME_IN_KERNEL)
		ret = try_frames(pid, &problem);
	why = ret ? text_to_printable(problem.message) : NULL;
	finding = json_pack("{ss ss ss sb ss*}", "name", runtime->name, "version", version, "path",
			    path, "works", !ret, "why", why);
	free(path);
	free(version);
	free(why);
	return finding;
}

static int examine_mappings(u32 pid, const struct listing *listing, json_t *runtimes)
{
	struct binary_store *store =
		binary_store_new(&(struct binary_store_options){ .no_debuginfod = true });
	int ret = store ? 0 : -ENOMEM;
	struct map seen = { 0 };
	bool first = true;

	for (size_t i = 0; !ret && i < listing->mappings.count; i++) {
		const struct mmap_event *mmap = &listing->mappings.items[i];
		u64 binary = mmap->prot & PROT_EXEC ? binary_store_open(store, pid, mmap) : 0;
		const struct runtime_layout *layout = binary_runtime(store, binary);

		if (!layout || map_find(&seen, binary))
			continue;
		if (!map_insert(&seen, binary) ||
		    json_array_append_new(runtimes,
					  examine_runtime(pid, mmap->path, layout, first)))
			ret = -ENOMEM;
		first &= !binary_is_interpreter(store, binary);
	}
	map_free(&seen);
	binary_store_free(store);
	return ret;
}

int process_examine(u32 pid, json_t **findings, struct ktally_error *err)
{
	struct listing listing = { 0 };
	int ret = listing_read(&listing, pid, err);

	*findings = json_pack("{sI s[]}", "pid", (json_int_t)pid, "runtimes");
	if (!ret && !listing.threads.count)
		ret = error_set(err, -ESRCH, "there is no process %u", pid);
	if (!ret &&
	    (!*findings || examine_mappings(pid, &listing, json_object_get(*findings, "runtimes"))))
		ret = error_no_memory(err);
	listing_free(&listing);
	return ret;
}

static const char *text_of(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key));
}

void process_print(const json_t *findings)
{
	const json_t *runtimes = json_object_get(findings, "runtimes");

	printf("\nProcess %lld\n\n", json_integer_value(json_object_get(findings, "pid")));
	if (!json_array_size(runtimes))
		puts("  has no runtime that ktally knows, so its stacks are native");
	for (size_t i = 0; i < json_array_size(runtimes); i++) {
		const json_t *runtime = json_array_get(runtimes, i);
		const char *version = text_of(runtime, "version"), *why = text_of(runtime, "why");

		printf("  %-4s frames of %s%s%s, in %s\n", why ? "no" : "yes",
		       text_of(runtime, "name"), *version ? " " : "", version,
		       text_of(runtime, "path"));
		if (why)
			printf("         %s\n", why);
	}
}
