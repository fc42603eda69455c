#include "io/load.h"

#include "io/load_folder.h"

static int check_found(const struct loader *loader, struct ktally_error *err)
{
	if (loader->result->list.entries.count)
		return 0;
	if (loader->absent.code)
		return error_set(err, -ENODATA, "%s", loader->absent.message);
	if (loader->ranger.missed)
		return ranger_report_misses(&loader->ranger, err);
	return loader->options->build.split ? 0 : error_set(err, -ENODATA, "there is no profile");
}

int load_paths(const char *const *paths, size_t path_count, const struct load_options *options,
	       struct binary_store *store, struct load_result *result, struct ktally_error *err)
{
	struct loader loader = { .options = options,
				 .store = store,
				 .result = result,
				 .ranger = { .range = options->range,
					     .takes_whole = path_count > 1,
					     .log = options->log } };
	int ret = 0;

	for (size_t i = 0; !ret && i < path_count; i++)
		ret = path_is_window_folder(paths[i]) ? loader_add_folder(&loader, paths[i], err)
						      : loader_add_file(&loader, paths[i], err);
	if (!ret)
		ranger_finish(&loader.ranger);
	return ret ? ret : check_found(&loader, err);
}

int load_buffer(const void *data, size_t size, const struct load_options *options,
		struct binary_store *store, struct load_result *result, struct ktally_error *err)
{
	struct loader loader = { .options = options,
				 .store = store,
				 .result = result,
				 .ranger = { .range = options->range, .log = options->log } };
	struct input *input;
	int ret = input_from_memory(data, size, "the buffer", &input, err);

	if (ret)
		return ret;
	ret = loader_add_input(&loader, input, err);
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
