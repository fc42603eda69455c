/* Reads a method's names and lines from a running JVM. */
#pragma once

#include "runtimes/java/code.h"
#include "runtimes/java/vm.h"

/* In place of a bytecode index. */
#define JAVA_NO_LINE (-2)
#define JAVA_ALL_LINES (-3)

/* HotSpot's packed numbers, which lie from `at` on. */
struct java_numbers {
	const struct java_vm *vm;
	struct java_memory *memory;
	u64 at;
};

u32 java_numbers_next(struct java_numbers *numbers);

/* Reads the same as BPF does. */
struct java_method_stamp java_method_stamp(const struct java_vm *vm, struct java_memory *memory,
					   u64 method);

/* Appends a call at a bytecode index. Gives 0, -ESTALE if that is no method, or -ENOMEM. */
int java_method_add(const struct java_vm *vm, struct java_memory *memory, u64 method, s32 index,
		    runtime_code *code);

/* Whether the bytecode at `index` jumps backward, and so closes a loop. */
bool java_method_loops_at(const struct java_vm *vm, struct java_memory *memory, u64 method,
			  s32 index);
