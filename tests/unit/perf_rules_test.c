/* What the reader makes of well-formed records. */
#include "perf_file.h"

#define KERNEL_IP 0xffffffff81000010

static void add_chain(struct perf_file *file, u32 misc, u64 ip, const u64 *chain, size_t size)
{
	begin_sample(file, 1, 1, misc, ip);
	PUT(file, size);
	put_words(file, chain, size);
	end_record(file);
}

#define ADD_CHAIN(file, misc, ip, ...)                                                             \
	add_chain(file, misc, ip, (const u64[]){ __VA_ARGS__ },                                    \
		  ARRAY_SIZE(((const u64[]){ __VA_ARGS__ })))

static void test_chains_begin_with_the_sampled_address(void **state UNUSED)
{
	const u64 kernel = PERF_CONTEXT_KERNEL, user = PERF_CONTEXT_USER;
	struct perf_file file = { 0 };

	add_attr(&file, usual_attr());
	ADD_CHAIN(&file, IN_KERNEL, 0xf1, kernel, 0xf1, 0xf2, user, 0xa1, 0xa2);
	/* A precise event, whose chain was taken a little later. */
	ADD_CHAIN(&file, IN_USER, 0xa0, user, 0xa1, 0xa2);
	ADD_CHAIN(&file, IN_USER, 0xa0, kernel, 0xf1, user, 0xa1, 0xa2);
	/* --user-callchains */
	ADD_CHAIN(&file, IN_KERNEL, 0xf1, user, 0xa1, 0xa2);
	ADD_CHAIN(&file, IN_USER, 0xa1, 0xa1, 0xa2);
	ADD_CHAIN(&file, IN_KERNEL, 0xf1, kernel, 0xf1, PERF_CONTEXT_GUEST_KERNEL, 0xb1);
	ADD_CHAIN(&file, PERF_RECORD_MISC_GUEST_USER, 0xb1, user, 0xa1);
	expect_events(&file, NULL,
		      "1 7 sample 0 1x100 kernel=f1,f2 user=a1,a2\n"
		      "1 7 sample 0 1x100 user=a0,a2\n"
		      "1 7 sample 0 1x100 user=a0,a2\n"
		      "1 7 sample 0 1x100 kernel=f1 user=a1,a2\n"
		      "1 7 sample 0 1x100 user=a1,a2\n"
		      "1 7 sample 0 1x100 kernel=f1\n"
		      "1 7 sample 0 1x100 ip=b1\n");
}

static void test_a_chain_at_the_kernels_limit_is_truncated(void **state UNUSED)
{
	struct perf_event_attr attr = usual_attr();
	struct perf_file file = { 0 };

	attr.sample_max_stack = 3;
	add_attr(&file, attr);
	ADD_CHAIN(&file, IN_USER, 1, PERF_CONTEXT_USER, 1, 2);
	ADD_CHAIN(&file, IN_USER, 1, PERF_CONTEXT_USER, 1, 2, 3);
	expect_events(&file, NULL,
		      "1 7 sample 0 1x100 user=1,2\n1 7 sample 0 1x100 user=1,2,3 truncated\n");
}

static void test_deferred_user_frames_join_their_samples(void **state UNUSED)
{
	struct perf_file file = { 0 };

	add_attr(&file, usual_attr());
	ADD_CHAIN(&file, IN_KERNEL, 0xf1, PERF_CONTEXT_KERNEL, 0xf1, CONTEXT_USER_DEFERRED, 55);
	ADD_CHAIN(&file, IN_KERNEL, 0xf2, PERF_CONTEXT_KERNEL, 0xf2, CONTEXT_USER_DEFERRED, 55);
	begin_record(&file, RECORD_CALLCHAIN_DEFERRED, IN_USER);
	PUT(&file, 55, 2, 0xa1, 0xa2);
	end_record_at(&file, 1, 7, 1);
	ADD_CHAIN(&file, IN_KERNEL, 0xf3, PERF_CONTEXT_KERNEL, 0xf3, CONTEXT_USER_DEFERRED, 56);
	expect_events(&file, NULL,
		      "1 7 sample 0 1x100 kernel=f1 user=a1,a2\n"
		      "1 7 sample 0 1x100 kernel=f2 user=a1,a2\n"
		      "1 7 sample 0 1x100 kernel=f3 truncated\n");
}

static void test_which_names_are_execs(void **state UNUSED)
{
	struct perf_event_attr old_attr = usual_attr();
	struct perf_file file = { 0 }, old = { 0 };
	struct mmap_event app = { 0x1000, 0x1000, .path = "/app" };

	add_attr(&file, usual_attr());
	add_fork(&file, 0, 7, 1, PERF_RECORD_MISC_FORK_EXEC);
	add_comm(&file, 0, 7, "found", 0);
	add_mmap(&file, 0, 7, app);
	add_comm(&file, 1, 7, "renamed", 0);
	add_fork(&file, 2, 8, 7, 0);
	add_comm(&file, 3, 8, "worker", 0);
	add_comm(&file, 4, 8, "other", PERF_RECORD_MISC_COMM_EXEC);
	expect_events(&file, NULL,
		      "0 7 comm found exec?\n0 7 mmap 1000+1000@0 /app\n1 7 comm renamed\n"
		      "2 8 fork 7\n3 8 comm worker\n4 8 comm other exec\n");

	old_attr.comm_exec = 0;
	add_attr(&old, old_attr);
	add_mmap(&old, 0, 7, app);
	add_fork(&old, 0, 7, 1, 0);
	add_comm(&old, 1, 7, "either", 0);
	expect_events(&old, NULL, "0 7 mmap 1000+1000@0 /app\n1 7 comm either exec?\n");
}

static void expect_losses(const char *version, bool summed, const char *expected)
{
	struct perf_event_attr counted = usual_attr();
	struct perf_file file = { 0 };

	add_attr(&file, usual_attr());
	counted.type = PERF_TYPE_HARDWARE;
	add_attr(&file, counted);
	begin_sample(&file, 2, 1, IN_USER, 0xa);
	PUT(&file, 0);
	end_record(&file);
	begin_record(&file, PERF_RECORD_LOST, 0);
	PUT(&file, 1, 3);
	end_record_at(&file, 2, 7, 1);
	for (u32 misc = 0; summed && misc <= MISC_LOST_TO_FILTER; misc += MISC_LOST_TO_FILTER) {
		begin_record(&file, PERF_RECORD_LOST_SAMPLES, misc);
		PUT(&file, 5);
		end_record_at(&file, 0, 0, 2);
	}
	begin_feature(&file, FEATURE_VERSION);
	put_string(&file, version);
	expect_events(&file, NULL, expected);
}

static void test_losses_count_once(void **state UNUSED)
{
	const char *chunks = "1 7 sample 1 1x100 ip=a\n2 7 lost 0 3x3000000\n";
	const char *sums = "1 7 sample 1 1x100 ip=a\n2 0 lost 1 5x500\n";

	expect_losses("", true, chunks);
	expect_losses("5.19.3", true, chunks);
	expect_losses("6.0.rc1", true, chunks);
	expect_losses("6.1", true, sums);
	expect_losses("10.0", true, sums);
	expect_losses(
		"6.1", false,
		"1 7 sample 1 1x100 ip=a\nwarning: it: 3 records were lost, and it does not say "
		"how many were samples\n");
}

static void add_file(struct perf_file *file, u32 pid, const char *path)
{
	add_mmap(file, 1, pid, (struct mmap_event){ 0x1000, 0x1000, .path = path });
}

static void test_precedence_of_build_ids(void **state UNUSED)
{
	const struct perf_build_id injected[] = { { "/own", { 1, "i" } },
						  { "/replaced", { 1, "i" } },
						  { "/added", { 1, "i" } } };
	struct perf_read_options options = { .build_ids = injected, .build_id_count = 3 };

	/* In a pipe they come after their mappings. */
	for (int pipe = 0; pipe < 2; pipe++) {
		struct perf_file file = { .pipe = pipe };

		add_attr(&file, usual_attr());
		add_mmap(&file, 1, 7,
			 (struct mmap_event){ 0x1000, 0x1000, 0, "/own", .build_id = { 1, "o" } });
		add_file(&file, 7, "/replaced");
		add_file(&file, 7, "/added");
		add_file(&file, 7, "/twice");
		add_file(&file, KERNEL_PID, "[kernel.kallsyms]_stext");
		for (int i = 0; i < 3; i++)
			add_round(&file);
		add_build_id(&file, IN_USER, "/own", "llll");
		add_build_id(&file, IN_USER, "/replaced", "llll");
		add_build_id(&file, IN_USER, "/twice", "1111");
		add_build_id(&file, IN_USER, "/twice", "22222");
		add_build_id(&file, PERF_RECORD_MISC_GUEST_KERNEL, "[kernel.kallsyms]", "gggg");
		add_build_id(&file, IN_KERNEL, "/lib/ext4.ko.xz", "mmmm");
		add_build_id(&file, IN_KERNEL, "/boot/vmlinux", "kkkk");
		expect_events(&file, &(struct transcript){ .options = &options },
			      "1 7 mmap 1000+1000@0 /own 6f\n1 7 mmap 1000+1000@0 /replaced 69\n"
			      "1 7 mmap 1000+1000@0 /added 69\n"
			      "1 7 mmap 1000+1000@0 /twice 3232323232000000\n"
			      "1 -1 mmap 1000+1000@0 [kernel.kallsyms]_stext 6b6b6b6b\n");
	}
}

static void add_old_mmap(struct perf_file *file, u32 misc, struct mmap_event mmap)
{
	begin_record(file, PERF_RECORD_MMAP, misc);
	put_pair(file, 0, 0);
	PUT(file, mmap.start, mmap.size, mmap.offset);
	bytes_text(file->target, mmap.path, 64);
	end_record_at(file, 0, 0, 0);
}

static void test_kernel_mappings(void **state UNUSED)
{
	const struct perf_build_id injected = { "[kernel.kallsyms]", { 1, "i" } };
	struct perf_read_options options = { .build_ids = &injected, .build_id_count = 1 };
	struct mmap_event skipped = { 0x1000, 0x1000, .path = "/skipped" };
	struct perf_file file = { 0 };

	add_attr(&file, usual_attr());
	add_old_mmap(&file, IN_KERNEL,
		     (struct mmap_event){ 0, 0xffffffffa0000000, KERNEL_IP,
					  .path = "[kernel.kallsyms]_text" });
	add_old_mmap(&file, IN_KERNEL,
		     (struct mmap_event){ 0xffffffffa0000000, UINT64_MAX, .path = "[last]" });
	add_old_mmap(&file, IN_KERNEL, (struct mmap_event){ .path = "[empty]" });
	add_old_mmap(&file, PERF_RECORD_MISC_GUEST_KERNEL, skipped);
	add_old_mmap(&file, IN_USER | PERF_RECORD_MISC_PROC_MAP_PARSE_TIMEOUT, skipped);
	expect_events(&file, &(struct transcript){ .options = &options },
		      "0 -1 mmap ffffffff81000000+1f000000@ffffffff81000010 "
		      "[kernel.kallsyms]_text 69\n"
		      "0 -1 mmap ffffffffa0000000+5fffffff@0 [last]\n");
}

struct piece {
	const char *path;
	u64 offset;
	u32 prot, flags;
};

/* The pieces are adjacent, and 0x10 bytes each. */
static void expect_pieces(u64 time, const struct piece *pieces, const char *expected)
{
	struct perf_file file = { 0 };

	add_attr(&file, usual_attr());
	for (size_t i = 0; pieces[i].path; i++)
		add_mmap(&file, time, 7,
			 (struct mmap_event){ .start = 0x100 + 0x10 * i,
					      .size = 0x10,
					      .offset = pieces[i].offset,
					      .path = pieces[i].path,
					      .prot = pieces[i].prot,
					      .flags = pieces[i].flags });
	add_build_id(&file, IN_USER, "/app", "iiii");
	expect_events(&file, NULL, expected);
}

#define PIECES(...) ((const struct piece[]){ __VA_ARGS__, { 0 } })
#define AT(name, at)                                                                               \
	{                                                                                          \
		.path = (name), .offset = (at)                                                     \
	}

static void test_huge_pages_get_their_file_back(void **state UNUSED)
{
	expect_pieces(0, PIECES(AT("//anon", 0), AT("//anon", 0), AT("/app", 0x20)),
		      "0 7 mmap 100+30@0 /app 69696969\n");
	expect_pieces(0,
		      PIECES(AT("/app", 0x50), AT("/anon_hugepage (deleted)", 0), AT("/app", 0x70)),
		      "0 7 mmap 100+30@50 /app 69696969\n");
	expect_pieces(0, PIECES(AT("/huge/app.buildid_12ab", 0x999), AT("/app", 0x10)),
		      "0 7 mmap 100+20@0 /app 69696969\n");
	/* The offsets do not fit; and memory that was mapped while recording is what it says. */
	expect_pieces(0, PIECES(AT("//anon", 0), AT("/lib", 0x20)),
		      "0 7 mmap 100+10@0 //anon\n0 7 mmap 110+10@20 /lib\n");
	expect_pieces(5, PIECES(AT("//anon", 0), AT("/lib", 0x10)),
		      "5 7 mmap 100+10@0 //anon\n5 7 mmap 110+10@10 /lib\n");
}

static void test_pieces_that_continue_are_joined(void **state UNUSED)
{
	const u32 data = PROT_READ | PROT_WRITE;

	expect_pieces(5,
		      PIECES({ "/lib", 0, PROT_READ, 0 }, { "/lib", 0x10, data, 0 },
			     { "//anon", 0, data, 0 }),
		      "5 7 mmap 100+30@0 /lib\n");
	expect_pieces(5, PIECES(AT("/lib", 0), { "/lib", 0x10, data, 0 }),
		      "5 7 mmap 100+10@0 /lib\n5 7 mmap 110+10@10 /lib\n");
	expect_pieces(5, PIECES({ "/lib", 0, data, 0 }, { "/lib", 0x10, data, MAP_SHARED }),
		      "5 7 mmap 100+10@0 /lib\n5 7 mmap 110+10@10 /lib\n");
	expect_pieces(5, PIECES(AT("/lib", 0), AT("//anon", 0)),
		      "5 7 mmap 100+10@0 /lib\n5 7 mmap 110+10@0 //anon\n");
	expect_pieces(5, PIECES(AT("/dev/gpu", 0), AT("/dev/gpu", 0x10)),
		      "5 7 mmap 100+10@0 /dev/gpu\n5 7 mmap 110+10@10 /dev/gpu\n");
}

static void test_a_piece_that_comes_later_replaces_the_first(void **state UNUSED)
{
	struct perf_file file = { 0 };

	add_attr(&file, usual_attr());
	add_mmap(&file, 1, 7, (struct mmap_event){ 0x100, 0x10, 0, .path = "/lib" });
	add_sample(&file, 2, 0x108);
	add_mmap(&file, 3, 7, (struct mmap_event){ 0x110, 0x10, 0x10, .path = "/lib" });
	expect_events(
		&file, NULL,
		"1 7 mmap 100+10@0 /lib\n2 7 sample 0 1x100 ip=108\n3 7 mmap 100+20@0 /lib\n");
}

static void test_off_cpu_sums_do_not_stretch_the_recording(void **state UNUSED)
{
	struct perf_file file = { 0 };

	add_attr(&file, usual_attr());
	add_sample(&file, 5, 0xa);
	add_sample(&file, UINT64_MAX << 32, 0xb);
	expect_events(&file, NULL, "5 7 sample 0 1x100 ip=a\n5 7 sample 0 1x100 ip=b\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_chains_begin_with_the_sampled_address),
		cmocka_unit_test(test_a_chain_at_the_kernels_limit_is_truncated),
		cmocka_unit_test(test_deferred_user_frames_join_their_samples),
		cmocka_unit_test(test_which_names_are_execs),
		cmocka_unit_test(test_losses_count_once),
		cmocka_unit_test(test_precedence_of_build_ids),
		cmocka_unit_test(test_kernel_mappings),
		cmocka_unit_test(test_huge_pages_get_their_file_back),
		cmocka_unit_test(test_pieces_that_continue_are_joined),
		cmocka_unit_test(test_a_piece_that_comes_later_replaces_the_first),
		cmocka_unit_test(test_off_cpu_sums_do_not_stretch_the_recording),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
