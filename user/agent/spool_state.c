#include "agent/spool_state.h"

#include <stdlib.h>
#include <unistd.h>

int spool_file_compare(const void *left, const void *right)
{
	const struct spool_file *a = left, *b = right;
	int order = COMPARE(a->name.sequence, b->name.sequence);

	return order ? order : COMPARE(a->kind == SPOOL_PERF_DATA, b->kind == SPOOL_PERF_DATA);
}

struct spool_file *spool_find(const struct spool *spool, u64 sequence, enum spool_kind kind)
{
	struct spool_file key = { .name.sequence = sequence, .kind = kind }, *file = NULL;

	if (spool->files.count)
		file = bsearch(&key, spool->files.items, spool->files.count, sizeof(key),
			       spool_file_compare);
	return file && !file->gone ? file : NULL;
}

bool spool_remove_file(struct spool *spool, struct spool_file *file)
{
	char name[SPOOL_NAME_SIZE];

	if (!file)
		return false;
	file->gone = true;
	return unlinkat(spool->folder, spool_name_text(&file->name, file->kind, name), 0) == 0;
}

static bool spool_is_waiting(void *spool, u64 sequence)
{
	const struct spool_file *file = spool_find(spool, sequence, SPOOL_WAITING);

	return file && file->kind == SPOOL_WAITING;
}

void spool_tidy_journal(struct spool *spool)
{
	journal_tidy(&spool->journal, spool->folder, spool_is_waiting, spool);
}
