/* Opens copies of this program, replaces or damages them, and asks for a function's name. */
#include <dirent.h>
#include <ftw.h>
#include <limits.h>
#include <poll.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sysmacros.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <cmocka.h>

#include "base/clock.h"
#include "base/text.h"
#include "binaries/elf_file.h"
#include "binaries/file.h"
#include "store/symbolize.h"

#define GONE_PID 0x7fffff00
#define NAME "sampled_function"
#define OTHER_NAME "Xampled_function"

static const struct timespec long_ago[2] = { { .tv_sec = 1 }, { .tv_sec = 1 } };

static struct {
	char folder[64];
	u8 *image; /* this program */
	size_t size;
	u64 function; /* the offset of sampled_function in it */
	struct build_id build_id;
	struct binary_store *store;
	int warnings;
	char warning[1024];
} test;

static __attribute__((noinline, used)) int sampled_function(void)
{
	return getpid() + 1;
}

static void note_warning(UNUSED void *context, UNUSED enum ktally_log_level level,
			 const char *message)
{
	test.warnings++;
	snprintf(test.warning, sizeof(test.warning), "%s", message);
}

static const struct ktally_log test_log = { .write = note_warning };

static int load_image(UNUSED void **state)
{
	struct stat status;
	int fd = file_open(OWN_ROOT, "/proc/self/exe", &status);
	Elf *elf = elf_file_begin(fd);
	GElf_Phdr headers;
	u64 available;

	test.size = (size_t)status.st_size;
	test.image = malloc(test.size);
	assert_true(file_read(fd, test.image, test.size, 0));
	elf_file_build_id(elf, &test.build_id);
	assert_true(elf_file_segment(elf, PT_PHDR, &headers));
	assert_true(elf_file_offset_of(
		elf, (uintptr_t)sampled_function - getauxval(AT_PHDR) + headers.p_vaddr,
		&test.function, &available));
	elf_end(elf);
	close(fd);
	unsetenv("DEBUGINFOD_URLS");
	return 0;
}

static int free_image(UNUSED void **state)
{
	free(test.image);
	return 0;
}

static void new_store(const char *symfs)
{
	binary_store_free(test.store);
	test.store = binary_store_new(&(struct binary_store_options){
		.log = &test_log, .symfs = symfs, .no_lines = true });
	test.warnings = 0;
}

static int set_up(UNUSED void **state)
{
	snprintf(test.folder, sizeof(test.folder), "/tmp/ktally-store-XXXXXX");
	assert_non_null(mkdtemp(test.folder));
	setenv("HOME", test.folder, 1);
	new_store(NULL);
	return 0;
}

static int remove_entry(const char *path, UNUSED const struct stat *status, UNUSED int type,
			UNUSED struct FTW *walk)
{
	return remove(path);
}

static int tear_down(UNUSED void **state)
{
	binary_store_free(test.store);
	test.store = NULL;
	return nftw(test.folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

/* The last few results stay valid. */
PRINTF_LIKE(1, 2) static const char *path_of(const char *format, ...)
{
	static char paths[8][PATH_MAX];
	static size_t next;
	char *path = paths[next++ % ARRAY_SIZE(paths)];
	size_t size = (size_t)snprintf(path, PATH_MAX, "%s/", test.folder);
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(path + size, PATH_MAX - size, format, arguments);
	va_end(arguments);
	return path;
}

static void write_file(const char *path, const void *data, size_t size)
{
	char folder[PATH_MAX];
	FILE *file;

	for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
		snprintf(folder, sizeof(folder), "%.*s", (int)(slash - path), path);
		mkdir(folder, 0700);
	}
	file = fopen(path, "we");
	assert_non_null(file);
	assert_int_equal(fwrite(data, 1, size, file), size);
	assert_int_equal(fclose(file), 0);
}

enum change {
	SAME = 0,
	RENAMED = 1 << 0,
	OTHER_ID = 1 << 1,
	NO_ID = 1 << 2,
};

static void write_copy(const char *path, unsigned int changes)
{
	u8 *copy = malloc(test.size), *id;

	assert_non_null(copy);
	memcpy(copy, test.image, test.size);
	for (u8 *at = copy; (changes & RENAMED) &&
			    (at = memmem(at, test.size - (size_t)(at - copy), NAME, sizeof(NAME)));)
		*at = OTHER_NAME[0];
	id = memmem(copy, test.size, test.build_id.bytes, test.build_id.size);
	id[0] ^= !!(changes & OTHER_ID);
	id[-1] ^= !!(changes & NO_ID);
	write_file(path, copy, test.size);
	free(copy);
}

static struct mmap_event by_build_id(const char *path)
{
	return (struct mmap_event){
		.start = 0x10000, .size = test.size, .path = path, .build_id = test.build_id
	};
}

static struct mmap_event by_inode(const char *path)
{
	struct mmap_event mmap = by_build_id(path);
	struct stat status;

	assert_int_equal(stat(path, &status), 0);
	mmap.build_id = (struct build_id){ 0 };
	mmap.major = major(status.st_dev);
	mmap.minor = minor(status.st_dev);
	mmap.inode = status.st_ino;
	return mmap;
}

static const char *name_in(struct profile_mapping mapping, u64 address)
{
	static char name[256];
	struct profile *profile = profile_new();
	struct profile_frame frame = { address, profile_add_mapping(profile, &mapping), 0 };
	u32 id = profile_add_frame(profile, &frame);
	const struct profile_line *lines;
	size_t count;

	assert_int_equal(symbolize_profile(test.store, profile, NULL), 0);
	lines = profile_lines(profile, profile_frame(profile, id).lines, &count);
	snprintf(name, sizeof(name), "%s",
		 profile_string(profile,
				count ? profile_function(profile, lines[count - 1].function)->name
				      : 0));
	profile_free(profile);
	return name;
}

static const char *name_of(u64 binary)
{
	assert_int_not_equal(binary, 0);
	return name_in((struct profile_mapping){ .limit = test.size, .binary = binary },
		       test.function);
}

static u64 open_gone(struct mmap_event mmap)
{
	return binary_store_open(test.store, GONE_PID, &mmap);
}

static u64 refer(struct mmap_event mmap)
{
	return binary_store_refer(test.store, 1, &mmap);
}

static void assert_one_warning(const char *part)
{
	assert_int_equal(test.warnings, 1);
	if (!strstr(test.warning, part))
		fail_msg("'%s' lacks '%s'", test.warning, part);
	test.warnings = 0;
}

static size_t open_descriptors(void)
{
	DIR *folder = opendir("/proc/self/fd");
	size_t count = 0;

	assert_non_null(folder);
	while (readdir(folder))
		count++;
	closedir(folder);
	return count;
}

static void names_outlive_the_process_and_the_file(UNUSED void **state)
{
	const char *path = path_of("program");
	struct mmap_event mmap;
	u64 binary;

	write_copy(path, SAME);
	mmap = by_inode(path);
	binary = open_gone(mmap);
	assert_int_equal(open_gone(mmap), binary);
	assert_memory_equal(binary_build_id(test.store, binary), &test.build_id,
			    sizeof(test.build_id));
	unlink(path);
	mmap.path = path_of("program (deleted)");
	assert_int_equal(open_gone(mmap), binary);
	write_copy(path, RENAMED | OTHER_ID);
	assert_int_equal(open_gone(mmap), binary);
	assert_string_equal(name_of(binary), NAME);
	assert_int_equal(test.warnings, 0);
}

static void another_file_at_the_path_lends_no_names(UNUSED void **state)
{
	const char *path = path_of("program");
	struct mmap_event old;
	u64 binary;

	write_copy(path, SAME);
	old = by_inode(path);
	write_copy(path_of("new"), RENAMED);
	assert_int_equal(rename(path_of("new"), path), 0);
	binary = open_gone(old);
	assert_string_equal(name_of(binary), "");
	assert_string_equal(name_of(binary), "");
	assert_one_warning("not the one that ran");
}

static void a_file_written_after_the_mapping_lends_no_names(UNUSED void **state)
{
	u64 mapped = clock_ns(CLOCK_MONOTONIC) - NS_PER_SEC, earlier, later;
	const char *path = path_of("program");
	struct mmap_event mmap;

	write_copy(path, RENAMED | NO_ID);
	mmap = by_inode(path);
	earlier = binary_store_open_at(test.store, GONE_PID, &mmap, mapped);
	later = binary_store_open_at(test.store, GONE_PID, &mmap, clock_ns(CLOCK_MONOTONIC));
	assert_string_equal(name_of(later), OTHER_NAME);
	assert_string_equal(name_of(earlier), "");
	unlink(path);
	assert_string_equal(name_of(binary_store_open_at(test.store, GONE_PID, &mmap, mapped)), "");
}

/* The name from a file that this process mapped a second ago, and still has mapped. */
static const char *name_seen_late(const char *path, const char *moved)
{
	u64 mapped = clock_ns(CLOCK_MONOTONIC) - NS_PER_SEC, binary;
	struct mmap_event event = by_inode(path);
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	void *memory = mmap(NULL, 4096, PROT_READ, MAP_PRIVATE, fd, 0);

	assert_ptr_not_equal(memory, MAP_FAILED);
	close(fd);
	event.start = (uintptr_t)memory;
	event.size = 4096;
	assert_int_equal(utimensat(AT_FDCWD, path, long_ago, 0), 0);
	if (moved)
		assert_int_equal(rename(path, moved), 0);
	binary = binary_store_open_at(test.store, (u32)getpid(), &event, mapped);
	munmap(memory, 4096);
	return name_of(binary);
}

/* `cp -p` puts the old mtime back, so only the ctime has moved, as it does for a renaming. */
static void a_mapped_file_that_was_written_in_secret_lends_no_names(UNUSED void **state)
{
	write_copy(path_of("written"), RENAMED);
	assert_string_equal(name_seen_late(path_of("written"), NULL), "");
	/* Only root may open a file through its mapping. */
	if (geteuid())
		return;
	write_copy(path_of("program"), SAME);
	assert_string_equal(name_seen_late(path_of("program"), path_of("moved")), NAME);
}

static void a_failure_is_not_final(UNUSED void **state)
{
	const char *path = path_of("folder/program");
	struct mmap_event mmap;
	u64 missed, found;

	write_copy(path, SAME);
	mmap = by_inode(path);
	assert_int_equal(rename(path_of("folder"), path_of("away")), 0);
	missed = open_gone(mmap);
	assert_int_equal(binary_build_id(test.store, missed)->size, 0);
	assert_int_equal(rename(path_of("away"), path_of("folder")), 0);
	found = open_gone(mmap);
	assert_int_not_equal(found, missed);
	assert_string_equal(name_of(found), NAME);
	assert_string_equal(name_of(missed), NAME);
}

static void a_forged_build_id_names_only_its_own_file(UNUSED void **state)
{
	const char *path = path_of("program");
	u64 forged, replaced;

	write_copy(path_of("forged"), RENAMED);
	forged = open_gone(by_inode(path_of("forged")));
	write_copy(path, RENAMED);
	replaced = open_gone(by_inode(path));
	unlink(path);
	write_copy(path, SAME);
	assert_string_equal(name_of(forged), OTHER_NAME);
	assert_string_equal(name_of(replaced), OTHER_NAME);
	assert_string_equal(name_of(open_gone(by_inode(path))), NAME);
}

/* Opens a fresh copy whose mtime is long ago, in a fresh store. */
static u64 open_copy(const char *path, unsigned int changes)
{
	new_store(NULL);
	write_copy(path, changes);
	utimensat(AT_FDCWD, path, long_ago, 0);
	return open_gone(by_inode(path));
}

static void a_file_that_changes_in_place_loses_its_names(UNUSED void **state)
{
	static const unsigned int builds[][2] = { { SAME, RENAMED | OTHER_ID },
						  { SAME, RENAMED },
						  { NO_ID, RENAMED | NO_ID } };
	const char *path = path_of("program");
	u64 binary;

	for (size_t i = 0; i < 8 * ARRAY_SIZE(builds); i++) {
		bool named_before = i & 1, keeps_time = i & 2, trimmed = i & 4;

		binary = open_copy(path, builds[i / 8][0]);
		binary_hold(test.store, binary);
		if (named_before)
			assert_string_equal(name_of(binary), NAME);
		if (trimmed)
			binary_store_trim(test.store, 0);
		write_copy(path, builds[i / 8][1]);
		if (keeps_time)
			utimensat(AT_FDCWD, path, long_ago, 0);
		assert_string_equal(name_of(binary), "");
		assert_one_warning("overwritten");
	}
	binary = open_copy(path, SAME);
	assert_string_equal(name_in((struct profile_mapping){ .binary = binary }, 1), "");
	assert_int_equal(truncate(path, 8192), 0);
	assert_string_equal(name_of(binary), "");
	assert_one_warning("cut short");
}

static void a_file_whose_bytes_stay_keeps_its_names(UNUSED void **state)
{
	const char *path = path_of("program");
	u64 binary = open_copy(path, SAME);

	utimensat(AT_FDCWD, path, NULL, 0);
	assert_string_equal(name_of(binary), NAME);
	write_copy(path, SAME);
	assert_string_equal(name_of(binary), NAME);

	binary = open_copy(path, NO_ID);
	assert_int_equal(chmod(path, 0755), 0);
	assert_int_equal(rename(path, path_of("renamed")), 0);
	assert_string_equal(name_of(binary), NAME);
	assert_int_equal(test.warnings, 0);
}

/* Opens one more binary each time, as a drain does while a profile gets its names. */
static void open_another(void *context)
{
	const struct unwind_table *table;

	binary_table(test.store, open_gone(by_inode(path_of("other"))), &table);
	++*(int *)context;
}

static void the_thread_answers_later_and_alike(UNUSED void **state)
{
	const struct unwind_table *table, *direct;
	int keep_ups = 0;
	struct keep_up keep_up = { open_another, &keep_ups };
	struct pollfd answers = { .events = POLLIN };
	u64 binary;

	write_copy(path_of("direct"), SAME);
	write_copy(path_of("program"), SAME);
	write_copy(path_of("other"), SAME);
	assert_int_equal(binary_table(test.store, open_gone(by_inode(path_of("direct"))), &direct),
			 0);
	assert_int_equal(binary_store_start_server(test.store, &keep_up, NULL), 0);
	binary = open_gone(by_inode(path_of("program")));
	assert_false(binary_is_identified(test.store, binary));
	assert_int_equal(binary_table(test.store, binary, &table), -EAGAIN);
	answers.fd = binary_store_answers_fd(test.store);
	while (binary_table(test.store, binary, &table)) {
		assert_int_equal(poll(&answers, 1, 60000), 1);
		binary_store_take_answers(test.store);
	}
	assert_true(binary_is_identified(test.store, binary));
	assert_true(build_id_matches(&test.build_id, binary_build_id(test.store, binary)));
	assert_int_equal(table->row_count, direct->row_count);
	assert_memory_equal(table->rows, direct->rows, table->row_count * sizeof(*table->rows));
	assert_string_equal(name_of(binary), NAME);
	assert_int_not_equal(keep_ups, 0);
	binary_store_stop_server(test.store);
}

static void only_tables_out_of_use_are_trimmed(UNUSED void **state)
{
	const struct unwind_table *table;
	struct keep_up keep_up = { 0 };
	u64 idle, busy;

	write_copy(path_of("idle"), SAME);
	write_copy(path_of("busy"), SAME);
	idle = open_gone(by_inode(path_of("idle")));
	busy = open_gone(by_inode(path_of("busy")));
	binary_table(test.store, idle, &table);
	for (int drain = 0; drain < 2; drain++) {
		binary_table(test.store, busy, &table);
		binary_store_trim_tables(test.store, 0, true);
	}
	/* With a thread, a table that has to be compiled again is not there at once. */
	assert_int_equal(binary_store_start_server(test.store, &keep_up, NULL), 0);
	assert_int_equal(binary_table(test.store, busy, &table), 0);
	assert_int_equal(binary_table(test.store, idle, &table), -EAGAIN);
}

static void only_regular_files_are_opened(UNUSED void **state)
{
	alarm(60);
	assert_int_equal(mkfifo(path_of("fifo"), 0600), 0);
	assert_int_equal(symlink("/dev/zero", path_of("device")), 0);
	assert_string_equal(name_of(open_gone(by_inode(path_of("fifo")))), "");
	assert_one_warning("not a regular file");
	assert_string_equal(name_of(refer(by_build_id(path_of("device")))), "");
	assert_one_warning("not a regular file");
	alarm(0);
}

static void links_stay_inside_their_root(UNUSED void **state)
{
	struct stat status;
	int root, fd;

	write_file(path_of("outside"), "outside", 7);
	write_file(path_of("root/outside"), "in", 2);
	assert_int_equal(symlink("../outside", path_of("root/up")), 0);
	assert_int_equal(symlink(path_of("outside"), path_of("root/absolute")), 0);
	root = file_find_folder(OWN_ROOT, path_of("root"));
	fd = file_open(root, "/up", &status);
	assert_true(fd >= 0);
	assert_int_equal(status.st_size, 2);
	assert_int_equal(file_open(root, "/absolute", &status), -ENOENT);
	close(fd);
	close(root);
}

static void thousands_of_binaries_fit_few_descriptors(UNUSED void **state)
{
	enum {
		COUNT = 5000
	};
	size_t before = open_descriptors();
	struct rlimit limit, low;
	static u64 binaries[COUNT];
	u64 deleted;

	getrlimit(RLIMIT_NOFILE, &limit);
	low = (struct rlimit){ 128, limit.rlim_max };
	setrlimit(RLIMIT_NOFILE, &low);
	write_copy(path_of("deleted"), SAME);
	deleted = open_gone(by_inode(path_of("deleted")));
	unlink(path_of("deleted"));
	write_copy(path_of("program"), SAME);
	for (int i = 0; i < COUNT; i++)
		assert_int_equal(link(path_of("program"), path_of("%d", i)), 0);
	for (int i = 0; i < COUNT; i++)
		binaries[i] = open_gone(by_inode(path_of("%d", i)));
	assert_in_range(open_descriptors(), before, before + 66);
	for (int i = 0; i < COUNT; i += 25)
		assert_string_equal(name_of(binaries[i]), NAME);
	assert_string_equal(name_of(deleted), NAME);

	binary_hold(test.store, binaries[0]);
	binary_store_trim(test.store, 0);
	assert_int_equal(binary_store_memory(test.store), 0);
	assert_in_range(open_descriptors(), before, before + 1);
	assert_false(binary_exists(test.store, binaries[1]));
	assert_string_equal(name_of(binaries[0]), NAME);
	assert_int_equal(test.warnings, 0);
	setrlimit(RLIMIT_NOFILE, &limit);
}

static void a_lack_of_descriptors_passes(UNUSED void **state)
{
	struct rlimit limit, none;
	struct mmap_event mmap;
	u64 binary;

	write_copy(path_of("program"), SAME);
	mmap = by_inode(path_of("program"));
	getrlimit(RLIMIT_NOFILE, &limit);
	none = (struct rlimit){ 3, limit.rlim_max };
	setrlimit(RLIMIT_NOFILE, &none);
	binary = open_gone(mmap);
	name_of(binary);
	setrlimit(RLIMIT_NOFILE, &limit);
	assert_one_warning("ulimit -n");
	open_gone(mmap);
	assert_string_equal(name_of(binary), NAME);
}

static void a_recording_needs_the_same_build_id(UNUSED void **state)
{
	const char *path = path_of("program");
	char hex[2 * BUILD_ID_MAX + 1];

	write_copy(path, SAME);
	assert_string_equal(name_of(refer(by_build_id(path))), NAME);

	new_store(NULL);
	write_copy(path, RENAMED | OTHER_ID);
	assert_string_equal(name_of(refer(by_build_id(path))), "");
	assert_one_warning("not the one that ran; put a copy under --symfs");

	new_store(test.folder);
	write_copy(path_of("opt/app"), SAME);
	assert_string_equal(name_of(refer(by_build_id("/opt/app"))), NAME);

	new_store(NULL);
	text_to_hex(test.build_id.bytes, test.build_id.size, hex);
	write_copy(path_of(".debug/.build-id/%.2s/%s/elf", hex, hex + 2), SAME);
	assert_string_equal(name_of(refer(by_build_id(path))), NAME);
}

static void set_recording(const char *hostname, s64 age_ns)
{
	struct utsname here;

	uname(&here);
	new_store(NULL);
	binary_store_set_recording(test.store, hostname ? hostname : here.nodename, here.release,
				   (s64)clock_ns(CLOCK_REALTIME) - age_ns);
}

static void a_recording_without_build_ids_needs_other_proof(UNUSED void **state)
{
	const char *path = path_of("program");
	struct mmap_event mmap;

	write_copy(path, SAME);
	mmap = by_inode(path);
	set_recording("elsewhere.example", 0);
	assert_string_equal(name_of(refer(mmap)), "");
	assert_one_warning("--build-id");
	set_recording(NULL, NS_PER_SEC * 5);
	assert_string_equal(name_of(refer(mmap)), "");
	set_recording(NULL, 0);
	assert_string_equal(name_of(refer(mmap)), NAME);
	mmap.inode++;
	assert_string_equal(name_of(refer(mmap)), "");
	new_store(test.folder);
	mmap.path = "/program";
	assert_string_equal(name_of(refer(mmap)), NAME);
}

static void a_recorded_kernel_is_named_by_its_own_symbols(UNUSED void **state)
{
	static const char list[] = "ffffffff81000000 T _text\n"
				   "ffffffff81000100 T old_function\n"
				   "ffffffff81000200 T _etext\n";
	struct mmap_event mmap = { .start = 0xffffffff9a000000,
				   .size = 1 << 24,
				   .offset = 0xffffffff9a000000,
				   .path = "[kernel.kallsyms]_text",
				   .build_id = { 2, { 0xab, 0xcd } } };
	struct profile_mapping mapping = { .binary = binary_store_refer(test.store, KERNEL_PID,
									&mmap) };

	assert_string_equal(name_in(mapping, mmap.start + 0x180), "");
	assert_one_warning("no names");
	write_file(path_of(".debug/.build-id/ab/cd/kallsyms"), list, strlen(list));
	assert_string_equal(name_in(mapping, mmap.start + 0x180), "old_function");
}

static void listed_symbols_follow_their_rule(UNUSED void **state)
{
	static const struct listed_symbol symbols[] = { { 0x5010, 1, "absolute" },
							{ 0x20, 1, "_Z8relativev" },
							{ 0x320, 1, "by_offset" } };
	static const char *const names[] = { [ADDRESS_ABSOLUTE] = "absolute",
					     [ADDRESS_IN_MAPPING] = "relative()",
					     [ADDRESS_FILE_OFFSET] = "by_offset" };

	for (enum address_rule rule = 0; rule < ARRAY_SIZE(names); rule++) {
		struct symbol_list list = { .path = "lib",
					    .rule = rule,
					    .bias = rule ? 0x10 : 0,
					    .symbols = symbols,
					    .count = ARRAY_SIZE(symbols) };
		struct profile_mapping mapping = { .start = 0x5000,
						   .limit = 0x6000,
						   .offset = 0x300,
						   .binary = binary_store_add_symbols(test.store,
										      &list) };

		assert_string_equal(name_in(mapping, 0x5010), names[rule]);
	}
}

static void each_incarnation_has_its_own_perf_map(UNUSED void **state)
{
	struct mmap_event mmap = { .start = 0x1000, .size = 0x1000, .path = "//anon" };
	u32 pid = (u32)getpid();
	struct profile_mapping first = { 0 }, second = { 0 };
	char path[32];

	snprintf(path, sizeof(path), "/tmp/perf-%u.map", pid);
	write_file(path, "1000 10 stale\n", 14);
	utimensat(AT_FDCWD, path, long_ago, 0);
	first.binary = binary_store_open(test.store, pid, &mmap);
	assert_string_equal(name_in(first, 0x1000), "");
	write_file(path, "1000 10 first\n", 14);
	binary_store_forget_process(test.store, pid);
	write_file(path, "1000 10 second\n", 15);
	second.binary = binary_store_open(test.store, pid, &mmap);
	assert_string_equal(name_in(second, 0x1000), "second");
	assert_string_equal(name_in(first, 0x1000), "first");
	unlink(path);
	binary_store_trim(test.store, 0);
	assert_int_equal(test.warnings, 0);
}

static void incarnations_share_the_warning_about_their_perf_map(UNUSED void **state)
{
	struct mmap_event mmap = { .start = 0x1000, .size = 0x1000, .path = "//anon" };
	u32 pid = (u32)getpid();
	char path[32];

	snprintf(path, sizeof(path), "/tmp/perf-%u.map", pid);
	write_file(path, "no map\n", 7);
	for (int i = 0; i < 2; i++) {
		struct profile_mapping code = { .binary =
							binary_store_open(test.store, pid, &mmap) };

		binary_store_forget_process(test.store, pid);
		assert_string_equal(name_in(code, 0x1000), "");
	}
	unlink(path);
	assert_int_equal(test.warnings, 1);
}

#define STORE_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		STORE_TEST(names_outlive_the_process_and_the_file),
		STORE_TEST(another_file_at_the_path_lends_no_names),
		STORE_TEST(a_file_written_after_the_mapping_lends_no_names),
		STORE_TEST(a_mapped_file_that_was_written_in_secret_lends_no_names),
		STORE_TEST(a_failure_is_not_final),
		STORE_TEST(a_forged_build_id_names_only_its_own_file),
		STORE_TEST(a_file_that_changes_in_place_loses_its_names),
		STORE_TEST(a_file_whose_bytes_stay_keeps_its_names),
		STORE_TEST(the_thread_answers_later_and_alike),
		STORE_TEST(only_tables_out_of_use_are_trimmed),
		STORE_TEST(only_regular_files_are_opened),
		STORE_TEST(links_stay_inside_their_root),
		STORE_TEST(thousands_of_binaries_fit_few_descriptors),
		STORE_TEST(a_lack_of_descriptors_passes),
		STORE_TEST(a_recording_needs_the_same_build_id),
		STORE_TEST(a_recording_without_build_ids_needs_other_proof),
		STORE_TEST(a_recorded_kernel_is_named_by_its_own_symbols),
		STORE_TEST(listed_symbols_follow_their_rule),
		STORE_TEST(each_incarnation_has_its_own_perf_map),
		STORE_TEST(incarnations_share_the_warning_about_their_perf_map),
	};

	return cmocka_run_group_tests(tests, load_image, free_image);
}
