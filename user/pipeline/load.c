#include "pipeline/load.h"

#include <dirent.h>
#include <fnmatch.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

#include "formats/folded.h"
#include "formats/perfetto/reader.h"
#include "formats/pprof.h"
#include "pipeline/stacks.h"
#include "profile/merge.h"
#include "symbols/symbolize.h"

enum content {
	CONTENT_RECORDING,
	CONTENT_TRACE,
	CONTENT_PPROF,
	CONTENT_FOLDED,
};

struct loader {
	const struct load_options *options;
	struct binary_store *store;
	struct load_result *result;
	size_t out_of_range;
	bool summed_heaps;
	struct ktally_error absent; /* from the last input that lacks the chosen process */
};

static int detect(struct input *input, enum content *content, struct ktally_error *err)
{
	/* Those with the surest marks come first. */
	static const struct {
		bool (*matches)(const u8 *start, size_t size);
		enum content content;
	} formats[] = {
		{ perf_data_detect, CONTENT_RECORDING },  { perfetto_sniff, CONTENT_TRACE },
		{ folded_sniff, CONTENT_FOLDED },	  { pprof_sniff, CONTENT_PPROF },
		{ perf_proto_detect, CONTENT_RECORDING },
	};
	int ret = input_inflate(input, err);
	const u8 *start;
	ssize_t size;

	if (ret)
		return ret;
	size = input_peek(input, PERF_DETECT_SIZE, &start, err);
	if (size < 0)
		return (int)size;
	if (!size)
		return error_set(err, -EBADMSG, "%s is empty", input_name(input));
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
		*content = formats[i].content;
		if (formats[i].matches(start, (size_t)size))
			return 0;
	}
	/* Its reader can name the line that is wrong. */
	*content = CONTENT_FOLDED;
	if (fnmatch("*.folded", input_name(input), 0) == 0)
		return 0;
	return error_set(err, -EBADMSG,
			 "%s: at offset 0: not perf.data, a PerfDataProto, a Perfetto trace, "
			 "a pprof profile or folded stacks",
			 input_name(input));
}

static int report_no_samples(const struct input *input, const struct load_options *options,
			     struct ktally_error *err)
{
	if (options->pid)
		return error_set(err, -ENODATA, "%s has no samples of process %u",
				 input_name(input), options->pid);
	if (options->require_samples)
		return error_set(err, -ENODATA, "%s has no samples", input_name(input));
	log_warn(options->log, "%s has no samples", input_name(input));
	return 0;
}

static int read_events(struct input *input, const struct load_options *options,
		       struct binary_store *store, const struct event_sink *sink,
		       struct ktally_error *err)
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
	first = stack_filter_sink(filter);
	ret = perf_read(input, &settings, &first, err);
	if (!ret && !stack_filter_samples(filter))
		ret = report_no_samples(input, options, err);
	stack_filter_free(filter);
	return ret;
}

/* Most recordings do not tie their clock to the calendar, but they were written as they ended. */
static void date_by_file(struct profile_list *list, s64 modified_ns)
{
	u64 end = 0;

	vec_for_each(entry, &list->entries)
		end = MAX_OF(end, entry->last_time);
	vec_for_each(entry, &list->entries) {
		struct profile_header *header = profile_edit_header(entry->profile);

		if (!header->time_ns && modified_ns > 0 &&
		    end - entry->first_time < (u64)modified_ns)
			header->time_ns = modified_ns - (s64)(end - entry->first_time);
	}
}

static int read_recording(struct loader *loader, struct input *input, struct profile_list *list,
			  struct ktally_error *err)
{
	struct builder_options settings = loader->options->build;
	struct builder *builder;
	struct event_sink sink;
	int ret;

	settings.log = loader->options->log;
	builder = builder_new(&settings, loader->store);
	if (!builder)
		return error_no_memory(err);
	sink = builder_sink(builder);
	ret = read_events(input, loader->options, loader->store, &sink, err);
	if (!ret)
		ret = builder_take(builder, 0, list, err);
	builder_free(builder);
	date_by_file(list, input_modified_ns(input));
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
		.annotate_frames = options->annotate_frames,
		.split = options->build.split,
	};

	return perfetto_read(input, &settings, list, err);
}

struct owned_sample {
	u32 pid, sample;
};

static int compare_owned(const void *a, const void *b)
{
	const struct owned_sample *x = a, *y = b;

	return x->pid != y->pid ? COMPARE(x->pid, y->pid) : COMPARE(x->sample, y->sample);
}

static u32 sample_pid(const struct profile *profile, u32 sample)
{
	size_t count;
	const struct profile_label *labels =
		profile_labels(profile, profile_sample(profile, sample).labels, &count);

	for (size_t i = 0; i < count; i++) {
		if (strcmp(profile_string(profile, labels[i].key), label_key(LABEL_PID)) == 0)
			return (u32)labels[i].number;
	}
	return 0;
}

/* Adds a profile for each value of the pid label, or for `only` alone if that is not 0. */
static int split_by_label(const struct profile *profile, u32 only, struct profile_list *list,
			  struct ktally_error *err)
{
	size_t count = profile_sample_count(profile);
	struct owned_sample *owned = calloc(count + 1, sizeof(*owned));
	u32 *samples = calloc(count + 1, sizeof(*samples));
	int ret = owned && samples ? 0 : error_no_memory(err);

	for (u32 i = 0; !ret && i < count; i++)
		owned[i] = (struct owned_sample){ sample_pid(profile, i + 1), i + 1 };
	if (!ret)
		qsort(owned, count, sizeof(*owned), compare_owned);
	for (size_t at = 0; !ret && at < count;) {
		struct profile_entry entry = { .pid = owned[at].pid };
		struct merge_options chosen = { .samples = samples };

		while (at < count && owned[at].pid == entry.pid)
			samples[chosen.sample_count++] = owned[at++].sample;
		if (only && entry.pid != only)
			continue;
		ret = profile_copy(profile, &chosen, &entry.profile, err);
		if (!ret)
			ret = profile_list_add(list, &entry, err);
	}
	free(owned);
	free(samples);
	return ret;
}

static bool in_range(const struct load_options *options, const struct profile *profile)
{
	const struct profile_header *header = profile_header(profile);

	if (header->time_ns <= 0)
		return true;
	if (options->until_ns && header->time_ns >= options->until_ns)
		return false;
	return header->time_ns >= options->since_ns ||
	       options->since_ns - header->time_ns < header->duration_ns;
}

static bool lacks_pids(const struct profile *profile)
{
	for (u32 sample = 1; sample <= profile_sample_count(profile); sample++) {
		if (sample_pid(profile, sample))
			return false;
	}
	return profile_sample_count(profile) > 0;
}

static int read_profile(const struct load_options *options, struct input *input,
			enum content content, struct profile_list *list, struct ktally_error *err)
{
	struct profile_entry entry = { 0 };
	int ret = content == CONTENT_PPROF ? pprof_read(input, &entry.profile, err)
					   : folded_read(input, &entry.profile, err);

	if (ret)
		return ret;
	if ((!options->build.split && !options->pid) || !in_range(options, entry.profile))
		return profile_list_add(list, &entry, err);
	if (options->pid && lacks_pids(entry.profile))
		ret = error_set(err, -EINVAL,
				"%s has no pid labels to choose by; record with --labels pid, "
				"or give the agent sample_labels=pid",
				input_name(input));
	else
		ret = split_by_label(entry.profile, options->pid, list, err);
	profile_free(entry.profile);
	return ret || list->entries.count ? ret : report_no_samples(input, options, err);
}

/* The sum of several is of one process or heap only if all of them are. */
static int merge_entry(struct profile_entry *sum, const struct profile_entry *entry,
		       struct ktally_error *err)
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
	return profile_merge_common(&sum->profile, entry->profile, NULL, err);
}

/* A pprof file does not say whose heap it shows, so the sum may be just what was wanted. */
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
	int ret = 0;

	if (!in_range(loader->options, entry->profile)) {
		loader->out_of_range++;
		return 0;
	}
	if (!loader->options->no_symbolize)
		ret = symbolize_profile(loader->store, entry->profile, err);
	if (ret)
		return ret;
	if (kept->entries.count && !loader->options->build.split) {
		ret = merge_entry(kept->entries.items, entry, err);
		if (!ret)
			warn_of_summed_heaps(loader, entry->profile);
		return ret;
	}
	ret = profile_list_add(kept, entry, err);
	entry->profile = NULL;
	return ret;
}

static bool asks_for_trace(const struct load_options *options)
{
	return (options->has_kind && options->kind != PROFILE_SAMPLES) ||
	       options->timestamp_count || options->annotate_frames;
}

static int load_input(struct loader *loader, struct input *input, struct ktally_error *err)
{
	const struct load_options *options = loader->options;
	struct profile_list list = { 0 };
	enum content content;
	int ret = detect(input, &content, err);

	if (ret)
		return ret;
	if (content != CONTENT_TRACE && asks_for_trace(options))
		log_warn(options->log,
			 "%s is no Perfetto trace: --mode, --timestamps and --annotate-frames do "
			 "not apply to it",
			 input_name(input));
	if (content == CONTENT_RECORDING)
		ret = read_recording(loader, input, &list, err);
	else if (content == CONTENT_TRACE)
		ret = read_trace(loader, input, &list, err);
	else
		ret = read_profile(options, input, content, &list, err);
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

static int open_input(const char *path, const struct load_options *options, struct input **input,
		      struct ktally_error *err)
{
	char header[PATH_MAX];
	int ret = input_open(find_header(path, header) ? header : path, input, err);

	if (!ret && options->progress)
		input_on_progress(*input, options->progress, options->progress_context);
	return ret;
}

static int load_file(struct loader *loader, const char *path, struct ktally_error *err)
{
	struct ktally_error why = { 0 };
	struct input *input;
	int ret = open_input(path, loader->options, &input, err);

	if (ret)
		return ret;
	ret = load_input(loader, input, &why);
	input_free(input);
	/* A process need not be in every input. */
	if (ret == -ENODATA && loader->options->pid) {
		loader->absent = why;
		return 0;
	}
	return ret ? error_set(err, ret, "%s", why.message) : 0;
}

static int is_window(const struct dirent *entry)
{
	return fnmatch("*.pb.gz", entry->d_name, FNM_PERIOD) == 0;
}

/* An agent puts a window's start in its name, which spares opening those that begin too late. */
static bool named_after(const char *name, s64 until_ns)
{
	struct tm start = { 0 };
	int skipped = 0;

	sscanf(name, "ktally-%*u-%n", &skipped);
	return until_ns && skipped && strptime(name + skipped, "%Y%m%dT%H%M%SZ-", &start) &&
	       timegm(&start) > until_ns / (s64)NS_PER_SEC;
}

static int load_window(struct loader *loader, const char *folder, const char *name,
		       struct ktally_error *err)
{
	struct stat status;
	char *path;
	int ret = 0;

	if (named_after(name, loader->options->until_ns)) {
		loader->out_of_range++;
		return 0;
	}
	if (asprintf(&path, "%s/%s", folder, name) < 0)
		return error_no_memory(err);
	if (stat(path, &status) || S_ISREG(status.st_mode))
		ret = load_file(loader, path, err);
	free(path);
	/* The agent may have removed it since the folder was listed. */
	return ret == -ENOENT ? 0 : ret;
}

static int load_folder(struct loader *loader, const char *path, struct ktally_error *err)
{
	struct dirent **names;
	int count = scandir(path, &names, is_window, alphasort), ret = 0;

	if (count < 0)
		return error_errno(err, "cannot read the folder %s", path);
	if (!count)
		ret = error_set(err, -EISDIR, "%s is a folder with no *.pb.gz files; name a file",
				path);
	for (int i = 0; i < count; i++) {
		if (!ret)
			ret = load_window(loader, path, names[i]->d_name, err);
		free(names[i]);
	}
	free(names);
	return ret;
}

static int load_path(struct loader *loader, const char *path, struct ktally_error *err)
{
	char header[PATH_MAX];
	struct stat status;

	if (strcmp(path, "-") != 0 && stat(path, &status) == 0 && S_ISDIR(status.st_mode) &&
	    !find_header(path, header))
		return load_folder(loader, path, err);
	return load_file(loader, path, err);
}

static int check_found(const struct loader *loader, struct ktally_error *err)
{
	if (loader->result->list.entries.count)
		return 0;
	if (loader->absent.code)
		return error_set(err, -ENODATA, "%s", loader->absent.message);
	if (loader->out_of_range)
		return error_set(err, -ENODATA,
				 "none of the %zu profiles falls within the time range; "
				 "widen --since or --until",
				 loader->out_of_range);
	return loader->options->build.split ? 0 : error_set(err, -ENODATA, "there is no profile");
}

int load_paths(const char *const *paths, size_t path_count, const struct load_options *options,
	       struct binary_store *store, struct load_result *result, struct ktally_error *err)
{
	struct loader loader = { .options = options, .store = store, .result = result };
	int ret = 0;

	for (size_t i = 0; !ret && i < path_count; i++)
		ret = load_path(&loader, paths[i], err);
	return ret ? ret : check_found(&loader, err);
}

int load_buffer(const void *data, size_t size, const struct load_options *options,
		struct binary_store *store, struct load_result *result, struct ktally_error *err)
{
	struct loader loader = { .options = options, .store = store, .result = result };
	struct input *input;
	int ret = input_from_memory(data, size, "the buffer", &input, err);

	if (ret)
		return ret;
	ret = load_input(&loader, input, err);
	input_free(input);
	return ret ? ret : check_found(&loader, err);
}

int load_profile(const char *const *paths, size_t path_count, const struct load_options *options,
		 struct binary_store *store, struct profile **profile, struct ktally_error *err)
{
	struct load_options merged = *options;
	struct load_result result = { 0 };
	int ret;

	merged.build.split = false;
	ret = load_paths(paths, path_count, &merged, store, &result, err);
	if (!ret && result.list.entries.count) {
		*profile = result.list.entries.items[0].profile;
		result.list.entries.items[0].profile = NULL;
	}
	profile_list_free(&result.list);
	return ret;
}

int load_events(const char *path, const struct load_options *options, struct binary_store *store,
		const struct event_sink *sink, struct ktally_error *err)
{
	enum content content;
	struct input *input;
	int ret = open_input(path, options, &input, err);

	if (ret)
		return ret;
	ret = detect(input, &content, err);
	if (!ret && content != CONTENT_RECORDING)
		ret = error_set(err, -ENOTSUP, "%s holds no single samples", input_name(input));
	if (!ret)
		ret = read_events(input, options, store, sink, err);
	input_free(input);
	return ret;
}
