#include "runtimes/jitdump/jitdump.h"

#include <ctype.h>
#include <string.h>

#include "base/clock.h"
#include "base/proc.h"
#include "binaries/file.h"
#include "runtimes/jitdump/function.h"

#define NAME_PREFIX "/jit-"
#define NAME_SUFFIX ".dump"
/* A process may have several compilers, and each may write to a folder of its own. */
#define MAX_FILES 8
/* A recording's end is known only from a file's time, which comes from a coarse clock. */
#define END_SLACK_NS (50 * NS_PER_MS)
/* How many bytes on each side of a sampled address was_still_there() compares. */
#define COMPARED_REACH 128
/* See widen(). */
#define FINEST_STEP_NS (UINT64_C(1) << 24)
#define STEPS_IN_A_LAG 64

/* What a frame's time settles to if no code is known to have been there then. */
#define BEFORE_ALL_CODE ((struct time_span){ 0, 0 })

struct dump_file {
	const struct runtime_file *source;
	int fd, problem;
	struct dump dump;
	struct function function;
	u64 lags_since; /* the first time asked about that the file had not caught up with; or 0 */
};

/* One process's files. Nothing is read from them until its code is sampled. */
struct dump_reader {
	const struct runtime_host *host;
	u32 pid;
	bool names_only, recorded;
	u64 clock_offset; /* of its time namespace: what its clock is ahead of ours; it wraps */
	u64 read_at;	  /* when the files were last read; 0 if they must be read again */
	VEC(struct dump_file) files;
	const char *troubled; /* the path that a warning would be about */
};

/* The pid in the name of a jitdump file, or 0 for any other path. */
static u32 pid_in_path(const char *path)
{
	const char *name = strrchr(path, '/'), *digits;
	unsigned long pid;
	char *end;

	if (!name || strncmp(name, NAME_PREFIX, strlen(NAME_PREFIX)) != 0)
		return 0;
	digits = name + strlen(NAME_PREFIX);
	pid = strtoul(digits, &end, 10);
	if (!isdigit((unsigned char)*digits) || strcmp(end, NAME_SUFFIX) != 0)
		return 0;
	return pid <= INT32_MAX ? (u32)pid : 0;
}

static bool dump_claims_file(const char *path)
{
	return pid_in_path(path);
}

static int dump_attach(const struct runtime_subject *subject, void **state)
{
	struct dump_reader *reader = calloc(1, sizeof(*reader));

	if (!reader)
		return -ENOMEM;
	reader->host = subject->host;
	reader->pid = subject->pid;
	reader->names_only = subject->names_only;
	reader->recorded = subject->recorded;
	*state = reader;
	return 0;
}

/* A child inherits its parent's mapping, but that file goes on to describe the parent. */
static bool is_inherited(const struct dump_reader *reader, const char *path)
{
	char status[8192];
	u32 pid = pid_in_path(path);

	return proc_read(reader->pid, "status", status, sizeof(status)) &&
	       proc_last_number(status, "NStgid", pid) != pid;
}

static int dump_add_file(void *state, const struct runtime_file *source)
{
	struct dump_reader *reader = state;
	struct dump_file file = { .source = source, .fd = -1 };

	if (reader->files.count == MAX_FILES ||
	    (!reader->recorded && is_inherited(reader, source->path)))
		return -ENOENT;
	if (vec_reserve(&reader->files, 1))
		return -ENOMEM;
	/* A running process may delete the file, or end and take its container with it. */
	if (!reader->recorded) {
		reader->clock_offset = (u64)proc_clock_offset(reader->pid);
		file.fd = source->open(source);
	}
	reader->files.items[reader->files.count++] = file;
	reader->read_at = 0;
	return 0;
}

static int file_update(struct dump_file *file)
{
	u64 consumed = file->dump.consumed;
	struct stat status;
	int problem;

	if (file->fd < 0)
		file->fd = file->source->open(file->source);
	if (file->fd < 0)
		return file->fd;
	function_free(&file->function);
	if (fstat(file->fd, &status))
		return -errno;
	problem = dump_update(&file->dump, file->fd, (u64)status.st_size);
	if (file->dump.consumed != consumed)
		file->lags_since = 0;
	return problem;
}

static int dump_refresh(void *state)
{
	struct dump_reader *reader = state;
	int problem = 0;

	reader->read_at = clock_ns(CLOCK_MONOTONIC);
	vec_for_each(file, &reader->files) {
		file->problem = file_update(file);
		if (file->problem && problem != -ENOMEM) {
			problem = file->problem;
			reader->troubled = file->source->path;
		}
	}
	return problem;
}

/* Turns the time of some samples into what the file's index can be asked. */
static struct time_span span_in_file(const struct dump_reader *reader, const struct dump_file *file,
				     struct time_span when)
{
	s64 end = reader->host->recorded_ns;

	if (file->dump.undated)
		return ANY_TIME;
	if (!span_is_any_time(when)) {
		when.from += reader->clock_offset;
		when.until += reader->clock_offset;
		return (struct time_span){ when.from <= when.until ? when.from : 0, when.until };
	}
	/* Whatever the clock of a recording was, code that came after its end is not in it. */
	if (reader->recorded && end)
		when.until = (u64)end - clock_ns(CLOCK_REALTIME) + clock_ns(CLOCK_MONOTONIC) +
			     END_SLACK_NS;
	return when;
}

struct finding {
	struct dump_file *file;
	const struct change *change;
};

static enum verdict find_code(struct dump_reader *reader, u64 address, struct time_span when,
			      struct finding *best)
{
	*best = (struct finding){ 0 };
	vec_for_each(file, &reader->files) {
		struct time_span span = span_in_file(reader, file, when);
		struct finding found = { .file = file }, older = *best;
		enum verdict verdict =
			history_find(&file->dump.history, address, span, &found.change);

		if (verdict == VERDICT_NONE)
			continue;
		if (verdict == VERDICT_UNSURE) {
			reader->troubled = file->source->path;
			return VERDICT_UNSURE;
		}
		if (older.change && older.change->time > found.change->time)
			continue;
		/* Two compilers have used the address. Both must be older than the span. */
		if (older.change && found.change->time > span.from)
			return VERDICT_UNSURE;
		*best = found;
	}
	return best->change ? VERDICT_FOUND : VERDICT_NONE;
}

/*
 * V8 and Python write through a large buffer, so the record of a sample's code may come minutes
 * later. Until then frames must keep their times. Those are rounded to steps that grow with the
 * lag, so that a file which never catches up costs a few hundred steps, and not one for each
 * sample.
 */
static struct time_span widen(struct dump_file *file, struct time_span when)
{
	u64 step = FINEST_STEP_NS;

	if (!file->lags_since || file->lags_since > when.until)
		file->lags_since = when.until;
	while (step < (when.until - file->lags_since) / STEPS_IN_A_LAG)
		step *= 2;
	return (struct time_span){ when.from & -step, when.until | (step - 1) };
}

/* Whether records from before the end of this span may be missing, for now or for good. */
static bool may_lack(const struct dump_reader *reader, const struct dump_file *file,
		     struct time_span when)
{
	return (reader->recorded ? file->dump.is_cut : file->dump.lags) &&
	       span_in_file(reader, file, when).until > file->dump.last_time;
}

static struct dump_file *lagging_file(struct dump_reader *reader, struct time_span when)
{
	vec_for_each(file, &reader->files)
		if (!file->dump.undated && may_lack(reader, file, when))
			return file;
	return NULL;
}

static bool dump_settle(void *state, u64 address, struct time_span *when)
{
	struct dump_reader *reader = state;
	struct dump_file *lagging;
	struct finding found;
	enum verdict verdict;

	if (!reader->read_at ||
	    (when->until > reader->read_at && when->until <= clock_ns(CLOCK_MONOTONIC)))
		dump_refresh(reader);
	verdict = find_code(reader, address, *when, &found);
	if (span_is_any_time(*when))
		return verdict != VERDICT_NONE;
	lagging = lagging_file(reader, *when);
	if (lagging)
		*when = widen(lagging, *when);
	else if (verdict != VERDICT_FOUND)
		*when = verdict == VERDICT_NONE ? BEFORE_ALL_CODE : NO_TIME;
	else if (found.file->dump.undated)
		*when = ANY_TIME;
	else if (found.change->time > when->from + reader->clock_offset)
		*when = NO_TIME; /* the first of the samples was in code that has no record */
	else
		when->from = when->until = found.change->time - reader->clock_offset;
	return verdict != VERDICT_NONE;
}

/*
 * A missing record might say that the code was replaced. A running process shows whether it was.
 * Without one, a cut file is believed only if it has never used an address again.
 */
static bool was_still_there(const struct dump_reader *reader, struct finding found, u64 address)
{
	u8 recorded[2 * COMPARED_REACH], present[sizeof(recorded)];
	u64 offset = address - found.change->start, from = offset - MIN_OF(offset, COMPARED_REACH);
	size_t size = MIN_OF(found.change->size - from, sizeof(recorded));
	struct dump_file *file = found.file;
	int memory = reader->recorded || !file->function.code ? -1 : proc_open(reader->pid, "mem");
	bool compared = memory >= 0 &&
			file_read(memory, present, size, found.change->start + from) &&
			file_read(file->fd, recorded, size, file->function.code + from);

	file_close(&memory);
	if (compared)
		return !memcmp(recorded, present, size);
	return !file->dump.is_cut || !history_has_reuse(&file->dump.history);
}

static int describe_found(struct dump_reader *reader, struct finding found, u64 address,
			  struct time_span when, struct source_lines *lines)
{
	struct dump_file *file = found.file;
	int status = function_read(&file->function, &file->dump, file->fd, found.change);

	if (status || !file->function.name)
		return status;
	if (may_lack(reader, file, when) && !was_still_there(reader, found, address)) {
		reader->troubled = file->source->path;
		return FILE_UNFINISHED;
	}
	source_lines_set(lines, file->function.name);
	if (!reader->names_only)
		function_set_line(&file->function, address - found.change->start, lines->items);
	return 0;
}

static int dump_describe(void *state, u64 address, struct time_span when,
			 struct source_lines *lines)
{
	struct dump_reader *reader = state;
	struct finding found;
	enum verdict verdict = when.until ? find_code(reader, address, when, &found) : VERDICT_NONE;

	if (verdict == VERDICT_UNSURE)
		return FILE_AMBIGUOUS;
	if (verdict == VERDICT_FOUND)
		return describe_found(reader, found, address, when, lines);
	/* The address has had code at another time, whose name a perf map would give. */
	if (find_code(reader, address, ANY_TIME, &found) != VERDICT_NONE)
		return FILE_AMBIGUOUS;
	vec_for_each(file, &reader->files) {
		if (file->dump.is_cut) {
			reader->troubled = file->source->path;
			return FILE_UNFINISHED;
		}
	}
	return 0;
}

/* The descriptors stay, because the frames of the process have yet to be named. */
static void dump_detach(void *state)
{
	((struct dump_reader *)state)->read_at = 0;
}

static void dump_shed(void *state, enum runtime_shed what)
{
	struct dump_reader *reader = state;

	reader->read_at = 0;
	vec_for_each(file, &reader->files) {
		function_free(&file->function);
		if (what == RUNTIME_SHED_MEMORY)
			dump_free(&file->dump);
		else
			file_close(&file->fd);
	}
}

static struct runtime_usage dump_usage(const void *state)
{
	const struct dump_reader *reader = state;
	struct runtime_usage usage = { .source = reader->troubled };

	vec_for_each(file, &reader->files) {
		usage.memory += history_memory(&file->dump.history);
		usage.descriptors += file->fd >= 0;
		usage.has_names |= file->dump.history.indexed > 0;
	}
	return usage;
}

static void dump_reader_free(void *state)
{
	struct dump_reader *reader = state;

	dump_shed(reader, RUNTIME_SHED_MEMORY);
	dump_shed(reader, RUNTIME_SHED_DESCRIPTORS);
	vec_free(&reader->files);
	free(reader);
}

const struct runtime_kind jitdump_runtime = {
	.name = "jitdump",
	.scope = RUNTIME_IN_PROCESS,
	.claims_file = dump_claims_file,
	.attach = dump_attach,
	.add_file = dump_add_file,
	.refresh = dump_refresh,
	.settle = dump_settle,
	.describe_at = dump_describe,
	.detach = dump_detach,
	.shed = dump_shed,
	.usage = dump_usage,
	.free = dump_reader_free,
};
