/*
 * What the walker of V8's frames needs to know of the CPU:
 *   ENTRY_*            the slots of the frame by which C++ calls JavaScript
 *   EXIT_SP_EXCESS     by how much the stack pointer that an exit frame notes is too high
 *   BYTECODE_*         the registers in which the interpreter keeps its place
 *   leaf_link()        a return address that is not on the stack yet, or 0
 *   follows_call()     whether 8 bytes of code end in a call
 */
#pragma once

#if defined(__TARGET_ARCH_x86)
#include "bpf/runtimes/node/x86_64/frames.h"
#elif defined(__TARGET_ARCH_arm64)
#include "bpf/runtimes/node/arm64/frames.h"
#endif
