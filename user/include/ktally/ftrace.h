/*
 * The kernel's tracing file system. A handle stands for its top level or for one instance, which
 * has buffers, events and a clock of its own. The top level is shared with every other tracer on
 * the machine, so make an instance for anything but reading.
 *
 * Functions return 0 or a negative errno value unless they say otherwise; `err` may be NULL.
 * Handles are independent of each other, and each serves one thread at a time.
 * A name that could lead out of its folder is refused with -EINVAL.
 */
#ifndef KTALLY_FTRACE_H
#define KTALLY_FTRACE_H

#include <ktally/error.h>
#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

struct ktally_ftrace;

/*
 * Opens the tracefs folder `root`, or finds one if that is NULL. If none is mounted, the handle
 * gets a private mount, which appears in no mount table and goes away with the handle. No setting
 * is changed.
 */
KTALLY_API int ktally_ftrace_open(const char *root, struct ktally_ftrace **ftrace,
				  struct ktally_error *err);
/* Changes no setting, and does not remove an instance. Accepts NULL. */
KTALLY_API void ktally_ftrace_close(struct ktally_ftrace *ftrace);

/* Fails with -EEXIST if the name is taken. The new handle may outlive `top`. */
KTALLY_API int ktally_ftrace_create_instance(struct ktally_ftrace *top, const char *name,
					     struct ktally_ftrace **instance,
					     struct ktally_error *err);
/* Fails with -EBUSY while any process has a pipe or a control file of the instance open. */
KTALLY_API int ktally_ftrace_remove_instance(struct ktally_ftrace *top, const char *name,
					     struct ktally_error *err);

/* Lists are sorted and end with NULL. Accepts NULL. */
KTALLY_API void ktally_ftrace_free_list(char **list);
KTALLY_API int ktally_ftrace_list_groups(struct ktally_ftrace *ftrace, char ***groups,
					 struct ktally_error *err);
KTALLY_API int ktally_ftrace_list_events(struct ktally_ftrace *ftrace, const char *group,
					 char ***names, struct ktally_error *err);
/*
 * Lists, as "GROUP:NAME", the events that match a shell pattern in any letter case. A pattern with
 * no colon is tried on groups and on names. If none matches, fails with -ENOENT and a message that
 * gives the nearest events, as do the calls below for an unknown event.
 */
KTALLY_API int ktally_ftrace_match_events(struct ktally_ftrace *ftrace, const char *pattern,
					  char ***events, struct ktally_error *err);
/* Finds the id of the event "GROUP:NAME", which is its value for perf_event_attr.config. */
KTALLY_API int ktally_ftrace_event_id(struct ktally_ftrace *ftrace, const char *event, uint32_t *id,
				      struct ktally_error *err);

KTALLY_API int ktally_ftrace_enable_event(struct ktally_ftrace *ftrace, const char *group,
					  const char *name, struct ktally_error *err);
KTALLY_API int ktally_ftrace_disable_event(struct ktally_ftrace *ftrace, const char *group,
					   const char *name, struct ktally_error *err);
KTALLY_API int ktally_ftrace_enable_all_events(struct ktally_ftrace *ftrace,
					       struct ktally_error *err);
KTALLY_API int ktally_ftrace_disable_all_events(struct ktally_ftrace *ftrace,
						struct ktally_error *err);

/* The layout of an event's records, and of a pipe's pages. The caller frees the text. */
KTALLY_API int ktally_ftrace_read_event_format(struct ktally_ftrace *ftrace, const char *group,
					       const char *name, char **format,
					       struct ktally_error *err);
KTALLY_API int ktally_ftrace_read_page_header_format(struct ktally_ftrace *ftrace, char **format,
						     struct ktally_error *err);

/* Returns how many CPUs have a buffer, offline ones included, or a negative errno value. */
KTALLY_API int ktally_ftrace_cpu_count(struct ktally_ftrace *ftrace, struct ktally_error *err);

struct ktally_ftrace_cpu_stats {
	uint64_t entries, bytes; /* waiting to be read */
	uint64_t read_events;
	uint64_t overrun;	 /* events overwritten before they were read */
	uint64_t commit_overrun; /* events lost because nested writers filled the buffer */
	uint64_t dropped_events; /* events refused by a full buffer that does not overwrite */
	/* In nanoseconds, to the microsecond; in ticks for a clock that counts something else. */
	uint64_t oldest_time, now;
	uint64_t reserved[8];
};

KTALLY_API int ktally_ftrace_read_cpu_stats(struct ktally_ftrace *ftrace, int cpu,
					    struct ktally_ftrace_cpu_stats *stats,
					    struct ktally_error *err);

/* In bytes for each CPU, up to the limit. The kernel rounds up to whole pages. */
#define KTALLY_FTRACE_MAX_BUFFER_SIZE (UINT64_C(1) << 30)
KTALLY_API int ktally_ftrace_set_buffer_size(struct ktally_ftrace *ftrace, uint64_t bytes,
					     struct ktally_error *err);
KTALLY_API int ktally_ftrace_get_buffer_size(struct ktally_ftrace *ftrace, uint64_t *bytes,
					     struct ktally_error *err);

/* Empties the buffers of all CPUs. */
KTALLY_API int ktally_ftrace_clear(struct ktally_ftrace *ftrace, struct ktally_error *err);
/* Tracing must be on. The kernel cuts a text that is longer than about a page. */
KTALLY_API int ktally_ftrace_write_marker(struct ktally_ftrace *ftrace, const char *text,
					  struct ktally_error *err);

KTALLY_API int ktally_ftrace_set_tracing(struct ktally_ftrace *ftrace, bool on,
					 struct ktally_error *err);
/* Returns 1, 0 or a negative errno value. */
KTALLY_API int ktally_ftrace_is_tracing(struct ktally_ftrace *ftrace, struct ktally_error *err);

/* The caller frees the name. */
KTALLY_API int ktally_ftrace_get_clock(struct ktally_ftrace *ftrace, char **name,
				       struct ktally_error *err);
/* Empties the buffers too. */
KTALLY_API int ktally_ftrace_set_clock(struct ktally_ftrace *ftrace, const char *name,
				       struct ktally_error *err);
KTALLY_API int ktally_ftrace_list_clocks(struct ktally_ftrace *ftrace, char ***names,
					 struct ktally_error *err);

/* Returns a descriptor that gives a CPU's raw pages and never blocks, or a negative errno value. */
KTALLY_API int ktally_ftrace_open_cpu_pipe(struct ktally_ftrace *ftrace, int cpu,
					   struct ktally_error *err);

#ifdef __cplusplus
}
#endif

#endif
