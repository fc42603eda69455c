#include "agent/labels.h"

#include <ctype.h>
#include <string.h>

#include "agent/origin.h"
#include "base/map.h"
#include "pipeline/labels.h"
#include "profile/copier.h"

/* Pyroscope refuses a longer value. */
#define MAX_VALUE 2048
#define SHORT_ID 12

struct relabeller {
	const struct label_config *config;
	const struct profile *source;
	struct profile *target;
	struct copier *copier;
	struct kubelet kubelet;
	struct map done; /* the source's label sets, to the target's */
	VEC(struct profile_label) labels;
	bool failed;
};

static bool is_name_character(char c)
{
	return isascii(c) && (isalnum((u8)c) || c == '_');
}

int labels_check_name(const char *name, struct ktally_error *err)
{
	static const char *const own[] = { "host",	   SERVICE_KEY,	   "service_name",
					   "systemd_unit", "container_id", STATE_KEY };
	bool good = *name && !isdigit((u8)*name) && strncmp(name, "__", 2) != 0;
	bool taken = false;

	for (const char *c = name; *c; c++)
		good &= is_name_character(*c);
	if (!good)
		return error_set(
			err, -EINVAL,
			"a name has letters, digits and _, and starts with no digit or __");
	for (size_t i = 0; i < ARRAY_SIZE(own); i++)
		taken |= strcmp(name, own[i]) == 0;
	for (int label = 0; label < LABEL_COUNT; label++)
		taken |= strcmp(name, label_key(label)) == 0;
	if (taken)
		return error_set(
			err, -EINVAL,
			"the agent sets this label; the keys host and service change those");
	return 0;
}

/* The first value for a key stays. */
static void add_label(struct relabeller *work, const char *key, const char *value)
{
	struct profile_label label = { 0 };
	size_t size;

	if (!*value)
		return;
	label.key = profile_add_string(work->target, key);
	vec_for_each(other, &work->labels) {
		if (other->key == label.key)
			return;
	}
	/* A byte that is not UTF-8 grows to three. */
	label.text = profile_add_string(work->target, value);
	size = strlen(profile_string(work->target, label.text));
	if (size > MAX_VALUE)
		label.text = profile_add_bytes(
			work->target, profile_string(work->target, label.text), MAX_VALUE - 8);
	work->failed |= vec_push(&work->labels, label) != 0;
}

static void add_service(struct relabeller *work, const struct origin *origin, const char *comm)
{
	const char *suffix = strrchr(origin->unit, '.');
	size_t stem = suffix ? (size_t)(suffix - origin->unit) : 0;
	char name[2 * ORIGIN_TEXT];

	/* The instances of a template, NAME@INSTANCE.service, are one service. */
	stem = MIN_OF(stem, strcspn(origin->unit, "@"));
	if (*origin->container)
		snprintf(name, sizeof(name), "%s/%s", origin->namespace, origin->container);
	else if (*origin->pod)
		snprintf(name, sizeof(name), "%s/%s", origin->namespace, origin->pod);
	else if (*origin->container_id)
		snprintf(name, sizeof(name), "%.*s", SHORT_ID, origin->container_id);
	else if (suffix && strcmp(suffix, ".service") == 0)
		snprintf(name, sizeof(name), "%.*s", (int)stem, origin->unit);
	else /* kworker/0:1 and its like are one service. */
		snprintf(name, sizeof(name), "%.*s", (int)strcspn(comm, "/"), comm);
	add_label(work, SERVICE_KEY, work->config->service);
	add_label(work, SERVICE_KEY, *name ? name : "unknown");
}

static void add_origin(struct relabeller *work, const char *cgroup, const char *comm)
{
	const struct static_labels *statics = &work->config->statics;
	struct origin origin;

	origin_find(cgroup, &work->kubelet, &origin);
	add_service(work, &origin, comm);
	add_label(work, "host", work->config->host);
	for (size_t i = 0; i < statics->count; i++)
		add_label(work, statics->items[i].name, statics->items[i].value);
	add_label(work, "systemd_unit", origin.unit);
	add_label(work, "container_id", origin.container_id);
	add_label(work, "namespace", origin.namespace);
	add_label(work, "pod", origin.pod);
	add_label(work, "container", origin.container);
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

		cgroup = strcmp(key, label_key(LABEL_CGROUP)) == 0 ? text : cgroup;
		comm = strcmp(key, label_key(LABEL_COMM)) == 0 ? text : comm;
		if (*text) {
			add_label(work, key, text);
			continue;
		}
		number.key = copier_string(work->copier, number.key);
		number.unit = copier_string(work->copier, number.unit);
		work->failed |= vec_push(&work->labels, number) != 0;
	}
	add_origin(work, cgroup, comm);
	done->value = profile_add_labels(work->target, work->labels.items, work->labels.count);
	return (u32)done->value;
}

/* Pyroscope refuses "-" in a type's name, and builds ids with ":" between the parts. */
static u32 copy_type_name(struct relabeller *work, u32 id)
{
	char name[256];

	snprintf(name, sizeof(name), "%s", profile_string(work->source, id));
	for (char *c = name; *c; c++) {
		if (!is_name_character(*c))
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

int labels_apply(const struct label_config *config, const struct profile *source,
		 struct profile **labelled, struct ktally_error *err)
{
	struct relabeller work = {
		.config = config,
		.source = source,
		.target = profile_new(),
		.kubelet.logs = config->kubelet_logs,
	};
	int ret;

	work.copier = work.target ? copier_new(work.target, source) : NULL;
	ret = work.copier ? copy_samples(&work, err) : error_no_memory(err);
	copier_free(work.copier);
	kubelet_free(&work.kubelet);
	map_free(&work.done);
	vec_free(&work.labels);
	if (ret)
		profile_free(work.target);
	*labelled = ret ? NULL : work.target;
	return ret;
}
