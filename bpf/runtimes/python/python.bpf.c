/* ktally's programs, with the walker of CPython's frames. bpf/scripts.h describes the parts. */
#include "bpf/runtimes/python/walk.h"

#include "bpf/ktally.bpf.c" // NOLINT(bugprone-suspicious-include)
