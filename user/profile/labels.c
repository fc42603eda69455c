#include "profile/labels.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

#define SEPARATORS ", \t\r\n"

static const char *const keys[LABEL_COUNT] = {
	[LABEL_PID] = "pid",
	[LABEL_TID] = "tid",
	[LABEL_TIMESTAMP] = "timestamp_ns",
	[LABEL_EXECUTION_MODE] = "execution_mode",
	[LABEL_COMM] = "comm",
	[LABEL_THREAD_TYPE] = "thread_type",
	[LABEL_THREAD_COMM] = "thread_comm",
	[LABEL_CGROUP] = "cgroup",
	[LABEL_CODE_PAGE_SIZE] = "code_page_size",
	[LABEL_DATA_PAGE_SIZE] = "data_page_size",
	[LABEL_CPU] = "cpu",
	[LABEL_CACHE_LATENCY] = "cache_latency",
	[LABEL_DATA_SOURCE] = "data_src",
	[LABEL_TOTAL_LATENCY] = "total_latency",
	[LABEL_ISSUE_LATENCY] = "issue_latency",
	[LABEL_TRANSLATION_LATENCY] = "translation_latency",
};

const char *label_key(enum label label)
{
	return keys[label];
}

static bool word_is(const char *word, size_t size, const char *key)
{
	return strlen(key) == size && strncasecmp(word, key, size) == 0;
}

static int label_add(const char *word, size_t size, u32 *labels, struct ktally_error *err)
{
	char known[256];
	int used = 0;

	if (word_is(word, size, STATE_KEY))
		return 0;
	if (word_is(word, size, SNOOP_STATUS_KEY)) {
		*labels |= LABEL_BIT(LABEL_DATA_SOURCE);
		return 0;
	}
	for (int i = 0; i < LABEL_COUNT; i++) {
		if (word_is(word, size, keys[i])) {
			*labels |= LABEL_BIT(i);
			return 0;
		}
		used += snprintf(known + used, sizeof(known) - used, "%s%s", i ? ", " : "",
				 keys[i]);
	}
	return error_set(err, -EINVAL, "unknown label '%.*s'; the labels are %s",
			 (int)MIN_OF(size, 100), word, known);
}

int labels_parse(const char *list, u32 *labels, struct ktally_error *err)
{
	int ret = 0;

	while (!ret && *(list += strspn(list, SEPARATORS))) {
		size_t size = strcspn(list, SEPARATORS);

		ret = label_add(list, size, labels, err);
		list += size;
	}
	return ret;
}
