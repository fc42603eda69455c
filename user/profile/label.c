#include "profile/label.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *label_text(const struct profile *profile, const struct profile_label *label,
			      struct label_buffer *buffer)
{
	if (label->text)
		return profile_string(profile, label->text);
	snprintf(buffer->digits, sizeof(buffer->digits), "%" PRId64, label->number);
	return buffer->digits;
}

static const struct profile_label *labels_of(const struct profile *profile, u32 sample,
					     size_t *count)
{
	return profile_labels(profile, profile_sample(profile, sample).labels, count);
}

const char *profile_label_text(const struct profile *profile, u32 sample, const char *key,
			       struct label_buffer *buffer)
{
	size_t count;
	const struct profile_label *labels = labels_of(profile, sample, &count);

	for (size_t i = 0; i < count; i++) {
		if (strcmp(profile_string(profile, labels[i].key), key) == 0)
			return label_text(profile, &labels[i], buffer);
	}
	return NULL;
}

bool profile_label_is(const struct profile *profile, u32 sample, const char *key, const char *value)
{
	struct label_buffer buffer;
	size_t count;
	const struct profile_label *labels = labels_of(profile, sample, &count);

	for (size_t i = 0; i < count; i++) {
		if (strcmp(profile_string(profile, labels[i].key), key) == 0 &&
		    strcmp(label_text(profile, &labels[i], &buffer), value) == 0)
			return true;
	}
	return false;
}

int profile_need_label(const struct profile *profile, const char *key, const char *other_key,
		       struct ktally_error *err)
{
	bool *is_key = calloc((size_t)profile_string_count(profile) + 1, sizeof(*is_key));
	bool found = !profile_sample_count(profile);
	char keys[400] = "";

	if (!is_key)
		return error_no_memory(err);
	for (u32 sample = 1; sample <= profile_sample_count(profile) && !found; sample++) {
		size_t count;
		const struct profile_label *labels = labels_of(profile, sample, &count);

		for (size_t i = 0; i < count; i++) {
			const char *text = profile_string(profile, labels[i].key);
			size_t used;

			if (is_key[labels[i].key])
				continue;
			is_key[labels[i].key] = true;
			found |= !strcmp(text, key) || (other_key && !strcmp(text, other_key));
			used = strlen(keys);
			snprintf(keys + used, sizeof(keys) - used, "%s%s", used ? ", " : "", text);
		}
	}
	free(is_key);
	if (found)
		return 0;
	return error_set(
		err, -ENOENT,
		"no sample has the label '%s' (%s%s); 'ktally record --labels' adds labels", key,
		*keys ? "there are: " : "the profile has none", keys);
}
