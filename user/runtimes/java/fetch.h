/* Reads the names of the code that BPF has referred to, if that code is still there. */
#pragma once

#include "runtimes/java/code.h"
#include "runtimes/java/vm.h"

/* Fills the empty `code`. Gives 0, -ENOMEM, or -ESTALE if the code is gone or makes no sense. */
int java_fetch(const struct java_vm *vm, struct java_memory *memory,
	       const struct java_reference *reference, runtime_code *code);
