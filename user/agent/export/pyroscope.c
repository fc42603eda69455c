#include "agent/export/pyroscope.h"

#include <inttypes.h>
#include <jansson.h>
#include <pyroscope_push.pb-c.h>
#include <stdio.h>
#include <string.h>

#include "agent/labels.h"
#include "analysis/heap.h"
#include "analysis/label.h"
#include "formats/pprof.h"
#include "profile/labels.h"

/* Pyroscope's limit, for the labels of a series and those of its samples together. */
#define MAX_LABELS 30
#define MAX_SERIES 128
/* So that all the requests under way fit in the burst of Pyroscope's rate limiter. */
#define MAX_REQUEST_BYTES 500000
#define FAILED_SERIES "push series with index "
#define RATE_LIMIT "push rate limit"

struct series_labels {
	/* Those with a value are the series'. The rest are the keys that stay on the samples. */
	Pyroscope__Label items[MAX_LABELS];
	size_t count, of_series;
};

static size_t find_label(const struct series_labels *labels, const char *key)
{
	size_t i = 0;

	while (i < labels->count && strcmp(labels->items[i].name, key) != 0)
		i++;
	return i;
}

static void add_label(struct series_labels *labels, const char *name, const char *value)
{
	Pyroscope__Label *label = &labels->items[labels->count++];

	pyroscope__label__init(label);
	label->name = (char *)name;
	label->value = (char *)value;
}

/* comm is left out, because Pyroscope makes a series for each value and there can be thousands. */
static bool has_room_for(const struct series_labels *labels, const char *key)
{
	return labels->count < MAX_LABELS && strcmp(key, SERVICE_KEY) != 0 &&
	       strcmp(key, label_key(LABEL_COMM)) != 0;
}

/* The labels of the series are not repeated on the samples. */
static bool stays_on_samples(void *context, const char *key)
{
	struct series_labels *labels = context;
	size_t at = find_label(labels, key);

	if (at == labels->count && has_room_for(labels, key))
		add_label(labels, key, NULL);
	return at >= labels->of_series && at < labels->count;
}

/* A label that has the same value on all of the service's samples becomes a label of the series. */
static void choose_labels(const struct division *division, const struct part *part,
			  struct series_labels *chosen)
{
	const struct profile *window = division->window;
	size_t count;
	const struct profile_label *labels =
		profile_labels(window, profile_sample(window, *part->series.ids).labels, &count);

	chosen->count = 0;
	add_label(chosen, "__name__", part->of_heap ? "memory" : "process_cpu");
	/* Otherwise Pyroscope takes allocations for running totals, as Go's are. */
	if (part->of_heap)
		add_label(chosen, "__delta__", "false");
	add_label(chosen, "service_name", part->service);
	for (size_t i = 0; i < count; i++) {
		const char *key = profile_string(window, labels[i].key);
		bool shared = labels[i].text && has_room_for(chosen, key) &&
			      find_label(chosen, key) == chosen->count;

		for (size_t k = 1; shared && k < part->series.count; k++)
			shared = profile_label_string(window, part->series.ids[k], key) ==
				 labels[i].text;
		if (shared)
			add_label(chosen, key, profile_string(window, labels[i].text));
	}
	chosen->of_series = chosen->count;
}

static void mark_as_heap(struct profile *profile)
{
	struct profile_header *header = profile_edit_header(profile);

	header->period_type.name = profile_add_string(profile, HEAP_PERIOD_TYPE);
	header->period_type.unit = profile_add_string(profile, "bytes");
	header->default_type = profile_add_string(profile, heap_type_name(HEAP_INUSE_SPACE));
}

static int write_plain_pprof(const struct profile *profile, FILE *out, struct ktally_error *err)
{
	return pprof_write(profile, out, false, err);
}

/* Encodes the part as plain pprof, with only the types of its series. */
static int encode_part(const struct division *division, const struct part *part,
		       struct series_labels *labels, struct encoded *pprof,
		       struct ktally_error *err)
{
	struct part_view view = { .keep_label = stays_on_samples, .context = labels };
	struct profile *profile = NULL;
	size_t types;
	int ret = 0;

	choose_labels(division, part, labels);
	profile_types(division->window, &types);
	for (size_t type = 0; !ret && type < types; type++) {
		if (division_is_heap_type(division, type) == part->of_heap &&
		    vec_push(&view.columns, (struct part_column){ type, type, 1 }))
			ret = error_no_memory(err);
	}
	if (!ret)
		ret = division_copy(division, &part, 1, &view, &profile, err);
	if (!ret && part->of_heap)
		mark_as_heap(profile);
	if (!ret)
		ret = encode_with(write_plain_pprof, profile, pprof, err);
	profile_free(profile);
	vec_free(&view.columns);
	return ret;
}

static int measure_part(const struct division *division, const struct part *part, size_t *size,
			struct ktally_error *err)
{
	struct series_labels labels;
	struct encoded pprof = { 0 };
	int ret = encode_part(division, part, &labels, &pprof, err);

	if (!ret)
		*size = pprof.size;
	free(pprof.data);
	return ret;
}

/* Appends a Push message of one series. Protobuf reads several in a row as a single one. */
static int append_series(struct encoded *body, struct series_labels *labels,
			 const struct encoded *pprof, char *uuid, struct ktally_error *err)
{
	Pyroscope__Upload upload = PYROSCOPE__UPLOAD__INIT, *uploads = &upload;
	Pyroscope__Series series = PYROSCOPE__SERIES__INIT, *all_series = &series;
	Pyroscope__Push push = PYROSCOPE__PUSH__INIT;
	Pyroscope__Label *list[MAX_LABELS];
	char *longer;

	for (size_t i = 0; i < labels->of_series; i++)
		list[i] = &labels->items[i];
	upload.pprof = (ProtobufCBinaryData){ pprof->size, (u8 *)pprof->data };
	upload.uuid = uuid;
	series.n_labels = labels->of_series;
	series.labels = list;
	series.n_uploads = push.n_series = 1;
	series.uploads = &uploads;
	push.series = &all_series;
	longer = realloc(body->data, body->size + pyroscope__push__get_packed_size(&push));
	if (!longer)
		return error_no_memory(err);
	body->data = longer;
	body->size += pyroscope__push__pack(&push, (u8 *)longer + body->size);
	return 0;
}

static int encode_request(const struct division *division, const struct part *const *chosen,
			  size_t count, const struct spool_name *name, struct push_request *request,
			  struct ktally_error *err)
{
	struct compressor compressor = { 0 };
	int ret = 0;

	for (size_t i = 0; !ret && i < count; i++) {
		u32 index = (u32)(chosen[i] - division->parts.items);
		struct series_labels labels;
		struct encoded plain = { 0 }, pprof = { 0 };
		char uuid[48];

		/* Pyroscope logs the id, but does not recognize a repeat by it. */
		snprintf(uuid, sizeof(uuid), "%08" PRIx32 "-%04x-8%03x-8000-%012" PRIx64, name->tag,
			 index & 0xffff, index >> 16 & 0xfff, name->sequence);
		ret = encode_part(division, chosen[i], &labels, &plain, err);
		if (!ret)
			ret = encode_gzip(&compressor, &plain, &pprof, err);
		if (!ret)
			ret = append_series(&request->body, &labels, &pprof, uuid, err);
		request->plain_size += plain.size;
		free(plain.data);
		free(pprof.data);
	}
	compressor_free(&compressor);
	return ret;
}

/* Marks the series that the message of an error names. It names all that failed, or none. */
static bool find_failed(const char *message, size_t count, bool *failed)
{
	bool found = false;

	while (message && (message = strstr(message, FAILED_SERIES))) {
		char *end;
		size_t index = strtoul(message + strlen(FAILED_SERIES), &end, 10);

		if (index >= count || strncmp(end, " and id ", 8) != 0)
			return false;
		failed[index] = found = true;
		message = end;
	}
	return found;
}

/* A proxy that throttles lets none of a request through. Pyroscope sends neither of these. */
static bool is_from_proxy(const struct push_answer *answer, const char *code)
{
	return (!code || strcmp(code, "resource_exhausted") != 0) &&
	       (answer->retry_after || strcasestr(answer->body, "<html"));
}

static enum upload_result classify(long status)
{
	if (status >= 200 && status < 300)
		return UPLOAD_ACCEPTED;
	if (status == 400 || status == 413 || status == 422)
		return UPLOAD_REFUSED;
	if (status == 429)
		return UPLOAD_THROTTLED;
	return status >= 500 || status == 408 ? UPLOAD_SERVER_ERROR : UPLOAD_DENIED;
}

/* Pyroscope tries each series of a request, and stores those that it can. */
static void judge_answer(const struct push_answer *answer, size_t count, struct verdict *verdict)
{
	json_t *error;
	const char *message;

	verdict->result = classify(answer->status);
	if (verdict->result == UPLOAD_ACCEPTED)
		return;
	error = json_loadb(answer->body, answer->size, 0, NULL);
	message = json_string_value(json_object_get(error, "message"));
	error_format(&verdict->why, -EIO, "HTTP %ld %.300s", answer->status,
		     message ?: answer->body);
	verdict->too_fast =
		verdict->result == UPLOAD_THROTTLED && message && strstr(message, RATE_LIMIT);
	if (answer->status == 413)
		verdict->too_large = count > 1;
	else if (find_failed(message, count, verdict->failed))
		verdict->extent = EXTENT_NAMED;
	else if (verdict->result == UPLOAD_REFUSED ||
		 (verdict->result == UPLOAD_THROTTLED &&
		  !is_from_proxy(answer, json_string_value(json_object_get(error, "code")))))
		verdict->extent = EXTENT_UNKNOWN;
	json_decref(error);
}

static const char *const headers[] = { "Content-Type: application/proto",
				       "Connect-Protocol-Version: 1", NULL };

const struct backend pyroscope_backend = {
	.exporter = EXPORTER_PUSH,
	.route = "/push.v1.PusherService/Push",
	.headers = headers,
	.max_parts = MAX_SERIES,
	.max_weight = MAX_REQUEST_BYTES,
	.isolates = true,
	.measure = measure_part,
	.encode = encode_request,
	.judge = judge_answer,
};
