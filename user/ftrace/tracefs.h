/* The files behind a struct ktally_ftrace, for the rest of ktally. */
#pragma once

#include <ktally/ftrace.h>

#include "base/arena.h"
#include "base/error.h"

/* Markers have a format like any event's, but no switch. */
#define MARKER_GROUP "ftrace"
#define MARKER_NAME "print"
#define MARKER_EVENT MARKER_GROUP ":" MARKER_NAME

/*
 * libtracefs keeps one tracing folder for the whole process, and mounts tracefs for everyone when
 * it finds none. Only those of its calls that take a folder or an instance are free of that.
 */
struct ktally_ftrace {
	int folder;
	char path[32]; /* of `folder` under /proc, which reaches a detached mount too */
	struct tracefs_instance *files;
};

/* `file` is relative to the handle's folder, and must not come from a user unchecked. */
int ftrace_read(struct ktally_ftrace *ftrace, const char *file, char **text,
		struct ktally_error *err);
int ftrace_write(struct ktally_ftrace *ftrace, const char *file, const char *text,
		 struct ktally_error *err);
int ftrace_append(struct ktally_ftrace *ftrace, const char *file, const char *text,
		  struct ktally_error *err);
/* Returns a descriptor, or a negative code. */
int ftrace_open_file(struct ktally_ftrace *ftrace, const char *file, int flags,
		     struct ktally_error *err);
bool ftrace_has_file(const struct ktally_ftrace *ftrace, const char *file);

/* Passes a name that is one component of a path, and one word of a control file. */
int ftrace_check_name(const char *kind, const char *name, struct ktally_error *err);

/* Appends a copy to a list, which starts as NULL. */
int ftrace_list_add(char ***list, const char *text, struct ktally_error *err);
/* Sorts a list, and makes an empty one of NULL. */
int ftrace_list_finish(char ***list, struct ktally_error *err);

/* The id of the tracepoint "GROUP:NAME" on this machine. Only reads. */
int tracepoint_id(const char *event, u32 *id, struct ktally_error *err);
/* The same event as the kernel spells it, or else `event` itself. */
const char *tracepoint_name(const char *event, struct arena *arena);
