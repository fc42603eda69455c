/* Which of the first set's programs a run needs on this kernel, and how each is attached. */
#pragma once

#include <bpf/libbpf.h>

#include "base/vec.h"
#include "capture/options.h"
#include "capture/probes.h"
#include "symbols/probe_sites.h"

struct hooks {
	struct bpf_object *object;
	const struct capture_options *options;
	struct kernel_features features;
	VEC(struct bpf_link *) links;
};

/* Before the object is loaded. Only the programs that are chosen are verified. */
void hooks_choose(const struct hooks *hooks);
/* Attaches all but the samplers' programs. */
int hooks_attach(struct hooks *hooks, struct ktally_error *err);
/* Runs a sampler's program on its perf event. Returns a descriptor that keeps both in place. */
int hooks_attach_sampler(const struct hooks *hooks, int perf_fd, u32 sampler,
			 struct ktally_error *err);
/* Runs it at a site in the file `fd`, for one process; or for all if `pid` is 0. */
int hooks_attach_uprobe(const struct hooks *hooks, u32 sampler, int fd,
			const struct probe_site *site, u32 pid, struct bpf_link **link,
			struct ktally_error *err);
void hooks_detach(struct hooks *hooks);

/* How often the kernel has skipped the programs that take samples, and those that watch changes. */
u64 hooks_missed_samples(const struct hooks *hooks);
u64 hooks_missed_changes(const struct hooks *hooks);
