/* The agent's spool, its labels, and the splitting of a window for Pyroscope. */
#include <ftw.h>
#include <pyroscope_push.pb-c.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cmocka.h>

#include "agent/files.h"
#include "agent/labels.h"
#include "agent/origin.h"
#include "agent/split.h"
#include "base/input.h"
#include "formats/pprof.h"

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define OTHER_ID "f123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define UID "11111111-2222-3333-4444-555555555555"
#define SLICE "kubepods-besteffort-pod11111111_2222_3333_4444_555555555555.slice"

static int enter_folder(void **state)
{
	*state = strdup("/tmp/ktally-agent-test-XXXXXX");
	return !*state || !mkdtemp(*state) || chdir(*state);
}

static int remove_entry(const char *path, UNUSED const struct stat *status, UNUSED int type,
			UNUSED struct FTW *place)
{
	return remove(path);
}

static int leave_folder(void **state)
{
	int ret = chdir("/") || nftw(*state, remove_entry, 8, FTW_DEPTH | FTW_PHYS);

	free(*state);
	return ret;
}

static void write_file(const char *path, size_t size)
{
	FILE *file = fopen(path, "w");

	assert_non_null(file);
	fprintf(file, "%*s", (int)size, "");
	fclose(file);
}

static struct spool_name add_window(struct spool *spool, size_t size, u64 max_bytes)
{
	struct spool_name name;
	char path[PATH_MAX];

	assert_int_equal(spool_prepare(spool, NULL), 0);
	name = spool_next_name(spool, 1700000000 * NS_PER_SEC);
	write_file(spool_path(spool, &name, SPOOL_WAITING, path), size);
	assert_int_equal(spool_update(spool, "processed", 100, max_bytes, NULL), 0);
	return name;
}

static void the_spool_keeps_its_byte_bound_and_other_files(UNUSED void **state)
{
	struct spool *spool, *other;
	char path[PATH_MAX], stranger[PATH_MAX];
	struct spool_name name;

	assert_int_equal(spool_open("a/spool", &spool, NULL), 0);
	assert_int_equal(spool_open("a/../a/spool", &other, NULL), -EBUSY);
	assert_int_equal(spool_open("other", &other, NULL), 0);
	name = add_window(other, 5000, 10000);
	assert_int_equal(rename(spool_path(other, &name, SPOOL_WAITING, path),
				spool_path(spool, &name, SPOOL_WAITING, stranger)),
			 0);
	for (int i = 0; i < 5; i++)
		name = add_window(spool, 400, 1000);
	assert_non_null(strstr(spool_path(spool, &name, SPOOL_WAITING, path),
			       "a/spool/ktally-0000000005-20231114T221320Z-"));
	assert_int_equal(spool_get_stats(spool).bytes, 800);
	assert_int_equal(spool_get_stats(spool).evicted, 3);
	/* What a consumer has moved away was not evicted, and the newest always stays. */
	assert_int_equal(unlink(path), 0);
	add_window(spool, 2000, 1000);
	assert_int_equal(spool_get_stats(spool).windows, 1);
	assert_int_equal(spool_get_stats(spool).evicted, 4);
	assert_int_equal(access(stranger, F_OK), 0);
	spool_free(spool);
	spool_free(other);
}

static void list_processed(const char *text, size_t size)
{
	FILE *list = fopen("processed", "we");

	assert_non_null(list);
	assert_int_equal(fwrite(text, 1, size, list), size);
	fclose(list);
}

static void the_processed_list_removes_only_what_it_means(UNUSED void **state)
{
	struct spool *spool;
	char line[100];

	list_processed("1\n2\n3\n", 6);
	assert_int_equal(spool_open("spool", &spool, NULL), 0);
	assert_int_equal(spool_update(spool, "processed", 100, 1000, NULL), 0);
	assert_int_equal(add_window(spool, 1, 1000).sequence, 4);
	/* Neither the tail of a long line nor half of 45 in UTF-16 is a 4. */
	list_processed(line, (size_t)sprintf(line, "#%62s4\n4%c5%c", "", 0, 0));
	add_window(spool, 1, 1000);
	assert_int_equal(spool_get_stats(spool).windows, 2);
	list_processed("4\r5", 3);
	add_window(spool, 1, 1000);
	assert_int_equal(spool_get_stats(spool).windows, 1);
	assert_int_equal(spool_get_stats(spool).processed, 2);
	spool_free(spool);
}

static void a_window_that_keeps_failing_yields_and_keeps_its_progress(UNUSED void **state)
{
	struct spool *spool;
	struct spool_job job;

	assert_int_equal(spool_open("spool", &spool, NULL), 0);
	add_window(spool, 1, 1000);
	add_window(spool, 1, 1000);
	for (int i = 0; i < 3; i++) {
		assert_true(spool_next_job(spool, &job));
		assert_int_equal(job.name.sequence, 1);
		job.parts_done++;
		spool_note_progress(spool, &job);
		spool_note_failure(spool, &job);
	}
	assert_true(spool_next_job(spool, &job));
	assert_int_equal(job.name.sequence, 2);
	spool_finish_job(spool, &job, false);
	spool_free(spool);

	assert_int_equal(spool_open("spool", &spool, NULL), 0);
	assert_true(spool_next_job(spool, &job));
	assert_int_equal(job.parts_done, 3);
	spool_finish_job(spool, &job, false);
	assert_false(spool_next_job(spool, &job));
	assert_int_equal(spool_next_name(spool, 0).sequence, 3);
	spool_free(spool);
}

static void cgroup_paths_name_their_workloads(UNUSED void **state)
{
	static const char *const cases[][2] = {
		{ "/", "||||" },
		{ "/system.slice/nginx.service/workers", "nginx.service||||" },
		{ "/user.slice/user@0.service/app.slice/a.service", "a.service||||" },
		{ "/docker/" OTHER_ID "/system.slice/inner.service", "|" OTHER_ID "|||" },
		{ "/system.slice/docker-" OTHER_ID ".scope",
		  "docker-" OTHER_ID ".scope|" OTHER_ID "|||" },
		{ "/libpod-conmon-" ID ".scope", "libpod-conmon-" ID ".scope||||" },
		{ "/kubepods/burstable/pod" UID "/" ID, "|" ID "|shop|cart-1|app-server" },
		{ "/../../" SLICE "/crio-" ID ".scope/container",
		  "crio-" ID ".scope|" ID "|shop|cart-1|app-server" },
		{ "/containerd.service/" SLICE ":cri-containerd:" OTHER_ID,
		  "containerd.service|" OTHER_ID "|shop|cart-1|" },
	};
	struct kubelet kubelet = { .logs = "logs" };
	struct origin origin;
	char text[1200];

	assert_int_equal(files_make_folder("logs/pods/shop_cart-1_" UID), 0);
	assert_int_equal(files_make_folder("logs/containers"), 0);
	write_file("logs/containers/cart-1_shop_app-server-" ID ".log", 0);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		origin_find(cases[i][0], &kubelet, &origin);
		snprintf(text, sizeof(text), "%s|%s|%s|%s|%s", origin.unit, origin.container_id,
			 origin.namespace, origin.pod, origin.container);
		assert_string_equal(text, cases[i][1]);
	}
	kubelet_free(&kubelet);
}

/* Adds distinct stacks of one frame, each with two samples. */
static void add_stacks(struct profile *profile, const char *comm, const char *cgroup, int count,
		       int name_size)
{
	struct profile_label labels[2] = { 0 };
	char name[2000];

	labels[0].key = profile_add_string(profile, "comm");
	labels[0].text = profile_add_string(profile, comm);
	labels[1].key = profile_add_string(profile, "cgroup");
	labels[1].text = profile_add_string(profile, cgroup);
	for (int i = 0; i < count; i++) {
		u32 frame;

		snprintf(name, sizeof(name), "%0*d", name_size, i);
		frame = profile_add_named_frame(profile, name);
		profile_add_sample(profile, profile_add_stack(profile, &frame, 1),
				   profile_add_labels(profile, labels, 2), (s64[]){ 2, 2 });
	}
}

struct tally {
	u64 parts, many, wide, kworker;
};

static int tally_part(void *context, const struct part *part, UNUSED struct ktally_error *err)
{
	Pyroscope__Push *push = pyroscope__push__unpack(NULL, part->size, part->body);
	const Pyroscope__Series *series = push->series[0];
	const ProtobufCBinaryData *pprof = &series->uploads[0]->pprof;
	const char *service = series->labels[1]->value;
	struct tally *tally = context;
	struct profile *profile;
	struct input *input;
	const u8 *plain;
	size_t count;

	assert_int_equal(input_from_memory(pprof->data, pprof->len, "part", &input, NULL), 0);
	assert_int_equal(input_inflate(input, NULL), 0);
	assert_int_equal(input_peek(input, PART_MAX_BYTES, &plain, NULL), part->plain_size);
	assert_int_equal(pprof_read(input, &profile, NULL), 0);
	assert_in_range(profile_sample_count(profile), 1, 16000);
	assert_string_equal(profile_string(profile, profile_types(profile, &count)[1].name),
			    "page_faults");
	for (size_t i = 0; i < series->n_labels; i++)
		assert_in_range(strlen(series->labels[i]->value), 1, 2048);
	tally->parts++;
	tally->many += strcmp(service, "many") == 0 ? count_samples(profile) : 0;
	tally->wide += strcmp(service, "wide") == 0 ? count_samples(profile) : 0;
	tally->kworker += strcmp(service, "kworker") == 0 ? count_samples(profile) : 0;
	profile_free(profile);
	input_free(input);
	pyroscope__push__free_unpacked(push, NULL);
	return 0;
}

static void windows_are_split_to_the_limits(UNUSED void **state)
{
	struct profile *raw = profile_new(), *window;
	struct label_config config = { .host = "h" };
	struct spool_name name = { .sequence = 1 };
	struct tally all = { 0 }, rest = { 0 };
	char long_cgroup[3000] = "";

	memset(long_cgroup, 0xff, sizeof(long_cgroup) - 1);
	profile_add_type(raw, "samples", "count");
	profile_add_type(raw, "page-faults", "count");
	add_stacks(raw, "kworker/0:1", "/", 1, 1);
	add_stacks(raw, "x", "/many.service", 16001, 1);
	add_stacks(raw, "wide", long_cgroup, 1000, 1900);
	add_stacks(raw, "kworker/1:1", "/", 1, 1);
	assert_int_equal(labels_apply(&config, raw, &window, NULL), 0);
	assert_int_equal(split_window(window, &name, 0, tally_part, &all, NULL), 0);
	assert_int_equal(all.parts, 5);
	assert_int_equal(all.kworker, 4);
	assert_int_equal(all.many, 32002);
	assert_int_equal(all.wide, 2000);
	assert_int_equal(split_window(window, &name, 2, tally_part, &rest, NULL), 0);
	assert_int_equal(rest.parts, 3);
	assert_int_equal(rest.many, 2);
	profile_free(raw);
	profile_free(window);
}

#define IN_FOLDER(test) cmocka_unit_test_setup_teardown(test, enter_folder, leave_folder)

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_FOLDER(the_spool_keeps_its_byte_bound_and_other_files),
		IN_FOLDER(the_processed_list_removes_only_what_it_means),
		IN_FOLDER(a_window_that_keeps_failing_yields_and_keeps_its_progress),
		IN_FOLDER(cgroup_paths_name_their_workloads),
		cmocka_unit_test(windows_are_split_to_the_limits),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
