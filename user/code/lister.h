/* What the two kinds of listing share: where the function was sampled, and the sums of the rows. */
#pragma once

#include "code/listing.h"
#include "code/source_file.h"

#define NO_ROW UINT32_MAX

/* A place at which some stack has the function. */
struct site {
	struct call call;
	u32 number; /* in order of first appearance */
	u32 binary; /* the same for all mappings of one binary */
	u32 part, row;
};

struct lister {
	const struct selection *selection;
	const struct profile *profile;
	const struct listing_options *options;
	struct listing *listing;
	struct code_search search;
	VEC(struct site) sites; /* by binary, then file */
	struct intern site_numbers;
	bool failed; /* memory has run out */
};

/* Makes the parts for the sites of one binary, and gives each site its row. */
typedef int list_binary(struct lister *lister, struct site *sites, size_t count,
			struct ktally_error *err);

int lister_run(const struct selection *selection, const struct listing_options *options,
	       list_binary *list, struct listing *listing, struct ktally_error *err);

/* These note a lack of memory in `failed`. The text is cut if it is long, and made valid UTF-8. */
const char *lister_keep(struct lister *lister, const char *text);
struct listing_part *lister_add_part(struct lister *lister, const struct site *site,
				     const char *title);
/* Returns the index of the row in the last part. */
u32 lister_add_row(struct lister *lister, struct listing_row row);

const struct profile_function *site_function(const struct lister *lister, const struct site *site);
/* Whether the site is in a file of machine code that ran as it is stored. */
bool site_is_native(const struct lister *lister, const struct site *site);

/* The latest time at which the site's source may have been written; 0 if unknown. */
s64 site_recorded_ns(const struct lister *lister, const struct site *site);
