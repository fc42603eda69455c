#include "pipeline/convert.h"

#include <fnmatch.h>
#include <libgen.h>
#include <limits.h>
#include <sys/stat.h>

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

/* Whoever reads the folder next would count those samples twice. */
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

static int check_inputs_are_spared(const struct conversion *conversion, struct ktally_error *err)
{
	for (size_t i = 0; i < conversion->outputs.path_count; i++) {
		const char *path = conversion->outputs.paths[i];
		struct stat output;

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

static int feed_profiles(const struct conversion *conversion, struct binary_store *store,
			 struct outputs *outputs, struct ktally_error *err)
{
	struct load_options options = conversion->load;
	struct load_result result = { 0 };
	int ret;

	options.build.labels = outputs_labels(outputs);
	ret = load_paths(conversion->inputs, conversion->input_count, &options, store, &result,
			 err);
	if (!ret)
		outputs_set_profiles(outputs, &result.list, result.recordings > 0);
	profile_list_free(&result.list);
	return ret;
}

int convert_run(const struct conversion *conversion, enum convert_stage *stage,
		struct ktally_error *err)
{
	struct outputs_options options = conversion->outputs;
	struct binary_store *store = NULL;
	struct outputs *outputs = NULL;
	int ret;

	options.build = conversion->load.build;
	options.no_symbolize = conversion->load.no_symbolize;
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
	ret = outputs_stream_path(outputs) ? feed_events(conversion, store, outputs, err)
					   : feed_profiles(conversion, store, outputs, err);
	if (!ret)
		ret = outputs_finish(outputs, err);
	if (outputs_write_failed(outputs))
		*stage = CONVERT_WRITING;
out:
	outputs_free(outputs);
	if (store)
		binary_store_free(store);
	return ret;
}
