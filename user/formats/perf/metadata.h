/* The parts of a perf.data that describe it: header, attrs, features, and their pipe records. */
#pragma once

#include "formats/perf/scanner.h"

struct layout {
	struct data_extent data;
	bool unfinished; /* the recorder never came back to complete the header */
	bool cut;	 /* some features are missing from the end */
};

/* Reads all that lies outside the data. Makes the input seekable if it has the file layout. */
int metadata_read(struct recording *recording, struct input *input, struct layout *layout,
		  struct ktally_error *err);

/* Applies a record that describes the recording, and ignores all others. */
int metadata_apply(struct recording *recording, const struct record *record,
		   struct ktally_error *err);
