/* The values of load options, as people type them. */
#include <ctype.h>
#include <string.h>
#include <strings.h>
#include <time.h>

#include "base/text.h"
#include "io/load.h"

#define MAX_SECONDS (INT64_MAX / NS_PER_SEC - 1)

/* Removes a fraction of a second from the text, and returns it in nanoseconds. */
static s64 cut_fraction(char *text)
{
	char *dot = strchr(text, '.');
	size_t digits = dot ? strspn(dot + 1, "0123456789") : 0;
	s64 ns = 0;

	if (!dot)
		return 0;
	for (size_t i = 0; i < 9; i++)
		ns = ns * 10 + (i < digits ? dot[1 + i] - '0' : 0);
	memmove(dot, dot + 1 + digits, strlen(dot + 1 + digits) + 1);
	return ns;
}

static bool parse_calendar(const char *text, const char *format, time_t now, time_t *seconds)
{
	struct tm fields, zone = { 0 }, asked;
	const char *rest;

	localtime_r(&now, &fields);
	fields.tm_hour = fields.tm_min = fields.tm_sec = 0;
	fields.tm_isdst = -1;
	rest = strptime(text, format, &fields);
	if (!rest)
		return false;
	asked = fields;
	if (!*rest) {
		*seconds = mktime(&fields);
	} else {
		rest = strptime(rest, " UTC", &zone) ?: strptime(rest, " %z", &zone);
		if (!rest || *rest)
			return false;
		*seconds = timegm(&fields) - zone.tm_gmtoff;
	}
	/* Otherwise it was a day that the month lacks. */
	return fields.tm_mday == asked.tm_mday;
}

static bool parse_time(char *text, s64 now_ns, s64 *ns)
{
	static const char *const formats[] = {
		"%Y-%m-%dT%H:%M:%S", "%Y-%m-%dT%H:%M", "%Y-%m-%d %H:%M:%S", "%Y-%m-%d %H:%M",
		"%Y-%m-%d",	     "%Y%m%dT%H%M%S",  "%H:%M:%S",	    "%H:%M",
	};
	time_t seconds;
	s64 fraction;
	u64 number;

	/* A bare number is a duration, but no one means thirty years ago by one. */
	if (text_parse_duration(text + (*text == '-'), &number) &&
	    (number < 1000000000 * NS_PER_SEC || text[strspn(text, "0123456789.")])) {
		*ns = number < (u64)now_ns ? now_ns - (s64)number : 1;
		return true;
	}
	fraction = cut_fraction(text);
	if (text_parse_u64(text + (*text == '@'), 1, MAX_SECONDS, &number)) {
		*ns = (s64)(number * NS_PER_SEC) + fraction;
		return true;
	}
	for (char *at = text; *at; at++)
		*at = (char)toupper((unsigned char)*at);
	if (strcmp(text, "NOW") == 0) {
		*ns = now_ns;
		return true;
	}
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
		if (parse_calendar(text, formats[i], now_ns / (s64)NS_PER_SEC, &seconds)) {
			*ns = seconds > 0 ? (s64)(MIN_OF((u64)seconds, MAX_SECONDS) * NS_PER_SEC) +
						    fraction
					  : 1;
			return true;
		}
	}
	return false;
}

int load_parse_time(const char *text, s64 now_ns, s64 *ns, struct ktally_error *err)
{
	char copy[80];

	if (snprintf(copy, sizeof(copy), "%s", text) < (int)sizeof(copy) &&
	    parse_time(text_trim(copy), now_ns, ns))
		return 0;
	return error_set(err, -EINVAL,
			 "'%s' is not a time; write 15m for that long ago, 06:07 for today, or a "
			 "date as in '2031-04-05 06:07' or 2031-04-05T06:07:08Z",
			 text);
}

int load_parse_offset(const char *text, bool is_end, u64 *ns, struct ktally_error *err)
{
	if (!text_parse_duration(text, ns))
		return error_set(err, -EINVAL,
				 "'%s' is not an offset from the start, such as 1.5s or 200ms; "
				 "--since and --until take times of day",
				 text);
	return *ns || !is_end ? 0
			      : error_set(err, -EINVAL, "a time range must start before it ends");
}

int load_parse_build_id(const char *text, struct build_id *id, struct ktally_error *err)
{
	const char *hex = text + strspn(text, " \t");
	size_t digits = strspn(hex, "0123456789abcdefABCDEF");

	if (!digits || digits % 2 || digits / 2 > BUILD_ID_MAX ||
	    hex[digits + strspn(hex + digits, " \t\r\n")])
		return error_set(err, -EINVAL,
				 "'%s' is not a build-id, which is an even number of hex digits, "
				 "at most %d; 'readelf -n' shows it",
				 text, 2 * BUILD_ID_MAX);
	*id = (struct build_id){ .size = (u8)(digits / 2) };
	text_from_hex(hex, id->bytes, id->size);
	return 0;
}

int load_parse_mode(const char *text, struct load_options *load, struct ktally_error *err)
{
	load->has_kind = true;
	if (strcasecmp(text, "heap") == 0)
		load->kind = PROFILE_HEAP;
	else if (strcasecmp(text, "java-heap") == 0)
		load->kind = PROFILE_JAVA_HEAP;
	else if (strcasecmp(text, "perf") == 0)
		load->kind = PROFILE_SAMPLES;
	else
		return error_set(err, -EINVAL, "--mode is heap, java-heap or perf, not '%s'", text);
	return 0;
}

int load_parse_timestamps(char *list, struct timestamps *timestamps, struct ktally_error *err)
{
	char *rest;
	u64 time;

	for (char *word = strtok_r(list, ", \t\r\n", &rest); word;
	     word = strtok_r(NULL, ", \t\r\n", &rest)) {
		if (!text_parse_u64(word, 0, UINT64_MAX, &time))
			return error_set(err, -EINVAL,
					 "--timestamps takes whole nanoseconds, not '%s'", word);
		if (vec_push(&timestamps->list, time))
			return error_no_memory(err);
	}
	return 0;
}

int load_parse_counts(const char *text, struct load_options *load, struct ktally_error *err)
{
	u64 counts;

	if (!text_parse_u64(text, 1, 2, &counts))
		return error_set(err, -EINVAL, "--counts is 1 or 2, not '%s'", text);
	load->folded_counts = (unsigned int)counts;
	return 0;
}

int load_parse_pid(const char *text, struct load_options *load, struct ktally_error *err)
{
	u64 pid;

	if (!text_parse_u64(text, 1, UINT32_MAX, &pid))
		return error_set(err, -EINVAL, "--pid takes one process id, not '%s'", text);
	load->pid = (u32)pid;
	return 0;
}
