/* The formats that can be written, each behind the same few calls. */
#pragma once

#include "io/outputs_options.h"
#include "io/stream_writer.h"

struct output_format {
	const char *name, *alias; /* for --format */
	const char *suffixes[2];
	bool binary;
	bool shows_time;    /* uses the times of samples and of windows, where the input has them */
	bool stores_labels; /* writes whichever labels the samples have */
	bool timeline;	    /* needs each sample on its own */
	bool of_binary;	    /* describes the one binary that is named, and needs no names */
	bool applies_view;  /* `write` takes all frames, and applies --frames itself */
	u32 labels;	    /* the labels that it needs, even if the user did not ask for them */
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
