/* Derives rules from machine code: for code without CFI, and where CFI holds only at calls. */
#pragma once

#include "unwind/builder.h"
#include "unwind/image.h"

void a64_analyse_code(const struct image *image, struct table_builder *builder);
