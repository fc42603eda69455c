#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "runtimes/kinds.h"
#include "store/script_codes.h"

#define LIMIT 10000

static u32 first_interpreter(void)
{
	u32 row = 1;

	while (runtime_kind(row)->scope != RUNTIME_IN_KERNEL)
		row++;
	return row;
}

/* An agent that is short of memory trims its caches to nothing. Code is no cache. */
static void code_has_a_limit_of_its_own(UNUSED void **state)
{
	struct binary_store *store = binary_store_new(NULL);
	struct script_codes *codes = script_codes_get(store, first_interpreter(), LIMIT);
	static const u8 first[LIMIT * 2 / 3] = { 1 }, second[LIMIT * 2 / 3] = { 2 };
	u64 unknown = script_codes_unknown(codes), address, later;

	binary_store_trim(store, 0);
	address = script_codes_add(codes, first, sizeof(first));
	assert_int_not_equal(address, unknown);
	binary_store_trim(store, 0);
	assert_int_equal(script_codes_add(codes, second, sizeof(second)), unknown);

	script_codes_release(codes, address);
	binary_store_trim(store, 0);
	later = script_codes_add(codes, second, sizeof(second));
	assert_int_not_equal(later, unknown);
	assert_int_not_equal(later, address);
	script_codes_put(codes);
	binary_store_free(store);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(code_has_a_limit_of_its_own) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
