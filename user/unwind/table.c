#include "unwind/table.h"

#include "unwind/cfi.h"
#include "unwind/gaps.h"

/* From the most trusted source to the least. Says whether most code went undescribed. */
static bool add_layers(const struct image *image, const struct unwind_debug_frame *separate,
		       struct table_builder *builder)
{
	struct image_bytes debug_frame;
	bool lacks_cfi;

	cfi_add_eh_frame(image, builder);
	if (separate)
		cfi_add_debug_frame(image, separate->data, separate->size, builder);
	else if (image_read_section(image->elf, ".debug_frame", &debug_frame))
		cfi_add_debug_frame(image, debug_frame.data, debug_frame.size, builder);
	table_builder_fill_padding(builder);
	lacks_cfi = gaps_dominate(image, builder);
	gaps_fill(image, builder);
	return lacks_cfi;
}

int unwind_table_compile(Elf *elf, const struct unwind_debug_frame *separate,
			 struct unwind_table *table)
{
	struct table_builder builder = { 0 };
	struct image image;
	int status;

	*table = (struct unwind_table){ 0 };
	if (!image_init(&image, elf))
		return -ENOEXEC;
	if (image.header.e_machine == EM_X86_64 && gelf_getclass(elf) == ELFCLASS64)
		table->lacks_cfi = add_layers(&image, separate, &builder);
	status = table_builder_finish(&builder, table);
	table_builder_free(&builder);
	return status;
}

void unwind_table_free(struct unwind_table *table)
{
	free(table->rows);
	free(table->rules);
	*table = (struct unwind_table){ 0 };
}
