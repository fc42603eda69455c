/* Reads one input after another, each by its format, and adds them to a load's result. */
#pragma once

#include "io/load_options.h"
#include "io/load_range.h"

struct loader {
	const struct load_options *options;
	struct binary_store *store;
	struct load_result *result;
	struct ranger ranger;
	bool summed_heaps;
	bool in_folder, keeps_difference;
	size_t damaged;		    /* windows of the current folder */
	struct ktally_error absent; /* the error of the last input that lacked the chosen process */
};

int loader_add_input(struct loader *loader, struct input *input, struct ktally_error *err);
/* A file that lacks the time range or the chosen process is only noted in the loader. */
int loader_add_file(struct loader *loader, const char *path, struct ktally_error *err);

/* Whether it is a folder, other than one that perf has made of a single recording. */
bool path_is_window_folder(const char *path);

/*
 * Sends a recording's events to `sink`, with their stacks unwound. Returns -ENOTSUP for other
 * inputs.
 */
int load_events(const char *path, const struct load_options *options, struct binary_store *store,
		const struct event_sink *sink, struct ktally_error *err);
