/*
 * The uprobes of one sampler in one file.
 *
 * A uprobe stops either one process, or every process that runs the file. Only the second kind
 * sees a new process from its first instruction, and only the first leaves others at full speed. So
 * the whole file is probed if no process but the target's has it mapped, and otherwise each target
 * process on its own.
 */
#pragma once

#include <sys/stat.h>

#include "capture/engine.h"

struct probed_file;

struct probed_file_parts {
	const struct capture_options *options;
	struct engine *engine;
	u32 sampler;
	int fd; /* this and the sites are taken over, even after a failure */
	probe_sites sites;
	bool is_private; /* no other process can have it */
};

int probed_file_new(struct probed_file_parts *parts, struct probed_file **file,
		    struct ktally_error *err);
void probed_file_free(struct probed_file *file);

bool probed_file_is(const struct probed_file *file, const struct stat *status);
bool probed_file_has_process(const struct probed_file *file, u32 pid);

/* Makes sure that the process is probed. `is_new` says that any earlier one with its pid has ended.
 */
int probed_file_add_process(struct probed_file *file, u32 pid, bool is_new,
			    struct ktally_error *err);
/* Forgets the processes that have ended. Gives whether any is left. */
bool probed_file_tidy(struct probed_file *file);
