#include "code/privacy.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"

static const char *const source_suffixes[] = {
	"adb", "ads",	"asm",	 "c",	"c++",	"cc",  "cjs", "clj", "cpp",  "cppm", "cu",
	"cxx", "d",	"def",	 "f",	"f90",	"go",  "h",   "h++", "hh",   "hpp",  "hs",
	"hxx", "inc",	"inl",	 "ipp", "java", "js",  "jsx", "kt",  "l",    "m",    "mjs",
	"ml",  "mm",	"nim",	 "php", "pl",	"pm",  "py",  "pyx", "rake", "rb",   "rs",
	"s",   "scala", "swift", "tcc", "ts",	"tsx", "y",   "zig",
};

static bool has_source_suffix(const char *path)
{
	const char *dot = strrchr(basename(path), '.');

	for (size_t i = 0; dot && i < ARRAY_SIZE(source_suffixes); i++)
		if (strcasecmp(dot + 1, source_suffixes[i]) == 0)
			return true;
	return false;
}

static bool is_same_file(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/* Cuts `path` short. The path of a file in a container leads elsewhere, so that is not public. */
static bool is_public(int fd, int folder, char *path)
{
	struct stat file, named = { 0 }, status;

	if (fstat(fd, &file) || !(file.st_mode & S_IROTH) || stat(path, &status) ||
	    !is_same_file(&file, &status) || (folder >= 0 && fstat(folder, &named)))
		return false;
	for (char *slash; (slash = strrchr(path, '/')) && slash != path;) {
		*slash = '\0';
		if (stat(path, &status))
			return false;
		if (is_same_file(&status, &named))
			break;
		if (!(status.st_mode & S_IXOTH))
			return false;
	}
	return true;
}

bool may_be_secret(int fd, int folder, const char *text)
{
	char link[48], path[PATH_MAX] = "";

	if (text_starts_with(text, "#!"))
		return false;
	/* The profile's own path may be a link with a harmless name. */
	snprintf(link, sizeof(link), "/proc/thread-self/fd/%d", fd);
	return readlink(link, path, sizeof(path) - 1) < 0 ||
	       (!has_source_suffix(path) && !is_public(fd, folder, path));
}
