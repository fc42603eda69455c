#include "server/compile.h"

#include "unwind/cfi.h"
#include "unwind/cpus.h"
#include "unwind/gaps.h"

/* Compilers of C start a function at a multiple of this. */
#define C_ALIGNMENT 16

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
	const struct runtime_kind *runtime = source->runtime;

	if (runtime && !(runtime->add_rules && runtime->add_rules(image, builder)))
		runtime = NULL;
	cfi_add_eh_frame(image, builder);
	/* A runtime's .debug_frame only repeats the rules that it has given already. */
	if (!runtime)
		cfi_add_debug_frame(image, image->elf, builder);
	/* Finding a debug file may take a download, so it has to be worth it. */
	if (source->read_debug_file && gaps_dominate(image, builder))
		add_debug_file(image, source, builder);
	if (!builder->cpu->has_code_in_padding)
		table_builder_fill_padding(builder,
					   runtime ? runtime->function_alignment : C_ALIGNMENT);
	builder->cpu->analyse_code(image, builder);
	if (builder->cpu->check_callees)
		builder->cpu->check_callees(image, builder);
}

int unwind_table_compile(const struct unwind_source *source, struct unwind_table *table)
{
	struct table_builder builder = { 0 };
	struct image image;
	int status = -ENOEXEC;

	*table = (struct unwind_table){ 0 };
	if (image_open(&image, source->fd)) {
		builder.cpu = unwind_cpu_of_image(&image);
		if (builder.cpu)
			add_layers(&image, source, &builder);
		status = table_builder_finish(&builder, table);
	}
	table_builder_free(&builder);
	image_close(&image);
	return status;
}
