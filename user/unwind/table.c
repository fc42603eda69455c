#include "unwind/table.h"

#include "unwind/cfi.h"
#include "unwind/gaps.h"
#include "unwind/go.h"

static void add_debug_file(const struct image *image, const struct unwind_source *source,
			   struct table_builder *builder)
{
	Elf *debug = source->read_debug_file(source->context);

	if (debug)
		cfi_add_debug_frame(image, debug, builder);
	elf_end(debug);
}

/* From the most trusted source to the least. */
static void add_layers(const struct image *image, const struct unwind_source *source,
		       struct table_builder *builder)
{
	bool is_go = go_add_functions(image, builder);

	cfi_add_eh_frame(image, builder);
	/* Go's only repeats its own table. Finding a debug file may take a download. */
	if (!is_go)
		cfi_add_debug_frame(image, image->elf, builder);
	if (source->read_debug_file && gaps_dominate(image, builder))
		add_debug_file(image, source, builder);
	/* Go aligns its functions to 32 bytes, compilers of C to 16. */
	table_builder_fill_padding(builder, is_go ? 32 : 16);
	gaps_fill(image, builder);
}

int unwind_table_compile(const struct unwind_source *source, struct unwind_table *table)
{
	struct table_builder builder = { 0 };
	struct image image;
	int status = -ENOEXEC;

	*table = (struct unwind_table){ 0 };
	if (image_open(&image, source->fd)) {
		if (image.header.e_machine == EM_X86_64 && gelf_getclass(image.elf) == ELFCLASS64)
			add_layers(&image, source, &builder);
		status = table_builder_finish(&builder, table);
	}
	table_builder_free(&builder);
	image_close(&image);
	return status;
}

void unwind_table_free(struct unwind_table *table)
{
	free(table->rows);
	free(table->rules);
	*table = (struct unwind_table){ 0 };
}
