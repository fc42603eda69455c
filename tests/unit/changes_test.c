/* Following mremap, forgetting what /proc does not confirm, and why the ring refused a record. */
#include "capture/changes.h"

#include <stdio.h>
#include <sys/mman.h>

#include "bpf/shared.h"
#include "tests/unit/feed.h"

#define PID 1
#define PAGE UINT64_C(0x1000)

static struct binary_store *store;
static struct tracker *tracker;
static struct feed feed;

static int apply(void *context, const struct event *event, struct ktally_error *err)
{
	return tracker_apply(context, event, err);
}

static int set_up(UNUSED void **state)
{
	store = binary_store_new(&(struct binary_store_options){ 0 });
	tracker = tracker_new(store);
	feed = (struct feed){ .sink = { tracker, .event = apply } };
	feed_mmap(&feed, PID, 10 * PAGE, 4 * PAGE, 2 * PAGE, "/a");
	feed_mmap(&feed, PID, 14 * PAGE, PAGE, 14 * PAGE, "//anon");
	feed_mmap(&feed, PID, 16 * PAGE, PAGE, 0, "/b");
	return 0;
}

static int tear_down(UNUSED void **state)
{
	tracker_free(tracker);
	binary_store_free(store);
	return 0;
}

/* Each change as PATH@START+SIZE:OFFSET, in pages. Frees the list. */
static const char *describe(mmap_list *changes)
{
	static char text[256];
	size_t used = 0;

	text[0] = '\0';
	vec_for_each(mmap, changes)
		used += (size_t)snprintf(text + used, sizeof(text) - used, "%s@%d+%d:%d ",
					 mmap->path, (int)(mmap->start / PAGE),
					 (int)(mmap->size / PAGE), (int)(mmap->offset / PAGE));
	vec_free(changes);
	return text;
}

/* In pages: the call's arguments, and the range that the kernel has written. */
static const char *remap(u64 from, u64 old_size, u64 new_size, u64 start, u64 end, bool complete)
{
	struct remap_event event = { .old_start = from * PAGE,
				     .old_size = old_size * PAGE,
				     .new_size = new_size * PAGE,
				     .start = start * PAGE,
				     .end = end * PAGE };
	mmap_list changes = { 0 };
	bool is_complete = true;

	assert_int_equal(
		changes_follow_remap(tracker_process(tracker, PID), &event, &changes, &is_complete),
		0);
	assert_int_equal(is_complete, complete);
	return describe(&changes);
}

static void a_moved_part_keeps_its_file_and_offset(UNUSED void **state)
{
	assert_string_equal(remap(11, 2, 2, 50, 52, true), "/a@50+2:3 ");
	assert_string_equal(remap(11, 2, 1, 50, 51, true), "/a@50+1:3 ");
	assert_string_equal(remap(11, 2, 9, 50, 59, true), "/a@50+9:3 ");
	assert_string_equal(remap(12, 0, 2, 50, 52, true), "/a@50+2:4 ");
}

static void a_move_of_several_mappings_leaves_holes_unknown(UNUSED void **state)
{
	assert_string_equal(
		remap(13, 5, 5, 50, 55, false),
		"/a@50+1:5 //anon@51+1:51 [unknown]@52+1:52 /b@53+1:0 [unknown]@54+1:54 ");
	assert_string_equal(remap(30, 1, 1, 10, 11, false), "[unknown]@10+1:10 ");
}

static void a_mapping_that_the_kernel_has_joined_to_others(UNUSED void **state)
{
	/* Its last page has grown in place. */
	assert_string_equal(remap(13, 1, 3, 10, 16, true), "/a@13+3:5 ");
	assert_string_equal(remap(14, 1, 2, 48, 52, true), "//anon@48+4:48 ");
	assert_string_equal(remap(11, 1, 2, 48, 52, false), "[unknown]@48+4:48 ");
}

static void files_that_are_not_listed_are_forgotten(UNUSED void **state)
{
	struct mmap_event listed[] = { { .start = 11 * PAGE, .size = PAGE, .prot = PROT_EXEC },
				       { .start = 16 * PAGE, .size = PAGE, .prot = PROT_READ } };
	mmap_list present = { listed, ARRAY_SIZE(listed), ARRAY_SIZE(listed) }, changes = { 0 };

	assert_int_equal(changes_forget_absent(tracker_process(tracker, PID), &present, &changes),
			 0);
	assert_string_equal(describe(&changes),
			    "[unknown]@10+1:10 [unknown]@12+2:12 [unknown]@16+1:16 ");
}

static void a_ring_that_had_room_was_busy(UNUSED void **state)
{
	assert_int_equal(ring_refusal_cause(4096, 0, 0, 80), LOSS_RING_BUSY);
	assert_int_equal(ring_refusal_cause(4096, 4000, 4000, 80), LOSS_RING_BUSY);
	assert_int_equal(ring_refusal_cause(4096, 4008, 4008, 80), LOSS_RING_FULL);
	assert_int_equal(ring_refusal_cause(4096, 0, 0, 8000), LOSS_RING_FULL);
	/* The reader has emptied it meanwhile, or another CPU has filled it. */
	assert_int_equal(ring_refusal_cause(4096, 4080, 0, 80), LOSS_RING_FULL);
	assert_int_equal(ring_refusal_cause(4096, 0, 4080, 80), LOSS_RING_FULL);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_moved_part_keeps_its_file_and_offset),
		cmocka_unit_test(a_move_of_several_mappings_leaves_holes_unknown),
		cmocka_unit_test(a_mapping_that_the_kernel_has_joined_to_others),
		cmocka_unit_test(files_that_are_not_listed_are_forgotten),
		cmocka_unit_test(a_ring_that_had_room_was_busy),
	};

	return cmocka_run_group_tests(tests, set_up, tear_down);
}
