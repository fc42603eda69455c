#include "io/outputs.h"

#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "builder/frames.h"
#include "io/output_format.h"
#include "io/split_folder.h"
#include "store/symbolize.h"

struct output {
	const char *path;
	const struct output_format *format;
	struct outfile *file; /* NULL for a folder */
	struct stream_writer stream;
	bool made_folder, failed, written;
};

struct outputs {
	struct outputs_options options;
	struct binary_store *store;
	struct builder *builder;
	u32 labels; /* the labels that the builder adds */
	struct profile_list profiles;
	struct ktally_error failure; /* the first one */
	bool write_failed;
	size_t count, failed_count;
	struct output items[];
};

/* Two spellings of the same path have the same identity. */
struct identity {
	dev_t device;
	ino_t folder;
	char name[PATH_MAX];
};

static void identify(const char *path, struct identity *identity)
{
	char copy[PATH_MAX];
	struct stat status;

	if (strcmp(path, "-") == 0)
		path = "/dev/stdout";
	snprintf(copy, sizeof(copy), "%s", path);
	if (stat(dirname(copy), &status) == 0) {
		identity->device = status.st_dev;
		identity->folder = status.st_ino;
		snprintf(copy, sizeof(copy), "%s", path);
		path = basename(copy);
	}
	snprintf(identity->name, sizeof(identity->name), "%s", path);
}

bool outputs_same_path(const char *one, const char *other)
{
	struct identity a = { 0 }, b = { 0 };

	identify(one, &a);
	identify(other, &b);
	return a.device == b.device && a.folder == b.folder && strcmp(a.name, b.name) == 0;
}

int outputs_check(const struct outputs_options *options, struct ktally_error *err)
{
	for (size_t i = 0; i < options->path_count; i++) {
		const char *path = options->paths[i];
		const struct output_format *format;
		int ret = output_format_choose(options, path, &format, err);

		if (ret)
			return ret;
		if (strcmp(path, "-") == 0 && options->build.split)
			return error_set(err, -EINVAL, "with --split, -o must name a folder");
		if (strcmp(path, "-") == 0 && format->binary && isatty(STDOUT_FILENO))
			return error_set(err, -EINVAL,
					 "%s is not for a terminal; name a file, or add "
					 "--format text or --format folded",
					 format->name);
		for (size_t j = 0; j < i; j++) {
			if (outputs_same_path(options->paths[j], path))
				return error_set(err, -EINVAL, "%s is named as an output twice",
						 path);
		}
	}
	return 0;
}

static int open_folder(struct output *output, const struct outfile_options *options,
		       struct ktally_error *err)
{
	struct stat status;

	output->made_folder = mkdir(output->path, 0700) == 0;
	if (!output->made_folder && errno != EEXIST)
		return error_errno(err, "cannot make the folder %s", output->path);
	if (output->made_folder && options->chown &&
	    lchown(output->path, options->uid, options->gid) && errno != EPERM && errno != EINVAL)
		return error_errno(err, "cannot hand over the folder %s", output->path);
	if (stat(output->path, &status) == 0 && !S_ISDIR(status.st_mode))
		return error_set(err, -ENOTDIR, "%s is a file; with --split, -o must name a folder",
				 output->path);
	if (faccessat(AT_FDCWD, output->path, W_OK | X_OK, AT_EACCESS))
		return error_errno(err, "cannot write into %s", output->path);
	return 0;
}

/*
 * A capture keeps times only when asked to, but a stored recording has them for nothing. With
 * times, memory grows with every sample, so they are added only for a format that uses them.
 */
static u32 labels_for(const struct outputs *outputs, const struct output_format *format)
{
	const struct outputs_options *options = &outputs->options;
	bool timed = format->shows_time && (options->windows || options->timeline);

	if (format->stores_labels && options->timeline)
		return format->labels | LABELS_OF_TIMELINE;
	return format->labels | (timed ? LABEL_BIT(LABEL_TIMESTAMP) : 0);
}

static int output_open(struct outputs *outputs, struct output *output, struct ktally_error *err)
{
	const struct outputs_options *options = &outputs->options;
	int ret = output_format_choose(options, output->path, &output->format, err);

	if (ret)
		return ret;
	outputs->labels |= labels_for(outputs, output->format);
	if (options->build.split)
		return open_folder(output, &options->file, err);
	ret = outfile_open(output->path, &options->file, &output->file, err);
	if (ret || !output->format->start)
		return ret;
	output->stream =
		output->format->start(options, outputs->store, outfile_stream(output->file));
	return output->stream.writer ? 0 : error_no_memory(err);
}

int outputs_open(const struct outputs_options *options, struct binary_store *store,
		 struct outputs **out, struct ktally_error *err)
{
	struct builder_options build = options->build;
	bool wants_profile = options->summary;
	struct outputs *outputs;
	int ret = outputs_check(options, err);

	if (ret)
		return ret;
	outputs = calloc(1, sizeof(*outputs) + options->path_count * sizeof(struct output));
	if (!outputs)
		return error_no_memory(err);
	outputs->options = *options;
	outputs->store = store;
	outputs->labels = build.labels;
	while (!ret && outputs->count < options->path_count) {
		struct output *output = &outputs->items[outputs->count];

		output->path = options->paths[outputs->count++];
		ret = output_open(outputs, output, err);
		wants_profile |= !ret && output->format->write;
	}
	if (!ret && wants_profile) {
		build.labels = outputs->labels;
		build.rounds_times = outputs_round_times(outputs);
		build.no_symbolize = options->no_symbolize;
		build.log = build.log ? build.log : options->log;
		outputs->builder = builder_new(&build, store);
		ret = outputs->builder ? 0 : error_no_memory(err);
	}
	if (ret)
		outputs_free(outputs);
	else
		*out = outputs;
	return ret;
}

void outputs_free(struct outputs *outputs)
{
	if (!outputs)
		return;
	for (size_t i = 0; i < outputs->count; i++) {
		struct output *output = &outputs->items[i];

		if (output->stream.writer)
			output->format->stop(output->stream.writer);
		outfile_free(output->file);
		if (output->made_folder && !output->written)
			rmdir(output->path);
	}
	profile_list_free(&outputs->profiles);
	builder_free(outputs->builder);
	free(outputs);
}

bool outputs_need_timeline(const struct outputs *outputs)
{
	for (size_t i = 0; i < outputs->count; i++) {
		if (outputs->items[i].format->timeline)
			return true;
	}
	return outputs->labels & LABELS_OF_TIMELINE;
}

bool outputs_round_times(const struct outputs *outputs)
{
	u32 exact = outputs->options.build.labels;

	for (size_t i = 0; i < outputs->count; i++)
		exact |= outputs->items[i].format->labels;
	return outputs->labels & ~exact & LABEL_BIT(LABEL_TIMESTAMP);
}

bool outputs_show_time(const struct outputs *outputs)
{
	for (size_t i = 0; i < outputs->count; i++) {
		if (outputs->items[i].format->shows_time)
			return true;
	}
	return false;
}

const char *outputs_stream_path(const struct outputs *outputs)
{
	for (size_t i = 0; i < outputs->count; i++) {
		if (outputs->items[i].format->start)
			return outputs->items[i].path;
	}
	return NULL;
}

static void note_failure(struct outputs *outputs, const struct ktally_error *cause)
{
	if (!outputs->failure.code)
		outputs->failure = *cause;
	else if (outputs->options.live)
		log_warn(outputs->options.log, "%s", cause->message);
}

static void give_up(struct outputs *outputs, struct output *output)
{
	outputs->failed_count += !output->failed;
	output->failed = true;
}

static void fail_output(struct outputs *outputs, struct output *output,
			const struct ktally_error *cause)
{
	outputs->write_failed = true;
	note_failure(outputs, cause);
	give_up(outputs, output);
}

static void fail_profiles(struct outputs *outputs, const struct ktally_error *cause)
{
	note_failure(outputs, cause);
	for (size_t i = 0; i < outputs->count; i++) {
		if (outputs->items[i].format->write)
			give_up(outputs, &outputs->items[i]);
	}
	builder_free(outputs->builder);
	outputs->builder = NULL;
}

static int first_failure(const struct outputs *outputs, struct ktally_error *err)
{
	if (outputs->failure.code && err)
		*err = outputs->failure;
	return outputs->failure.code;
}

static bool should_stop(const struct outputs *outputs)
{
	return outputs->failure.code &&
	       (!outputs->options.live || outputs->failed_count == outputs->count);
}

/* One call of a sink: `event` if that is set, `begin` if `info` is set, and otherwise `end`. */
struct call {
	const struct stream_info *info;
	const struct event *event;
	u64 time;
};

static int call_sink(struct event_sink sink, const struct call *call, struct ktally_error *err)
{
	if (call->event)
		return sink.event(sink.context, call->event, err);
	if (call->info)
		return sink.begin(sink.context, call->info, err);
	return sink.end(sink.context, call->time, err);
}

static int call_all(struct outputs *outputs, const struct call *call, struct ktally_error *err)
{
	struct ktally_error cause;

	for (size_t i = 0; i < outputs->count; i++) {
		struct output *output = &outputs->items[i];

		if (output->stream.writer && !output->failed &&
		    call_sink(output->stream.sink, call, &cause)) {
			error_prefix(&cause, "%s", output->path);
			fail_output(outputs, output, &cause);
		}
	}
	if (outputs->builder && call_sink(builder_sink(outputs->builder), call, &cause))
		fail_profiles(outputs, &cause);
	return should_stop(outputs) ? first_failure(outputs, err) : 0;
}

static int outputs_begin(void *context, const struct stream_info *info, struct ktally_error *err)
{
	return call_all(context, &(struct call){ .info = info }, err);
}

static int outputs_event(void *context, const struct event *event, struct ktally_error *err)
{
	return call_all(context, &(struct call){ .event = event }, err);
}

static int outputs_end(void *context, u64 time, struct ktally_error *err)
{
	return call_all(context, &(struct call){ .time = time }, err);
}

struct event_sink outputs_sink(struct outputs *outputs)
{
	return (struct event_sink){ outputs, outputs_begin, outputs_event, outputs_end };
}

u32 outputs_labels(const struct outputs *outputs)
{
	return outputs->labels;
}

void outputs_set_profiles(struct outputs *outputs, struct profile_list *list, u32 added)
{
	builder_free(outputs->builder);
	outputs->builder = NULL;
	outputs->labels &= added;
	profile_list_free(&outputs->profiles);
	outputs->profiles = *list;
	*list = (struct profile_list){ 0 };
}

static int take_profiles(struct outputs *outputs, struct ktally_error *err)
{
	int ret = builder_take(outputs->builder, 0, &outputs->profiles, err);

	vec_for_each(entry, &outputs->profiles.entries) {
		if (!ret && !outputs->options.no_symbolize)
			ret = symbolize_profile(outputs->store, entry->profile, err);
	}
	return ret;
}

/* Stands for WINDOW_KEY in a set of labels. */
#define WINDOW_BIT LABEL_BIT(LABEL_COUNT)

static bool label_is_kept(void *context, const char *key)
{
	const u32 *unwanted = context;

	for (int i = 0; i < LABEL_COUNT; i++) {
		if (*unwanted & LABEL_BIT(i) && strcmp(key, label_key(i)) == 0)
			return false;
	}
	return !(*unwanted & WINDOW_BIT) || strcmp(key, WINDOW_KEY) != 0;
}

/*
 * Writes the profile without the labels that were added only for another output, and without the
 * frames that were not asked for.
 */
static int write_profile(const struct outputs *outputs, const struct output_format *format,
			 const struct profile *profile, struct outfile *file,
			 struct ktally_error *err)
{
	u32 unwanted =
		outputs->labels & ~(outputs->options.build.labels | labels_for(outputs, format));
	const struct windows *windows = outputs->options.windows;
	struct merge_options filter = { .keep_label = label_is_kept, .context = &unwanted };
	struct profile *copy = NULL;
	int ret = 0;

	if (windows && windows->list.count && !format->shows_time)
		unwanted |= WINDOW_BIT;
	if (!format->applies_view && profile_has_scripts(profile))
		filter.frames = outputs->options.frames;
	if (unwanted || frame_view_omits(filter.frames))
		ret = profile_copy_with_main(profile, 1, &filter, &copy, err);
	if (!ret && unwanted & LABEL_BIT(LABEL_TIMESTAMP))
		profile_edit_header(copy)->start_timestamp = 0;
	if (!ret)
		ret = format->write(copy ? copy : profile, &outputs->options, outfile_stream(file),
				    err);
	profile_free(copy);
	return ret;
}

static int write_folder(const struct outputs *outputs, const struct output *output,
			struct ktally_error *err)
{
	const struct profile_list *list = &outputs->profiles;
	struct split_folder *folder = NULL;
	int ret = split_folder_open(output->path, &outputs->options.file, &folder, err);

	for (size_t i = 0; !ret && i < list->entries.count; i++) {
		const struct profile_entry *entry = &list->entries.items[i];
		struct outfile *file;

		ret = split_folder_next(folder, entry, output->format->suffixes[0], &file, err);
		ret = ret ?: write_profile(outputs, output->format, entry->profile, file, err);
	}
	ret = ret ?: split_folder_commit(folder, err);
	split_folder_free(folder);
	return ret;
}

static int write_output(const struct outputs *outputs, const struct output *output,
			struct ktally_error *err)
{
	int ret = 0;

	if (!output->file)
		return write_folder(outputs, output, err);
	if (output->format->write)
		ret = write_profile(outputs, output->format, outputs_profile(outputs), output->file,
				    err);
	if (ret)
		error_prefix(err, "%s", output->path);
	else if (fflush(outfile_stream(output->file)) || ferror(outfile_stream(output->file)))
		ret = error_set(err, -EIO, "cannot write %s: %m", output->path);
	return ret;
}

static void commit_outputs(struct outputs *outputs, bool streams_only)
{
	struct ktally_error cause;

	for (size_t i = 0; i < outputs->count && !should_stop(outputs); i++) {
		struct output *output = &outputs->items[i];

		if (output->failed || output->written || (streams_only && !output->format->start))
			continue;
		if (output->file && outfile_commit(output->file, &cause))
			fail_output(outputs, output, &cause);
		else
			output->written = true;
	}
}

int outputs_finish(struct outputs *outputs, struct ktally_error *err)
{
	struct ktally_error cause;

	/*
	 * Naming frames may take long, and the user may kill ktally meanwhile. So first commit the
	 * outputs that need no names.
	 */
	if (outputs->options.live)
		commit_outputs(outputs, true);
	if (outputs->builder && take_profiles(outputs, &cause))
		fail_profiles(outputs, &cause);
	for (size_t i = 0; i < outputs->count && !should_stop(outputs); i++) {
		struct output *output = &outputs->items[i];

		if (!output->failed && !output->written && write_output(outputs, output, &cause))
			fail_output(outputs, output, &cause);
	}
	commit_outputs(outputs, false);
	return first_failure(outputs, err);
}

bool outputs_write_failed(const struct outputs *outputs)
{
	return outputs->write_failed;
}

bool outputs_written(const struct outputs *outputs, size_t index)
{
	return outputs->items[index].written;
}

const struct profile *outputs_profile(const struct outputs *outputs)
{
	return outputs->profiles.entries.count ? outputs->profiles.entries.items[0].profile : NULL;
}
