/*
 * The CPU that the BPF programs are built for. Its folder has three parts:
 *   step.h  unwind_step(), what bpf/runs.h needs, and FRAME_POINTER_RULE
 *   task.h  what the kernel keeps of a task's registers, the numbers of three, and RED_ZONE
 *   threads.h  where the C libraries keep a thread's own variables; see also bpf/thread_locals.h
 */
#pragma once

#include "bpf/window.h"

#if defined(__TARGET_ARCH_x86)
#include "bpf/arch/x86_64/step.h"
#include "bpf/arch/x86_64/task.h"
#include "bpf/arch/x86_64/threads.h"
#elif defined(__TARGET_ARCH_arm64)
#include "bpf/arch/arm64/step.h"
#include "bpf/arch/arm64/task.h"
#include "bpf/arch/arm64/threads.h"
#else
#error "ktally cannot sample this CPU"
#endif
