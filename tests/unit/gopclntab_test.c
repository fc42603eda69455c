/* A Go table with one function and one inlined call, in each of the three layouts. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

#include "binaries/file.h"
#include "runtimes/go/module.h"
#include "runtimes/go/pclntab.h"

#define BASE 0x400000
#define TEXT 0x500000
#define TABLE 256
#define TREE 768
#define MODULE 1024

static const u32 magics[] = { GO_MAGIC_1_16, GO_MAGIC_1_18, GO_MAGIC_1_20 };

struct image {
	u8 bytes[2048];
	size_t at;
};

static size_t put(struct image *image, const void *data, size_t size)
{
	memcpy(image->bytes + image->at, data, size);
	image->at += size;
	return image->at - size;
}

#define PUT(image, type, ...) put(image, (type[]){ __VA_ARGS__ }, sizeof((type[]){ __VA_ARGS__ }))

static void put_elf_headers(struct image *image)
{
	Elf64_Ehdr header = {
		.e_ident = { 0x7f, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT },
		.e_version = EV_CURRENT,
		.e_phoff = sizeof(header),
		.e_phentsize = sizeof(Elf64_Phdr),
		.e_phnum = 1,
	};
	Elf64_Phdr segment = { .p_type = PT_LOAD,
			       .p_flags = PF_R | PF_W,
			       .p_vaddr = BASE,
			       .p_filesz = sizeof(image->bytes) };

	put(image, &header, sizeof(header));
	put(image, &segment, sizeof(segment));
}

/* The index, then the record: name, sizes at 1, files at 6, lines at 9, inlined calls at 14. */
static void put_function(struct image *image, u32 magic)
{
	if (magic == GO_MAGIC_1_16)
		PUT(image, u64, TEXT, 32, TEXT + 48, 0, TEXT);
	else
		PUT(image, u32, 0, 16, 48, 0, 0);
	PUT(image, u32, 0, 0, 0, 1, 6, 9, 3, 0);
	if (magic == GO_MAGIC_1_20)
		PUT(image, u32, 7);
	PUT(image, u32, 4 << 24, 0, 0, 14);
	if (magic == GO_MAGIC_1_16)
		PUT(image, u64, 0, 0, 0, BASE + TREE);
}

/* outer() has 32 bytes and then padding. Its first 4 are line 10, the rest inner()'s line 20. */
static void build(struct image *image, u32 magic)
{
	u64 names, units, files, steps, index;

	*image = (struct image){ 0 };
	put_elf_headers(image);
	image->at = TABLE + 72;
	names = put(image, "outer\0inner", 12) - TABLE;
	units = PUT(image, u32, 0) - TABLE;
	files = put(image, "a.go\0\0\0", 8) - TABLE;
	steps = PUT(image, u8, 0, 2, 4, 16, 28, 0, 2, 32, 0, 22, 4, 20, 28, 0, 0, 4, 2, 28, 0) -
		TABLE;
	image->at = 512;
	index = image->at - TABLE;
	put_function(image, magic);

	image->at = TABLE;
	PUT(image, u64, magic | UINT64_C(0x0801) << 48, 1, 1);
	if (magic != GO_MAGIC_1_16)
		PUT(image, u64, magic == GO_MAGIC_1_18 ? TEXT : 0);
	PUT(image, u64, names, units, files, steps, index);
	image->at = TREE;
	if (magic == GO_MAGIC_1_20)
		PUT(image, u32, 0, 6, 0, 19);
	else
		PUT(image, u32, 0, 0, 10, 6, 0);
	image->at = MODULE;
	PUT(image, u64, BASE + TABLE, BASE + TABLE + names, [22] = TEXT, [38] = BASE + TREE);
}

/* "name file:line" for each function at the address, innermost first. */
static const char *describe(const struct image *image, size_t size, u64 address)
{
	static struct source_lines lines;
	static char text[256];
	int fd = file_from_memory(image->bytes, size), length = 0;
	Elf *elf = elf_file_begin(fd);
	struct gopclntab *table = NULL;
	struct arena arena = { 0 };

	lines.count = 0;
	if (elf && !gopclntab_open(elf, fd, &table))
		assert_int_equal(gopclntab_lines(table, address, false, &arena, &lines), 0);
	*text = '\0';
	for (size_t i = 0; i < lines.count; i++)
		length += snprintf(text + length, sizeof(text) - (size_t)length, "%s %s:%u;",
				   lines.items[i].system_name, lines.items[i].file ?: "",
				   lines.items[i].line);
	arena_free(&arena);
	gopclntab_free(table);
	elf_end(elf);
	close(fd);
	return text;
}

static void each_layout_gives_names_lines_and_inlined_calls(UNUSED void **state)
{
	struct image image;
	const size_t size = sizeof(image.bytes);

	for (size_t i = 0; i < ARRAY_SIZE(magics); i++) {
		build(&image, magics[i]);
		assert_string_equal(describe(&image, size, TEXT - 1), "");
		assert_string_equal(describe(&image, size, TEXT + 3), "outer a.go:10;");
		assert_string_equal(describe(&image, size, TEXT + 4),
				    "inner a.go:20;outer a.go:10;");
		assert_string_equal(describe(&image, size, TEXT + 32), "");
	}
}

static void a_tree_that_calls_itself_ends(UNUSED void **state)
{
	static struct source_lines lines;
	struct gopclntab *table;
	struct arena arena = { 0 };
	struct image image;
	Elf *elf;
	int fd;

	build(&image, GO_MAGIC_1_20);
	image.at = TREE;
	PUT(&image, u32, 0, 6, 8, 19);
	fd = file_from_memory(image.bytes, sizeof(image.bytes));
	elf = elf_file_begin(fd);
	assert_int_equal(gopclntab_open(elf, fd, &table), 0);
	assert_int_equal(gopclntab_lines(table, TEXT + 8, false, &arena, &lines), 0);
	assert_int_equal(lines.count, MAX_INLINE_DEPTH);
	assert_string_equal(lines.items[MAX_INLINE_DEPTH - 1].system_name, "outer");
	arena_free(&arena);
	gopclntab_free(table);
	elf_end(elf);
	close(fd);
}

static void a_file_cut_anywhere_gives_no_names(UNUSED void **state)
{
	struct image image;

	for (size_t i = 0; i < ARRAY_SIZE(magics); i++) {
		build(&image, magics[i]);
		for (size_t size = 0; size < sizeof(image.bytes); size += 13)
			assert_string_equal(describe(&image, size, TEXT + 4), "");
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_layout_gives_names_lines_and_inlined_calls),
		cmocka_unit_test(a_tree_that_calls_itself_ends),
		cmocka_unit_test(a_file_cut_anywhere_gives_no_names),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
