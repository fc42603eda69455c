#include "capture/uprobe_event.h"

#include <stdio.h>
#include <string.h>
#include <sys/utsname.h>

#include "binaries/file.h"
#include "capture/program.h"

#define UPROBE_PREFIX "uprobe:"
#define USDT_PREFIX "usdt:"

static bool is_usdt(const char *name)
{
	return !strncasecmp(name, USDT_PREFIX, strlen(USDT_PREFIX));
}

bool uprobe_event_is_named(const char *name)
{
	return is_usdt(name) || !strncasecmp(name, UPROBE_PREFIX, strlen(UPROBE_PREFIX));
}

/* Gives what follows the path, or NULL. */
static const char *split(const char *name, char path[PATH_MAX])
{
	const char *start = strchr(name, ':') + 1, *end = strchr(start, ':');

	if (!end || end == start || !end[1] || end - start >= PATH_MAX)
		return NULL;
	snprintf(path, PATH_MAX, "%.*s", (int)(end - start), start);
	return end + 1;
}

int uprobe_event_check(const char *name, struct ktally_error *err)
{
	char path[PATH_MAX];
	const char *rest = split(name, path);

	if (rest && (!is_usdt(name) || strchr(rest, ':')))
		return 0;
	return error_set(err, -EINVAL, "the event '%s' lacks a part: write %s", name,
			 is_usdt(name) ? "usdt:PATH:PROVIDER:NAME" : "uprobe:PATH:SYMBOL");
}

static int open_library(int root, const char *name, struct stat *status)
{
	static const char *const folders[] = { "/usr/local/lib", "/usr/lib64", "/usr/lib", "/lib" };
	char path[PATH_MAX + 256];
	struct utsname machine;
	int fd;

	uname(&machine);
	snprintf(path, sizeof(path), "/lib/%s-linux-gnu/%s", machine.machine, name);
	fd = file_open(root, path, status);
	for (size_t i = 0; fd == -ENOENT && i < ARRAY_SIZE(folders); i++) {
		snprintf(path, sizeof(path), "%s/%s", folders[i], name);
		fd = file_open(root, path, status);
	}
	return fd;
}

static int open_file(const char *path, const struct target *target)
{
	char found[PATH_MAX];
	struct stat status;
	int root = OWN_ROOT, fd;

	if (target->kind == TARGET_PROCESSES || target->kind == TARGET_THREADS) {
		snprintf(found, sizeof(found), "/proc/%u/root", target->pids[0]);
		root = open(found, O_PATH | O_DIRECTORY | O_CLOEXEC);
		if (root < 0)
			return -errno;
	}
	fd = file_open(*path == '/' ? root : OWN_ROOT, path, &status);
	if (fd == -ENOENT && !strchr(path, '/'))
		fd = program_resolve(path, found) ? file_open(root, found, &status)
						  : open_library(root, path, &status);
	if (root != OWN_ROOT)
		file_close(&root);
	return fd;
}

int uprobe_event_open(const char *name, const struct target *target, probe_sites *sites,
		      struct ktally_error *err)
{
	char path[PATH_MAX] = "";
	const char *wanted = split(name, path);
	int fd = open_file(path, target), ret;
	Elf *elf = fd < 0 ? NULL : elf_file_begin(fd);

	if (fd < 0)
		ret = error_set(err, fd, "%s", file_problem(fd));
	else if (!elf)
		ret = error_set(err, -ENOEXEC,
				"it is no ELF file: name the program or library that has the code");
	else if (is_usdt(name))
		ret = probe_sites_of_usdt(elf, wanted, sites, err);
	else
		ret = probe_sites_of_function(elf, fd, wanted, sites, err);
	elf_end(elf);
	if (!ret)
		return fd;
	file_close(&fd);
	error_prefix(err, "cannot probe %s", path);
	return ret;
}
