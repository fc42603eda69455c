#include "formats/perf/parts.h"

#include <dirent.h>
#include <fnmatch.h>
#include <libgen.h>
#include <stdio.h>
#include <sys/stat.h>

/* perf's own limit on CPUs, each of which has one buffer. */
#define MAX_PARTS 8192

void parts_free(struct parts *parts)
{
	vec_for_each(part, &parts->list) {
		scanner_free(part->scanner);
		if (part != parts->list.items)
			input_free(part->input);
	}
	vec_free(&parts->list);
}

static int add_file(struct parts *parts, const char *path, const struct recording *recording,
		    struct ktally_error *err)
{
	static const struct data_extent whole = { .end = UINT64_MAX };
	struct part *part;
	struct stat status;

	if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
		return error_set(err, -EBADMSG, "%s is not a regular file", path);
	if (vec_push(&parts->list, (struct part){ 0 }))
		return error_no_memory(err);
	part = &parts->list.items[parts->list.count - 1];
	return input_open(path, &part->input, err)
		       ?: scanner_new(part->input, recording, &whole, false, &part->scanner, err);
}

static int is_part(const struct dirent *entry)
{
	return !fnmatch("data.+([0-9])", entry->d_name, FNM_EXTMATCH);
}

static int add_folder(struct parts *parts, const char *folder, const struct recording *recording,
		      struct ktally_error *err)
{
	struct dirent **names;
	int count = scandir(folder, &names, is_part, versionsort), status = 0;

	if (count < 0)
		return error_errno(err, "cannot read the folder %s", folder);
	if (count > MAX_PARTS)
		status =
			error_set(err, -E2BIG, "%s has more than %d data files", folder, MAX_PARTS);
	for (int i = 0; i < count; i++) {
		char *path;

		if (asprintf(&path, "%s/%s", folder, names[i]->d_name) < 0) {
			status = error_no_memory(err);
		} else {
			status = status ?: add_file(parts, path, recording, err);
			free(path);
		}
		free(names[i]);
	}
	free(names);
	return status;
}

static int add_neighbours(struct parts *parts, const char *path, const struct recording *recording,
			  struct ktally_error *err)
{
	char *copy = strdup(path);
	int status = copy ? add_folder(parts, dirname(copy), recording, err) : error_no_memory(err);

	free(copy);
	return status;
}

int parts_open(struct parts *parts, struct input *input, const struct recording *recording,
	       const struct data_extent *extent, struct ktally_error *err)
{
	int status;

	if (vec_push(&parts->list, (struct part){ .input = input }))
		return error_no_memory(err);
	status = scanner_new(input, recording, extent, false, &parts->list.items->scanner, err);
	if (status || !recording->in_parts)
		return status;
	if (input_path(input))
		status = add_neighbours(parts, input_path(input), recording, err);
	if (!status && parts->list.count == 1)
		return error_set(err, -EBADMSG,
				 "%s is only the header of a recording by `perf record --threads`: "
				 "name the folder that also has data.0, data.1 and so on",
				 recording->name);
	return status;
}

struct part *parts_laggard(const struct parts *parts)
{
	struct part *laggard = NULL;

	vec_for_each(part, &parts->list) {
		if (!part->ended && (!laggard || part->settled < laggard->settled))
			laggard = part;
	}
	return laggard;
}

void parts_report_progress(const struct parts *parts)
{
	u64 done = 0, total = 0;

	vec_for_each(part, &parts->list) {
		done += part->ended ? input_size(part->input) : input_offset(part->input);
		total += input_size(part->input);
	}
	input_report_progress(parts->list.items->input, done, total);
}
