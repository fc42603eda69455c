/*
 * The kernel refuses to remove an instance while one of its files is open. Each run keeps one open,
 * so any instance that can be removed belongs to no living run. A pid in the name could not tell
 * that across PID namespaces, or after the pid is reused.
 *
 * The file is free_buffer. When it is closed, even by kill -9, the kernel stops the tracing and
 * frees the buffers.
 */
#include "ftrace/instance.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#define PREFIX "ktally-"

/* ktally-PID-TAG, where the tag is 8 hex digits. */
static bool is_our_name(const char *name)
{
	int tag = 0, end = 0;

	sscanf(name, PREFIX "%*[0-9]-%n%*[0-9a-f]%n", &tag, &end);
	return end - tag == 8 && !name[end];
}

/*
 * The lock keeps one run from removing an instance that another has just made and not yet opened.
 */
static int lock_instances(struct ktally_ftrace *top, int how, struct ktally_error *err)
{
	int status, lock = ftrace_open_file(top, "instances", O_RDONLY | O_DIRECTORY, err);

	if (lock < 0 || flock(lock, how) == 0)
		return lock;
	status = error_errno(err, "cannot lock the instances of tracefs");
	close(lock);
	return status;
}

void instance_sweep(struct ktally_ftrace *top, const struct ktally_log *log)
{
	struct dirent **entries;
	int count, lock = lock_instances(top, LOCK_EX, NULL);

	if (lock < 0)
		return;
	count = scandirat(lock, ".", &entries, NULL, NULL);
	for (int i = 0; i < count; i++) {
		const char *name = entries[i]->d_name;

		if (is_our_name(name) && ktally_ftrace_remove_instance(top, name, NULL) == 0)
			log_debug(log, "removed the abandoned trace instance %s", name);
		free(entries[i]);
	}
	if (count >= 0)
		free(entries);
	close(lock);
}

int instance_set_option(struct instance *instance, const char *option, bool on,
			struct ktally_error *err)
{
	char path[64];

	snprintf(path, sizeof(path), "options/%s", option);
	if (!ftrace_has_file(instance->ftrace, path))
		return 0;
	return ftrace_write(instance->ftrace, path, on ? "1" : "0", err);
}

/*
 * An instance inherits the top level's options, so set those that matter. record-cmd and
 * record-tgid are left alone, because the kernel applies a change of those to every tracer.
 */
static int set_options(struct instance *instance, struct ktally_error *err)
{
	static const struct {
		const char *name;
		bool on;
	} options[] = {
		{ "disable_on_free", true }, { "event-fork", true },  { "markers", true },
		{ "overwrite", true },	     { "stacktrace", false }, { "userstacktrace", false },
	};
	int status = ktally_ftrace_set_tracing(instance->ftrace, false, err);

	for (size_t i = 0; !status && i < ARRAY_SIZE(options); i++)
		status = instance_set_option(instance, options[i].name, options[i].on, err);
	return status;
}

static int create_and_lease(struct instance *instance, struct ktally_error *err)
{
	struct ktally_ftrace *ftrace;
	int status;

	snprintf(instance->name, sizeof(instance->name), PREFIX "%d-%08x", getpid(), arc4random());
	status = ktally_ftrace_create_instance(instance->top, instance->name, &ftrace, err);
	if (status)
		return status;
	instance->lease = ftrace_open_file(ftrace, "free_buffer", O_WRONLY, err);
	if (instance->lease < 0) {
		ktally_ftrace_close(ftrace);
		ktally_ftrace_remove_instance(instance->top, instance->name, NULL);
		return instance->lease;
	}
	instance->ftrace = ftrace;
	return 0;
}

int instance_create(struct ktally_ftrace *top, struct instance *instance, struct ktally_error *err)
{
	int status, lock = lock_instances(top, LOCK_SH, err);

	if (lock < 0)
		return lock;
	instance->top = top;
	status = create_and_lease(instance, err);
	close(lock);
	return status ? status : set_options(instance, err);
}

void instance_remove(struct instance *instance, const struct ktally_log *log)
{
	struct ktally_error err;
	int status;

	if (!instance->ftrace)
		return;
	close(instance->lease);
	status = ktally_ftrace_remove_instance(instance->top, instance->name, &err);
	/* Another run's instance_sweep() may have removed it first, which is not an error. */
	if (status && status != -ENOENT && status != -ENODEV) {
		ktally_ftrace_disable_all_events(instance->ftrace, NULL);
		ktally_ftrace_set_tracing(instance->ftrace, false, NULL);
		log_warn(log,
			 "%s; it is switched off, and a later trace removes it once no process "
			 "has its files open",
			 err.message);
	}
	ktally_ftrace_close(instance->ftrace);
	instance->ftrace = NULL;
}
