/* ktally's programs, with the walker of V8's frames. bpf/scripts.h describes the parts. */
#include "bpf/runtimes/node/walk.h"

#include "bpf/ktally.bpf.c" // NOLINT(bugprone-suspicious-include)
