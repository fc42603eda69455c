#include "io/content.h"

#include <fnmatch.h>

#include "base/text.h"
#include "formats/folded.h"
#include "formats/foreign.h"
#include "formats/lines.h"
#include "formats/otlp/otlp.h"
#include "formats/perf/detect.h"
#include "formats/perf_script/reader.h"
#include "formats/perfetto/reader.h"
#include "formats/perfprofd_read.h"
#include "formats/pprof.h"

/* Many binary formats start with a few letters. */
#define MIN_TEXT_SIZE 16

struct sniffer {
	bool (*matches)(const u8 *start, size_t size);
	enum content content;
};

/* These are protobuf messages, which have no signature. Those with the surest marks come first. */
static const struct sniffer binary_formats[] = {
	{ otlp_sniff, CONTENT_OTLP },		{ perfetto_sniff, CONTENT_TRACE },
	{ pprof_sniff, CONTENT_PPROF },		{ perf_proto_detect, CONTENT_RECORDING },
	{ perfprofd_sniff, CONTENT_PERFPROFD },
};

/* The advice gets the input's name in place of FILE, so that its command can be pasted. */
static int refuse(const struct input *input, const struct foreign_format *format,
		  struct ktally_error *err)
{
	const char *name = input_name(input), *advice = format->advice;
	const char *mark = input_modified_ns(input) ? strstr(advice, "FILE") : NULL;
	char *word = mark ? text_to_shell_word(name) : NULL;
	int ret = error_set(err, -EBADMSG, "%s is %s, which ktally does not read; %.*s%s%s%s", name,
			    format->name, word ? (int)(mark - advice) : 0, advice,
			    word && *name == '-' ? "./" : "", word ?: "",
			    word ? mark + strlen("FILE") : advice);

	free(word);
	return ret;
}

static int detect_text(struct input *input, enum content *content, struct ktally_error *err)
{
	const struct foreign_format *foreign;
	const u8 *start, *nul;
	ssize_t size = input_peek(input, PERF_SCRIPT_SNIFF_SIZE, &start, err);

	if (size < 0)
		return (int)size;
	foreign = foreign_text_format(start, (size_t)size);
	if (foreign)
		return refuse(input, foreign, err);
	*content = CONTENT_SCRIPT;
	if (perf_script_sniff(start, (size_t)size))
		return 0;
	/* A file with this name goes to its reader anyway, which can name the line that is wrong.
	 */
	*content = CONTENT_FOLDED;
	if (folded_sniff(start, MIN_OF((size_t)size, PERF_DETECT_SIZE)) ||
	    folded_is_flawless(start, (size_t)size) ||
	    fnmatch("*.folded", input_name(input), 0) == 0)
		return 0;
	nul = memchr(start, '\0', (size_t)size);
	if (nul && nul - start >= MIN_TEXT_SIZE && bytes_are_text(start, (size_t)(nul - start)))
		return error_set(err, -EBADMSG,
				 "%s starts as text, but has a NUL byte at offset %td; if it is "
				 "damaged, remove those with \"tr -d '\\0'\"",
				 input_name(input), nul - start);
	return error_set(err, -EBADMSG,
			 "%s: at offset 0: not perf.data, the text of perf script, a "
			 "PerfDataProto, a Perfetto trace, a pprof or OTLP profile, a perfprofd "
			 "summary or folded stacks",
			 input_name(input));
}

int content_detect(struct input *input, enum content *content, struct ktally_error *err)
{
	const struct foreign_format *foreign;
	int ret = input_inflate(input, err);
	const u8 *start;
	ssize_t size;

	if (ret)
		return ret;
	size = input_peek(input, PERF_DETECT_SIZE, &start, err);
	if (size < 0)
		return (int)size;
	if (!size)
		return error_set(err, -EBADMSG, "%s is %s", input_name(input),
				 input_was_cut(input) ? "cut short; copy or fetch it again"
						      : "empty");
	*content = CONTENT_RECORDING;
	if (perf_data_detect(start, (size_t)size))
		return 0;
	foreign = foreign_binary_format(start, (size_t)size);
	if (foreign)
		return refuse(input, foreign, err);
	/* A few letters can happen to be a valid start of a protobuf message. */
	for (size_t i = 0; !bytes_are_text(start, (size_t)size) && i < ARRAY_SIZE(binary_formats);
	     i++) {
		*content = binary_formats[i].content;
		if (binary_formats[i].matches(start, (size_t)size))
			return 0;
	}
	return detect_text(input, content, err);
}
