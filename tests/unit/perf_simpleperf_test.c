/* simpleperf's additions to perf.data. */
#include <simpleperf.pb-c.h>

#include "io/load.h"
#include "perf_file.h"

enum {
	KERNEL,
	MODULE,
	ELF,
	DEX,
	SYMBOL_MAP
};

static void add_meta_info(struct perf_file *file, const char *key, const char *value)
{
	begin_feature(file, FEATURE_META_INFO);
	put_bare_text(file, key);
	put_bare_text(file, value);
}

/* Reads and frees the file, and compares the names of its frames, in order of appearance. */
static void expect_names(struct perf_file *file, const char *expected)
{
	struct binary_store *store =
		binary_store_new(&(struct binary_store_options){ .no_debuginfod = true });
	struct load_result result = { 0 };
	const struct profile *profile;
	struct bytes names = { 0 };

	finish_file(file);
	leave_copy(file->whole.data.items, file->whole.data.count);
	assert_int_equal(load_buffer(file->whole.data.items, file->whole.data.count,
				     &(struct load_options){ 0 }, store, &result, NULL),
			 0);
	profile = result.list.entries.items[0].profile;
	for (u32 frame = 1; frame <= profile_frame_count(profile); frame++) {
		size_t count;
		const struct profile_line *line =
			profile_lines(profile, profile_frame(profile, frame).lines, &count);
		const char *name =
			count ? profile_string(profile,
					       profile_function(profile, line->function)->name)
			      : "?";

		bytes_put(&names, " ", frame > 1);
		bytes_put(&names, name, strlen(name));
	}
	bytes_put(&names, NULL, 1);
	assert_string_equal((char *)names.data.items, expected);
	vec_free(&names.data);
	profile_list_free(&result.list);
	binary_store_free(store);
	vec_free(&file->whole.data);
}

/* Maps 0x1000 bytes from offset 0x300, and samples the byte 0x20 into them. */
static void add_hit(struct perf_file *file, u32 pid, u64 start, const char *path, u32 prot)
{
	add_mmap(file, 1, pid, (struct mmap_event){ start, 0x1000, 0x300, path, .prot = prot });
	begin_sample(file, 1, 2, pid == KERNEL_PID ? IN_KERNEL : IN_USER, start + 0x20);
	PUT(file, 0);
	end_record(file);
}

struct embedded {
	const char *path; /* its symbol has the same name, without the slash */
	u32 kind, prot;
	u64 lowest_address, offset;
	u64 address; /* where the hit must be looked up */
};

static void add_file_entry(struct perf_file *file, const struct embedded *entry)
{
	size_t length = strlen(entry->path);
	bool has_offset = entry->offset != UINT64_MAX;

	begin_feature(file, FEATURE_FILE);
	put_u32(file, (u32)(2 * length + 29 + (has_offset ? 8 : 0)));
	put_bare_text(file, entry->path);
	put_u32(file, entry->kind);
	PUT(file, entry->lowest_address);
	put_u32(file, 1);
	PUT(file, entry->address);
	put_u32(file, 1);
	put_bare_text(file, entry->path + 1);
	if (has_offset)
		PUT(file, entry->offset);
}

static void add_file_message(struct perf_file *file, const struct embedded *entry)
{
	Simpleperf__Symbol symbol = SIMPLEPERF__SYMBOL__INIT, *symbols[] = { &symbol };
	Simpleperf__Offset offset = SIMPLEPERF__OFFSET__INIT;
	Simpleperf__File message = SIMPLEPERF__FILE__INIT;
	u8 packed[200];
	size_t size;

	symbol.has_address = symbol.has_size = offset.has_offset = true;
	symbol.address = entry->address;
	symbol.size = 1;
	symbol.name = (char *)entry->path + 1;
	offset.offset = entry->offset;
	message.has_kind = message.has_lowest_address = true;
	message.path = (char *)entry->path;
	message.kind = entry->kind;
	message.lowest_address = entry->lowest_address;
	message.n_symbols = 1;
	message.symbols = symbols;
	*(entry->kind == MODULE ? &message.module : &message.elf) = &offset;
	size = simpleperf__file__pack(&message, packed);
	begin_feature(file, FEATURE_FILE2);
	put_u32(file, (u32)size);
	bytes_put(file->target, packed, size);
}

static void test_each_kind_of_binary_has_its_address_rule(void **state UNUSED)
{
	static const struct embedded entries[] = {
		{ "/elf", ELF, CODE, 0x5000, 0x100, 0x5220 },
		{ "/old_elf", ELF, CODE, 0x5000, UINT64_MAX, 0x5020 },
		{ "/dex", DEX, PROT_READ, 0, UINT64_MAX, 0x320 },
		{ "/jit", ELF, CODE | 0x4000, 0x5000, 0x100, 0x40020 },
		{ "/map", SYMBOL_MAP, CODE, 0, UINT64_MAX, 0x50020 },
		{ "/module", MODULE, CODE, 0x70, 0x8, 0x88 },
	};

	for (int version = 1; version <= 2; version++) {
		struct perf_file file = { 0 };

		add_attr(&file, usual_attr());
		for (size_t i = 0; i < ARRAY_SIZE(entries); i++) {
			const struct embedded *entry = &entries[i];

			add_hit(&file, entry->kind == MODULE ? KERNEL_PID : 7, 0x10000 * (i + 1),
				entry->path, entry->prot);
			(version == 1 ? add_file_entry : add_file_message)(&file, entry);
		}
		expect_names(&file, "elf old_elf dex jit map module");
	}
}

static void add_symbol_record(struct perf_file *file, u64 dso, u64 address, const char *name)
{
	begin_record(file, RECORD_SYMBOL, 0);
	PUT(file, address, 1, dso);
	bytes_text(file->target, name, 64);
	end_record(file);
}

static void test_old_symbol_records_follow_their_samples(void **state UNUSED)
{
	static const char *const paths[] = { "/a", "/a/long/path", "/b" };
	struct perf_file file = { 0 };

	add_attr(&file, usual_attr());
	for (u64 i = 0; i < 3; i++)
		add_hit(&file, 7, 0x10000 * (i + 1), paths[i], CODE);
	for (u64 i = 0; i < 3; i++) {
		begin_record(&file, RECORD_DSO, 0);
		PUT(&file, ELF, 40 + i);
		if (i == 2)
			PUT(&file, 0x400000);
		bytes_text(file.target, paths[i], 64);
		end_record(&file);
	}
	add_symbol_record(&file, 40, 0x20, "unknown");
	add_symbol_record(&file, 41, 0x20, "first_version");
	add_symbol_record(&file, 42, 0x400020, "second_version");
	expect_names(&file, "? first_version second_version");
}

static void test_kallsyms_in_a_split_record_names_kernel_and_modules(void **state UNUSED)
{
	static const char text[] = "ffffffff81000000 T in_image\nffffffff81000800 T image_end\n"
				   "ffffffffa0000000 t in_module\t[mod]\n"
				   "ffffffffa0000800 t module_end\t[mod]\n";
	struct perf_file file = { 0 }, large = { 0 };

	begin_record(&large, RECORD_KERNEL_SYMBOL, 0);
	put_u32(&large, sizeof(text) - 1);
	put_bare_text(&large, text);
	end_record(&large);
	add_attr(&file, usual_attr());
	for (size_t at = 0; at < large.data.data.count; at += 50) {
		begin_record(&file, RECORD_SPLIT, 0);
		bytes_put(file.target, large.data.data.items + at,
			  MIN_OF(50, large.data.data.count - at));
		end_record(&file);
	}
	begin_record(&file, RECORD_SPLIT_END, 0);
	end_record(&file);
	vec_free(&large.data.data);
	add_hit(&file, KERNEL_PID, 0xffffffff81000000, "[kernel.kallsyms]", CODE);
	add_hit(&file, KERNEL_PID, 0xffffffffa0000000, "/mod.ko", CODE);
	expect_names(&file, "in_image in_module");
}

static void test_large_records_and_late_ids(void **state UNUSED)
{
	struct perf_file file = { 0 };

	add_attr(&file, usual_attr());
	add_attr(&file, usual_attr());
	/* The upper half of the size is where perf has misc. */
	begin_record(&file, RECORD_LAST_OF_SIMPLEPERF, 1);
	bytes_put(file.target, NULL, 0x10003);
	end_record(&file);
	begin_record(&file, RECORD_EVENT_ID, 0);
	PUT(&file, 1, 1, 99);
	end_record(&file);
	begin_sample(&file, 99, 1, IN_USER, 0xa0);
	PUT(&file, 3, PERF_CONTEXT_USER, 0xa1, 0xa2);
	end_record(&file);
	expect_events(&file, NULL, "1 7 sample 1 1x100 user=a0,a1,a2\n");
}

static void add_switch(struct perf_file *file, u64 time, u32 misc)
{
	begin_record(file, PERF_RECORD_SWITCH, misc);
	end_record_at(file, time, 7, 1);
}

static void test_switch_samples_weigh_the_time_until_the_thread_runs(void **state UNUSED)
{
	struct perf_event_attr switches = usual_attr();
	struct perf_file file = { 0 };

	switches.type = PERF_TYPE_TRACEPOINT;
	switches.config = 91;
	add_attr(&file, usual_attr());
	add_attr(&file, switches);
	add_meta_info(&file, "event_type_info", "sched:sched_switch,2,91\ncpu-clock,1,0");
	add_meta_info(&file, "trace_offcpu", "true");
	for (u64 time = 100; time <= 300; time += 200) {
		begin_sample(&file, 2, time, IN_USER, time);
		PUT(&file, 0);
		end_record(&file);
	}
	add_switch(&file, 101, PERF_RECORD_MISC_SWITCH_OUT);
	add_switch(&file, 140, 0);
	add_sample(&file, 200, 0xa);
	add_sample(&file, 370, 0xb);
	expect_events(&file, &(struct transcript){ .with_header = true },
		      "event cpu-clock cpu\nevent sched:sched_switch off-cpu\n"
		      "100 7 sample 1 1x0 ip=64 adjusted\n100 7 sample 1 0x40 ip=64 adjusted\n"
		      "200 7 sample 0 1x100 ip=a adjusted\n"
		      "300 7 sample 1 1x0 ip=12c adjusted\n300 7 sample 1 0x70 ip=12c adjusted\n"
		      "370 7 sample 0 1x100 ip=b adjusted\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_each_kind_of_binary_has_its_address_rule),
		cmocka_unit_test(test_old_symbol_records_follow_their_samples),
		cmocka_unit_test(test_kallsyms_in_a_split_record_names_kernel_and_modules),
		cmocka_unit_test(test_large_records_and_late_ids),
		cmocka_unit_test(test_switch_samples_weigh_the_time_until_the_thread_runs),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
