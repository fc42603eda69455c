/*
 * The labels of samples as text. Only waits are stored with a state; beside them, time on a CPU has
 * the state "running".
 */
#pragma once

#include "profile/profile.h"

struct label_buffer {
	char digits[24];
};

/* The value of a sample's first label with this key, or NULL. A number is formatted in `buffer`. */
const char *profile_label_text(const struct profile *profile, u32 sample, const char *key,
			       struct label_buffer *buffer);

/* The id of that value, or 0 if there is none or it is a number. */
u32 profile_label_string(const struct profile *profile, u32 sample, const char *key);

/* Whether a sample has a label with this key and value. It may have others with the same key. */
bool profile_label_is(const struct profile *profile, u32 sample, const char *key,
		      const char *value);

/*
 * Returns -ENOENT if the profile has samples but none of them has either key. The message lists the
 * keys that it does have.
 */
int profile_need_label(const struct profile *profile, const char *key, const char *other_key,
		       struct ktally_error *err);

/* Warns that no sample has this value, and lists those that the key does have. */
int profile_warn_of_value(const struct profile *profile, const char *key, const char *value,
			  const struct ktally_log *log, struct ktally_error *err);
