#include "agent/labels.h"

#include <stdio.h>
#include <string.h>

#include "analysis/copier.h"
#include "base/map.h"
#include "profile/labels.h"

struct relabeller {
	struct workloads *workloads;
	const struct profile *source;
	struct profile *target;
	struct copier *copier;
	struct map done; /* maps the id of a label set in the source to its id in the target */
	VEC(struct profile_label) labels;
	bool failed;
};

static void add_label(struct relabeller *work, const char *key, const char *value)
{
	struct profile_label label = { 0 };
	size_t size;

	if (!*value)
		return;
	label.key = profile_add_string(work->target, key);
	/* Measure the stored string, because each byte that is not UTF-8 is replaced by three. */
	label.text = profile_add_string(work->target, value);
	size = strlen(profile_string(work->target, label.text));
	if (size > MAX_LABEL_VALUE)
		label.text =
			profile_add_bytes(work->target, profile_string(work->target, label.text),
					  MAX_LABEL_VALUE - 8);
	work->failed |= vec_push(&work->labels, label) != 0;
}

static void add_workload(struct relabeller *work, const char *cgroup, const char *comm)
{
	struct label_list list = { 0 };

	workloads_label(work->workloads, cgroup, comm, &list);
	vec_for_each(label, &list.labels)
		add_label(work, label->name, label->value);
	work->failed |= list.failed;
	label_list_free(&list);
}

static u32 relabel(struct relabeller *work, u32 id)
{
	struct map_entry *done = map_insert(&work->done, id);
	const char *cgroup = "", *comm = "";
	const struct profile_label *labels;
	size_t count;

	work->failed |= !done;
	if (!done || done->value)
		return done ? (u32)done->value : 0;
	labels = profile_labels(work->source, id, &count);
	work->labels.count = 0;
	for (size_t i = 0; i < count; i++) {
		const char *key = profile_string(work->source, labels[i].key);
		const char *text = profile_string(work->source, labels[i].text);
		struct profile_label number = labels[i];

		if (strcmp(key, label_key(LABEL_CGROUP)) == 0) {
			cgroup = text;
		} else if (strcmp(key, label_key(LABEL_COMM)) == 0) {
			comm = text;
		} else if (*text) {
			add_label(work, key, text);
		} else {
			number.key = copier_string(work->copier, number.key);
			number.unit = copier_string(work->copier, number.unit);
			work->failed |= vec_push(&work->labels, number) != 0;
		}
	}
	add_workload(work, cgroup, comm);
	done->value = profile_add_labels(work->target, work->labels.items, work->labels.count);
	return (u32)done->value;
}

/* Pyroscope refuses "-" in a type's name and uses ":" as a separator, so both become "_". */
static u32 copy_type_name(struct relabeller *work, u32 id)
{
	char name[256];

	snprintf(name, sizeof(name), "%s", profile_string(work->source, id));
	for (char *c = name; *c; c++) {
		if (!is_label_character(*c))
			*c = '_';
	}
	return profile_add_string(work->target, name);
}

static void copy_header(struct relabeller *work)
{
	struct profile_header *header = profile_edit_header(work->target);
	const struct profile_type *types;
	const u32 *comments;
	size_t count;

	*header = *profile_header(work->source);
	header->period_type.name = copy_type_name(work, header->period_type.name);
	header->period_type.unit = copier_string(work->copier, header->period_type.unit);
	header->default_type = copy_type_name(work, header->default_type);
	types = profile_types(work->source, &count);
	for (size_t i = 0; i < count; i++)
		profile_add_type(work->target,
				 profile_string(work->target, copy_type_name(work, types[i].name)),
				 profile_string(work->source, types[i].unit));
	comments = profile_comments(work->source, &count);
	for (size_t i = 0; i < count; i++)
		profile_add_comment(work->target, profile_string(work->source, comments[i]));
	if (profile_mapping_count(work->source))
		copier_mapping(work->copier, 1);
}

static int copy_samples(struct relabeller *work, struct ktally_error *err)
{
	copy_header(work);
	for (u32 id = 1; id <= profile_sample_count(work->source); id++) {
		struct profile_sample sample = profile_sample(work->source, id);
		u32 stack = copier_stack(work->copier, sample.stack);

		profile_add_sample(work->target, stack, relabel(work, sample.labels),
				   sample.values);
	}
	return work->failed ? error_no_memory(err) : copier_status(work->copier, err);
}

int labels_apply(struct workloads *workloads, const struct profile *source,
		 struct profile **labelled, struct ktally_error *err)
{
	struct relabeller work = {
		.workloads = workloads,
		.source = source,
		.target = profile_new(),
	};
	int ret;

	work.copier = work.target ? copier_new(work.target, source) : NULL;
	ret = work.copier ? copy_samples(&work, err) : error_no_memory(err);
	copier_free(work.copier);
	map_free(&work.done);
	vec_free(&work.labels);
	if (ret)
		profile_free(work.target);
	*labelled = ret ? NULL : work.target;
	return ret;
}
