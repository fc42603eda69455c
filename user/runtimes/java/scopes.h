/* Finds the methods that one instruction of compiled code belongs to. */
#pragma once

#include "runtimes/java/methods.h"

/*
 * Appends the compiled method's call, after those that were inlined into it at `pc`. Gives 0,
 * -ESTALE or -ENOMEM.
 */
int java_scopes_add(const struct java_vm *vm, struct java_memory *memory, u64 nmethod, u64 pc,
		    runtime_code *code);
