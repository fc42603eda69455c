#include "agent/split.h"

#include <inttypes.h>
#include <pyroscope_push.pb-c.h>
#include <string.h>

#include "agent/labels.h"
#include "base/vec.h"
#include "pipeline/labels.h"
#include "profile/merge.h"

#define MAX_SERIES_LABELS 30

struct splitter {
	const struct profile *window;
	const struct spool_name *name;
	u32 first, index;
	int (*visit)(void *context, const struct part *part, struct ktally_error *err);
	void *context;
	u32 *services; /* a string for each sample id */
	/* Of the service at hand. */
	Pyroscope__Label labels[MAX_SERIES_LABELS];
	size_t label_count;
};

/* The string that a sample has for a key, or 0. */
static u32 label_text(const struct profile *window, u32 sample, const char *key)
{
	size_t count;
	const struct profile_label *labels =
		profile_labels(window, profile_sample(window, sample).labels, &count);

	for (size_t i = 0; i < count; i++) {
		if (strcmp(profile_string(window, labels[i].key), key) == 0)
			return labels[i].text;
	}
	return 0;
}

/* Pyroscope makes a series of each value of a sample's label, and commands come by the thousand. */
static bool stays_on_samples(void *context, const char *key)
{
	const struct splitter *splitter = context;

	for (size_t i = 0; i < splitter->label_count; i++) {
		if (strcmp(splitter->labels[i].name, key) == 0)
			return false;
	}
	return strcmp(key, SERVICE_KEY) != 0 && strcmp(key, label_key(LABEL_COMM)) != 0;
}

static void add_series_label(struct splitter *splitter, const char *name, const char *value)
{
	Pyroscope__Label *label = &splitter->labels[splitter->label_count++];

	pyroscope__label__init(label);
	label->name = (char *)name;
	label->value = (char *)value;
}

/* The series takes over the labels on which all of its samples agree. */
static void choose_series_labels(struct splitter *splitter, const u32 *samples, size_t count)
{
	const struct profile *window = splitter->window;
	const char *service = profile_string(window, splitter->services[*samples]);
	size_t label_count;
	const struct profile_label *labels =
		profile_labels(window, profile_sample(window, *samples).labels, &label_count);

	splitter->label_count = 0;
	add_series_label(splitter, "__name__", "process_cpu");
	add_series_label(splitter, "service_name", *service ? service : "unknown");
	for (size_t i = 0; i < label_count && splitter->label_count < MAX_SERIES_LABELS; i++) {
		const char *key = profile_string(window, labels[i].key);
		bool shared = labels[i].text && stays_on_samples(splitter, key);

		for (size_t k = 1; shared && k < count; k++)
			shared = label_text(window, samples[k], key) == labels[i].text;
		if (shared)
			add_series_label(splitter, key, profile_string(window, labels[i].text));
	}
}

static int visit_part(struct splitter *splitter, const struct encoded *pprof, u64 samples,
		      struct ktally_error *err)
{
	Pyroscope__Upload upload = PYROSCOPE__UPLOAD__INIT, *uploads = &upload;
	Pyroscope__Series series = PYROSCOPE__SERIES__INIT, *all_series = &series;
	Pyroscope__Push push = PYROSCOPE__PUSH__INIT;
	Pyroscope__Label *labels[MAX_SERIES_LABELS];
	struct part part = { .index = splitter->index++, .samples = samples };
	char uuid[48];
	u8 *body;
	int ret;

	if (part.index < splitter->first)
		return 0;
	/* The same on each retry, so that a receiver can tell a repeat. */
	snprintf(uuid, sizeof(uuid), "%08" PRIx32 "-%04x-8%03x-8000-%012" PRIx64,
		 splitter->name->tag, part.index & 0xffff, part.index >> 16 & 0xfff,
		 splitter->name->sequence);
	for (size_t i = 0; i < splitter->label_count; i++)
		labels[i] = &splitter->labels[i];
	upload.pprof = (ProtobufCBinaryData){ pprof->size, (u8 *)pprof->data };
	upload.uuid = uuid;
	series.n_labels = splitter->label_count;
	series.labels = labels;
	series.n_uploads = push.n_series = 1;
	series.uploads = &uploads;
	push.series = &all_series;
	body = malloc(pyroscope__push__get_packed_size(&push));
	if (!body)
		return error_no_memory(err);
	part.body = body;
	part.size = pyroscope__push__pack(&push, body);
	part.plain_size = encoded_plain_size(pprof);
	ret = splitter->visit(splitter->context, &part, err);
	free(body);
	return ret;
}

/* Makes a part of the first `*count` samples, or of fewer if it would be too large. */
static int take_part(struct splitter *splitter, const u32 *samples, size_t *count,
		     struct ktally_error *err)
{
	struct merge_options options = { .samples = samples,
					 .keep_label = stays_on_samples,
					 .context = splitter };

	for (;; *count /= 2) {
		struct encoded pprof = { 0 };
		struct profile *profile;
		bool fits = false;
		int ret;

		options.sample_count = *count;
		ret = profile_copy(splitter->window, &options, &profile, err);
		if (!ret)
			ret = encode_profile(profile, &pprof, err);
		if (!ret)
			fits = *count == 1 || encoded_plain_size(&pprof) <= PART_MAX_BYTES;
		if (fits)
			ret = visit_part(splitter, &pprof, count_samples(profile), err);
		profile_free(profile);
		free(pprof.data);
		if (ret || fits)
			return ret;
	}
}

static int split_service(struct splitter *splitter, const u32 *samples, size_t count,
			 struct ktally_error *err)
{
	size_t size = PART_MAX_SAMPLES;
	int ret = 0;

	choose_series_labels(splitter, samples, count);
	for (size_t done = 0; !ret && done < count; done += size) {
		size = MIN_OF(size, count - done);
		ret = take_part(splitter, samples + done, &size, err);
	}
	return ret;
}

static int compare_services(const void *left, const void *right, void *context)
{
	const u32 *services = context, a = *(const u32 *)left, b = *(const u32 *)right;

	return services[a] != services[b] ? COMPARE(services[a], services[b]) : COMPARE(a, b);
}

int split_window(const struct profile *window, const struct spool_name *name, u32 first,
		 int (*visit)(void *context, const struct part *part, struct ktally_error *err),
		 void *context, struct ktally_error *err)
{
	size_t count = profile_sample_count(window);
	u32 *services = calloc(count + 1, sizeof(*services));
	u32 *order = calloc(count + 1, sizeof(*order));
	struct splitter splitter = { .window = window,
				     .name = name,
				     .first = first,
				     .visit = visit,
				     .context = context,
				     .services = services };
	int ret = services && order ? 0 : error_no_memory(err);

	for (u32 id = 1; !ret && id <= count; id++) {
		services[id] = label_text(window, id, SERVICE_KEY);
		order[id - 1] = id;
	}
	if (!ret)
		qsort_r(order, count, sizeof(*order), compare_services, services);
	for (size_t start = 0, end = 0; !ret && start < count; start = end) {
		while (end < count && services[order[end]] == services[order[start]])
			end++;
		ret = split_service(&splitter, order + start, end - start, err);
	}
	free(services);
	free(order);
	return ret;
}
