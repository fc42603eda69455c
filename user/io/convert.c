#include "io/convert.h"

#include <fnmatch.h>
#include <libgen.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "io/loader.h"
#include "io/split_folder.h"

static bool is_input(const struct conversion *conversion, const struct stat *file)
{
	struct stat input;

	for (size_t i = 0; i < conversion->input_count; i++) {
		if (stat(conversion->inputs[i], &input) == 0 && input.st_dev == file->st_dev &&
		    input.st_ino == file->st_ino)
			return true;
	}
	return false;
}

/*
 * Whether an output would land in an input folder. Whoever read that folder next would count the
 * samples twice.
 */
static bool joins_an_input(const struct conversion *conversion, const char *path)
{
	bool split = conversion->load.build.split;
	char copy[PATH_MAX];
	struct stat folder;

	snprintf(copy, sizeof(copy), "%s", path);
	return (split || fnmatch("*.pb.gz", path, 0) == 0) &&
	       stat(split ? path : dirname(copy), &folder) == 0 && S_ISDIR(folder.st_mode) &&
	       is_input(conversion, &folder);
}

/* Whether --split into this folder would replace or remove an input. */
static bool removes_an_input(const struct conversion *conversion, const char *path)
{
	struct stat folder, parent;
	char real[PATH_MAX];

	if (!conversion->load.build.split || stat(path, &folder))
		return false;
	for (size_t i = 0; i < conversion->input_count; i++) {
		if (realpath(conversion->inputs[i], real) &&
		    split_folder_is_part(strrchr(real, '/') + 1) &&
		    stat(dirname(real), &parent) == 0 && parent.st_dev == folder.st_dev &&
		    parent.st_ino == folder.st_ino)
			return true;
	}
	return false;
}

static int check_inputs_are_spared(const struct conversion *conversion, struct ktally_error *err)
{
	for (size_t i = 0; i < conversion->outputs.path_count; i++) {
		const char *path = conversion->outputs.paths[i];
		struct stat output;

		if (removes_an_input(conversion, path))
			return error_set(err, -EINVAL,
					 "%s holds an input that --split would remove as a file of "
					 "an earlier run; name another folder",
					 path);
		if (!lstat(path, &output) && S_ISREG(output.st_mode) &&
		    is_input(conversion, &output))
			return error_set(err, -EINVAL, "%s is an input too; name another output",
					 path);
		if (joins_an_input(conversion, path))
			return error_set(err, -EINVAL,
					 "%s would be read with the input folder from now on; "
					 "name an output outside it",
					 path);
	}
	return 0;
}

static int feed_events(const struct conversion *conversion, struct binary_store *store,
		       struct outputs *outputs, struct ktally_error *err)
{
	struct event_sink sink = outputs_sink(outputs);
	int ret;

	if (conversion->input_count == 1)
		ret = load_events(conversion->inputs[0], &conversion->load, store, &sink, err);
	else
		ret = error_set(err, -ENOTSUP, "there are %zu inputs", conversion->input_count);
	if (ret == -ENOTSUP)
		error_prefix(err, "%s can be made only from one perf.data file",
			     outputs_stream_path(outputs));
	return ret;
}

static u32 added_labels(const struct load_result *result)
{
	return result->recordings ? UINT32_MAX : result->traces ? LABEL_BIT(LABEL_TIMESTAMP) : 0;
}

static int feed_profiles(const struct conversion *conversion, struct binary_store *store,
			 struct outputs *outputs, struct windows *windows, struct ktally_error *err)
{
	struct load_options options = conversion->load;
	struct load_result result = { 0 };
	int ret;

	options.build.labels = outputs_labels(outputs);
	options.build.rounds_times = outputs_round_times(outputs);
	options.windows = outputs_show_time(outputs) ? windows : NULL;
	ret = load_paths(conversion->inputs, conversion->input_count, &options, store, &result,
			 err);
	if (!ret)
		outputs_set_profiles(outputs, &result.list, added_labels(&result));
	profile_list_free(&result.list);
	return ret;
}

int convert_run(const struct conversion *conversion, enum convert_stage *stage,
		struct ktally_error *err)
{
	struct outputs_options options = conversion->outputs;
	struct binary_store *store = NULL;
	struct outputs *outputs = NULL;
	struct windows windows = { 0 };
	int ret;

	options.build = conversion->load.build;
	options.no_symbolize = conversion->load.no_symbolize;
	options.frames = conversion->load.frames;
	options.symfs = conversion->binaries.symfs;
	options.windows = &windows;
	*stage = CONVERT_CHECKING;
	ret = outputs_check(&options, err);
	if (!ret)
		ret = check_inputs_are_spared(conversion, err);
	if (ret)
		return ret;
	*stage = CONVERT_OPENING;
	store = binary_store_new(&conversion->binaries);
	ret = store ? outputs_open(&options, store, &outputs, err) : error_no_memory(err);
	if (ret)
		goto out;
	*stage = CONVERT_READING;
	ret = outputs_stream_path(outputs)
		      ? feed_events(conversion, store, outputs, err)
		      : feed_profiles(conversion, store, outputs, &windows, err);
	if (!ret)
		ret = outputs_finish(outputs, err);
	if (outputs_write_failed(outputs))
		*stage = CONVERT_WRITING;
out:
	outputs_free(outputs);
	vec_free(&windows.list);
	if (store)
		binary_store_free(store);
	return ret;
}
