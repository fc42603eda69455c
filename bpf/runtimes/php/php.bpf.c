/* ktally's programs, with the walker of PHP's frames. bpf/scripts.h describes the parts. */
#include "bpf/runtimes/php/walk.h"

#include "bpf/ktally.bpf.c" // NOLINT(bugprone-suspicious-include)
