#include "unwind/table.h"

#include "unwind/cfi.h"

/* A loader's entry code has no CFI. */
static void add_entry_point(const struct image *image, struct table_builder *builder)
{
	u32 start, end, limit;

	if (image_locate_code(image, image->header.e_entry, 64, &start, &limit) &&
	    !table_builder_rule_at(builder, start) &&
	    table_builder_next_gap(builder, &start, &end, limit))
		table_builder_add(builder, start, end, ROOT_RULE);
}

int unwind_table_compile(Elf *elf, Elf *debug, struct unwind_table *table)
{
	struct table_builder builder = { 0 };
	struct image image;
	int status;

	if (!image_init(&image, elf))
		return -ENOEXEC;
	if (image.header.e_machine == EM_X86_64 && gelf_getclass(elf) == ELFCLASS64) {
		cfi_add_eh_frame(&image, &builder);
		cfi_add_debug_frame(&image, debug ? debug : elf, &builder);
		add_entry_point(&image, &builder);
	}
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
