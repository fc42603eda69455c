/* One function's cost, line by line or instruction by instruction. */
#pragma once

#include "analysis/selection.h"
#include "base/intern.h"

struct listing_row {
	s64 self, total;
	const char *text; /* valid UTF-8, but untrusted; NULL for a line that cannot be shown */
	u32 line;	  /* 0 if unknown */
	bool after_gap;	  /* rows are left out before it */
	bool is_hidden;	  /* by listing_trim() */
	/* For an instruction. What it was compiled from is the innermost inlined call. */
	u64 address;
	const char *file, *function, *source; /* each may be NULL; equal texts have one pointer */
};

/* The rows of one source file, or of one function in a binary. */
struct listing_part {
	const char *title;  /* the path of the file, or the name of that function */
	const char *binary; /* without its folder; "" if unknown */
	const char *note;   /* how the file was checked, or why it is not shown; may be NULL */
	bool is_refused;
	s64 total;
	VEC(struct listing_row) rows;
};

/* Starts as all zeroes, and borrows from the selection. Clear it after a failure too. */
struct listing {
	VEC(struct listing_part) parts; /* largest total first */
	bool has_instructions;
	size_t hidden_count;
	struct intern text;
};

struct listing_options {
	u32 function;	   /* a name of the selection's calls */
	const char *symfs; /* may be NULL */
	const struct ktally_log *log;
};

/* Both fail if no part can be shown. */
int listing_of_source(const struct selection *selection, const struct listing_options *options,
		      struct listing *listing, struct ktally_error *err);
int listing_of_code(const struct selection *selection, const struct listing_options *options,
		    struct listing *listing, struct ktally_error *err);
void listing_clear(struct listing *listing);

/*
 * Hides all but `most` rows, unless that is 0. The costliest stay, and then their neighbours. Gives
 * 0 or -ENOMEM.
 */
int listing_trim(struct listing *listing, size_t most);
