/* The outputs of one run: opened together, fed by one sink, and committed at the end. */
#pragma once

#include "builder/builder.h"
#include "io/outputs_options.h"

struct outputs;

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
/* Whether samples get times only for a format that shows them in steps. */
bool outputs_round_times(const struct outputs *outputs);
/* Whether a format can show when the cost arose. */
bool outputs_show_time(const struct outputs *outputs);

/* The sink accepts a single stream. */
struct event_sink outputs_sink(struct outputs *outputs);

/*
 * The path of the first output that needs single events and cannot be made from a profile, or NULL.
 */
const char *outputs_stream_path(const struct outputs *outputs);
/* The labels asked for, and those that a format needs. */
u32 outputs_labels(const struct outputs *outputs);
/*
 * Use this instead of the sink when the profiles exist already and have their names. It takes them
 * from the list, which must hold exactly one unless they are split. `added` has the labels of
 * outputs_labels() that they got only by being asked for.
 */
void outputs_set_profiles(struct outputs *outputs, struct profile_list *list, u32 added);

/*
 * Call this after the stream has ended. It names the frames, and then writes and commits each
 * output. If `live` is set, a failure does not stop the other outputs. The first failure is then
 * returned, and later ones are logged.
 */
int outputs_finish(struct outputs *outputs, struct ktally_error *err);

/* Whether writing some output has failed, for example because its disk is full. */
bool outputs_write_failed(const struct outputs *outputs);
/* Whether the output at this index of `paths` has been committed. */
bool outputs_written(const struct outputs *outputs, size_t index);

/*
 * The profile with its names, owned by the outputs; NULL until outputs_finish() has made it.
 * It may have labels that were not asked for.
 */
const struct profile *outputs_profile(const struct outputs *outputs);
