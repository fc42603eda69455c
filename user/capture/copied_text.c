#include "capture/copied_text.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/search.h"
#include "bpf/rows.h"
#include "profile/profile.h"
#include "store/mapped.h"

/* Memory is compared in these units, whatever size the real pages have. */
#define PAGE SMALLEST_PAGE
#define HUGE_PAGE (2 << 20)
#define CHUNK (UINT64_C(32) * PAGE)
/* So many pages, spread over a copy, are compared to choose a file and an offset. */
#define PROBES 8
/* How many mappings of generated code may lie between a copy and its file's other mappings. */
#define REACH 16

/*
 * Any process can cause this work, so it is rationed: on average to one part in WORK_SHARE of a
 * CPU, with a reserve for bursts. A copy that comes when the reserve is used up stays unnamed.
 */
#define WORK_SHARE 50
#define WORK_RESERVE_NS (2 * NS_PER_SEC)

/* A guess at where a copy is from: an address minus the bias is the offset in the file. */
struct source {
	struct mmap_event file;
	u64 bias;
	int fd; /* the store's */
};

struct comparison {
	const struct mmap_event *copy;
	int memory;
	u8 in_memory[CHUNK], in_file[CHUNK];
};

/* Nothing in /proc marks a file of hugetlbfs, but it has no disk and is made of huge pages. */
bool mapping_may_be_copy(const struct mmap_event *mmap)
{
	return path_is_anonymous(mmap->path) || path_is_shared_memory(mmap->path) ||
	       (mmap->inode && !mmap->major && (mmap->start | mmap->size) % HUGE_PAGE == 0);
}

static bool same_file(const struct mmap_event *a, const struct mmap_event *b)
{
	return a && b && a->inode == b->inode && a->major == b->major && a->minor == b->minor;
}

static size_t count_before(const mmap_list *list, u64 address)
{
	return search_first_not(i, 0, list->count, list->items[i].start < address);
}

/* The nearest mapping of another file, looking from index `at` in the direction `step`. */
static const struct mmap_event *neighbour(const mmap_list *list, size_t at, int step,
					  const struct mmap_event *copy)
{
	for (int i = 0; i < REACH && at < list->count; i++, at += (size_t)step) {
		const struct mmap_event *mmap = &list->items[at];

		if (mmap->inode && !same_file(mmap, copy) && !path_is_anonymous(mmap->path) &&
		    !(mmap->prot & PROT_EXEC && path_is_shared_memory(mmap->path)))
			return mmap;
	}
	return NULL;
}

/* Gives how many bytes there are. The rest of a file's last page counts as zeroes, as if mapped. */
static size_t read_pages(int fd, u8 *buffer, size_t size, u64 offset)
{
	ssize_t got = offset <= INT64_MAX - size ? pread(fd, buffer, size, (off_t)offset) : -1;
	size_t padded = got > 0 ? ((size_t)got + PAGE - 1) / PAGE * PAGE : 0;

	if (padded)
		memset(buffer + got, 0, padded - (size_t)got);
	return padded;
}

/* A page that repeats one byte is padding, which many files have, so it proves nothing. */
static int count_matching_probes(struct comparison *comparison, const struct source *source)
{
	u64 pages = comparison->copy->size / PAGE, probes = MIN_OF(pages, PROBES);
	u8 *in_memory = comparison->in_memory, *in_file = comparison->in_file;
	int matches = 0;

	for (u64 i = 0; i < probes; i++) {
		u64 address = comparison->copy->start + pages * i / probes * PAGE;

		matches += read_pages(source->fd, in_file, PAGE, address - source->bias) &&
			   memcmp(in_file, in_file + 1, PAGE - 1) != 0 &&
			   read_pages(comparison->memory, in_memory, PAGE, address) &&
			   memcmp(in_memory, in_file, PAGE) == 0;
	}
	return matches;
}

/*
 * Linkers give the next segment of a file either the same bias, or one that is greater by the
 * largest page size that they allow for. `direction` is 1 if the copy lies after `file`, else -1.
 */
static bool choose_source(struct copied_text *text, const struct mapper *mapper,
			  struct comparison *comparison, const struct mmap_event *file,
			  int direction, struct source *best)
{
	static const s64 steps[] = { 0, PAGE, 16 << 10, 64 << 10, HUGE_PAGE };
	struct source guess = { .file = *file };
	int most = 0;

	lookups_identify(text->lookups, mapper, &guess.file);
	guess.fd = binary_descriptor(text->lookups->store, guess.file.binary);
	for (size_t i = 0; guess.fd >= 0 && most < PROBES && i < ARRAY_SIZE(steps); i++) {
		int matches;

		guess.bias = file->start - file->offset + (u64)(direction * steps[i]);
		matches = count_matching_probes(comparison, &guess);
		if (matches > most) {
			most = matches;
			*best = guess;
		}
	}
	return most;
}

static int add_piece(const struct mmap_event *copy, const struct source *source, u64 start, u64 end,
		     mmap_list *pieces)
{
	struct mmap_event piece = source ? source->file : *copy;

	piece.offset = start - (source ? source->bias : copy->start - copy->offset);
	piece.start = start;
	piece.size = end - start;
	piece.prot = copy->prot;
	return start < end ? vec_push(pieces, piece) : 0;
}

/* Splits the copy into runs of pages that are the file's, and runs that are not. */
static int compare_pages(struct comparison *comparison, const struct source *source,
			 mmap_list *pieces)
{
	const struct mmap_event *copy = comparison->copy;
	u64 end = copy->start + copy->size, run_start = copy->start;
	bool run_matches = false;

	for (u64 at = copy->start, size; at < end; at += size) {
		size_t have;

		/* A copy that is rounded to huge pages may start before the file does. */
		size = MIN_OF(end - at, (s64)(at - source->bias) < 0 ? PAGE : CHUNK);
		have = read_pages(source->fd, comparison->in_file, size, at - source->bias);
		if (!have && !run_matches && (s64)(at - source->bias) >= 0)
			break;
		have = read_pages(comparison->memory, comparison->in_memory, have, at);
		for (size_t i = 0; i < size; i += PAGE) {
			bool matches = i < have && memcmp(comparison->in_memory + i,
							  comparison->in_file + i, PAGE) == 0;

			if (matches == run_matches)
				continue;
			if (add_piece(copy, run_matches ? source : NULL, run_start, at + i, pieces))
				return -ENOMEM;
			run_start = at + i;
			run_matches = matches;
		}
	}
	return add_piece(copy, run_matches ? source : NULL, run_start, end, pieces);
}

/* The copy must fill a hole in a file's mappings, or be that file's missing start or end. */
static void find_neighbours(const mmap_list *list, const struct mmap_event *copy,
			    const struct mmap_event **before, const struct mmap_event **after)
{
	size_t own = count_before(list, copy->start + 1) - 1;

	*before = *after = NULL;
	/* The copy may have been unmapped or made writable since, neither of which has a record. */
	if (own >= list->count || list->items[own].start + list->items[own].size <= copy->start ||
	    (list->items[own].prot & (PROT_EXEC | PROT_WRITE)) != PROT_EXEC)
		return;
	*before = neighbour(list, count_before(list, copy->start) - 1, -1, copy);
	*after = neighbour(list, count_before(list, copy->start + copy->size), 1, copy);
	if (same_file(*before, *after))
		return;
	if (*before &&
	    (!((*before)->prot & PROT_EXEC) || (*before)->start + (*before)->size != copy->start))
		*before = NULL;
	/* A file's second segment starts in its first page only if the first segment is that small.
	 */
	if (*after && !(*after)->offset && copy->size > PAGE)
		*after = NULL;
}

static int compare_with(struct copied_text *text, const struct mapper *mapper,
			const struct mmap_event *copy, const struct mmap_event *before,
			const struct mmap_event *after, mmap_list *pieces)
{
	struct comparison *comparison = malloc(sizeof(*comparison));
	struct source source;
	int ret = 0;

	if (!comparison)
		return -ENOMEM;
	comparison->copy = copy;
	/* Unlike process_vm_readv(), this does not wait for a page that userfaultfd holds back. */
	comparison->memory = procfs_open_memory(mapper->pid, mapper->tid);
	if (comparison->memory >= 0) {
		if ((before && choose_source(text, mapper, comparison, before, 1, &source)) ||
		    (after && choose_source(text, mapper, comparison, after, -1, &source)))
			ret = compare_pages(comparison, &source, pieces);
		close(comparison->memory);
	}
	free(comparison);
	return ret;
}

int copied_text_split(struct copied_text *text, const struct mapper *mapper,
		      struct listing *listing, const struct mmap_event *copy, mmap_list *pieces)
{
	const struct mmap_event *before, *after;
	u64 now = clock_ns(CLOCK_MONOTONIC), began;
	bool listed = listing->lines;
	int ret = 0;

	/* Writable code can change with no record, so what it holds now says nothing of later. */
	if (copy->prot & PROT_WRITE || text->paid_until > now + WORK_RESERVE_NS * WORK_SHARE)
		return 0;
	began = listed ? 0 : clock_ns(CLOCK_THREAD_CPUTIME_ID);
	if (!listed && listing_read_mappings(listing, mapper->pid, mapper->tid, NULL) == -ENOMEM)
		return -ENOMEM;
	find_neighbours(&listing->mappings, copy, &before, &after);
	if (before || after) {
		began = began ?: clock_ns(CLOCK_THREAD_CPUTIME_ID);
		ret = compare_with(text, mapper, copy, before, after, pieces);
	}
	if (began)
		text->paid_until = MAX_OF(text->paid_until, now) +
				   (clock_ns(CLOCK_THREAD_CPUTIME_ID) - began) * WORK_SHARE;
	return ret;
}
