/*
 * Checks what ktally finds in a real build of a runtime. Tests that use this run from the top of
 * the source tree.
 */
#pragma once

#include "runtimes/runtime.h"

/* The folder that tools/runtimes has made for NAME-VERSION. Skips the test if there is none. */
const char *runtime_folder(const char *build, bool needed_in_ci);

/* Runs a shell command, which must succeed. Gives what it has printed, until the next call. */
__attribute__((format(printf, 1, 2))) const char *shell_output(const char *format, ...);

/* What the runtime says of a file, which must be one of its binaries. */
struct runtime_layout runtime_layout_of(const struct runtime_kind *runtime, const char *path);

/* The frame that it makes of named code, as "NAME FILE:LINE"; or NULL if it refuses that. */
const char *named_frame(const struct runtime_kind *runtime, u16 kind, const char *scope,
			const char *name, const char *file);
