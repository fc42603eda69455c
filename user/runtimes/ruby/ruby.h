/* CRuby, whose frames are walked by bpf/runtimes/ruby. */
#pragma once

#include "runtimes/runtime.h"

extern const struct runtime_kind ruby_runtime;
