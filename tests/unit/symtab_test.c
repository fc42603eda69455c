/* The tables that names come from, apart from any binary. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

#include "binaries/elf_file.h"
#include "binaries/file.h"
#include "runtimes/perf_map/map_file.h"
#include "symbols/demangle.h"
#include "symbols/kallsyms.h"

static const char *name_at(const struct symtab *table, u64 address)
{
	static char name[MAX_NAME_SIZE];

	return symtab_find(table, address, name) ? name : "";
}

static void add(struct symtab *table, u64 start, u64 size, enum symbol_rank rank, const char *name)
{
	assert_int_equal(symtab_add(table, start, size, rank, name, strlen(name)), 0);
}

static void gaps_have_no_name_and_the_innermost_symbol_wins(UNUSED void **state)
{
	struct symtab table = { 0 };

	add(&table, 0x300, 0, RANK_GLOBAL, "sizeless");
	add(&table, 0x120, 0x10, RANK_LOCAL, "inner");
	add(&table, 0x100, 0x100, RANK_GLOBAL, "outer");
	symtab_sort(&table);
	assert_string_equal(name_at(&table, 0xff), "");
	assert_string_equal(name_at(&table, 0x100), "outer");
	assert_string_equal(name_at(&table, 0x12f), "inner");
	assert_string_equal(name_at(&table, 0x130), "outer");
	assert_string_equal(name_at(&table, 0x1ff), "outer");
	assert_string_equal(name_at(&table, 0x200), "");
	assert_string_equal(name_at(&table, 0x301), "");
	symtab_free(&table);
}

static void the_choice_among_aliases_ignores_their_order(UNUSED void **state)
{
	static const char *const names[] = { "__open", "open64", "open", "peek", "o" };

	for (size_t first = 0; first < ARRAY_SIZE(names); first++) {
		struct symtab table = { 0 };

		for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
			const char *name = names[(first + i) % ARRAY_SIZE(names)];

			add(&table, 0x100, 8, name[1] ? RANK_GLOBAL : RANK_LOCAL, name);
		}
		symtab_sort(&table);
		assert_string_equal(name_at(&table, 0x104), "open");
		symtab_free(&table);
	}
}

static void names_are_demangled(UNUSED void **state)
{
	static const char *const pairs[][2] = {
		{ "main", "main" },
		{ "_Zoo_", "_Zoo_" },
		{ "_Reset", "_Reset" },
		{ "_ZNK4shop4Cart5totalEi", "shop::Cart::total(int) const" },
		{ "_Znwm@plt", "operator new(unsigned long)@plt" },
		{ "_Z3runv.cold", "run() [clone .cold]" },
		{ "_Z4callIJicEEvDpOT_", "void call<int, char>(int&&, char&&)" },
		{ "_ZN4shop4cart5total17h0123456789abcdefE", "shop::cart::total" },
		{ "_ZN4shop4cart5total17h0123456789abcdefE.llvm.123", "shop::cart::total" },
		{ "_RNvNtCs1234_4shop4cart5total", "shop::cart::total" },
		{ "_RNvNtCs1234_4shop4cart5total.llvm.123", "shop::cart::total" },
	};
	char buffer[MAX_NAME_SIZE];

	for (size_t i = 0; i < ARRAY_SIZE(pairs); i++)
		assert_string_equal(demangle(pairs[i][0], buffer), pairs[i][1]);
}

/* Adds a type of 2^60 parts: each list of template arguments names the one within it again. */
static void append_doubling_type(char *name, size_t size)
{
	static const char digits[] = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ";
	FILE *out = fmemopen(name, size, "a");

	fputs("1AI", out);
	for (int i = 0; i < 60; i++)
		fputs("S_I", out);
	fputs("ii", out);
	for (int i = 0; i < 60; i++)
		fprintf(out, "ES%c%c_", digits[i / 36], digits[i % 36]);
	fputs("E", out);
	fclose(out);
}

static void names_that_explode_are_cut_or_left_alone(UNUSED void **state)
{
	static const char endless_binder[] = "_RNvC1a1bINvC1a1bFGzzzzzzzzzz_EuE";
	char name[1024] = "_Z1f", pack[1024] = "_Z1fDp", buffer[MAX_NAME_SIZE];

	alarm(60);
	append_doubling_type(name, sizeof(name));
	assert_int_equal(strlen(demangle(name, buffer)), MAX_NAME_SIZE - 1);
	append_doubling_type(pack, sizeof(pack));
	assert_string_equal(demangle(pack, buffer), pack);
	assert_string_equal(demangle(endless_binder, buffer), endless_binder);
	alarm(0);
}

static void build_ids_match_as_recordings_store_them(UNUSED void **state)
{
	struct build_id md5 = { 16, { 1, 2, 3, [15] = 4 } }, padded = md5, other = md5;
	struct build_id sha256 = { 32, { 1, [19] = 2, [31] = 3 } }, cut = sha256, none = { 0 };

	padded.size = cut.size = 20;
	assert_true(build_id_matches(&padded, &md5));
	assert_true(build_id_matches(&cut, &sha256));
	cut.size = 8;
	assert_false(build_id_matches(&cut, &sha256));
	other.bytes[15]++;
	assert_false(build_id_matches(&other, &md5));
	padded.bytes[19] = 1;
	assert_false(build_id_matches(&padded, &md5));
	assert_false(build_id_matches(&none, &none));
}

static void kernel_functions_end_at_the_next_symbol(UNUSED void **state)
{
	char text[] = "0000000000001000 A cpu_variable\n"
		      "ffffffff81000000 T _stext\n"
		      "ffffffff81000000 T _text\n"
		      "ffffffff81000000 T startup\n"
		      "ffffffff81000100 t __pfx_second\n"
		      "ffffffff81000110 t second\n"
		      "ffffffff81000110 T alias\n"
		      "ffffffff81000200 T _etext\n"
		      "ffffffff82000000 D data\n"
		      "ffffffffc0002000 t bpf_prog_a\t[bpf]\n"
		      "ffffffffc0002800 t bpf_prog_b\t[bpf]\n"
		      "ffffffffc0000000 t disk_read\t[disk]\n";
	FILE *file = fmemopen(text, strlen(text), "r");
	struct kallsyms symbols = { 0 };
	char name[MAX_NAME_SIZE];

	kallsyms_read_start(&symbols, file);
	assert_int_equal(symbols.text, 0xffffffff81000000);
	fseek(file, 0, SEEK_SET);
	assert_int_equal(kallsyms_read(&symbols, file), 0);
	assert_string_equal(kallsyms_find(&symbols, 0xffffffff810000ff, name), "");
	assert_string_equal(name, "startup");
	assert_non_null(kallsyms_find(&symbols, 0xffffffff810001ff, name));
	assert_string_equal(name, "second");
	assert_string_equal(kallsyms_find(&symbols, 0xffffffffc0000010, name), "[disk]");
	assert_string_equal(name, "disk_read");
	assert_string_equal(kallsyms_find(&symbols, 0xffffffffc000203f, name), "[bpf]");
	assert_null(kallsyms_find(&symbols, 0xffffffffc0001800, name));
	assert_null(kallsyms_find(&symbols, 0xffffffff81000108, name));
	assert_null(kallsyms_find(&symbols, 0xffffffff81000200, name));
	assert_null(kallsyms_find(&symbols, 0xffffffff82000000, name));
	kallsyms_free(&symbols);
	fclose(file);
}

static int update(struct perf_map *map, int fd, bool complete)
{
	return perf_map_update(map, fd, (u64)lseek(fd, 0, SEEK_END), complete);
}

static void perf_maps_are_read_as_runtimes_write_them(UNUSED void **state)
{
	static const char text[] = "\xef\xbb\xbf"
				   "1000 10 JS:*run /app/a b.js:1\r\n"
				   "\n"
				   "0x0000000000002000 0x0000000000000010 int A.b(int)\n"
				   "junk\n"
				   "ffffffffffffffff 10 wraps\n"
				   "3000 10 half";
	int fd = file_from_memory(text, strlen(text));
	struct perf_map map = { 0 };

	assert_int_equal(update(&map, fd, false), 0);
	assert_string_equal(name_at(&map.table, 0x100f), "JS:*run /app/a b.js:1");
	assert_string_equal(name_at(&map.table, 0x2000), "int A.b(int)");
	assert_string_equal(name_at(&map.table, 0x3000), "");
	assert_int_equal(map.bad_lines, 2);
	dprintf(fd, "way\n4000 10 last");
	assert_int_equal(update(&map, fd, true), 0);
	assert_string_equal(name_at(&map.table, 0x3000), "halfway");
	assert_string_equal(name_at(&map.table, 0x4000), "last");

	assert_int_equal(ftruncate(fd, 0), 0);
	lseek(fd, 0, SEEK_SET);
	dprintf(fd, "1000 8 rewritten\n%500s\n", "");
	assert_int_equal(update(&map, fd, false), 0);
	assert_string_equal(name_at(&map.table, 0x1000), "rewritten");
	assert_string_equal(name_at(&map.table, 0x2000), "");

	assert_int_equal(ftruncate(fd, 1 << 20), 0);
	assert_int_equal(update(&map, fd, false), FILE_DAMAGED);
	assert_int_equal(ftruncate(fd, 1 << 29), 0);
	assert_int_equal(update(&map, fd, false), FILE_TOO_LARGE);
	perf_map_free(&map);
	close(fd);
}

static void the_latest_line_names_each_byte_of_a_growing_map(UNUSED void **state)
{
	unsigned int seed = 1;

	for (int round = 0; round < 50; round++) {
		int fd = file_from_memory("", 0), latest[512] = { 0 };
		struct perf_map map = { 0 };

		for (int line = 1; line <= 200; line++) {
			int start = rand_r(&seed) % 400,
			    size = rand_r(&seed) % (line % 8 ? 8 : 100);

			dprintf(fd, "%x %x %d\n", start, size, line);
			for (int i = start; i < start + size; i++)
				latest[i] = line;
			if (line % (round + 10))
				continue;
			assert_int_equal(update(&map, fd, false), 0);
			for (size_t i = 0; i < ARRAY_SIZE(latest); i++)
				assert_int_equal(strtol(name_at(&map.table, i), NULL, 10),
						 latest[i]);
		}
		perf_map_free(&map);
		close(fd);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(gaps_have_no_name_and_the_innermost_symbol_wins),
		cmocka_unit_test(the_choice_among_aliases_ignores_their_order),
		cmocka_unit_test(names_are_demangled),
		cmocka_unit_test(build_ids_match_as_recordings_store_them),
		cmocka_unit_test(kernel_functions_end_at_the_next_symbol),
		cmocka_unit_test(perf_maps_are_read_as_runtimes_write_them),
		cmocka_unit_test(the_latest_line_names_each_byte_of_a_growing_map),
		cmocka_unit_test(names_that_explode_are_cut_or_left_alone),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
