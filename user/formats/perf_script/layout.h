/* Which fields a text of `perf script` has, as far as its first lines show. */
#pragma once

#include "formats/perf_script/fields.h"

/* What marks a line as the header of a sample. */
enum script_anchor {
	ANCHOR_NONE, /* any line that is not a frame is a header */
	ANCHOR_EVENT,
	ANCHOR_TIME,
};

struct script_layout {
	bool recognized; /* enough lines can hardly be anything but the output of perf script */
	enum script_anchor anchor;
	bool has_binaries; /* frames end in "(BINARY)" */
};

struct script_layout script_find_layout(struct span text);

/* Whether this is a comment, as --header prints them. A thread may be called "#1", though. */
bool script_is_comment(struct span line);
