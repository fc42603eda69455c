/*
 * Perfetto demangles with LLVM. Using the same spelling lets our profiles be compared with its own.
 */
#pragma once

/* Rewrites a name that libiberty has demangled, in place: it never grows. */
void respell_as_llvm(char *name);
