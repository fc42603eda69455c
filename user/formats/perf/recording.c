#include "formats/perf/recording.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"

void recording_free(struct recording *recording)
{
	vec_free(&recording->attrs);
	map_free(&recording->attr_by_id);
	intern_free(&recording->id_paths);
	vec_free(&recording->build_ids);
	arena_free(&recording->strings);
}

void recording_describe_damage(const struct recording *recording, u64 offset,
			       struct ktally_error *err, const char *format, ...)
{
	char cause[256];
	va_list args;

	va_start(args, format);
	vsnprintf(cause, sizeof(cause), format, args);
	va_end(args);
	error_format(err, -EBADMSG, "%s is damaged at offset %" PRIu64 ": %s", recording->name,
		     offset, cause);
}

void recording_warn_cut(const struct recording *recording, u64 offset)
{
	log_warn(recording->options->log,
		 "%s is cut short at offset %" PRIu64 "; using all that is whole before it",
		 recording->name, offset);
}

int recording_keep(struct recording *recording, const char **field, const void *text, size_t size,
		   struct ktally_error *err)
{
	*field = arena_copy(&recording->strings, text, size);
	return *field ? 0 : error_no_memory(err);
}

int recording_add_attr(struct recording *recording, const struct attr *attr, u64 offset,
		       struct ktally_error *err)
{
	if (recording->attrs.count == MAX_ATTRS)
		return recording_damaged(recording, offset, err, "it has more than %d events",
					 MAX_ATTRS);
	return vec_push(&recording->attrs, *attr) ? error_no_memory(err) : 0;
}

int recording_add_id(struct recording *recording, u64 id, size_t attr, struct ktally_error *err)
{
	struct map_entry *entry = map_insert(&recording->attr_by_id, id);

	if (!entry)
		return error_no_memory(err);
	entry->value = attr;
	return 0;
}

struct attr *recording_find_attr(const struct recording *recording, u64 id)
{
	const struct map_entry *entry;

	if (recording->attrs.count == 1)
		return recording->attrs.items;
	entry = map_find(&recording->attr_by_id, id);
	return entry ? &recording->attrs.items[entry->value] : NULL;
}

u32 recording_attr_index(const struct recording *recording, u64 id)
{
	const struct attr *attr = recording_find_attr(recording, id);

	return attr ? (u32)(attr - recording->attrs.items) : 0;
}

/*
 * Anything else is a module, named by its file or as "[name]", or generated code, named by its
 * symbol.
 */
static bool may_be_kernel_image(const char *path)
{
	const char *base = strrchr(path, '/') ?: path;

	if (text_starts_with(path, PERF_KERNEL_NAME))
		return true;
	return path[0] != '[' && !strstr(base, ".ko") && !text_starts_with(path, "bpf_");
}

int recording_list_build_id(struct recording *recording, const char *path,
			    const u8 bytes[PERF_BUILD_ID_SIZE], size_t size, u32 misc,
			    struct ktally_error *err)
{
	struct build_id id = { 0 };
	u32 index;
	int added;

	/* Old lists pad every id to the same size. */
	if (!size || size > PERF_BUILD_ID_SIZE) {
		size = PERF_BUILD_ID_SIZE;
		while (size && !memcmp(bytes + size - 4, "\0\0\0", 4))
			size -= 4;
	}
	if (!size || mode_is_guest(mode_of(misc)))
		return 0;
	id.size = (u8)size;
	memcpy(id.bytes, bytes, size);

	if (vec_reserve(&recording->build_ids, 1))
		return error_no_memory(err);
	added = intern_add(&recording->id_paths, path, strlen(path), &index);
	if (added < 0)
		return error_no_memory(err);
	recording->build_ids.count += (size_t)added;
	recording->build_ids.items[index] = id;
	if (!recording->kernel_id.size && mode_of(misc) == PERF_RECORD_MISC_KERNEL &&
	    may_be_kernel_image(path))
		recording->kernel_id = id;
	return 0;
}

static const struct build_id *injected_id(const struct recording *recording, const char *path)
{
	const struct perf_read_options *options = recording->options;

	for (size_t i = options->build_id_count; i-- > 0;) {
		if (!strcmp(options->build_ids[i].path, path))
			return &options->build_ids[i].id;
	}
	return NULL;
}

static const struct build_id *listed_id(const struct recording *recording, const char *path)
{
	u32 index;

	if (!intern_find(&recording->id_paths, path, strlen(path), &index))
		return NULL;
	return &recording->build_ids.items[index];
}

const struct build_id *recording_build_id(const struct recording *recording, const char *path)
{
	const struct build_id *id = injected_id(recording, path);

	/* The kernel's mapping has the name of its first symbol appended. */
	if (!text_starts_with(path, PERF_KERNEL_NAME))
		return id ?: listed_id(recording, path);
	id = id ?: injected_id(recording, PERF_KERNEL_NAME);
	id = id ?: listed_id(recording, path);
	id = id ?: listed_id(recording, PERF_KERNEL_NAME);
	return id || !recording->kernel_id.size ? id : &recording->kernel_id;
}
