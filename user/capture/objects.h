/* The compiled BPF objects: the first set of programs, and a set for each runtime with a walker. */
#pragma once

#include <bpf/libbpf.h>

#define FIRST_OBJECT "ktally"

/*
 * `name` is that one or a runtime's. NULL, with errno set, if it fails. Unless `types` is negative,
 * it is a descriptor that the object needs until it is loaded, and that the caller then closes.
 */
struct bpf_object *object_open(const char *name, bool baseline, int *types);

/* Whether the object has this program, and is to load it. */
bool object_runs(const struct bpf_object *object, const char *program);
