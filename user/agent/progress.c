#include "agent/progress.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "agent/files.h"
#include "base/text.h"

#define JOURNAL ".ktally-progress"
#define NEW_JOURNAL JOURNAL ".new"
/* The journal is written anew once it has this many outdated lines. */
#define SPARE_LINES 256

enum flag {
	FLAG_REFUSED = 1,
	FLAG_HELD = 2,
	FLAG_FINISHED = 4,
};

bool progress_has(const struct progress *progress, size_t part)
{
	return part / 8 < progress->done.count && progress->done.items[part / 8] >> part % 8 & 1;
}

bool progress_has_any(const struct progress *progress)
{
	vec_for_each(byte, &progress->done) {
		if (*byte)
			return true;
	}
	return false;
}

int progress_reserve(struct progress *progress, size_t part_count)
{
	while (8 * progress->done.count < part_count) {
		if (vec_push(&progress->done, 0))
			return -ENOMEM;
	}
	return 0;
}

int progress_copy(struct progress *to, const struct progress *from)
{
	to->done.count = 0;
	vec_for_each(byte, &from->done) {
		if (vec_push(&to->done, *byte))
			return -ENOMEM;
	}
	to->refused = from->refused;
	to->held = from->held;
	to->finished = from->finished;
	return 0;
}

void progress_mark(struct progress *progress, size_t part)
{
	progress->done.items[part / 8] |= 1 << part % 8;
}

void progress_free(struct progress *progress)
{
	vec_free(&progress->done);
}

static u64 entry_key(enum exporter exporter, u64 sequence)
{
	return sequence * EXPORTER_COUNT + exporter;
}

const struct progress *journal_get(const struct journal *journal, enum exporter exporter,
				   u64 sequence)
{
	return map_get(&journal->entries, entry_key(exporter, sequence));
}

void journal_set(struct journal *journal, enum exporter exporter, u64 sequence,
		 const struct progress *progress)
{
	u64 key = entry_key(exporter, sequence);
	struct map_entry *entry = map_insert(&journal->entries, key);

	if (entry && !entry->pointer)
		entry->pointer = calloc(1, sizeof(*progress));
	if (entry && entry->pointer)
		progress_copy(entry->pointer, progress);
	else
		map_remove(&journal->entries, key);
}

/* A line is: the exporter, the sequence number, the flags, and the bits of the parts in hex. */
static void write_line(FILE *file, const struct map_entry *entry)
{
	const struct progress *progress = entry->pointer;

	fprintf(file, "%s %" PRIu64 " %d ", exporter_name(entry->key % EXPORTER_COUNT),
		entry->key / EXPORTER_COUNT,
		progress->refused * FLAG_REFUSED | progress->held * FLAG_HELD |
			progress->finished * FLAG_FINISHED);
	vec_for_each(byte, &progress->done)
		fprintf(file, "%02x", *byte);
	fputc('\n', file);
}

static void read_line(struct journal *journal, enum exporter exporter, char *line)
{
	const char *name = exporter_name(exporter);
	struct progress progress = { 0 };
	u64 sequence, flags;

	if (!text_starts_with(line, name) || !strchr(line, '\n'))
		return;
	sequence = strtoull(line + strlen(name), &line, 10);
	flags = strtoull(line, &line, 10);
	line = text_trim(line);
	progress.refused = flags & FLAG_REFUSED;
	progress.held = flags & FLAG_HELD;
	progress.finished = flags & FLAG_FINISHED;
	if (!progress_reserve(&progress, 4 * strlen(line))) {
		progress.done.count = text_from_hex(line, progress.done.items, progress.done.count);
		journal_set(journal, exporter, sequence, &progress);
	}
	progress_free(&progress);
}

static FILE *open_for_writing(int folder, const char *name, int flags)
{
	int fd = openat(folder, name,
			flags | O_WRONLY | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
	FILE *file = fd < 0 ? NULL : fdopen(fd, "w");

	if (fd >= 0 && !file)
		close(fd);
	return file;
}

static bool close_written(FILE *file, bool sync)
{
	bool good = !fflush(file) && !ferror(file) && (!sync || !fdatasync(fileno(file)));

	return !fclose(file) && good;
}

static void journal_rewrite(struct journal *journal, int folder)
{
	FILE *file = open_for_writing(folder, NEW_JOURNAL, O_TRUNC);

	if (!file)
		return;
	map_for_each(entry, &journal->entries)
		write_line(file, entry);
	if (!close_written(file, true) || renameat(folder, NEW_JOURNAL, folder, JOURNAL)) {
		unlinkat(folder, NEW_JOURNAL, 0);
		return;
	}
	journal->lines = journal->entries.count;
	journal->stale = false;
}

void journal_save(struct journal *journal, int folder, enum exporter exporter, u64 sequence)
{
	const struct map_entry *entry = map_find(&journal->entries, entry_key(exporter, sequence));
	FILE *file;

	if (journal->stale) {
		journal_rewrite(journal, folder);
	} else if (entry) {
		file = open_for_writing(folder, JOURNAL, O_APPEND);
		if (file)
			write_line(file, entry);
		journal->stale = !file || !close_written(file, false);
		journal->lines++;
	}
}

void journal_load(struct journal *journal, int folder)
{
	FILE *file = files_open_at(folder, JOURNAL);
	char *line = NULL;
	size_t size = 0;

	if (!file)
		return;
	while (getline(&line, &size, file) > 0) {
		for (enum exporter exporter = 0; exporter < EXPORTER_COUNT; exporter++)
			read_line(journal, exporter, line);
	}
	free(line);
	fclose(file);
	journal->stale = true;
}

static void free_entry(struct progress *progress)
{
	progress_free(progress);
	free(progress);
}

void journal_free(struct journal *journal)
{
	map_for_each(entry, &journal->entries)
		free_entry(entry->pointer);
	map_free(&journal->entries);
	*journal = (struct journal){ 0 };
}

void journal_tidy(struct journal *journal, int folder, bool (*keep)(void *context, u64 sequence),
		  void *context)
{
	VEC(u64) dropped = { 0 };

	map_for_each(entry, &journal->entries) {
		if (!keep(context, entry->key / EXPORTER_COUNT) && !vec_push(&dropped, entry->key))
			free_entry(entry->pointer);
	}
	vec_for_each(key, &dropped)
		map_remove(&journal->entries, *key);
	vec_free(&dropped);
	if (!journal->entries.count && (journal->lines || journal->stale)) {
		unlinkat(folder, JOURNAL, 0);
		journal_free(journal);
	} else if (journal->stale || journal->lines > journal->entries.count + SPARE_LINES) {
		journal_rewrite(journal, folder);
	}
}
