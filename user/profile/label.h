/* The labels of samples as text. */
#pragma once

#include "profile/profile.h"

struct label_buffer {
	char digits[24];
};

/* The value of a sample's first label with this key, or NULL. A number is kept in `buffer`. */
const char *profile_label_text(const struct profile *profile, u32 sample, const char *key,
			       struct label_buffer *buffer);

/* Whether a sample has a label with this key and value, which may be one of several. */
bool profile_label_is(const struct profile *profile, u32 sample, const char *key,
		      const char *value);

/* -ENOENT with the keys that there are, if a profile has samples but none with either key. */
int profile_need_label(const struct profile *profile, const char *key, const char *other_key,
		       struct ktally_error *err);
