/* The excerpt of the kernel's BTF, read back by libbpf. */
#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

#include "binaries/file.h"
#include "capture/kernel_types.h"

static void fd_path(char path[32], int fd)
{
	assert_true(fd >= 0);
	snprintf(path, 32, "/proc/self/fd/%d", fd);
}

static int excerpt_of(const char *path, const char *name, struct btf **excerpt)
{
	struct btf *wanted = btf__new_empty();
	int fd = file_from_memory("", 0), ret;
	char written[32];

	fd_path(written, fd);
	btf__add_struct(wanted, name, 0);
	ret = kernel_types_excerpt(path, wanted, fd);
	*excerpt = ret ? NULL : btf__parse(written, NULL);
	btf__free(wanted);
	close(fd);
	return ret;
}

static int excerpt_of_bytes(const void *data, size_t size, struct btf **excerpt)
{
	int fd = file_from_memory(data, size), ret;
	char path[32];

	fd_path(path, fd);
	ret = excerpt_of(path, "task___flavor", excerpt);
	close(fd);
	return ret;
}

// NOLINTNEXTLINE(misc-no-recursion): types that are held by value form no circle
static void assert_same_layout(const struct btf *a, u32 a_id, const struct btf *b, u32 b_id)
{
	const struct btf_type *left = btf__type_by_id(a, a_id), *right = btf__type_by_id(b, b_id);

	assert_int_equal(left->info, right->info);
	assert_string_equal(btf__name_by_offset(a, left->name_off),
			    btf__name_by_offset(b, right->name_off));
	assert_int_equal(btf__resolve_size(a, a_id), btf__resolve_size(b, b_id));
	if (btf_is_mod(left) || btf_is_typedef(left))
		assert_same_layout(a, left->type, b, right->type);
	if (btf_is_array(left))
		assert_same_layout(a, btf_array(left)->type, b, btf_array(right)->type);
	for (u32 i = 0; btf_is_composite(left) && i < btf_vlen(left); i++) {
		const struct btf_member *one = btf_members(left) + i, *two = btf_members(right) + i;

		assert_string_equal(btf__name_by_offset(a, one->name_off),
				    btf__name_by_offset(b, two->name_off));
		assert_int_equal(one->offset, two->offset);
		assert_same_layout(a, one->type, b, two->type);
	}
}

static void assert_same_struct(const struct btf *a, const struct btf *b, const char *name)
{
	int a_id = btf__find_by_name_kind(a, name, BTF_KIND_STRUCT);
	int b_id = btf__find_by_name_kind(b, name, BTF_KIND_STRUCT);

	assert_true(a_id > 0 && b_id > 0);
	assert_same_layout(a, (u32)a_id, b, (u32)b_id);
}

/* struct task { const number id : 3; union { number pair[2]; struct other *next; }; } */
static struct btf *small_kernel(void)
{
	struct btf *btf = btf__new_empty();
	int other = btf__add_struct(btf, "other", 0), whole = btf__add_int(btf, "int", 4, 0);
	int id = btf__add_const(btf, btf__add_typedef(btf, "number", whole));
	int pair = btf__add_array(btf, whole, id, 2), next = btf__add_ptr(btf, other), either;

	btf__add_func_proto(btf, whole);
	btf__add_func_param(btf, "argument", next);
	either = btf__add_union(btf, NULL, 8);
	btf__add_field(btf, "pair", pair, 0, 0);
	btf__add_field(btf, "next", next, 0, 0);
	btf__add_struct(btf, "task", 16);
	btf__add_field(btf, "id", id, 0, 3);
	btf__add_field(btf, NULL, either, 64, 0);
	return btf;
}

static void keeps_what_is_held_by_value(UNUSED void **state)
{
	struct btf *whole = small_kernel(), *excerpt;
	u32 size;
	const void *data = btf__raw_data(whole, &size);

	assert_int_equal(excerpt_of_bytes(data, size, &excerpt), 0);
	assert_same_struct(whole, excerpt, "task");
	assert_int_equal(btf__find_by_name(excerpt, "other"), -ENOENT);
	assert_int_equal(btf__type_cnt(excerpt), btf__type_cnt(whole) - 2);
	btf__free(excerpt);
	btf__free(whole);
}

static void refuses_what_it_cannot_follow(UNUSED void **state)
{
	struct btf *whole = small_kernel(), *excerpt;
	u32 size;
	const void *data = btf__raw_data(whole, &size);
	struct btf_header *copy = memcpy(test_malloc(size), data, size);
	struct btf_type *first = (void *)(copy + 1);

	for (u32 cut = 0; cut < size; cut++)
		assert_true(excerpt_of_bytes(data, cut, &excerpt) < 0);
	first->info = (BTF_KIND_ENUM64 + 1) << 24;
	assert_int_equal(excerpt_of_bytes(copy, size, &excerpt), FILE_UNKNOWN_VERSION);
	first->info = BTF_KIND_STRUCT << 24 | 1000;
	assert_int_equal(excerpt_of_bytes(copy, size, &excerpt), FILE_DAMAGED);
	test_free(copy);
	btf__free(whole);
}

static void agrees_with_the_running_kernel(UNUSED void **state)
{
	struct btf *whole = btf__parse(KERNEL_TYPES_PATH, NULL), *excerpt;

	if (!whole && !getenv("CI")) {
		print_message("this kernel has no BTF\n");
		skip();
	}
	assert_int_equal(excerpt_of(KERNEL_TYPES_PATH, "task_struct", &excerpt), 0);
	assert_same_struct(whole, excerpt, "task_struct");
	assert_true(btf__type_cnt(excerpt) < btf__type_cnt(whole) / 20);
	btf__free(excerpt);
	btf__free(whole);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(keeps_what_is_held_by_value),
		cmocka_unit_test(refuses_what_it_cannot_follow),
		cmocka_unit_test(agrees_with_the_running_kernel),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
