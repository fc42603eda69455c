/*
 * The part of the kernel's BTF that a BPF object needs. libbpf would copy all of it twice, and then
 * search its 100,000 types once for each struct that the programs read. That takes longer than the
 * verifier does.
 */
#pragma once

#include <bpf/btf.h>

#define KERNEL_TYPES_PATH "/sys/kernel/btf/vmlinux"

/*
 * Writes raw BTF to `fd`: those structs, unions and enums of the raw BTF at `path` that have a
 * namesake in `wanted`, and the types that they hold by value. Every pointer becomes a void *,
 * which CO-RE takes for any other. Types get new ids, so bpf_core_type_id_kernel() cannot work.
 * Gives 0 or a negative code.
 */
int kernel_types_excerpt(const char *path, const struct btf *wanted, int fd);
