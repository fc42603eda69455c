/* Reads the C library that this program has loaded, and asks the dynamic linker what is right. */
#include <dlfcn.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include <cmocka.h>

#include "binaries/file.h"
#include "symbols/elf_symbols.h"

/* Each has aliases, or older versions. */
static const char *const functions[] = { "free", "open", "read", "realpath", "pthread_cond_wait" };

static void *libc;

static int copy_libc(void)
{
	int copy = file_from_memory("", 0), fd;
	struct stat status;
	Dl_info info;

	assert_true(dladdr(dlsym(libc, "free"), &info));
	fd = file_open(OWN_ROOT, info.dli_fname, &status);
	assert_int_equal(sendfile(copy, fd, NULL, (size_t)status.st_size), status.st_size);
	close(fd);
	return copy;
}

static size_t check_functions(int fd)
{
	Elf *elf = elf_file_begin(fd);
	struct symtab table = { 0 };
	char name[MAX_NAME_SIZE];
	size_t count;

	assert_int_equal(elf_symbols_read(elf, fd, SHT_DYNSYM, &table), 0);
	for (size_t i = 0; i < ARRAY_SIZE(functions); i++) {
		char *function = dlsym(libc, functions[i]);
		const struct symbol *symbol;
		Dl_info info;

		assert_true(dladdr(function, &info));
		symbol = symtab_find(&table, (u64)(function - (char *)info.dli_fbase) + 1, name);
		assert_non_null(symbol);
		assert_string_equal(name, functions[i]);
	}
	assert_null(symtab_find(&table, 0x10, name));
	count = table.symbols.count;
	symtab_free(&table);
	elf_end(elf);
	return count;
}

static void dynamic_symbols_are_the_same_without_section_headers(UNUSED void **state)
{
	int fd = copy_libc();
	size_t count = check_functions(fd);
	Elf64_Ehdr header;

	assert_true(file_read(fd, &header, sizeof(header), 0));
	header.e_shoff = header.e_shnum = header.e_shstrndx = 0;
	assert_int_equal(pwrite(fd, &header, sizeof(header), 0), sizeof(header));
	assert_int_equal(check_functions(fd), count);
	close(fd);
}

static void names_that_are_cut_off_later_are_not_made_up(UNUSED void **state)
{
	int fd = copy_libc();
	Elf *elf = elf_file_begin(fd);
	struct symtab table = { 0 };
	char name[MAX_NAME_SIZE];

	assert_int_equal(elf_symbols_read(elf, fd, SHT_DYNSYM, &table), 0);
	assert_true(table.symbols.count > 1000);
	assert_int_equal(ftruncate(fd, (off_t)table.file_offset + 1), 0);
	vec_for_each(symbol, &table.symbols)
		assert_null(symtab_find(&table, symbol->start, name));
	symtab_free(&table);
	assert_int_equal(elf_symbols_read(elf, fd, SHT_DYNSYM, &table), FILE_DAMAGED);
	elf_end(elf);
	close(fd);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(dynamic_symbols_are_the_same_without_section_headers),
		cmocka_unit_test(names_that_are_cut_off_later_are_not_made_up),
	};

	libc = dlopen("libc.so.6", RTLD_NOW | RTLD_NOLOAD);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
