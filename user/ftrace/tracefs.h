/* Access to the files behind a struct ktally_ftrace. This is not part of the public API. */
#pragma once

#include <ktally/ftrace.h>

#include "base/arena.h"
#include "base/error.h"

/* Markers have a format like other events, but they cannot be enabled or disabled. */
#define MARKER_GROUP "ftrace"
#define MARKER_NAME "print"
#define MARKER_EVENT MARKER_GROUP ":" MARKER_NAME

/*
 * libtracefs keeps one global tracing folder, and mounts tracefs for the whole machine if it finds
 * none. To avoid both, ktally uses only those of its calls that take a folder or an instance.
 */
struct ktally_ftrace {
	int folder;
	char path[32]; /* the path of `folder` under /proc, which works for a detached mount too */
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

/* Fails unless the name is safe as one component of a path and as one word in a control file. */
int ftrace_check_name(const char *kind, const char *name, struct ktally_error *err);

/* Appends a copy to a list, which starts as NULL. */
int ftrace_list_add(char ***list, const char *text, struct ktally_error *err);
/* Sorts a list. A NULL list is replaced by an empty one. */
int ftrace_list_finish(char ***list, struct ktally_error *err);

/* If not, each use of tracefs makes a mount of its own, which takes CAP_SYS_ADMIN. */
bool ftrace_is_mounted(void);

/* Looks up the id of the tracepoint "GROUP:NAME" on this machine. It changes nothing in tracefs. */
int tracepoint_id(const char *event, u32 *id, struct ktally_error *err);
/* The event's name with the kernel's own spelling, or `event` itself if there is no such event. */
const char *tracepoint_name(const char *event, struct arena *arena);
