/* ktally's programs, with the walker of Perl's frames. bpf/scripts.h describes the parts. */
#include "bpf/runtimes/perl/walk.h"

#include "bpf/ktally.bpf.c" // NOLINT(bugprone-suspicious-include)
