/* Tells which version of CPython a binary holds. */
#pragma once

#include "runtimes/symbol_finder.h"

/* The start of _Py_DebugOffsets, with which _PyRuntime begins from 3.13. */
struct python_debug_offsets {
	u64 words[64];
};

struct python_version {
	u8 major, minor;
	bool is_settled; /* a release or a candidate for one: its structures no longer change */
	bool is_free_threaded;
	bool has_debug_offsets;
	struct python_debug_offsets debug_offsets;
	char text[16]; /* such as "3.13.0rc2"; empty if it is not known */
};

/* Gives 0, also if the version stays unknown, or -ENOMEM. */
int python_find_version(const struct symbol_finder *finder, struct python_version *version);
