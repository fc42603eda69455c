#include "analysis/by_process.h"

#include <stdlib.h>
#include <string.h>

#include "analysis/merge.h"
#include "profile/labels.h"

struct owned_sample {
	u32 pid, sample;
};

static int compare_owned(const void *a, const void *b)
{
	const struct owned_sample *x = a, *y = b;

	return x->pid != y->pid ? COMPARE(x->pid, y->pid) : COMPARE(x->sample, y->sample);
}

static u32 sample_pid(const struct profile *profile, u32 sample)
{
	size_t count;
	const struct profile_label *labels =
		profile_labels(profile, profile_sample(profile, sample).labels, &count);

	for (size_t i = 0; i < count; i++) {
		if (strcmp(profile_string(profile, labels[i].key), label_key(LABEL_PID)) == 0)
			return (u32)labels[i].number;
	}
	return 0;
}

int profile_split_by_pid(const struct profile *profile, u32 only, struct profile_list *list,
			 struct ktally_error *err)
{
	size_t count = profile_sample_count(profile);
	struct owned_sample *owned = calloc(count + 1, sizeof(*owned));
	u32 *samples = calloc(count + 1, sizeof(*samples));
	int ret = owned && samples ? 0 : error_no_memory(err);

	for (u32 i = 0; !ret && i < count; i++)
		owned[i] = (struct owned_sample){ sample_pid(profile, i + 1), i + 1 };
	if (!ret)
		qsort(owned, count, sizeof(*owned), compare_owned);
	for (size_t at = 0; !ret && at < count;) {
		struct profile_entry entry = { .pid = owned[at].pid };
		struct merge_options chosen = { .samples = samples };

		while (at < count && owned[at].pid == entry.pid)
			samples[chosen.sample_count++] = owned[at++].sample;
		if (only && entry.pid != only)
			continue;
		ret = profile_copy(profile, &chosen, &entry.profile, err);
		if (!ret)
			ret = profile_list_add(list, &entry, err);
	}
	free(owned);
	free(samples);
	return ret;
}

bool profile_lacks_pids(const struct profile *profile)
{
	for (u32 sample = 1; sample <= profile_sample_count(profile); sample++) {
		if (sample_pid(profile, sample))
			return false;
	}
	return profile_sample_count(profile) > 0;
}
