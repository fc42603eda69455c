/* Keeps the files of the events alloc, uprobe and usdt probed, as processes come and go. */
#pragma once

#include "capture/engine.h"
#include "store/store.h"

struct uprobes;

/* Probes the files that are known already. The engine must have the target's processes. */
int uprobes_new(const struct capture_options *options, struct engine *engine,
		struct binary_store *store, struct uprobes **uprobes, struct ktally_error *err);
void uprobes_free(struct uprobes *uprobes);

/* Takes each event of a target process. A process that cannot be probed costs a warning. */
int uprobes_note(struct uprobes *uprobes, const struct event *event, struct ktally_error *err);
/* Lets go of ended processes, and of the libraries that only they had. */
void uprobes_tidy(struct uprobes *uprobes);

/* Whether the process has been seen with an allocation sampler that is probed. */
bool uprobes_have_library(const struct uprobes *uprobes, u32 pid);
