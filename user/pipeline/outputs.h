/* The outputs of one run: opened together, fed by one sink, and committed at the end. */
#pragma once

#include "base/outfile.h"
#include "pipeline/builder.h"

struct outputs;

struct outputs_options {
	const char *const *paths; /* "-" is standard output */
	size_t path_count;
	const char *format; /* as given to --format; NULL to go by each name */
	bool trace;	    /* text means a list of trace events, rather than a report */
	bool live;	    /* an output that fails does not cost the others */
	bool summary;	    /* outputs_profile() will be called, whatever the formats */
	bool no_symbolize;
	const char *title;	    /* of a page; may be NULL */
	const char *const *command; /* for the header of perf.data, ended by NULL; may be NULL */
	/* With `build.split`, each path is a folder that gets a file for each profile. */
	struct builder_options build;
	struct outfile_options file;
	const struct ktally_log *log;
};

/* Checks names and formats, and touches nothing. A failure is a usage error. */
int outputs_check(const struct outputs_options *options, struct ktally_error *err);
/* Whether two paths spell the same name in the same folder. */
bool outputs_same_path(const char *one, const char *other);

/*
 * Checks again, and fails now if an output could not be written. `store` and what `options`
 * points to must outlive the outputs.
 */
int outputs_open(const struct outputs_options *options, struct binary_store *store,
		 struct outputs **outputs, struct ktally_error *err);
/* Discards what was not committed. Accepts NULL. */
void outputs_free(struct outputs *outputs);

/* Whether a format or a label needs each sample on its own, with its time and CPU. */
bool outputs_need_timeline(const struct outputs *outputs);

/* Takes one stream. */
struct event_sink outputs_sink(struct outputs *outputs);

/* The first output that is written from events, which a finished profile cannot give; or NULL. */
const char *outputs_stream_path(const struct outputs *outputs);
/* The labels asked for, and those that a format needs. */
u32 outputs_labels(const struct outputs *outputs);
/*
 * In place of a stream: takes the list's profiles, which have their names. There must be one,
 * unless they are split. `labelled` says that they were built with outputs_labels().
 */
void outputs_set_profiles(struct outputs *outputs, struct profile_list *list, bool labelled);

/*
 * After the stream's end: names the frames, then writes and commits each output. If `live`, all
 * that can be written is; the first failure is returned, and later ones are logged.
 */
int outputs_finish(struct outputs *outputs, struct ktally_error *err);

/* Whether an output has failed to take what it was given, as when its disk is full. */
bool outputs_write_failed(const struct outputs *outputs);
/* Whether the output at this index of `paths` has been committed. */
bool outputs_written(const struct outputs *outputs, size_t index);

/*
 * The profile with its names, owned by the outputs; NULL until outputs_finish() has made it.
 * It may have labels that were not asked for.
 */
const struct profile *outputs_profile(const struct outputs *outputs);
