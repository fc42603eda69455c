/* ktally's programs, with the walker of Ruby's frames. bpf/scripts.h describes the parts. */
#include "bpf/runtimes/ruby/walk.h"

#include "bpf/ktally.bpf.c" // NOLINT(bugprone-suspicious-include)
