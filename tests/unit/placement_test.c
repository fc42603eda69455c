/* Placing a mapping of which only the debug file is at hand, for each size of page. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "store/placement.h"

#define LOADED_AT UINT64_C(0xffff80000000)

static const struct segment code = { .address = 0x25678, .size = 0x3000, .executable = true };

/* Gives where the code's first byte is linked, if the linked range [start, end) was mapped; or 0.
 */
static u64 place(u64 start, u64 end)
{
	const struct placement placement = { PLACE_BY_SIZE, &code, 1 };
	const struct profile_mapping mapping = { .start = LOADED_AT + start,
						 .limit = LOADED_AT + end };
	u64 address = LOADED_AT + code.address;

	return placement_to_linked(&placement, &mapping, &address) ? address : 0;
}

static void each_page_size(UNUSED void **state)
{
	assert_int_equal(place(0x25000, 0x29000), code.address);
	assert_int_equal(place(0x24000, 0x2c000), code.address);
	assert_int_equal(place(0x20000, 0x30000), code.address);
}

static void other_mappings(UNUSED void **state)
{
	assert_int_equal(place(0x25000, 0x28000), 0);
	assert_int_equal(place(0x21000, 0x31000), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_page_size),
		cmocka_unit_test(other_mappings),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
