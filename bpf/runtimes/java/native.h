/*
 * What the walker of HotSpot's frames needs to know of the CPU:
 *   FRAME_BYTECODE, ENTRY_WRAPPER  slots of an interpreted frame and of the call stub's
 *   leaf_bytecode()                where the interpreter keeps its place while it runs
 *   follows_call()                 whether some bytes end in a call
 *   leave_bare_stub()              steps out of a stub with no frame, if libjvm has called it
 *   guess_in_*()                   the likely callers of a frame that may be half built
 */
#pragma once

#if defined(__TARGET_ARCH_x86)
#include "bpf/runtimes/java/x86_64/leaves.h"
#else
#include "bpf/runtimes/java/arm64/leaves.h"
#endif
