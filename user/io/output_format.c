#include "io/output_format.h"

#include <string.h>
#include <strings.h>

#include "formats/bolt.h"
#include "formats/folded.h"
#include "formats/html.h"
#include "formats/llvm_sample.h"
#include "formats/otlp/otlp.h"
#include "formats/perf/writer.h"
#include "formats/perfprofd.h"
#include "formats/pprof.h"
#include "formats/report.h"
#include "io/trace_outputs.h"

#define PROCESS_LABELS (LABEL_BIT(LABEL_PID) | LABEL_BIT(LABEL_COMM))

static int write_gzipped_pprof(const struct profile *profile,
			       UNUSED const struct outputs_options *options, FILE *out,
			       struct ktally_error *err)
{
	return pprof_write(profile, out, true, err);
}

static int write_plain_pprof(const struct profile *profile,
			     UNUSED const struct outputs_options *options, FILE *out,
			     struct ktally_error *err)
{
	return pprof_write(profile, out, false, err);
}

static int write_otlp(const struct profile *profile, UNUSED const struct outputs_options *options,
		      FILE *out, struct ktally_error *err)
{
	return otlp_write(profile, NULL, out, err);
}

static int write_folded(const struct profile *profile, UNUSED const struct outputs_options *options,
			FILE *out, struct ktally_error *err)
{
	return folded_write(profile, out, err);
}

static int write_html(const struct profile *profile, const struct outputs_options *options,
		      FILE *out, struct ktally_error *err)
{
	struct html_options page = { .title = options->title,
				     .windows = options->windows,
				     .select.frames = options->frames };

	return html_write(profile, &page, out, err);
}

static int write_report(const struct profile *profile, const struct outputs_options *options,
			FILE *out, struct ktally_error *err)
{
	struct report_options report = { .select.frames = options->frames };

	return report_write(profile, &report, out, err);
}

static struct hits_options hits_options_of(const struct outputs_options *options)
{
	return (struct hits_options){ options->binary, options->symfs, options->log };
}

static int write_llvm_sample(const struct profile *profile, const struct outputs_options *options,
			     FILE *out, struct ktally_error *err)
{
	struct hits_options hits = hits_options_of(options);

	return llvm_sample_write(profile, &hits, out, err);
}

static int write_bolt(const struct profile *profile, const struct outputs_options *options,
		      FILE *out, struct ktally_error *err)
{
	struct hits_options hits = hits_options_of(options);

	return bolt_write(profile, &hits, out, err);
}

/* Whoever asks for native frames needs no warning that the others are left out. */
static const struct ktally_log *omissions_log(const struct outputs_options *options)
{
	return options->frames == FRAMES_NATIVE ? NULL : options->log;
}

static struct stream_writer start_perf_writer(const struct outputs_options *options, bool flat,
					      FILE *out)
{
	struct perf_writer_options settings = { .command = options->command,
						.log = omissions_log(options),
						.flat = flat };
	struct perf_writer *writer = perf_writer_new(out, &settings);

	return writer ? (struct stream_writer){ perf_writer_sink(writer), writer }
		      : (struct stream_writer){ 0 };
}

static struct stream_writer start_perf(const struct outputs_options *options,
				       UNUSED struct binary_store *store, FILE *out)
{
	return start_perf_writer(options, false, out);
}

static struct stream_writer start_flat_perf(const struct outputs_options *options,
					    UNUSED struct binary_store *store, FILE *out)
{
	return start_perf_writer(options, true, out);
}

static void stop_perf(void *writer)
{
	perf_writer_free(writer);
}

static struct stream_writer start_perfprofd(const struct outputs_options *options,
					    struct binary_store *store, FILE *out)
{
	struct perfprofd_writer *writer = perfprofd_writer_new(out, store, omissions_log(options));

	return writer ? (struct stream_writer){ perfprofd_writer_sink(writer), writer }
		      : (struct stream_writer){ 0 };
}

static void stop_perfprofd(void *writer)
{
	perfprofd_writer_free(writer);
}

static const struct output_format formats[] = {
	{
		.name = "pprof",
		.alias = "pb.gz",
		.suffixes = { ".pb.gz", ".pprof" },
		.binary = true,
		.stores_labels = true,
		.write = write_gzipped_pprof,
	},
	{
		.name = "pb",
		.suffixes = { ".pb" },
		.binary = true,
		.stores_labels = true,
		.write = write_plain_pprof,
	},
	{
		.name = "otlp",
		.suffixes = { ".otlp" },
		.binary = true,
		.stores_labels = true,
		.write = write_otlp,
	},
	{
		.name = "folded",
		.suffixes = { ".folded" },
		.write = write_folded,
	},
	{
		.name = "html",
		.suffixes = { ".html", ".htm" },
		.labels = PROCESS_LABELS,
		.applies_view = true,
		.shows_time = true,
		.write = write_html,
	},
	{
		.name = "text",
		.suffixes = { ".txt" },
		.labels = PROCESS_LABELS,
		.applies_view = true,
		.write = write_report,
	},
	{
		.name = "llvm-sample",
		.of_binary = true,
		.write = write_llvm_sample,
	},
	{
		.name = "bolt",
		.of_binary = true,
		.write = write_bolt,
	},
	{
		.name = "perf",
		.alias = "perf.data",
		.suffixes = { ".data" },
		.binary = true,
		.timeline = true,
		.start = start_perf,
		.stop = stop_perf,
	},
	{
		.name = "perf-flat",
		.binary = true,
		.timeline = true,
		.start = start_flat_perf,
		.stop = stop_perf,
	},
	{
		.name = "perfetto",
		.suffixes = { ".pftrace", ".perfetto-trace" },
		.binary = true,
		.timeline = true,
		.start = start_perfetto,
		.stop = stop_perfetto,
	},
	{
		.name = "perfprofd",
		.binary = true,
		.start = start_perfprofd,
		.stop = stop_perfprofd,
	},
};

/* What text means in a trace. */
static const struct output_format trace_text = {
	.name = "text",
	.start = start_trace_text,
	.stop = stop_trace_text,
};

static bool ends_with(const char *text, const char *suffix)
{
	size_t size = strlen(text), suffix_size = suffix ? strlen(suffix) : SIZE_MAX;

	return size >= suffix_size && strcasecmp(text + size - suffix_size, suffix) == 0;
}

/* A suffix without its dot serves as a name too. */
static const struct output_format *find_by_name(const char *name)
{
	for (const struct output_format *at = formats; at < formats + ARRAY_SIZE(formats); at++) {
		if (strcasecmp(name, at->name) == 0 ||
		    (at->alias && strcasecmp(name, at->alias) == 0) ||
		    (at->suffixes[0] && strcasecmp(name, at->suffixes[0] + 1) == 0))
			return at;
	}
	return NULL;
}

static const struct output_format *find_by_suffix(const char *path)
{
	for (const struct output_format *at = formats; at < formats + ARRAY_SIZE(formats); at++) {
		if (ends_with(path, at->suffixes[0]) || ends_with(path, at->suffixes[1]))
			return at;
	}
	return NULL;
}

static bool has_no_name(const char *path)
{
	return strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0 ||
	       strcmp(path, "/dev/null") == 0 || strncmp(path, "/dev/fd/", 8) == 0;
}

int output_format_choose(const struct outputs_options *options, const char *path,
			 const struct output_format **format, struct ktally_error *err)
{
	if (options->format)
		*format = find_by_name(options->format);
	else if (options->build.split)
		*format = find_by_name("pprof");
	else if (has_no_name(path))
		*format = find_by_name(options->trace ? "text" : "pprof");
	else
		*format = find_by_suffix(path);
	if (!*format && options->format)
		return error_set(
			err, -EINVAL,
			"unknown format '%s'; the formats are pprof, pb, otlp, folded, "
			"html, text, perf, perf-flat, perfetto, perfprofd, llvm-sample and bolt",
			options->format);
	if (!*format)
		return error_set(err, -EINVAL,
				 "the name of '%s' does not tell its format; end it in .pb.gz, "
				 ".pprof, .folded, .html, .txt, .otlp, .data or .pftrace, or add "
				 "--format",
				 path);
	if ((*format)->of_binary && !options->binary)
		return error_set(
			err, -EINVAL,
			"%s describes one binary, so only convert writes it, with --binary PATH",
			(*format)->name);
	if (options->binary && (!(*format)->of_binary || options->build.split))
		return error_set(
			err, -EINVAL,
			"--binary goes with --format llvm-sample or bolt, and without --split");
	if (options->trace && strcmp((*format)->name, trace_text.name) == 0)
		*format = &trace_text;
	if (options->build.split && !(*format)->write)
		return error_set(err, -EINVAL, "--split writes profiles, and cannot write %s files",
				 (*format)->name);
	return 0;
}
