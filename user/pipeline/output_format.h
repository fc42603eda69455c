/* The formats that can be written, each behind the same few calls. */
#pragma once

#include "pipeline/outputs.h"

/* A writer of events, at work. */
struct stream_writer {
	struct event_sink sink;
	void *writer;
};

struct output_format {
	const char *name, *alias; /* for --format */
	const char *suffixes[2];
	bool binary;
	bool timeline; /* needs each sample on its own */
	u32 labels;    /* that it needs, whether they were asked for or not */
	/* A format is written either from a profile... */
	int (*write)(const struct profile *profile, const struct outputs_options *options,
		     FILE *out, struct ktally_error *err);
	/* ...or from events. `start` leaves the writer NULL if memory has run out. */
	struct stream_writer (*start)(const struct outputs_options *options,
				      struct binary_store *store, FILE *out);
	void (*stop)(void *writer);
};

/* By --format, or else by the path. A failure is a usage error. */
int output_format_choose(const struct outputs_options *options, const char *path,
			 const struct output_format **format, struct ktally_error *err);
