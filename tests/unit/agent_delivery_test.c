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

#include "agent/encode.h"
#include "agent/export/pyroscope.h"
#include "agent/files.h"
#include "agent/labels.h"
#include "agent/spool_jobs.h"
#include "analysis/summary.h"
#include "base/input.h"
#include "formats/pprof.h"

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

static struct spool *open_for_pushing(void)
{
	struct spool *spool;

	assert_int_equal(spool_open("spool", &spool, NULL), 0);
	spool_set_exporters(spool, 1U << EXPORTER_PUSH, false);
	return spool;
}

static bool next_job(struct spool *spool, struct spool_job *job)
{
	progress_free(&job->progress);
	*job = (struct spool_job){ 0 };
	return spool_next_job(spool, &(struct spool_wish){ .exporter = EXPORTER_PUSH }, job);
}

static void note_part(struct spool *spool, struct spool_job *job, size_t part)
{
	assert_int_equal(progress_reserve(&job->progress, part + 1), 0);
	progress_mark(&job->progress, part);
	spool_note_progress(spool, job);
}

static void finish(struct spool *spool, struct spool_job *job)
{
	job->progress.finished = true;
	spool_note_progress(spool, job);
}

static void a_window_that_keeps_failing_yields_and_keeps_its_progress(UNUSED void **state)
{
	struct spool *spool = open_for_pushing();
	struct spool_job job = { 0 };

	add_window(spool, 1, 1000);
	add_window(spool, 1, 1000);
	for (size_t i = 0; i < 3; i++) {
		assert_true(next_job(spool, &job));
		assert_int_equal(job.name.sequence, 1);
		note_part(spool, &job, 300 * i);
		spool_note_failure(spool, &job);
	}
	assert_true(next_job(spool, &job));
	assert_int_equal(job.name.sequence, 2);
	finish(spool, &job);
	spool_free(spool);

	spool = open_for_pushing();
	assert_true(next_job(spool, &job));
	for (size_t part = 0; part < 900; part++)
		assert_int_equal(progress_has(&job.progress, part), part % 300 == 0);
	finish(spool, &job);
	assert_false(next_job(spool, &job));
	assert_int_equal(spool_next_name(spool, 0).sequence, 3);
	assert_int_equal(access("spool/.ktally-progress", F_OK), -1);
	spool_free(spool);
}

static void a_refused_window_that_is_renamed_back_is_sent_whole(UNUSED void **state)
{
	struct spool *spool = open_for_pushing();
	struct spool_job job = { 0 }, other = { 0 };
	struct spool_wish wish = { .exporter = EXPORTER_PUSH,
				   .busy = &job.name.sequence,
				   .busy_count = 1 };
	char refused[PATH_MAX], waiting[PATH_MAX];

	add_window(spool, 1, 1000);
	add_window(spool, 1, 1000);
	assert_true(next_job(spool, &job));
	note_part(spool, &job, 0);
	/* This one keeps the journal from being removed. */
	assert_true(spool_next_job(spool, &wish, &other));
	note_part(spool, &other, 0);
	job.progress.refused = true;
	finish(spool, &job);
	assert_int_equal(rename(spool_path(spool, &job.name, SPOOL_REFUSED, refused),
				spool_path(spool, &job.name, SPOOL_WAITING, waiting)),
			 0);
	spool_free(spool);

	spool = open_for_pushing();
	assert_true(next_job(spool, &job));
	assert_int_equal(job.name.sequence, 1);
	assert_false(progress_has_any(&job.progress));
	progress_free(&job.progress);
	progress_free(&other.progress);
	spool_free(spool);
}

static void the_journal_stays_short_and_survives_a_torn_line(UNUSED void **state)
{
	struct spool *spool = open_for_pushing();
	struct spool_job job = { 0 };
	struct stat status;
	FILE *journal;

	add_window(spool, 1, 1000);
	assert_true(next_job(spool, &job));
	for (int i = 0; i < 1000; i++)
		note_part(spool, &job, 1);
	add_window(spool, 1, 1000);
	assert_int_equal(stat("spool/.ktally-progress", &status), 0);
	assert_int_equal(status.st_size, strlen("push 1 0 02\n"));
	spool_free(spool);
	journal = fopen("spool/.ktally-progress", "ae");
	assert_non_null(journal);
	fputs("push 1 0 ", journal);
	fclose(journal);

	for (size_t part = 2; part < 4; part++) {
		spool = open_for_pushing();
		assert_true(next_job(spool, &job));
		assert_true(progress_has(&job.progress, part - 1));
		note_part(spool, &job, part);
		spool_free(spool);
	}
	progress_free(&job.progress);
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

static void tally_part(const struct division *division, const struct part *part,
		       struct tally *tally)
{
	struct push_request request = { 0 };
	int ret = pyroscope_backend.encode(division, &part, 1, &(struct spool_name){ 0 }, &request,
					   NULL);
	Pyroscope__Push *push =
		pyroscope__push__unpack(NULL, request.body.size, (u8 *)request.body.data);
	const Pyroscope__Series *series = push->series[0];
	const ProtobufCBinaryData *pprof = &series->uploads[0]->pprof;
	const char *service = series->labels[1]->value;
	struct profile *profile;
	struct input *input;
	const u8 *plain;
	size_t count;

	assert_int_equal(ret, 0);
	assert_in_range(request.plain_size, 1, part->weight);
	assert_int_equal(input_from_memory(pprof->data, pprof->len, "part", &input, NULL), 0);
	assert_int_equal(input_inflate(input, NULL), 0);
	assert_int_equal(input_peek(input, PART_MAX_BYTES, &plain, NULL), request.plain_size);
	assert_int_equal(pprof_read(input, &profile, NULL), 0);
	assert_in_range(profile_sample_count(profile), 1, 16000);
	assert_string_equal(profile_string(profile, profile_types(profile, &count)[1].name),
			    "page_faults");
	for (size_t i = 0; i < series->n_labels; i++)
		assert_in_range(strlen(series->labels[i]->value), 1, 2048);
	tally->parts++;
	tally->many += strcmp(service, "many") == 0 ? profile_type_sum(profile, 0) : 0;
	tally->wide += strcmp(service, "wide") == 0 ? profile_type_sum(profile, 0) : 0;
	tally->kworker += strcmp(service, "kworker") == 0 ? profile_type_sum(profile, 0) : 0;
	profile_free(profile);
	input_free(input);
	pyroscope__push__free_unpacked(push, NULL);
	free(request.body.data);
}

static void windows_are_split_to_the_limits(UNUSED void **state)
{
	struct profile *raw = profile_new(), *window;
	struct label_config config = { .host = "h" };
	struct division *division;
	struct tally all = { 0 };
	struct workloads *workloads;
	char long_cgroup[3000] = "";

	memset(long_cgroup, 0xff, sizeof(long_cgroup) - 1);
	profile_add_type(raw, "samples", "count");
	profile_add_type(raw, "page-faults", "count");
	add_stacks(raw, "kworker/0:1", "/", 1, 1);
	add_stacks(raw, "x", "/many.service", 16001, 1);
	add_stacks(raw, "wide", long_cgroup, 1000, 1900);
	add_stacks(raw, "kworker/1:1", "/", 1, 1);
	assert_int_equal(workloads_new(&config, &workloads, NULL), 0);
	assert_int_equal(labels_apply(workloads, raw, &window, NULL), 0);
	workloads_free(workloads);
	assert_int_equal(division_new(window, pyroscope_backend.measure, &division, NULL), 0);
	vec_for_each(part, &division->parts)
		tally_part(division, part, &all);
	assert_int_equal(all.parts, 5);
	assert_int_equal(all.kworker, 4);
	assert_int_equal(all.many, 32002);
	assert_int_equal(all.wide, 2000);
	assert_int_equal(division->parts.items[2].samples, 2);
	profile_free(raw);
	division_free(division);
}

#define IN_FOLDER(test) cmocka_unit_test_setup_teardown(test, enter_folder, leave_folder)

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_FOLDER(the_spool_keeps_its_byte_bound_and_other_files),
		IN_FOLDER(the_processed_list_removes_only_what_it_means),
		IN_FOLDER(a_window_that_keeps_failing_yields_and_keeps_its_progress),
		IN_FOLDER(a_refused_window_that_is_renamed_back_is_sent_whole),
		IN_FOLDER(the_journal_stays_short_and_survives_a_torn_line),
		cmocka_unit_test(windows_are_split_to_the_limits),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
