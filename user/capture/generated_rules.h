/* Asks a runtime how the frames of the code that it generates are left. */
#pragma once

#include "process/space.h"
#include "store/store.h"

/* Whether a mapping may hold code that the runtime in the binary `interpreter` has generated. */
bool generated_rules_apply(struct binary_store *store, u64 interpreter,
			   const struct mapping *mapping);

/*
 * Fills in the rules for the anonymous code of a process that runs the binary `interpreter`, which
 * may be 0. There are none unless its runtime has some. Gives -EAGAIN, and no rules, while that
 * binary's own table is being compiled.
 */
int generated_rules_find(struct binary_store *store, u64 interpreter,
			 struct generated_rules *rules);
