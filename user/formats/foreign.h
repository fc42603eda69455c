/* Formats that people bring and that ktally does not read, so that it can say what to do instead.
 */
#pragma once

#include "base/util.h"

struct foreign_format {
	const char *name;   /* completes "FILE is ..." */
	const char *advice; /* how to get a file that ktally reads, or what opens this one */
};

/* Each looks at the first bytes of a file, already inflated. NULL if it knows no such format. */
const struct foreign_format *foreign_binary_format(const u8 *data, size_t size);
const struct foreign_format *foreign_text_format(const u8 *data, size_t size);
