/*
 * Some frames are found from a register that no rule of their callees says anything about, such as
 * rax in OpenSSL's AES-GCM. The sampled value is right only if the code that the frame has called
 * leaves the register alone, so that code is read here to find out.
 */
#pragma once

#include "unwind/builder.h"
#include "unwind/image.h"

/*
 * Revises the finished layers' rule at each direct call from such a frame:
 * - If nothing that the call can reach writes the register, the rule gets RULE_CALLEES_KEEP.
 * - If something writes it without saying where it was saved, the stack is cut there.
 * Any other call keeps its rule, which then works only for a register that callees must restore.
 */
void callees_check(const struct image *image, struct table_builder *builder);
