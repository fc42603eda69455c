/*
 * The BPF programs that also walk a runtime's frames. Verifying a set of them takes tens of
 * milliseconds, so it is loaded only when its runtime is seen, and by a thread of its own. It
 * shares the maps of the first set, which then hands the samples of that runtime's processes over
 * to it.
 */
#pragma once

#include <bpf/libbpf.h>

#include "bpf/script_types.h"
#include "profile/event.h"

struct walkers;

/* `first` is the set that runs, with its `config` and `control`. It must outlive the walkers. */
struct walkers *walkers_new(struct bpf_object *first, bool baseline, const struct config *config,
			    struct control *control, const struct ktally_log *log);
void walkers_free(struct walkers *walkers);

/* Starts to load the set of the runtime in this row, unless that has been tried. False if it cannot
 * be had, of which the user is warned once. */
bool walkers_load(struct walkers *walkers, u32 kind);
/* Warns of each set whose loading has failed since the last call. With `wait`, lets them end first.
 */
void walkers_check(struct walkers *walkers, bool wait);

/* A set's maps and programs. NULL unless it runs. */
struct bpf_object *walkers_object(struct walkers *walkers, u32 kind);
/* Whether one of those maps belongs to that set alone. */
bool walkers_own_map(const struct walkers *walkers, const struct bpf_map *map);

/*
 * These work once walkers_load() has succeeded, and give 0 or a negative code. A NULL `process`
 * says that `pid` has no interpreter.
 */
int walkers_set_layout(struct walkers *walkers, u32 slot, const struct script_layout *layout);
int walkers_set_process(struct walkers *walkers, u32 pid, const struct script_process *process);
