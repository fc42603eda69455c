/* The file that a command will run, found before it starts. */
#pragma once

#include <limits.h>

#include "store/store.h"

struct program {
	u64 binary; /* 0 if there is none */
	/*
	 * The row of a runtime that the command mentions, or 0. Many a "python3" is no interpreter
	 * itself, but has one in a library; and many are started through a shell, `env` or the
	 * like.
	 */
	u32 namesake;
};

/* Looks in PATH, and follows a "#!" line. */
struct program program_open(struct binary_store *store, char *const *argv);
/* Looks in PATH, and gives the path that the kernel will report for the program. */
bool program_resolve(const char *name, char path[PATH_MAX]);
