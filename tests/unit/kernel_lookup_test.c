/* The two ways to name the running kernel's code must agree. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include <cmocka.h>

#include "symbols/kernel.h"

static void the_kernel_answers_as_kallsyms_does(UNUSED void **state)
{
	struct kernel_lookup *lookup = kernel_lookup_new();
	FILE *file = fopen("/proc/kallsyms", "re");
	struct kallsyms symbols = { 0 };
	size_t compared = 0, different = 0;
	char name[MAX_NAME_SIZE];

	assert_non_null(file);
	assert_int_equal(kallsyms_read(&symbols, file), 0);
	fclose(file);
	if (!lookup || !symbols.text) {
		kernel_lookup_free(lookup);
		kallsyms_free(&symbols);
		print_message("needs CAP_BPF, CAP_PERFMON and CAP_SYSLOG\n");
		assert_null(getenv("CI"));
		skip();
		return;
	}
	vec_for_each(symbol, &symbols.table.symbols) {
		u64 last = symbol->start + symbol->size - 1;

		if (last - symbols.text >= IMAGE_SIZE || !kallsyms_find(&symbols, last, name))
			continue;
		compared++;
		if (!kernel_lookup_find(lookup, last)) {
			print_message("no name for %s\n", name);
			different++;
			continue;
		}
		assert_string_equal(lookup->text, name);
		assert_string_equal(lookup->owner, "");
		assert_int_equal(lookup->start, symbol->start);
	}
	assert_true(compared > 1000);
	/* The kernel may know the first function of a section by that section's mark. */
	assert_in_range(different, 0, 8);
	assert_false(kernel_lookup_find(lookup, 0x1000));
	assert_false(kernel_lookup_find(lookup, symbols.text - 1));
	kernel_lookup_free(lookup);
	kallsyms_free(&symbols);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_kernel_answers_as_kallsyms_does),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
