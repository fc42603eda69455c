#include "agent/export/otlp.h"

#include <inttypes.h>
#include <otlp.pb-c.h>
#include <stdio.h>
#include <string.h>

#include "analysis/summary.h"
#include "formats/lines.h"
#include "formats/otlp/otlp.h"
#include "profile/labels.h"

/* Pyroscope's rate limiter admits no more at once. Other receivers take more. */
#define MAX_REQUEST_BYTES 2000000

/* Receivers make a series of each resource, and there can be thousands of commands. */
static bool is_sent(UNUSED void *context, const char *key)
{
	return strcmp(key, label_key(LABEL_COMM)) != 0;
}

/*
 * A receiver takes samples/count for CPU time, once it has multiplied it by the period. A window's
 * first type has that name, but counts the samples of all events. With several, the count must come
 * from the CPU time. wall is only the sum of two other types.
 */
static int choose_columns(const struct profile *window, struct part_view *view)
{
	const struct profile_header *header = profile_header(window);
	size_t count;
	const struct profile_type *types = profile_types(window, &count);
	int ret = 0;

	for (size_t type = 1; !ret && type < count; type++) {
		const char *name = profile_string(window, types[type].name);
		struct part_column column = { type, type, 1 };

		if (strcmp(name, "cpu") == 0 && types[type].name == header->period_type.name &&
		    header->period)
			column = count == 2 ? (struct part_column){ 0, 0, 1 }
					    : (struct part_column){ 0, type, header->period };
		if (strcmp(name, "wall") != 0)
			ret = vec_push(&view->columns, column);
	}
	return ret;
}

static bool has_values(const struct profile *profile)
{
	size_t count;

	profile_types(profile, &count);
	while (count && !profile_type_sum(profile, count - 1))
		count--;
	return count;
}

static int write_request(const struct profile *profile, FILE *out, struct ktally_error *err)
{
	const struct otlp_options options = { .max_samples = PART_MAX_SAMPLES,
					      .skip_unused_types = true };

	return otlp_write(profile, &options, out, err);
}

static int encode_request(const struct division *division, const struct part *const *chosen,
			  size_t count, UNUSED const struct spool_name *name,
			  struct push_request *request, struct ktally_error *err)
{
	struct part_view view = { .keep_label = is_sent };
	struct profile *profile = NULL;
	struct compressor compressor = { 0 };
	struct encoded plain = { 0 };
	int ret = choose_columns(division->window, &view) ? error_no_memory(err) : 0;

	if (!ret)
		ret = division_copy(division, chosen, count, &view, &profile, err);
	if (!ret && has_values(profile))
		ret = encode_with(write_request, profile, &plain, err);
	profile_free(profile);
	if (!ret && plain.size)
		ret = encode_gzip(&compressor, &plain, &request->body, err);
	request->plain_size = plain.size;
	free(plain.data);
	compressor_free(&compressor);
	vec_free(&view.columns);
	return ret;
}

/* A 200 may say that some profiles were rejected, or bring a warning. */
static void judge_success(const struct push_answer *answer, struct verdict *verdict)
{
	Otlp__Response *response =
		otlp__response__unpack(NULL, answer->size, (const u8 *)answer->body);
	const Otlp__PartialSuccess *partial = response ? response->partial : NULL;

	verdict->result = UPLOAD_ACCEPTED;
	if (partial && partial->rejected > 0) {
		verdict->result = UPLOAD_REFUSED;
		verdict->extent = EXTENT_UNKNOWN;
		error_format(&verdict->why, -EIO, "it rejected %" PRId64 " of the profiles: %.300s",
			     partial->rejected, partial->message);
	} else if (partial && *partial->message) {
		error_format(&verdict->why, -EIO, "%.300s", partial->message);
	}
	otlp__response__free_unpacked(response, NULL);
}

/* OTLP allows a retry after only four statuses. It does not speak of redirects. */
static enum upload_result classify(long status)
{
	if (status == 429)
		return UPLOAD_THROTTLED;
	if (status >= 502 && status <= 504)
		return UPLOAD_SERVER_ERROR;
	return status >= 400 ? UPLOAD_REFUSED : UPLOAD_DENIED;
}

static void judge_answer(const struct push_answer *answer, UNUSED size_t count,
			 struct verdict *verdict)
{
	const u8 *body = (const u8 *)answer->body;
	Otlp__Status *status;

	if (answer->status >= 200 && answer->status < 300) {
		judge_success(answer, verdict);
		return;
	}
	/* The body should be a Status message, but Pyroscope and proxies send text. */
	status = bytes_are_text(body, answer->size)
			 ? NULL
			 : otlp__status__unpack(NULL, answer->size, body);
	verdict->result = classify(answer->status);
	error_format(&verdict->why, -EIO, "HTTP %ld %.300s", answer->status,
		     status ? status->message : answer->body);
	otlp__status__free_unpacked(status, NULL);
}

static const char *const headers[] = { "Content-Type: application/x-protobuf",
				       "Content-Encoding: gzip", NULL };

const struct backend otlp_backend = {
	.exporter = EXPORTER_OTLP,
	.route = "/v1development/profiles",
	.headers = headers,
	.max_parts = SIZE_MAX,
	.max_weight = MAX_REQUEST_BYTES,
	.encode = encode_request,
	.judge = judge_answer,
};
