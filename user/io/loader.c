#include "io/loader.h"

#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "analysis/by_process.h"
#include "analysis/difference.h"
#include "analysis/fraction.h"
#include "builder/stacks.h"
#include "builder/time_filter.h"
#include "formats/folded.h"
#include "formats/otlp/otlp.h"
#include "formats/perf_script/reader.h"
#include "formats/perfetto/reader.h"
#include "formats/perfprofd_read.h"
#include "formats/pprof.h"
#include "io/content.h"
#include "store/symbolize.h"

static int report_no_samples(const struct input *input, const struct load_options *options,
			     struct ktally_error *err)
{
	const char *when = time_range_is_set(&options->range) ? " within the time range" : "";

	if (options->pid)
		return error_set(err, -ENODATA, "%s has no samples of process %u%s",
				 input_name(input), options->pid, when);
	if (options->require_samples)
		return error_set(err, -ENODATA, "%s has no samples%s", input_name(input), when);
	log_warn(options->log, "%s has no samples%s", input_name(input), when);
	return 0;
}

static struct time_filter make_time_filter(const struct input *input,
					   const struct load_options *options)
{
	struct time_filter filter = { .range = options->range };

	if (time_range_has_clock(&options->range) && input_modified_ns(input) > 0)
		filter.realtime_offset = guess_realtime_offset(input_name(input));
	if (filter.realtime_offset)
		log_warn(options->log,
			 "%s has no times of day, so it is taken to end when the file was last "
			 "written; 'perf record -k mono' records them",
			 input_name(input));
	return filter;
}

/* `cut` sees the events only if there is a time range. */
static int read_events(struct input *input, const struct load_options *options,
		       struct binary_store *store, const struct event_sink *sink,
		       struct time_filter *cut, struct ktally_error *err)
{
	struct stack_filter *filter = stack_filter_new(store, options->pid, sink, options->log);
	struct perf_read_options settings = {
		.log = options->log,
		.store = store,
		.build_ids = options->build_ids,
		.build_id_count = options->build_id_count,
	};
	struct event_sink first;
	int ret;

	if (!filter)
		return error_no_memory(err);
	*cut = make_time_filter(input, options);
	first = cut->next = stack_filter_sink(filter);
	if (time_range_is_set(&options->range))
		first = time_filter_sink(cut);
	ret = perf_read(input, &settings, &first, err);
	if (ret && cut->has_failed)
		error_prefix(err, "%s", input_name(input));
	if (!ret)
		warn_of_untimed(options->log, input_name(input), cut->untimed);
	if (!ret && !stack_filter_samples(filter))
		ret = report_no_samples(input, options, err);
	stack_filter_free(filter);
	return ret;
}

/*
 * Most recordings do not say what time of day their clock stands for. Assume that the file was last
 * written at the time of the last sample.
 */
static void date_by_file(struct profile_list *list, u64 end, s64 modified_ns)
{
	vec_for_each(entry, &list->entries)
		end = MAX_OF(end, entry->last_time);
	vec_for_each(entry, &list->entries) {
		struct profile_header *header = profile_edit_header(entry->profile);

		if (!header->time_ns && modified_ns > 0 &&
		    end - entry->first_time < (u64)modified_ns)
			header->time_ns = modified_ns - (s64)(end - entry->first_time);
	}
}

static bool wants_times(const struct load_options *options)
{
	return options->build.labels & LABEL_BIT(LABEL_TIMESTAMP);
}

/* A part covers all of its range, even where that begins before its first sample. */
static void date_part(const struct load_options *options, struct profile_entry *entry,
		      struct extent part)
{
	entry->first_time = part.start;
	entry->last_time = part.end;
	profile_set_extent(entry->profile, part);
	if (wants_times(options))
		profile_edit_header(entry->profile)->start_timestamp = part.start;
}

static int read_recording(struct loader *loader, struct input *input, struct profile_list *list,
			  struct ktally_error *err)
{
	struct builder_options settings = loader->options->build;
	struct builder *builder;
	struct time_filter cut = { 0 };
	struct event_sink sink;
	int ret;

	settings.log = loader->options->log;
	settings.no_symbolize = loader->options->no_symbolize;
	builder = builder_new(&settings, loader->store);
	if (!builder)
		return error_no_memory(err);
	sink = builder_sink(builder);
	ret = read_events(input, loader->options, loader->store, &sink, &cut, err);
	if (!ret)
		ret = builder_take(builder, 0, list, err);
	builder_free(builder);
	if (!ret && cut.has_part && !settings.split)
		date_part(loader->options, list->entries.items, cut.part);
	date_by_file(list, cut.whole.end, input_modified_ns(input));
	loader->result->recordings++;
	return ret;
}

static int read_trace(const struct loader *loader, struct input *input, struct profile_list *list,
		      struct ktally_error *err)
{
	const struct load_options *options = loader->options;
	struct perfetto_read_options settings = {
		.log = options->log,
		.store = options->no_symbolize ? NULL : loader->store,
		.has_kind = options->has_kind,
		.kind = options->kind,
		.pid = options->pid,
		.timestamps = options->timestamps,
		.timestamp_count = options->timestamp_count,
		.range = loader->ranger.range,
		.keep_times = wants_times(options),
		.annotate_frames = options->annotate_frames,
		.split = options->build.split,
	};

	loader->result->traces++;
	return perfetto_read(input, &settings, list, err);
}

static int read_script(struct loader *loader, struct input *input, struct profile **profile,
		       struct ktally_error *err)
{
	const struct load_options *options = loader->options;
	struct perf_script_options settings = { .labels = options->build.labels,
						.drop_lost = options->build.drop_lost,
						.log = options->log };

	if (options->build.split || options->pid)
		settings.labels |= LABEL_BIT(LABEL_PID);
	if (time_range_is_set(&options->range))
		settings.labels |= LABEL_BIT(LABEL_TIMESTAMP);
	else
		settings.rounds_times = options->build.rounds_times;
	loader->result->recordings++;
	return perf_script_read(input, &settings, profile, err);
}

static int read_whole(struct loader *loader, struct input *input, enum content content,
		      struct profile **profile, struct ktally_error *err)
{
	const struct load_options *options = loader->options;
	struct folded_options folded = { options->folded_counts, options->log };

	switch (content) {
	case CONTENT_PPROF:
		return pprof_read(input, profile, err);
	case CONTENT_OTLP:
		return otlp_read(input, profile, err);
	case CONTENT_PERFPROFD:
		return perfprofd_read(input, options->log, profile, err);
	case CONTENT_SCRIPT:
		return read_script(loader, input, profile, err);
	default:
		return folded_read_with(input, &folded, profile, err);
	}
}

static int report_no_pids(const struct input *input, enum content content, struct ktally_error *err)
{
	if (content == CONTENT_SCRIPT)
		return error_set(err, -EINVAL,
				 "%s does not say which process each thread belongs to; make it "
				 "with 'perf script -F +pid'",
				 input_name(input));
	return error_set(err, -EINVAL,
			 "%s has no pid labels to choose by; record with --labels pid, "
			 "or give the agent sample_labels=pid",
			 input_name(input));
}

static int read_profile(struct loader *loader, struct input *input, enum content content,
			struct profile_list *list, struct ktally_error *err)
{
	const struct load_options *options = loader->options;
	bool by_process = options->build.split || options->pid;
	struct profile_entry entry = { 0 };
	int ret = read_whole(loader, input, content, &entry.profile, err);

	if (ret)
		return ret;
	ret = ranger_cut(&loader->ranger, input_name(input),
			 content != CONTENT_SCRIPT || wants_times(options), &entry.profile, err);
	if (ret) {
		profile_free(entry.profile);
		return ret;
	}
	if (!by_process) {
		bool is_empty = content == CONTENT_SCRIPT && !profile_sample_count(entry.profile);

		ret = profile_list_add(list, &entry, err);
		return ret || !is_empty ? ret : report_no_samples(input, options, err);
	}
	if ((options->pid || content == CONTENT_SCRIPT) && profile_lacks_pids(entry.profile))
		ret = report_no_pids(input, content, err);
	else
		ret = profile_split_by_pid(entry.profile, options->pid, list, err);
	profile_free(entry.profile);
	return ret || list->entries.count ? ret : report_no_samples(input, options, err);
}

/* A merged profile keeps its pid only if all its parts have the same one. */
static int merge_entry(struct profile_entry *sum, struct profile_entry *entry,
		       struct windows *windows, struct ktally_error *err)
{
	if (sum->kind != PROFILE_SAMPLES && entry->kind != PROFILE_SAMPLES)
		return error_set(err, -EINVAL,
				 "the heap dumps of several traces must not be summed; "
				 "convert them with --split, or compare them with report --diff");
	if (sum->pid != entry->pid)
		sum->pid = 0;
	sum->heap_name = NULL;
	sum->first_time = MIN_OF(sum->first_time, entry->first_time);
	sum->last_time = MAX_OF(sum->last_time, entry->last_time);
	return profiles_match_fractions(&sum->profile, &entry->profile, err)
		       ?: windows_merge(windows, &sum->profile, entry->profile, err);
}

/*
 * This is only a warning, because a pprof file does not say whose heap it shows. Summing the heaps
 * of different processes is fine.
 */
static void warn_of_summed_heaps(struct loader *loader, const struct profile *profile)
{
	size_t count;
	const struct profile_type *types = profile_types(profile, &count);

	for (size_t i = 0; i < count && !loader->summed_heaps; i++) {
		loader->summed_heaps = strcmp(profile_string(profile, types[i].unit), "bytes") == 0;
		if (loader->summed_heaps)
			log_warn(loader->options->log,
				 "heap profiles are summed, so memory that two of them hold counts "
				 "twice; compare those of one process with report --diff");
	}
}

static int keep_entry(struct loader *loader, struct profile_entry *entry, struct ktally_error *err)
{
	struct profile_list *kept = &loader->result->list;
	bool is_difference = profile_is_difference(entry->profile);
	int ret = 0;

	if (!loader->options->no_symbolize)
		ret = symbolize_profile(loader->store, entry->profile, err);
	if (ret)
		return ret;
	if (kept->entries.count && !loader->options->build.split) {
		if (is_difference != loader->keeps_difference)
			return error_set(err, -EINVAL,
					 "a difference cannot be merged with a plain profile; name "
					 "only one kind, or add --counts 1 if a number ends each "
					 "name in folded stacks");
		ret = merge_entry(kept->entries.items, entry, loader->options->windows, err);
		if (!ret)
			warn_of_summed_heaps(loader, entry->profile);
		return ret;
	}
	loader->keeps_difference = is_difference;
	ret = profile_list_add(kept, entry, err);
	entry->profile = NULL;
	return ret;
}

static bool asks_for_trace(const struct load_options *options)
{
	return (options->has_kind && options->kind != PROFILE_SAMPLES) ||
	       options->timestamp_count || options->annotate_frames;
}

int loader_add_input(struct loader *loader, struct input *input, struct ktally_error *err)
{
	const struct load_options *options = loader->options;
	struct profile_list list = { 0 };
	enum content content;
	int ret = content_detect(input, &content, err);

	if (ret)
		return ret;
	/*
	 * Nearly any text passes for folded stacks. Merging it would drop all but one sample type.
	 */
	if (loader->in_folder && content == CONTENT_FOLDED)
		return error_set(err, -EBADMSG, "%s holds text, not a pprof profile",
				 input_name(input));
	if (content != CONTENT_TRACE && asks_for_trace(options))
		log_warn(options->log,
			 "%s is no Perfetto trace: --mode, --timestamps and --annotate-frames do "
			 "not apply to it",
			 input_name(input));
	if (content == CONTENT_FOLDED && frame_view_omits(options->frames))
		log_warn(options->log,
			 "%s holds folded stacks, which do not say which frames are a script's, so "
			 "--frames leaves them as they are; apply it to a pprof file instead",
			 input_name(input));
	if (content == CONTENT_RECORDING)
		ret = read_recording(loader, input, &list, err);
	else if (content == CONTENT_TRACE)
		ret = read_trace(loader, input, &list, err);
	else
		ret = read_profile(loader, input, content, &list, err);
	for (size_t i = 0; !ret && i < list.entries.count; i++) {
		ret = keep_entry(loader, &list.entries.items[i], err);
		if (ret)
			error_prefix(err, "%s", input_name(input));
	}
	profile_list_free(&list);
	return ret;
}

/* With --threads or --kcore, perf's recording is a folder, whose header is its file "data". */
static bool find_header(const char *folder, char header[PATH_MAX])
{
	struct stat status;

	return strcmp(folder, "-") != 0 &&
	       snprintf(header, PATH_MAX, "%s/data", folder) < PATH_MAX &&
	       stat(header, &status) == 0 && S_ISREG(status.st_mode);
}

bool path_is_window_folder(const char *path)
{
	char header[PATH_MAX];
	struct stat status;

	return strcmp(path, "-") != 0 && stat(path, &status) == 0 && S_ISDIR(status.st_mode) &&
	       !find_header(path, header);
}

static int open_input(const char *path, const struct load_options *options, struct input **input,
		      struct ktally_error *err)
{
	char header[PATH_MAX];
	int ret = input_open(find_header(path, header) ? header : path, input, err);

	if (!ret && options->progress)
		input_on_progress(*input, options->progress, options->progress_context);
	return ret;
}

int loader_add_file(struct loader *loader, const char *path, struct ktally_error *err)
{
	struct ktally_error why = { 0 };
	struct input *input;
	int ret = open_input(path, loader->options, &input, err);

	if (ret)
		return ret;
	ret = loader_add_input(loader, input, &why);
	input_free(input);
	if (ret == -ERANGE && time_range_is_set(&loader->ranger.range)) {
		ranger_note_miss(&loader->ranger, &why);
		return 0;
	}
	/* A process need not be in every input. */
	if (ret == -ENODATA && loader->options->pid) {
		loader->absent = why;
		return 0;
	}
	return ret ? error_set(err, ret, "%s", why.message) : 0;
}

int load_events(const char *path, const struct load_options *options, struct binary_store *store,
		const struct event_sink *sink, struct ktally_error *err)
{
	struct time_filter cut;
	enum content content;
	struct input *input;
	int ret = open_input(path, options, &input, err);

	if (ret)
		return ret;
	ret = content_detect(input, &content, err);
	if (!ret && content != CONTENT_RECORDING)
		ret = error_set(err, -ENOTSUP, "%s holds no %s", input_name(input),
				content == CONTENT_SCRIPT ? "mappings" : "single samples");
	if (!ret)
		ret = read_events(input, options, store, sink, &cut, err);
	input_free(input);
	return ret;
}
