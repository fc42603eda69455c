/* DWARF call frame information: .eh_frame and .debug_frame. What is damaged is left out. */
#pragma once

#include "unwind/builder.h"
#include "unwind/image.h"

/* Finds .eh_frame by its section, by .eh_frame_hdr, or by its first bytes. */
void cfi_add_eh_frame(const struct image *image, struct table_builder *builder);

/* `elf` is the image's own, or its separate debug file. */
void cfi_add_debug_frame(const struct image *image, Elf *elf, struct table_builder *builder);
