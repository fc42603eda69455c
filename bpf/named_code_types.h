/*
 * Code that is no more than its names, for runtimes such as PHP and Perl whose frames give their
 * line directly. A frame's position in such code is that line, or 0 if it is not known.
 */
#pragma once

#include <linux/types.h>

/* Longer texts are cut. */
#define NAMED_MAX_NAME_SIZE 256
#define NAMED_MAX_FILE_SIZE 512

enum named_part {
	NAMED_SCOPE, /* a class or a package */
	NAMED_NAME,
	NAMED_FILE,
	NAMED_PART_COUNT,
};

/*
 * As BPF sends it: this, and then each part's bytes, with no padding. They come from the target's
 * memory, and may be anything.
 */
struct named_code {
	__u32 start_line;
	__u16 kind; /* in the runtime's own numbering */
	__u16 sizes[NAMED_PART_COUNT];
};
