#include "agent/spool_name.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <zlib.h>

#define START_FORMAT "%Y%m%dT%H%M%SZ"

static const char *const suffixes[SPOOL_KIND_COUNT] = {
	[SPOOL_WAITING] = ".pb.gz",
	[SPOOL_PUSHED] = ".pushed.pb.gz",
	[SPOOL_REFUSED] = ".refused.pb.gz",
	[SPOOL_PERF_DATA] = ".data",
};

const char *spool_name_text(const struct spool_name *name, enum spool_kind kind,
			    char text[static SPOOL_NAME_SIZE])
{
	snprintf(text, SPOOL_NAME_SIZE, "ktally-%010" PRIu64 "-%s-%08" PRIx32 "%s", name->sequence,
		 name->start, name->tag, suffixes[kind]);
	return text;
}

static u32 name_tag(u32 key, const struct spool_name *name)
{
	char text[SPOOL_NAME_SIZE];
	int length = snprintf(text, sizeof(text), "%" PRIu64 "%s", name->sequence, name->start);

	return (u32)crc32(key, (const u8 *)text, (uInt)length);
}

bool spool_name_parse(u32 key, const char *text, struct spool_name *name, enum spool_kind *kind)
{
	char expected[SPOOL_NAME_SIZE], *end;

	if (strncmp(text, "ktally-", 7) != 0)
		return false;
	name->sequence = strtoull(text + 7, &end, 10);
	if (sscanf(end, "-%16[0-9TZ]", name->start) != 1)
		return false;
	name->tag = name_tag(key, name);
	for (*kind = 0; *kind < SPOOL_KIND_COUNT; ++*kind) {
		if (strcmp(text, spool_name_text(name, *kind, expected)) == 0)
			return true;
	}
	return false;
}

struct spool_name spool_name_make(u32 key, u64 sequence, u64 start_ns)
{
	struct spool_name name = { .sequence = sequence };
	time_t seconds = (time_t)(start_ns / NS_PER_SEC);
	struct tm date;

	strftime(name.start, sizeof(name.start), START_FORMAT, gmtime_r(&seconds, &date));
	name.tag = name_tag(key, &name);
	return name;
}

u64 spool_name_start_ns(const struct spool_name *name)
{
	struct tm date = { 0 };

	return strptime(name->start, START_FORMAT, &date) ? (u64)timegm(&date) * NS_PER_SEC : 0;
}
