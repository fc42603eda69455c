#include "views.h"

#include "analysis/cut.h"
#include "analysis/gate.h"
#include "analysis/merge.h"
#include "formats/folded.h"
#include "formats/html.h"
#include "formats/pprof.h"
#include "formats/report.h"

static void check_rereadable(const struct profile *profile)
{
	struct profile *copy = NULL;
	struct input *input = NULL;
	char *data;
	size_t size;
	FILE *out = open_memstream(&data, &size);

	if (!out || pprof_write(profile, out, false, NULL) || fclose(out) ||
	    input_from_memory(data, size, "the copy", &input, NULL) ||
	    pprof_read(input, &copy, NULL) ||
	    profile_sample_count(copy) != profile_sample_count(profile))
		abort();
	profile_free(copy);
	input_free(input);
	free(data);
}

/* The bits of `choice` pick the options. */
static void view(const struct profile *profile, size_t choice)
{
	static const char *const subjects[] = { "binary", "process", "main",
						"region", "line",    "file" };
	struct report_options options = {
		.view = choice & 3,
		.subject = subjects[choice / 4 % ARRAY_SIZE(subjects)],
		.select.base = choice & 16 ? profile : NULL,
		.select.normalize = choice % 3 == 0,
		.select.rate = choice % 3 == 1,
		.select.ignore = choice & 32 ? "a.*c" : NULL,
		.select.hide = choice & 128 ? "[kernel]|^m" : NULL,
		.select.frames = choice % 7 % (FRAMES_NATIVE + 1),
		.json = choice & 64,
		.width = choice % 101,
	};
	FILE *out = fopen("/dev/null", "we");

	if (!out)
		abort();
	report_write(profile, &options, out, NULL);
	folded_write_selection(profile, &options.select, out, NULL);
	html_write(profile, &(struct html_options){ .select = options.select }, out, NULL);
	fclose(out);
}

static void cut_and_judge(const struct profile *profile)
{
	struct time_range range = { .from_ns = 1000, .to_ns = 2 * NS_PER_SEC };
	struct profile *copy = NULL;
	struct extent whole, part;
	struct gate gate = { 0 };
	s64 untimed;

	if (profile_extent(profile, &whole) && !time_range_cut(&range, whole, &part, NULL) &&
	    !profile_copy(profile, NULL, &copy, NULL))
		profile_cut(&copy, part, true, &untimed, NULL);
	gate_check(profile, &(struct selection_options){ .base = copy ?: profile }, 0, &gate, NULL);
	gate_free(&gate);
	profile_free(copy);
}

void read_and_view(const u8 *data, size_t size,
		   int (*read)(struct input *, struct profile **, struct ktally_error *))
{
	struct profile *profile = NULL;
	struct ktally_error err;
	struct input *input;

	folded_sniff(data, size);
	pprof_sniff(data, size);
	if (input_from_memory(data, size, "the input", &input, &err))
		abort();
	if (!read(input, &profile, &err)) {
		check_rereadable(profile);
		view(profile, size);
		cut_and_judge(profile);
	}
	profile_free(profile);
	input_free(input);
}
