#include "views.h"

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
	static const char *const subjects[] = { "binary", "process", "main", "region" };
	struct report_options options = {
		.view = choice & 3,
		.subject = subjects[choice >> 2 & 3],
		.select.base = choice & 16 ? profile : NULL,
		.select.normalize = true,
		.select.ignore = choice & 32 ? "a.*c" : NULL,
		.select.hide = choice & 128 ? "[kernel]|^m" : NULL,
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
	}
	profile_free(profile);
	input_free(input);
}
