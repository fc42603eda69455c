/* The public API of <ktally/ktally.h>. */
#include <ktally/ktally.h>
#include <string.h>
#include <version.h>

#include "formats/pprof.h"
#include "io/convert.h"

/* Callers that were built against the first release pass this size. */
#define FIRST_OPTIONS_SIZE (offsetof(struct ktally_options, log) + sizeof(struct ktally_log))
#define MAX_OPTIONS_SIZE 4096
#define KNOWN_FLAGS (2U * KTALLY_GZIP - 1)

_Static_assert(KTALLY_LABEL_TRANSLATION_LATENCY == LABEL_BIT(LABEL_COUNT - 1),
	       "the public label bits are the internal ones");

struct ktally_profiles {
	size_t count;
	struct ktally_profile items[];
};

/* A call's options, both in this version's public layout and as a conversion takes them. */
struct request {
	struct ktally_options options;
	struct perf_build_id *build_ids;
	struct conversion conversion;
};

static const enum ktally_type public_types[] = {
	[PROFILE_SAMPLES] = KTALLY_TYPE_PERF,
	[PROFILE_HEAP] = KTALLY_TYPE_HEAP,
	[PROFILE_JAVA_HEAP] = KTALLY_TYPE_JAVA_HEAP,
};

static int copy_options(const struct ktally_options *given, struct ktally_options *options,
			struct ktally_error *err)
{
	if (!given)
		return 0;
	if (given->size < FIRST_OPTIONS_SIZE || given->size > MAX_OPTIONS_SIZE)
		return error_set(err, -EINVAL, "set options.size to sizeof(struct ktally_options)");
	memcpy(options, given, MIN_OF(given->size, sizeof(*options)));
	for (size_t i = sizeof(*options); i < given->size; i++) {
		if (((const u8 *)given)[i])
			goto too_new;
	}
	if (options->flags & ~KNOWN_FLAGS || options->labels >> LABEL_COUNT ||
	    options->type > KTALLY_TYPE_JAVA_HEAP)
		goto too_new;
	if ((options->build_id_count && !options->build_ids) ||
	    (options->timestamp_count && !options->timestamps))
		return error_set(err, -EINVAL, "the options have a count but no array");
	return 0;
too_new:
	return error_set(err, -ENOTSUP, "an option is set that libktally %s does not know",
			 KTALLY_VERSION);
}

static int parse_build_ids(struct request *request, struct ktally_error *err)
{
	const struct ktally_options *options = &request->options;
	int ret = 0;

	request->build_ids = calloc(options->build_id_count + 1, sizeof(*request->build_ids));
	if (!request->build_ids)
		return error_no_memory(err);
	for (size_t i = 0; !ret && i < options->build_id_count; i++) {
		const struct ktally_build_id *given = &options->build_ids[i];

		if (!given->path || !given->hex)
			return error_set(err, -EINVAL, "build-id %zu lacks its path or its id", i);
		request->build_ids[i].path = given->path;
		ret = load_parse_build_id(given->hex, &request->build_ids[i].id, err);
	}
	return ret;
}

static struct load_options load_options_of(const struct request *request)
{
	const struct ktally_options *options = &request->options;
	struct load_options load = {
		.build.labels = options->labels,
		.build.split = options->flags & KTALLY_SPLIT,
		.build.fail_on_main_mapping_mismatch =
			options->flags & KTALLY_FAIL_ON_MAIN_MAPPING_MISMATCH,
		.build.data_address_frames = options->flags & KTALLY_DATA_ADDRESSES,
		.build.drop_lost = options->flags & KTALLY_DROP_LOST,
		.build.thread_type = options->thread_type,
		.build.context = options->thread_type_context,
		.no_symbolize = options->flags & KTALLY_NO_SYMBOLIZE,
		.build_ids = request->build_ids,
		.build_id_count = options->build_id_count,
		.pid = options->pid,
		.has_kind = options->type != KTALLY_TYPE_ANY,
		.timestamps = options->timestamps,
		.timestamp_count = options->timestamp_count,
		.annotate_frames = options->flags & KTALLY_ANNOTATE_FRAMES,
		.log = &options->log,
	};

	for (size_t kind = 0; kind < ARRAY_SIZE(public_types); kind++) {
		if (public_types[kind] == options->type)
			load.kind = kind;
	}
	return load;
}

/* The caller frees `build_ids`, also after a failure. */
static int request_init(struct request *request, const struct ktally_options *given,
			struct ktally_error *err)
{
	const struct ktally_options *options = &request->options;
	int ret = copy_options(given, &request->options, err);

	if (!ret)
		ret = parse_build_ids(request, err);
	request->conversion.load = load_options_of(request);
	request->conversion.outputs.log = &options->log;
	request->conversion.binaries = (struct binary_store_options){
		.log = &options->log,
		.symfs = options->symfs,
		.no_lines = options->flags & KTALLY_NO_LINES,
		.no_debuginfod = options->flags & KTALLY_NO_DEBUGINFOD,
	};
	return ret;
}

static int encode_entry(const struct profile_entry *entry, bool gzip, struct ktally_profile *out,
			struct ktally_error *err)
{
	char *data = NULL;
	FILE *stream = open_memstream(&data, &out->size);
	bool failed;
	int ret;

	if (!stream)
		return error_no_memory(err);
	ret = pprof_write(entry->profile, stream, gzip, err);
	failed = ferror(stream);
	failed |= fclose(stream) != 0;
	out->data = data;
	out->type = public_types[entry->kind];
	out->pid = entry->pid;
	out->heap_name = strdup(entry->heap_name ? entry->heap_name : "");
	out->first_time_ns = entry->first_time;
	out->last_time_ns = entry->last_time;
	return !ret && (failed || !out->heap_name) ? error_no_memory(err) : ret;
}

static int encode_list(const struct profile_list *list, bool gzip, struct ktally_profiles **out,
		       struct ktally_error *err)
{
	size_t count = list->entries.count;
	struct ktally_profiles *profiles =
		calloc(1, sizeof(*profiles) + count * sizeof(*profiles->items));
	int ret = 0;

	if (!profiles)
		return error_no_memory(err);
	profiles->count = count;
	for (size_t i = 0; !ret && i < count; i++)
		ret = encode_entry(&list->entries.items[i], gzip, &profiles->items[i], err);
	if (ret)
		ktally_profiles_free(profiles);
	else
		*out = profiles;
	return ret;
}

/* Reads the file at `path` or, if that is NULL, the buffer. */
static int convert(const char *path, const void *data, size_t size,
		   const struct ktally_options *options, struct ktally_profiles **profiles,
		   struct ktally_error *err)
{
	struct request request = { 0 };
	const struct load_options *load = &request.conversion.load;
	struct load_result result = { 0 };
	struct binary_store *store = NULL;
	int ret;

	if (profiles)
		*profiles = NULL;
	if (!profiles || (!path && !data))
		return error_set(err, -EINVAL, "an input and a place for the result are needed");
	ret = request_init(&request, options, err);
	if (ret)
		goto out;
	store = binary_store_new(&request.conversion.binaries);
	if (!store)
		ret = error_no_memory(err);
	else if (path)
		ret = load_paths(&path, 1, load, store, &result, err);
	else
		ret = load_buffer(data, size, load, store, &result, err);
	if (!ret)
		ret = encode_list(&result.list, request.options.flags & KTALLY_GZIP, profiles, err);
out:
	profile_list_free(&result.list);
	binary_store_free(store);
	free(request.build_ids);
	return ret;
}

int ktally_convert_file(const char *path, const struct ktally_options *options,
			struct ktally_profiles **profiles, struct ktally_error *err)
{
	return convert(path, NULL, 0, options, profiles, err);
}

int ktally_convert_buffer(const void *data, size_t size, const struct ktally_options *options,
			  struct ktally_profiles **profiles, struct ktally_error *err)
{
	return convert(NULL, data, size, options, profiles, err);
}

size_t ktally_profiles_count(const struct ktally_profiles *profiles)
{
	return profiles ? profiles->count : 0;
}

const struct ktally_profile *ktally_profiles_get(const struct ktally_profiles *profiles,
						 size_t index)
{
	return index < ktally_profiles_count(profiles) ? &profiles->items[index] : NULL;
}

void ktally_profiles_free(struct ktally_profiles *profiles)
{
	for (size_t i = 0; i < ktally_profiles_count(profiles); i++) {
		free((void *)profiles->items[i].data);
		free((void *)profiles->items[i].heap_name);
	}
	free(profiles);
}

enum ktally_encode_result ktally_encode_file(const char *input, const char *output,
					     const char *format,
					     const struct ktally_options *options,
					     struct ktally_error *err)
{
	enum convert_stage stage = CONVERT_CHECKING;
	struct request request = { 0 };
	struct conversion *conversion = &request.conversion;
	int ret = input && output ? request_init(&request, options, err)
				  : error_set(err, -EINVAL, "an input and an output are needed");

	conversion->inputs = &input;
	conversion->input_count = 1;
	conversion->load.require_samples = true;
	conversion->outputs.paths = &output;
	conversion->outputs.path_count = 1;
	conversion->outputs.format = format;
	if (!ret)
		ret = convert_run(conversion, &stage, err);
	free(request.build_ids);
	if (!ret)
		return KTALLY_ENCODED;
	if (ret != -ENOMEM && stage == CONVERT_OPENING)
		return KTALLY_CANNOT_OPEN_OUTPUT;
	if (ret != -ENOMEM && stage == CONVERT_WRITING)
		return KTALLY_CANNOT_WRITE_OUTPUT;
	return KTALLY_CANNOT_ENCODE;
}

const char *ktally_version(void)
{
	return KTALLY_VERSION;
}
