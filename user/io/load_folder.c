#include "io/load_folder.h"

#include <dirent.h>
#include <fnmatch.h>
#include <limits.h>
#include <sys/stat.h>
#include <time.h>

#include "formats/pprof.h"

/* A folder can have thousands of damaged windows. Those after these are only counted. */
#define MAX_WINDOW_WARNINGS 10

static int is_window(const struct dirent *entry)
{
	return fnmatch("*.pb.gz", entry->d_name, FNM_PERIOD) == 0;
}

/*
 * An agent puts a window's start time in its name, so windows that begin too late need not be
 * opened.
 */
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
	struct ktally_error why = { 0 };
	struct stat status;
	char *path;
	int ret = 0;

	if (named_after(name, loader->ranger.range.until_ns)) {
		ranger_note_miss(&loader->ranger, NULL);
		return 0;
	}
	if (asprintf(&path, "%s/%s", folder, name) < 0)
		return error_no_memory(err);
	if (stat(path, &status) || S_ISREG(status.st_mode))
		ret = loader_add_file(loader, path, &why);
	free(path);
	/* These come from reading, before any of the window's samples have joined the sum. */
	if (ret == -EBADMSG || ret == -EFBIG || ret == -EIO) {
		if (loader->damaged++ < MAX_WINDOW_WARNINGS)
			log_warn(loader->options->log, "skipped a damaged window: %s", why.message);
		return 0;
	}
	/* The agent may have removed it since the folder was listed. */
	return !ret || ret == -ENOENT ? 0 : error_set(err, ret, "%s", why.message);
}

/* `windows` is the number of those that were not left out for their time. */
static int report_damage(const struct loader *loader, const char *folder, size_t windows,
			 struct ktally_error *err)
{
	if (loader->damaged && loader->damaged == windows)
		return error_set(
			err, -EBADMSG,
			"no window is left in %s: all that could be used are damaged (%zu); "
			"copy them again, or name another input",
			folder, windows);
	if (loader->damaged > MAX_WINDOW_WARNINGS)
		log_warn(loader->options->log, "skipped %zu damaged windows of %zu in %s",
			 loader->damaged, windows, folder);
	return 0;
}

/* 0 if the file is not a profile that says when it starts. */
static s64 window_start(const char *folder, const char *name)
{
	struct profile *profile = NULL;
	struct ktally_error ignored;
	char path[PATH_MAX];
	struct input *input;
	struct stat status;
	s64 start = 0;

	if (snprintf(path, sizeof(path), "%s/%s", folder, name) >= (int)sizeof(path) ||
	    stat(path, &status) || !S_ISREG(status.st_mode) || input_open(path, &input, &ignored))
		return 0;
	if (!pprof_read(input, &profile, &ignored))
		start = profile_header(profile)->time_ns;
	profile_free(profile);
	input_free(input);
	return start;
}

/* Offsets count from the earliest window. Those that an agent has named are in order already. */
static void start_range_at_folder(struct loader *loader, const char *folder,
				  struct dirent *const *names, int count)
{
	s64 start = INT64_MAX;

	for (int i = 0; i < count; i++) {
		if (!named_after(names[i]->d_name, start))
			start = MIN_OF(start, window_start(folder, names[i]->d_name) ?: INT64_MAX);
	}
	if (start != INT64_MAX)
		loader->ranger.range = time_range_by_clock(loader->ranger.range, start);
}

int loader_add_folder(struct loader *loader, const char *path, struct ktally_error *err)
{
	size_t out_of_range = loader->ranger.missed;
	bool takes_whole = loader->ranger.takes_whole;
	struct dirent **names;
	int count = scandir(path, &names, is_window, alphasort), ret = 0;

	if (count < 0)
		return error_errno(err, "cannot read the folder %s", path);
	if (!count)
		ret = error_set(err, -EISDIR, "%s is a folder with no *.pb.gz files; name a file",
				path);
	if (time_range_has_offsets(&loader->ranger.range))
		start_range_at_folder(loader, path, names, count);
	loader->in_folder = loader->ranger.takes_whole = true;
	loader->damaged = 0;
	for (int i = 0; i < count; i++) {
		if (!ret)
			ret = load_window(loader, path, names[i]->d_name, err);
		free(names[i]);
	}
	free(names);
	loader->in_folder = false;
	loader->ranger.takes_whole = takes_whole;
	loader->ranger.range = loader->options->range;
	out_of_range = MIN_OF(loader->ranger.missed - out_of_range, (size_t)count);
	return ret ?: report_damage(loader, path, (size_t)count - out_of_range, err);
}
