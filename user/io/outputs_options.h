/* Which outputs a run is asked to write, and how. */
#pragma once

#include "analysis/views.h"
#include "analysis/windows.h"
#include "base/outfile.h"
#include "builder/options.h"

struct outputs_options {
	const char *const *paths; /* "-" is standard output */
	size_t path_count;
	const char *format; /* as given to --format; NULL to go by each file's name */
	bool trace;	    /* text means a list of trace events, rather than a report */
	bool live;	    /* if one output fails, the others are still written */
	bool summary;	    /* outputs_profile() will be called, whatever the formats */
	bool timeline;	    /* the formats that can keep each sample's time are to keep it */
	bool no_symbolize;
	enum frame_view frames;
	const char *title;	    /* the title of an HTML page; may be NULL */
	const char *const *command; /* for the header of perf.data, ended by NULL; may be NULL */
	const char *binary, *symfs; /* for the formats that describe one binary; may be NULL */
	/* Set when converting stored inputs: it gets the times of those that are merged. */
	const struct windows *windows;
	/* With `build.split`, each path is a folder that gets a file for each profile. */
	struct builder_options build;
	struct outfile_options file;
	const struct ktally_log *log;
};
