#include "analysis/label.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/intern.h"
#include "base/nearest.h"
#include "profile/labels.h"

#define RUNNING_STATE "running"
/* Of more values than this, a message lists the nearest. */
#define MAX_LISTED_VALUES 12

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

static const char *implied_value(const struct profile *profile, u32 sample, const char *key)
{
	size_t count;
	const struct profile_type *types = profile_types(profile, &count);
	bool runs = false, has_waits = false;

	for (size_t i = 0; i < count && strcmp(key, STATE_KEY) == 0; i++) {
		const char *name = profile_string(profile, types[i].name);

		runs |= strcmp(name, "cpu") == 0 && profile_sample(profile, sample).values[i];
		has_waits |= strcmp(name, "off_cpu") == 0;
	}
	return runs && has_waits ? RUNNING_STATE : NULL;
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
	return implied_value(profile, sample, key);
}

u32 profile_label_string(const struct profile *profile, u32 sample, const char *key)
{
	size_t count;
	const struct profile_label *labels = labels_of(profile, sample, &count);

	for (size_t i = 0; i < count; i++) {
		if (strcmp(profile_string(profile, labels[i].key), key) == 0)
			return labels[i].text;
	}
	return 0;
}

bool profile_label_is(const struct profile *profile, u32 sample, const char *key, const char *value)
{
	struct label_buffer buffer;
	size_t count;
	const struct profile_label *labels = labels_of(profile, sample, &count);
	const char *implied = implied_value(profile, sample, key);

	for (size_t i = 0; i < count; i++) {
		if (strcmp(profile_string(profile, labels[i].key), key) != 0)
			continue;
		if (strcmp(label_text(profile, &labels[i], &buffer), value) == 0)
			return true;
		implied = NULL;
	}
	return implied && strcmp(implied, value) == 0;
}

int profile_need_label(const struct profile *profile, const char *key, const char *other_key,
		       struct ktally_error *err)
{
	bool *is_key = calloc((size_t)profile_string_count(profile) + 1, sizeof(*is_key));
	bool found = !profile_sample_count(profile);
	char keys[400] = "", cure[100] = "";
	u32 known = 0;

	if (!is_key)
		return error_no_memory(err);
	for (u32 sample = 1; sample <= profile_sample_count(profile) && !found; sample++) {
		size_t count;
		const struct profile_label *labels = labels_of(profile, sample, &count);

		found = implied_value(profile, sample, key) != NULL;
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
	if (!labels_parse(key, &known, NULL) && known)
		snprintf(cure, sizeof(cure), "; record with --labels %.40s", key);
	return error_set(err, -ENOENT, "no sample has the label '%s' (%s%s)%s", key,
			 *keys ? "there are: " : "the profile has none", keys, cure);
}

int profile_warn_of_value(const struct profile *profile, const char *key, const char *value,
			  const struct ktally_log *log, struct ktally_error *err)
{
	struct nearest nearest = { 0 };
	struct intern values = { 0 };
	char listed[MAX_LISTED_VALUES * 64] = "";
	int added = 0;
	u32 id, count;

	for (u32 sample = 1; added >= 0 && sample <= profile_sample_count(profile); sample++) {
		struct label_buffer buffer;
		const char *text = profile_label_text(profile, sample, key, &buffer);
		size_t used;

		added = text ? intern_add(&values, text, strlen(text), &id) : 0;
		if (added <= 0)
			continue;
		nearest_offer(&nearest, value, text);
		used = strlen(listed);
		snprintf(listed + used, sizeof(listed) - used, "%s%.60s", used ? ", " : "", text);
	}
	count = intern_count(&values);
	intern_free(&values);
	if (added < 0)
		return error_no_memory(err);
	if (count <= MAX_LISTED_VALUES)
		log_warn(log, "no sample has %s=%.100s; the values are: %s", key, value, listed);
	else
		log_warn(log, "no sample has %s=%.100s; the nearest of its %u values are: %s", key,
			 value, count, nearest_list(&nearest));
	return 0;
}
