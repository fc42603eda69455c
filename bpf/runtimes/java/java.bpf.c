/* ktally's programs, with the walker of HotSpot's frames. bpf/scripts.h describes the parts. */
#include "bpf/runtimes/java/walk.h"

#include "bpf/ktally.bpf.c" // NOLINT(bugprone-suspicious-include)
