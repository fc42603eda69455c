#include "code/hits.h"

#include <string.h>

#include "analysis/calls.h"
#include "analysis/describe.h"
#include "analysis/difference.h"
#include "base/intern.h"
#include "base/text.h"
#include "binaries/elf_file.h"
#include "binaries/file.h"

/* So that counts can be scaled without overflow. */
#define MAX_TOTAL (INT64_C(1) << 48)

struct collector {
	const struct profile *profile;
	struct hits *hits;
	size_t type;
	bool *is_binary; /* by mapping */
	struct intern calls;
};

void hits_free(struct hits *hits)
{
	code_file_free(hits->binary);
	debuginfod_close(&hits->search.debuginfod);
	vec_free(&hits->samples);
	vec_free(&hits->calls);
}

static int choose_type(struct collector *collector, struct ktally_error *err)
{
	const struct profile *profile = collector->profile;
	size_t count, type = profile_default_type(profile);
	const struct profile_type *types = profile_types(profile, &count);

	if (!count || profile_is_difference(profile) || !profile_is_countable(profile, type))
		return error_set(
			err, -EINVAL,
			"only a profile of running code can guide an optimiser; this is one "
			"of waits or of memory, or a difference");
	if (strcmp(describe_unit(profile, types[type]), "nanoseconds") != 0)
		collector->hits->event = profile_string(profile, types[type].name);
	collector->type = profile_count_type(profile, type);
	if (collector->type == SIZE_MAX)
		collector->type = type;
	if (profile_type_sum(profile, collector->type) > MAX_TOTAL)
		return error_set(err, -EOVERFLOW,
				 "the profile's values add up past the limit of 2^48");
	return 0;
}

/*
 * Without build-ids, the user's word is taken for a file of the same name, unless it was written
 * after the recording.
 */
static bool is_mapping_of(const struct profile *profile, u32 id, const struct code_file *binary,
			  const char *path)
{
	const struct profile_header *header = profile_header(profile);
	const struct build_id *own = code_file_build_id(binary);
	struct build_id mapped = { 0 };

	mapped.size =
		(u8)text_from_hex(profile_string(profile, profile_mapping(profile, id)->build_id),
				  mapped.bytes, BUILD_ID_MAX);
	if (profile_mapping_kind(profile, id) == MAPPING_KERNEL)
		return false;
	if (mapped.size)
		return build_id_matches(&mapped, own);
	return strcmp(profile_binary_name(profile, id), basename(path)) == 0 &&
	       (!header->time_ns || (u64)code_file_modified_ns(binary) <=
					    (u64)header->time_ns + (u64)header->duration_ns);
}

static int mark_mappings(struct collector *collector, const char *path, struct ktally_error *err)
{
	const struct profile *profile = collector->profile;
	u32 count = profile_mapping_count(profile);
	bool found = false, has_namesake = false, contradicts = false;
	u32 compared_path = 0;

	collector->is_binary = calloc((size_t)count + 1, sizeof(bool));
	if (!collector->is_binary)
		return error_no_memory(err);
	for (u32 id = 1; id <= count; id++) {
		const struct profile_mapping *mapping = profile_mapping(profile, id);
		struct code_file *binary = collector->hits->binary;
		bool matches = is_mapping_of(profile, id, binary, path);

		/* Each process has a mapping of its own, but one comparison does for all. */
		if (matches && !mapping->build_id && mapping->path != compared_path) {
			compared_path = mapping->path;
			contradicts = code_file_contradicts(binary, profile, mapping->path);
		}
		collector->is_binary[id] = matches && (mapping->build_id || !contradicts);
		found |= collector->is_binary[id];
		has_namesake |= strcmp(profile_binary_name(profile, id), basename(path)) == 0;
	}
	if (found || !has_namesake)
		return 0;
	return error_set(err, FILE_DIFFERENT,
			 "%s is not the build that was recorded; name that one, or record this one",
			 path);
}

static bool place(const struct collector *collector, u32 frame, u64 *address)
{
	return collector->is_binary[profile_frame(collector->profile, frame).mapping] &&
	       code_file_place(collector->hits->binary, collector->profile, frame, address);
}

/* Deep stacks have many calls, but few distinct ones. */
static int add_call(struct collector *collector, struct hit call)
{
	const u64 key[] = { call.address, call.callee };
	u32 id;
	int added = intern_add(&collector->calls, key, sizeof(key), &id);

	if (added)
		return added < 0 ? added : vec_push(&collector->hits->calls, call);
	collector->hits->calls.items[id].count =
		MIN_OF(collector->hits->calls.items[id].count + call.count, MAX_TOTAL);
	return 0;
}

static int add_sample(struct collector *collector, struct profile_sample sample)
{
	struct hit hit = { .count = sample.values[collector->type] };
	size_t depth;
	const u32 *frames = profile_stack(collector->profile, sample.stack, &depth);
	int status = 0;

	for (size_t i = 0; !status && hit.count > 0 && i < depth; i++) {
		if (!place(collector, frames[i], &hit.address))
			hit.address = 0;
		else if (!i)
			status = vec_push(&collector->hits->samples, hit);
		else if (hit.callee)
			status = add_call(collector, hit);
		hit.callee = hit.address;
	}
	return status;
}

static int compare_hits(const void *left, const void *right)
{
	const struct hit *a = left, *b = right;

	return COMPARE(a->address, b->address) ?: COMPARE(a->callee, b->callee);
}

static int add_samples(struct collector *collector)
{
	struct hits *hits = collector->hits;
	size_t kept = 0;

	for (u32 id = 1; id <= profile_sample_count(collector->profile); id++)
		if (add_sample(collector, profile_sample(collector->profile, id)))
			return -ENOMEM;
	vec_sort(&hits->samples, compare_hits);
	vec_sort(&hits->calls, compare_hits);
	vec_for_each(hit, &hits->samples) {
		if (kept && hits->samples.items[kept - 1].address == hit->address)
			hits->samples.items[kept - 1].count += hit->count;
		else
			hits->samples.items[kept++] = *hit;
	}
	hits->samples.count = kept;
	return 0;
}

static int open_binary(struct hits *hits, const char *path, struct ktally_error *err)
{
	int problem = code_file_open(&hits->search, path, &hits->binary);

	if (problem)
		return error_set(err, problem, "cannot read the binary %s: %s", path,
				 problem == FILE_DAMAGED ? "it is not ELF, or is damaged"
							 : file_problem(problem));
	if (!code_file_reader(hits->binary))
		return error_set(err, -ENOTSUP,
				 "%s has no x86-64 or arm64 code; name the program, and not its "
				 "debug file",
				 path);
	return 0;
}

int hits_collect(const struct profile *profile, const struct hits_options *options,
		 struct hits *hits, struct ktally_error *err)
{
	struct collector collector = { .profile = profile, .hits = hits };
	int status;

	*hits = (struct hits){ .search = { .symfs = options->symfs,
					   .debuginfod.log = options->log } };
	status = choose_type(&collector, err) ?: open_binary(hits, options->binary, err);
	status = status ?: mark_mappings(&collector, options->binary, err);
	if (!status && add_samples(&collector))
		status = error_no_memory(err);
	if (!status && !hits->samples.count)
		status = error_set(
			err, -ENOENT,
			"no sample was taken in the code of %s; 'ktally report --by binary' "
			"shows where they were",
			options->binary);
	free(collector.is_binary);
	intern_free(&collector.calls);
	return status;
}
