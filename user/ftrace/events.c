/* Lists and finds events, and turns them on and off. */
#include <ctype.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdlib.h>
#include <tracefs.h>
#include <unistd.h>

#include "base/nearest.h"
#include "base/text.h"
#include "ftrace/tracefs.h"

#define EVENT_SIZE (2 * NAME_MAX + 2)
#define EVENT_PATH_SIZE (EVENT_SIZE + 32)

/* libtracefs returns NULL both for an empty folder and an unreadable one. This tells them apart. */
static int check_readable(struct ktally_ftrace *ftrace, const char *folder,
			  struct ktally_error *err)
{
	int fd = ftrace_open_file(ftrace, folder, O_RDONLY | O_DIRECTORY, err);

	if (fd < 0)
		return fd;
	close(fd);
	return 0;
}

int ktally_ftrace_list_groups(struct ktally_ftrace *ftrace, char ***groups,
			      struct ktally_error *err)
{
	int status = check_readable(ftrace, "events", err);

	if (status)
		return status;
	*groups = tracefs_event_systems(ftrace->path);
	return ftrace_list_finish(groups, err);
}

int ktally_ftrace_list_events(struct ktally_ftrace *ftrace, const char *group, char ***names,
			      struct ktally_error *err)
{
	char path[EVENT_PATH_SIZE];
	int status = ftrace_check_name("group", group, err);

	if (status)
		return status;
	snprintf(path, sizeof(path), "events/%s/", group);
	if (!ftrace_has_file(ftrace, path))
		return error_set(err, -ENOENT, "unknown group of events '%s'", group);
	status = check_readable(ftrace, path, err);
	if (status)
		return status;
	*names = tracefs_system_events(ftrace->path, group);
	return ftrace_list_finish(names, err);
}

/* Every event as "GROUP:NAME". The caller frees the list after a failure too. */
static int list_all(struct ktally_ftrace *ftrace, char ***events, struct ktally_error *err)
{
	char **groups = NULL, event[EVENT_SIZE];
	int status = ktally_ftrace_list_groups(ftrace, &groups, err);

	for (char **group = groups; !status && *group; group++) {
		char **names = tracefs_system_events(ftrace->path, *group);

		for (char **name = names; !status && name && *name; name++) {
			snprintf(event, sizeof(event), "%s:%s", *group, *name);
			status = ftrace_list_add(events, event, err);
		}
		tracefs_list_free(names);
	}
	tracefs_list_free(groups);
	if (!status && ftrace_has_file(ftrace, "events/" MARKER_GROUP "/" MARKER_NAME))
		status = ftrace_list_add(events, MARKER_EVENT, err);
	return status ? status : ftrace_list_finish(events, err);
}

static int unknown_among(char **events, const char *wanted, struct ktally_error *err)
{
	struct nearest nearest = { 0 };

	for (; *events; events++)
		nearest_offer(&nearest, wanted, *events);
	return error_set(err, -ENOENT,
			 "unknown event '%s'; the nearest are %s ('ktally trace --list' shows all)",
			 wanted, nearest_list(&nearest));
}

static int unknown_event(struct ktally_ftrace *ftrace, const char *group, const char *name,
			 struct ktally_error *err)
{
	char **events = NULL, wanted[EVENT_SIZE];
	int status = list_all(ftrace, &events, err);

	snprintf(wanted, sizeof(wanted), "%s:%s", group, name);
	if (!status)
		status = unknown_among(events, wanted, err);
	tracefs_list_free(events);
	return status;
}

static bool event_matches(const char *pattern, const char *event)
{
	char group[EVENT_SIZE];

	if (strchr(pattern, ':'))
		return fnmatch(pattern, event, FNM_CASEFOLD) == 0;
	snprintf(group, sizeof(group), "%.*s", (int)strcspn(event, ":"), event);
	return fnmatch(pattern, group, FNM_CASEFOLD) == 0 ||
	       fnmatch(pattern, name_without_group(event), FNM_CASEFOLD) == 0;
}

/* Removes white space, and accepts GROUP/NAME, as tracefs and Perfetto write it, for GROUP:NAME. */
static int normalize(const char *typed, char pattern[EVENT_SIZE], struct ktally_error *err)
{
	char *end = pattern, *slash;

	if (strlen(typed) >= EVENT_SIZE)
		return error_set(err, -EINVAL, "the event '%.40s...' is longer than any can be",
				 typed);
	for (; *typed; typed++) {
		if (!isspace((u8)*typed))
			*end++ = *typed;
	}
	*end = '\0';
	slash = strchr(pattern, '/');
	if (slash && !strchr(pattern, ':') && slash == strrchr(pattern, '/'))
		*slash = ':';
	return 0;
}

/*
 * Whether this is exactly the GROUP:NAME of an event. Then there is no need to list all events,
 * which takes thousands of system calls.
 */
static bool is_exact_name(const struct ktally_ftrace *ftrace, const char *event)
{
	static const char plain[] = "abcdefghijklmnopqrstuvwxyz0123456789_-";
	const char *colon = event + strspn(event, plain);
	char path[EVENT_PATH_SIZE];

	if (colon == event || *colon != ':' || !colon[1] || colon[1 + strspn(colon + 1, plain)])
		return false;
	snprintf(path, sizeof(path), "events/%.*s/%s/enable", (int)(colon - event), event,
		 colon + 1);
	return ftrace_has_file(ftrace, path);
}

/*
 * Unless it is an exact name, the pattern is only compared with the kernel's names. It is never
 * used as a path.
 */
int ktally_ftrace_match_events(struct ktally_ftrace *ftrace, const char *pattern, char ***events,
			       struct ktally_error *err)
{
	char **all = NULL, **matches = NULL, wanted[EVENT_SIZE];
	int status = normalize(pattern, wanted, err);

	if (!status)
		status = is_exact_name(ftrace, wanted) ? ftrace_list_add(&all, wanted, err)
						       : list_all(ftrace, &all, err);
	for (char **event = all; !status && *event; event++) {
		if (event_matches(wanted, *event))
			status = ftrace_list_add(&matches, *event, err);
	}
	if (!status && !matches)
		status = unknown_among(all, wanted, err);
	tracefs_list_free(all);
	if (status)
		tracefs_list_free(matches);
	else
		*events = matches;
	return status;
}

/* Gives the path of one of an event's files, if there is such an event. */
static int event_path(struct ktally_ftrace *ftrace, const char *group, const char *name,
		      const char *file, char path[EVENT_PATH_SIZE], struct ktally_error *err)
{
	int status = ftrace_check_name("group", group, err);

	if (!status)
		status = ftrace_check_name("event", name, err);
	if (status)
		return status;
	snprintf(path, EVENT_PATH_SIZE, "events/%s/%s/", group, name);
	if (!ftrace_has_file(ftrace, path))
		return unknown_event(ftrace, group, name, err);
	snprintf(path, EVENT_PATH_SIZE, "events/%s/%s/%s", group, name, file);
	return 0;
}

int ktally_ftrace_read_event_format(struct ktally_ftrace *ftrace, const char *group,
				    const char *name, char **format, struct ktally_error *err)
{
	char path[EVENT_PATH_SIZE];
	int status = event_path(ftrace, group, name, "format", path, err);

	return status ? status : ftrace_read(ftrace, path, format, err);
}

static int read_id(struct ktally_ftrace *ftrace, char *event, u32 *id, struct ktally_error *err)
{
	char path[EVENT_PATH_SIZE], *group = strsep(&event, ":"), *text = NULL;
	int status = event_path(ftrace, group, event, "id", path, err);
	u64 number = 0;

	if (!status)
		status = ftrace_read(ftrace, path, &text, err);
	if (!status && !text_parse_u64(text, 0, UINT32_MAX, &number))
		status = error_set(err, -EBADMSG, "%s in tracefs holds no number", path);
	free(text);
	*id = (u32)number;
	return status;
}

int ktally_ftrace_event_id(struct ktally_ftrace *ftrace, const char *event, uint32_t *id,
			   struct ktally_error *err)
{
	char **matches = NULL;
	int status = ktally_ftrace_match_events(ftrace, event, &matches, err);

	if (!matches)
		return status;
	if (matches[1])
		status =
			error_set(err, -EINVAL, "'%s' means %d events, such as %s and %s: name one",
				  event, tracefs_list_size(matches), matches[0], matches[1]);
	else if (strcmp(matches[0], MARKER_EVENT) == 0)
		status = error_set(err, -EINVAL,
				   MARKER_EVENT
				   " is no tracepoint: markers are recorded by 'ktally trace'");
	else
		status = read_id(ftrace, matches[0], id, err);
	tracefs_list_free(matches);
	return status;
}

int tracepoint_id(const char *event, u32 *id, struct ktally_error *err)
{
	struct ktally_ftrace *ftrace = NULL;
	int status = ktally_ftrace_open(NULL, &ftrace, err);

	if (!status)
		status = ktally_ftrace_event_id(ftrace, event, id, err);
	ktally_ftrace_close(ftrace);
	return status;
}

const char *tracepoint_name(const char *event, struct arena *arena)
{
	struct ktally_ftrace *ftrace = NULL;
	const char *name = NULL;
	char **matches = NULL;

	if (ktally_ftrace_open(NULL, &ftrace, NULL) == 0 &&
	    ktally_ftrace_match_events(ftrace, event, &matches, NULL) == 0 && matches)
		name = arena_strdup(arena, matches[0]);
	tracefs_list_free(matches);
	ktally_ftrace_close(ftrace);
	return name ?: event;
}

/* tracefs_event_enable() is not used, because it treats the names as regular expressions. */
static int switch_event(struct ktally_ftrace *ftrace, const char *group, const char *name, bool on,
			struct ktally_error *err)
{
	char path[EVENT_PATH_SIZE], line[EVENT_SIZE + 2];
	int status = event_path(ftrace, group, name, "enable", path, err);

	if (status)
		return status;
	status = ftrace_write(ftrace, path, on ? "1" : "0", err);
	if (!status)
		return 0;
	/*
	 * Try set_event, which may be the only file that a security policy allows. Append, because
	 * truncating it disables every event.
	 */
	snprintf(line, sizeof(line), "%s%s:%s\n", on ? "" : "!", group, name);
	return ftrace_append(ftrace, "set_event", line, NULL) ? status : 0;
}

int ktally_ftrace_enable_event(struct ktally_ftrace *ftrace, const char *group, const char *name,
			       struct ktally_error *err)
{
	return switch_event(ftrace, group, name, true, err);
}

int ktally_ftrace_disable_event(struct ktally_ftrace *ftrace, const char *group, const char *name,
				struct ktally_error *err)
{
	return switch_event(ftrace, group, name, false, err);
}

int ktally_ftrace_enable_all_events(struct ktally_ftrace *ftrace, struct ktally_error *err)
{
	return ftrace_write(ftrace, "events/enable", "1", err);
}

int ktally_ftrace_disable_all_events(struct ktally_ftrace *ftrace, struct ktally_error *err)
{
	return ftrace_write(ftrace, "events/enable", "0", err);
}
