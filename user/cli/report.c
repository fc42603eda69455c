#include "formats/report.h"

#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "analysis/difference.h"
#include "analysis/fraction.h"
#include "analysis/gate.h"
#include "base/text.h"
#include "cli/cli.h"
#include "cli/report_options.h"
#include "formats/folded.h"
#include "formats/html.h"

/* What a terminal needs besides the rows: header, footer and the prompt. */
#define SPARE_LINES 10
#define SPARE_LINES_OF_CHANGE 5
#define MIN_ROWS 10
#define MAX_LISTED_GROWTHS 10

/*
 * A recording gets only the labels that are asked for, so ask for those that a filter or --by uses.
 */
static void want_label(struct report_run *run, const char *text)
{
	char key[64] = "";

	sscanf(text, " %63[^!= ]", key);
	labels_parse(strcmp(key, "thread") == 0 ? "tid,thread_comm" : key, &run->load.build.labels,
		     NULL);
}

/* The page of a difference has no strip of time, since its two sides have none in common. */
static void want_times_for_page(struct report_run *run)
{
	bool needs_exact = run->load.build.labels & LABEL_BIT(LABEL_TIMESTAMP);

	vec_for_each(output, &run->outputs) {
		if (output->format == FORMAT_HTML && !run->base.paths.count) {
			run->load.build.rounds_times = !needs_exact;
			run->load.build.labels |= LABEL_BIT(LABEL_TIMESTAMP);
			run->load.windows = &run->windows;
		}
	}
}

static int load_source(struct report_run *run, struct source *source, struct binary_store *store,
		       struct ktally_error *err)
{
	struct load_options options = run->load;

	if (!source->paths.count)
		return 0;
	options.frames = run->report.select.frames;
	options.range = source->range;
	options.timestamps = source->timestamps.list.items;
	options.timestamp_count = source->timestamps.list.count;
	return load_profile(source->paths.items, source->paths.count, &options, store,
			    &source->profile, err);
}

static int load(struct report_run *run, struct ktally_error *err)
{
	struct binary_store *store = binary_store_new(&run->binaries);
	int status;

	if (!store)
		return error_no_memory(err);
	run->load.build.labels = LABEL_BIT(LABEL_PID) | LABEL_BIT(LABEL_COMM);
	if (run->report.view == REPORT_GROUPS)
		want_label(run, run->report.subject);
	vec_for_each(label, &run->labels)
		want_label(run, *label);
	want_times_for_page(run);
	cli_raise_file_limit();
	status =
		load_source(run, &run->own, store, err) ?: load_source(run, &run->base, store, err);
	if (!status && run->base.profile)
		status = profiles_match_fractions(&run->own.profile, &run->base.profile, err);
	run->report.select.base = run->base.profile;
	binary_store_free(store);
	return status
		       ?: selection_check_values(run->own.profile, &run->report.select, &cli_log,
						 err);
}

static void fit_terminal(const struct report_run *run, struct report_options *options)
{
	const char *no_colour = getenv("NO_COLOR"), *term = getenv("TERM");
	struct winsize size = { 0 };
	int spare = SPARE_LINES + (run->base.paths.count ? SPARE_LINES_OF_CHANGE : 0);
	u64 columns;

	ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
	if (!text_parse_u64(getenv("COLUMNS") ?: "", 1, UINT16_MAX, &columns))
		columns = size.ws_col ?: 80;
	options->width = columns;
	options->colour = !(no_colour && *no_colour) && !(term && strcmp(term, "dumb") == 0);
	if (!run->has_top && options->view != REPORT_TREE)
		options->max_rows = (size_t)MAX_OF(size.ws_row - spare, MIN_ROWS);
}

/* Drops the folders from a path. Pages get passed around, and should not reveal them. */
static const char *input_title(const char *path)
{
	const char *name = path + strlen(path);

	while (name > path && name[-1] == '/')
		name--;
	while (name > path && name[-1] != '/')
		name--;
	return strcmp(path, "-") == 0 ? "standard input" : name;
}

static int write_page(const struct report_run *run, FILE *out, struct ktally_error *err)
{
	char title[600];
	struct html_options options = { .title = title,
					.windows = &run->windows,
					.select = run->report.select };
	bool has_base = run->base.paths.count != 0;

	snprintf(title, sizeof(title), "%.255s%s%s%.255s", input_title(run->own.paths.items[0]),
		 run->own.paths.count > 1 ? " and others" : "", has_base ? ", compared with " : "",
		 has_base ? input_title(run->base.paths.items[0]) : "");
	return html_write(run->own.profile, &options, out, err);
}

static int write_output(const struct report_run *run, const struct output *output,
			struct ktally_error *err)
{
	struct report_options options = run->report;
	FILE *out = outfile_stream(output->file);

	if (output->format == FORMAT_HTML)
		return write_page(run, out, err);
	if (output->format == FORMAT_FOLDED)
		return folded_write_selection(run->own.profile, &options.select, out, err);
	options.json = output->format == FORMAT_JSON;
	if (!options.json && is_standard_output(output->path) && isatty(STDOUT_FILENO))
		fit_terminal(run, &options);
	return report_write(run->own.profile, &options, out, err);
}

/* A base comes from --diff, or from an input that is a difference. */
static bool lacks_base(const struct report_run *run)
{
	return (run->report.select.normalize || run->has_gate) && !run->base.paths.count &&
	       !(run->own.profile && profile_is_difference(run->own.profile));
}

static void print_verdict(const struct gate *gate, double limit)
{
	size_t count = gate->growths.count, listed = MIN_OF(count, MAX_LISTED_GROWTHS);

	if (!gate->knows_noise)
		log_warn(&cli_log,
			 "the samples are not counted, so --fail-above allows for no noise");
	for (const struct growth *one = gate->growths.items; listed--; one++)
		log_info(&cli_log, "%.200s%s grew from %.2f%% to %.2f%%, with %.2f points of noise",
			 one->name, one->is_total ? " with its callees" : "", 100 * one->before,
			 100 * one->after, 100 * one->noise);
	if (count)
		log_info(&cli_log,
			 "the share of %zu function%s grew by over %g points beyond the noise",
			 count, count == 1 ? "" : "s", 100 * limit);
	else
		log_info(&cli_log,
			 "no function's share grew by over %g points beyond the noise, which is up "
			 "to %.2f points",
			 100 * limit, 100 * gate->most_noise);
}

/* Returns the exit status of --fail-above. It sees the functions that the text would show. */
static int judge(const struct report_run *run, struct ktally_error *err)
{
	struct selection_options select = run->report.select;
	struct gate gate = { 0 };
	int status;

	select.frames = select.frames ?: FRAMES_SCRIPT;
	select.separate_namesakes = true;
	if (gate_check(run->own.profile, &select, run->gate_limit, &gate, err)) {
		status = cli_fail(err);
	} else {
		print_verdict(&gate, run->gate_limit);
		status = gate.growths.count ? EXIT_GROWTH : EXIT_SUCCESS;
	}
	gate_free(&gate);
	return status;
}

/* Returns the exit status. */
static int report(struct report_run *run, struct ktally_error *err)
{
	struct outfile_options file_options = cli_outfile_options();
	int status = 0;

	vec_for_each(output, &run->outputs)
		status = status ?: outfile_open(output->path, &file_options, &output->file, err);
	status = status ?: load(run, err);
	if (lacks_base(run)) {
		if (status)
			cli_fail(err);
		return cli_usage_error(
			"report",
			"%s must go with --diff BASE, or with an input that is a difference",
			run->has_gate ? "--fail-above" : "--normalize");
	}
	vec_for_each(output, &run->outputs)
		status = status ?: write_output(run, output, err);
	vec_for_each(output, &run->outputs)
		status = status ?: outfile_commit(output->file, err);
	if (status)
		return cli_fail(err);
	return run->has_gate ? judge(run, err) : EXIT_SUCCESS;
}

int report_main(int argc, char **argv)
{
	struct report_run run;
	struct ktally_error err;
	int status = report_parse(argc, argv, &run);

	if (status == REPORT_GO_ON)
		status = report(&run, &err);
	report_run_free(&run);
	return status;
}
