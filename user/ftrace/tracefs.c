/* Finding tracefs, instances, and access to their files. */
#include "ftrace/tracefs.h"

#include <ctype.h>
#include <limits.h>
#include <mntent.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <tracefs.h>
#include <unistd.h>

#define FOLDER_FLAGS (O_PATH | O_DIRECTORY | O_CLOEXEC)

/* Takes the code from errno. */
static int file_error(struct ktally_error *err, const char *verb, const char *file)
{
	if (errno == EACCES || errno == EPERM)
		return error_set(err, -errno, "not allowed to %s %s in tracefs: %s", verb, file,
				 geteuid() ? "run as root"
					   : "kernel lockdown or a security policy forbids it");
	return error_errno(err, "cannot %s %s in tracefs", verb, file);
}

/*
 * Checks that this is the top level of tracefs. A mount may be covered by another, or may show only
 * a subfolder.
 */
static int open_top_level(const char *path)
{
	int folder = open(path, FOLDER_FLAGS);

	if (folder >= 0 && faccessat(folder, "instances", F_OK, AT_EACCESS) != 0) {
		close(folder);
		return -1;
	}
	return folder;
}

static int open_mounted(const char *access)
{
	FILE *table = setmntent("/proc/self/mounts", "re");
	struct mntent entry;
	char line[2 * PATH_MAX];
	int folder = -1;

	if (!table)
		return -1;
	while (folder < 0 && getmntent_r(table, &entry, line, sizeof(line))) {
		if (strcmp(entry.mnt_type, "tracefs") == 0 && hasmntopt(&entry, access))
			folder = open_top_level(entry.mnt_dir);
	}
	endmntent(table);
	return folder;
}

bool ftrace_is_mounted(void)
{
	int folder = open_mounted(MNTOPT_RW);

	if (folder < 0)
		folder = open_mounted(MNTOPT_RO);
	if (folder >= 0)
		close(folder);
	return folder >= 0;
}

/*
 * Makes a mount that is attached nowhere. It sets no options, as all mounts of tracefs share them.
 */
static int mount_detached(void)
{
	int context = fsopen("tracefs", FSOPEN_CLOEXEC), folder = -1;

	if (context < 0)
		return -1;
	if (fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) == 0)
		folder = fsmount(context, FSMOUNT_CLOEXEC,
				 MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV | MOUNT_ATTR_NOEXEC);
	close(context);
	return folder;
}

static int find_root(struct ktally_error *err)
{
	int folder = open_mounted(MNTOPT_RW), cause;

	if (folder < 0)
		folder = mount_detached();
	cause = errno;
	if (folder < 0)
		folder = open_mounted(MNTOPT_RO);
	/* Try this one last, because looking at it makes the kernel mount tracefs for everyone. */
	if (folder < 0)
		folder = open_top_level("/sys/kernel/debug/tracing");
	if (folder >= 0)
		return folder;
	if (cause == ENODEV)
		return error_set(err, -ENODEV,
				 "this kernel has no tracefs: it needs CONFIG_FTRACE");
	errno = cause;
	return error_errno(err,
			   "tracing needs root, and in a container CAP_SYS_ADMIN or the host's "
			   "/sys/kernel/tracing: cannot mount tracefs");
}

/* Takes ownership of `folder`. */
static int ftrace_new(int folder, struct ktally_ftrace **result, struct ktally_error *err)
{
	struct ktally_ftrace *ftrace = calloc(1, sizeof(*ftrace));

	if (!ftrace) {
		close(folder);
		return error_no_memory(err);
	}
	ftrace->folder = folder;
	snprintf(ftrace->path, sizeof(ftrace->path), "/proc/self/fd/%d", folder);
	ftrace->files = tracefs_instance_alloc(ftrace->path, NULL);
	if (!ftrace->files) {
		int status = error_errno(err, "tracing needs /proc: cannot use %s", ftrace->path);

		ktally_ftrace_close(ftrace);
		return status;
	}
	*result = ftrace;
	return 0;
}

static int open_root(const char *root, struct ktally_error *err)
{
	int folder = open(root, FOLDER_FLAGS), status;

	if (folder < 0)
		return error_errno(err, "cannot open %s", root);
	/* Only test for access, because opening this file would pause any running trace. */
	if (faccessat(folder, "trace", R_OK, AT_EACCESS) == 0)
		return folder;
	status = error_errno(err, "%s is no usable tracefs: cannot read its file 'trace'", root);
	close(folder);
	return status;
}

int ktally_ftrace_open(const char *root, struct ktally_ftrace **ftrace, struct ktally_error *err)
{
	int folder = root ? open_root(root, err) : find_root(err);

	return folder < 0 ? folder : ftrace_new(folder, ftrace, err);
}

void ktally_ftrace_close(struct ktally_ftrace *ftrace)
{
	if (!ftrace)
		return;
	tracefs_instance_free(ftrace->files);
	close(ftrace->folder);
	free(ftrace);
}

int ftrace_check_name(const char *kind, const char *name, struct ktally_error *err)
{
	bool valid = *name && *name != '.' && strlen(name) <= NAME_MAX;

	for (const char *c = name; valid && *c; c++)
		valid = isascii(*c) && (isalnum((u8)*c) || strchr("_-.", *c));
	if (valid)
		return 0;
	return error_set(
		err, -EINVAL,
		"'%.300s' is no valid %s name: use up to %d letters, digits, '_', '-' and, "
		"after the first, '.'",
		name, kind, NAME_MAX);
}

#define INSTANCE_PATH_SIZE (sizeof("instances/") + NAME_MAX)

static int instance_path(const char *name, char *path, struct ktally_error *err)
{
	snprintf(path, INSTANCE_PATH_SIZE, "instances/%s", name);
	return ftrace_check_name("instance", name, err);
}

int ktally_ftrace_create_instance(struct ktally_ftrace *top, const char *name,
				  struct ktally_ftrace **instance, struct ktally_error *err)
{
	char path[INSTANCE_PATH_SIZE];
	int status = instance_path(name, path, err), folder;

	if (status)
		return status;
	if (mkdirat(top->folder, path, 0700) != 0)
		return file_error(err, "create", path);
	folder = ftrace_open_file(top, path, FOLDER_FLAGS, err);
	status = folder < 0 ? folder : ftrace_new(folder, instance, err);
	if (status)
		unlinkat(top->folder, path, AT_REMOVEDIR);
	return status;
}

int ktally_ftrace_remove_instance(struct ktally_ftrace *top, const char *name,
				  struct ktally_error *err)
{
	char path[INSTANCE_PATH_SIZE];
	int status = instance_path(name, path, err);

	if (!status && unlinkat(top->folder, path, AT_REMOVEDIR) != 0)
		return file_error(err, "remove", path);
	return status;
}

int ftrace_read(struct ktally_ftrace *ftrace, const char *file, char **text,
		struct ktally_error *err)
{
	errno = 0;
	*text = tracefs_instance_file_read(ftrace->files, file, NULL);
	/* libtracefs returns NULL for an empty file. */
	if (!*text && !errno)
		*text = strdup("");
	return *text ? 0 : file_error(err, "read", file);
}

int ftrace_write(struct ktally_ftrace *ftrace, const char *file, const char *text,
		 struct ktally_error *err)
{
	if (tracefs_instance_file_write(ftrace->files, file, text) < 0)
		return file_error(err, "write", file);
	return 0;
}

int ftrace_append(struct ktally_ftrace *ftrace, const char *file, const char *text,
		  struct ktally_error *err)
{
	int fd = ftrace_open_file(ftrace, file, O_WRONLY | O_APPEND, err), status;

	if (fd < 0)
		return fd;
	status = write(fd, text, strlen(text)) < 0 ? file_error(err, "write", file) : 0;
	close(fd);
	return status;
}

int ftrace_open_file(struct ktally_ftrace *ftrace, const char *file, int flags,
		     struct ktally_error *err)
{
	int fd = openat(ftrace->folder, file, flags | O_CLOEXEC);

	return fd < 0 ? file_error(err, "open", file) : fd;
}

bool ftrace_has_file(const struct ktally_ftrace *ftrace, const char *file)
{
	return faccessat(ftrace->folder, file, F_OK, AT_EACCESS) == 0 ||
	       (errno != ENOENT && errno != ENOTDIR);
}

int ftrace_list_add(char ***list, const char *text, struct ktally_error *err)
{
	char **longer = tracefs_list_add(*list, text);

	if (!longer)
		return error_no_memory(err);
	*list = longer;
	return 0;
}

static int compare_texts(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

int ftrace_list_finish(char ***list, struct ktally_error *err)
{
	if (*list) {
		qsort(*list, (size_t)tracefs_list_size(*list), sizeof(**list), compare_texts);
		return 0;
	}
	/* libtracefs has no call that makes an empty list. */
	if (ftrace_list_add(list, "", err))
		return -ENOMEM;
	free(**list);
	**list = NULL;
	return 0;
}

void ktally_ftrace_free_list(char **list)
{
	tracefs_list_free(list);
}
