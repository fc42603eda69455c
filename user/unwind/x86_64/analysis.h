/* Rules for the code that no table of the binary describes, from the code itself. */
#pragma once

#include "unwind/builder.h"
#include "unwind/image.h"

void x86_analyse_code(const struct image *image, struct table_builder *builder);
