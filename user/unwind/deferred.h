/* Reading the part of a deferred record that lets user space finish a walk which BPF began. */
#pragma once

#include "bpf/shared.h"
#include "unwind/walk.h"

/* Sets the CPU, the state and the memory of `input`, which then points into the record. */
void unwind_input_from_deferred(struct unwind_input *input, const struct deferred_walk *walk);
