#include "agent/spool.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <pthread.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>
#include <zlib.h>

#include "agent/files.h"
#include "base/outfile.h"
#include "base/text.h"
#include "base/vec.h"

#define STATE_FILE ".ktally-agent"
/*
 * The state file is one sector, rewritten in place. So a crash never leaves it half written, and
 * saving it needs no space on a full disk.
 */
#define STATE_SIZE 512
#define START_FORMAT "%Y%m%dT%H%M%SZ"
#define PRODUCED_LIST "perfprofd_produced.txt"
#define FAILURES_PER_TURN 3
#define NAME_SIZE 80
/* Keeps sequence numbers within the ten digits by which file names sort. */
#define MAX_LISTED 999999999
#define MAX_OLD_PARTS 1000000

#define SWAP(a, b)                                                                                 \
	({                                                                                         \
		__typeof__(a) swapped_ = (a);                                                      \
		(a) = (b);                                                                         \
		(b) = swapped_;                                                                    \
	})

struct spool_file {
	struct spool_name name;
	enum spool_kind kind;
	u32 failures[EXPORTER_COUNT];
	u64 bytes;
	bool gone;
};

typedef VEC(struct spool_file) file_list;

struct spool {
	pthread_mutex_t lock;
	char *path;
	int folder, state;
	u32 key;
	u64 next_sequence;
	file_list files; /* sorted by sequence, then by kind */
	struct journal journal;
	u32 exporters;
	bool keep;
	u64 evicted, processed;
};

static const char *const suffixes[SPOOL_KIND_COUNT] = {
	[SPOOL_WAITING] = ".pb.gz",
	[SPOOL_PUSHED] = ".pushed.pb.gz",
	[SPOOL_REFUSED] = ".refused.pb.gz",
	[SPOOL_PERF_DATA] = ".data",
};

static const char *file_name(const struct spool_name *name, enum spool_kind kind,
			     char text[static NAME_SIZE])
{
	snprintf(text, NAME_SIZE, "ktally-%010" PRIu64 "-%s-%08" PRIx32 "%s", name->sequence,
		 name->start, name->tag, suffixes[kind]);
	return text;
}

static u32 spool_tag(const struct spool *spool, const struct spool_name *name)
{
	char text[NAME_SIZE];
	int length = snprintf(text, sizeof(text), "%" PRIu64 "%s", name->sequence, name->start);

	return (u32)crc32(spool->key, (const u8 *)text, (uInt)length);
}

/* Whether this is the name of a file that this spool's agents wrote. */
static bool spool_parse_name(const struct spool *spool, const char *text, struct spool_file *file)
{
	struct spool_name *name = &file->name;
	char expected[NAME_SIZE], *end;

	if (strncmp(text, "ktally-", 7) != 0)
		return false;
	name->sequence = strtoull(text + 7, &end, 10);
	if (sscanf(end, "-%16[0-9TZ]", name->start) != 1)
		return false;
	name->tag = spool_tag(spool, name);
	for (file->kind = 0; file->kind < SPOOL_KIND_COUNT; file->kind++) {
		if (strcmp(text, file_name(name, file->kind, expected)) == 0)
			return true;
	}
	return false;
}

static int compare_files(const void *left, const void *right)
{
	const struct spool_file *a = left, *b = right;
	int order = COMPARE(a->name.sequence, b->name.sequence);

	return order ? order : COMPARE(a->kind == SPOOL_PERF_DATA, b->kind == SPOOL_PERF_DATA);
}

/*
 * Finds a window's perf.data, or for any other kind its pprof file, whether waiting, pushed or
 * refused.
 */
static struct spool_file *spool_find(const struct spool *spool, u64 sequence, enum spool_kind kind)
{
	struct spool_file key = { .name.sequence = sequence, .kind = kind }, *file = NULL;

	if (spool->files.count)
		file = bsearch(&key, spool->files.items, spool->files.count, sizeof(key),
			       compare_files);
	return file && !file->gone ? file : NULL;
}

static int spool_scan_entry(struct spool *spool, const char *entry, file_list *found)
{
	struct spool_file file = { 0 };
	const struct spool_file *known;
	struct stat status;

	if (!spool_parse_name(spool, entry, &file))
		return 0;
	spool->next_sequence = MAX_OF(spool->next_sequence, file.name.sequence + 1);
	known = spool_find(spool, file.name.sequence, file.kind);
	if (known && known->kind == file.kind)
		return vec_push(found, *known);
	if (fstatat(spool->folder, entry, &status, AT_SYMLINK_NOFOLLOW) || !S_ISREG(status.st_mode))
		return 0;
	file.bytes = (u64)status.st_size;
	return vec_push(found, file);
}

/* Rebuilds the list of files from the folder, since a consumer may have moved some away. */
static int spool_scan(struct spool *spool, struct ktally_error *err)
{
	DIR *folder = files_list(spool->folder, ".");
	file_list found = { 0 };
	int ret = 0;

	if (!folder)
		return error_errno(err, "cannot list %s", spool->path);
	for (const struct dirent *entry; !ret && (entry = readdir(folder));)
		ret = spool_scan_entry(spool, entry->d_name, &found);
	closedir(folder);
	if (ret) {
		vec_free(&found);
		return error_no_memory(err);
	}
	vec_sort(&found, compare_files);
	vec_free(&spool->files);
	spool->files = found;
	return 0;
}

/*
 * Removes temporary files. One is left if an agent is killed between linking a file and renaming
 * it.
 */
static void spool_sweep(struct spool *spool)
{
	DIR *folder = files_list(spool->folder, ".");

	if (!folder)
		return;
	for (const struct dirent *entry; (entry = readdir(folder));) {
		const char *name = entry->d_name;

		if (fnmatch(".ktally-????????????????", name, 0) == 0 &&
		    strspn(name + 8, "0123456789abcdef") == 16)
			unlinkat(spool->folder, name, 0);
	}
	closedir(folder);
}

/* The state is one line: the key and the next sequence number. */
static int spool_save_state(struct spool *spool)
{
	char text[STATE_SIZE];
	int used = sprintf(text, "%" PRIu32 " %" PRIu64, spool->key, spool->next_sequence);

	memset(text + used, '\n', sizeof(text) - (size_t)used);
	return pwrite(spool->state, text, sizeof(text), 0) == STATE_SIZE ? 0 : -1;
}

/*
 * The first release had no journal. Its state has a further line for each partly pushed window: the
 * sequence number, how many of the first parts are done, and whether one was refused.
 */
static void spool_adopt_progress(struct spool *spool, char *next)
{
	u64 sequence;

	while ((sequence = strtoull(next, &next, 10))) {
		u64 done = strtoull(next, &next, 10);
		struct progress progress = { .refused = strtoul(next, &next, 10) };

		if (!journal_get(&spool->journal, EXPORTER_PUSH, sequence) &&
		    done <= MAX_OLD_PARTS && !progress_reserve(&progress, done)) {
			for (size_t part = 0; part < done; part++)
				progress_mark(&progress, part);
			journal_set(&spool->journal, EXPORTER_PUSH, sequence, &progress);
			journal_save(&spool->journal, spool->folder, EXPORTER_PUSH, sequence);
		}
		progress_free(&progress);
	}
}

static bool spool_is_waiting(void *spool, u64 sequence)
{
	const struct spool_file *file = spool_find(spool, sequence, SPOOL_WAITING);

	return file && file->kind == SPOOL_WAITING;
}

static void spool_tidy_journal(struct spool *spool)
{
	journal_tidy(&spool->journal, spool->folder, spool_is_waiting, spool);
}

static int spool_load_state(struct spool *spool, struct ktally_error *err)
{
	char text[STATE_SIZE + 1] = "", *next = text;
	u64 sequence;
	int ret;

	if (pread(spool->state, text, STATE_SIZE, 0) == STATE_SIZE) {
		spool->key = (u32)strtoul(next, &next, 10);
		sequence = strtoull(next, &next, 10);
		spool->next_sequence = MAX_OF(spool->next_sequence, sequence);
	}
	ret = spool_scan(spool, err);
	if (ret)
		return ret;
	journal_load(&spool->journal, spool->folder);
	spool_adopt_progress(spool, next);
	spool_tidy_journal(spool);
	return 0;
}

static void spool_detach(struct spool *spool)
{
	if (spool->folder >= 0)
		close(spool->folder);
	if (spool->state >= 0)
		close(spool->state);
	spool->folder = spool->state = -1;
	journal_free(&spool->journal);
}

static int spool_attach(struct spool *spool, struct ktally_error *err)
{
	if (files_make_folder(spool->path) == 0)
		spool->folder = open(spool->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (spool->folder < 0)
		return error_set(
			err, -errno,
			"cannot use %s: %m; set destination_directory to a writable folder",
			spool->path);
	if (flock(spool->folder, LOCK_EX | LOCK_NB))
		return errno != EWOULDBLOCK
			       ? error_errno(err, "cannot lock %s", spool->path)
			       : error_set(err, -EBUSY,
					   "another agent is using %s; stop it, or set another "
					   "destination_directory",
					   spool->path);
	spool->state = openat(spool->folder, STATE_FILE,
			      O_RDWR | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
	if (spool->state < 0)
		return error_set(err, -errno,
				 "cannot write in %s: %m; set destination_directory to a writable "
				 "folder",
				 spool->path);
	spool_sweep(spool);
	return spool_load_state(spool, err);
}

int spool_open(const char *path, struct spool **out, struct ktally_error *err)
{
	struct spool *spool = calloc(1, sizeof(*spool));
	int ret;

	if (!spool)
		return error_no_memory(err);
	pthread_mutex_init(&spool->lock, NULL);
	spool->folder = spool->state = -1;
	spool->key = arc4random();
	spool->next_sequence = 1;
	spool->path = strdup(path);
	ret = spool->path ? spool_attach(spool, err) : error_no_memory(err);
	if (ret) {
		spool_free(spool);
		return ret;
	}
	*out = spool;
	return 0;
}

void spool_free(struct spool *spool)
{
	if (!spool)
		return;
	spool_detach(spool);
	pthread_mutex_destroy(&spool->lock);
	vec_free(&spool->files);
	free(spool->path);
	free(spool);
}

static bool spool_is_at(struct spool *spool, const char *path)
{
	struct stat held, named;

	return !fstat(spool->folder, &held) && !stat(path, &named) && held.st_dev == named.st_dev &&
	       held.st_ino == named.st_ino;
}

int spool_move(struct spool *spool, const char *path, struct ktally_error *err)
{
	struct spool *other;
	int ret;

	if (spool_is_at(spool, path))
		return 0;
	ret = spool_open(path, &other, err);
	if (ret)
		return ret;
	pthread_mutex_lock(&spool->lock);
	SWAP(spool->path, other->path);
	SWAP(spool->folder, other->folder);
	SWAP(spool->state, other->state);
	SWAP(spool->key, other->key);
	SWAP(spool->files, other->files);
	SWAP(spool->journal, other->journal);
	spool->next_sequence = MAX_OF(spool->next_sequence, other->next_sequence);
	pthread_mutex_unlock(&spool->lock);
	spool_free(other);
	return 0;
}

static int spool_refresh(struct spool *spool, struct ktally_error *err)
{
	struct stat status;
	int ret;

	if (spool_is_at(spool, spool->path) && !fstat(spool->state, &status) && status.st_nlink)
		return 0;
	pthread_mutex_lock(&spool->lock);
	spool_detach(spool);
	vec_free(&spool->files);
	ret = spool_attach(spool, err);
	if (ret)
		spool_detach(spool);
	pthread_mutex_unlock(&spool->lock);
	return ret;
}

int spool_prepare(struct spool *spool, struct ktally_error *err)
{
	struct stat status;
	int ret = spool_refresh(spool, err);

	if (ret || (!fstat(spool->state, &status) && status.st_size == STATE_SIZE))
		return ret;
	/* The key must reach the disk before any file whose tag depends on it. */
	pthread_mutex_lock(&spool->lock);
	if (spool_save_state(spool) || fsync(spool->state))
		ret = error_errno(err, "cannot write in %s", spool->path);
	pthread_mutex_unlock(&spool->lock);
	return ret;
}

struct spool_name spool_next_name(struct spool *spool, u64 start_ns)
{
	struct spool_name name = { .sequence = spool->next_sequence };
	time_t seconds = (time_t)(start_ns / NS_PER_SEC);
	struct tm date;

	strftime(name.start, sizeof(name.start), START_FORMAT, gmtime_r(&seconds, &date));
	name.tag = spool_tag(spool, &name);
	return name;
}

const char *spool_path(struct spool *spool, const struct spool_name *name, enum spool_kind kind,
		       char path[static PATH_MAX])
{
	char text[NAME_SIZE];

	pthread_mutex_lock(&spool->lock);
	snprintf(path, PATH_MAX, "%s/%s", spool->path, file_name(name, kind, text));
	pthread_mutex_unlock(&spool->lock);
	return path;
}

static bool spool_remove_file(struct spool *spool, struct spool_file *file)
{
	char name[NAME_SIZE];

	if (!file)
		return false;
	file->gone = true;
	return unlinkat(spool->folder, file_name(&file->name, file->kind, name), 0) == 0;
}

/*
 * Reads the next number from the list. A line that is anything but one number is skipped whole, so
 * that a part of it is never mistaken for a number.
 */
static bool read_listed(FILE *list, u64 *sequence)
{
	for (int c = 0; c != EOF;) {
		char line[64] = "";
		size_t length = 0;

		for (; (c = getc(list)) != EOF && c != '\n' && c != '\r'; length++) {
			if (length < sizeof(line) - 1)
				line[length] = (char)c;
		}
		if (strlen(line) == length &&
		    text_parse_u64(files_trim(line), 0, UINT64_MAX, sequence))
			return true;
	}
	return false;
}

static void spool_remove_processed(struct spool *spool, const char *list_path)
{
	FILE *list = files_open(list_path);
	u64 sequence;

	if (!list)
		return;
	while (read_listed(list, &sequence)) {
		bool pprof, perf_data;

		/*
		 * The list may be left from an earlier spool. Number new windows above all of its
		 * entries, or they would be removed as soon as they were written.
		 */
		if (sequence <= MAX_LISTED)
			spool->next_sequence = MAX_OF(spool->next_sequence, sequence + 1);
		pprof = spool_remove_file(spool, spool_find(spool, sequence, SPOOL_WAITING));
		perf_data = spool_remove_file(spool, spool_find(spool, sequence, SPOOL_PERF_DATA));
		spool->processed += pprof || perf_data;
	}
	fclose(list);
}

static struct spool_stats spool_count(struct spool *spool)
{
	struct spool_stats stats = { .evicted = spool->evicted, .processed = spool->processed };
	u64 last = 0;

	vec_for_each(file, &spool->files) {
		if (file->gone)
			continue;
		stats.windows += file->name.sequence != last;
		stats.waiting += file->kind == SPOOL_WAITING;
		stats.bytes += file->bytes;
		last = file->name.sequence;
	}
	return stats;
}

static void spool_evict(struct spool *spool, u64 max_windows, u64 max_bytes)
{
	struct spool_stats left = spool_count(spool);
	u64 last = 0;

	vec_for_each(file, &spool->files) {
		if (file->gone)
			continue;
		if (file->name.sequence != last) {
			if (left.windows == 1 ||
			    (left.windows <= max_windows && left.bytes <= max_bytes))
				break;
			left.windows--;
			last = file->name.sequence;
		}
		left.bytes -= file->bytes;
		if (spool_remove_file(spool, file) && file->kind == SPOOL_WAITING)
			spool->evicted++;
	}
}

static int spool_list_produced(struct spool *spool, struct ktally_error *err)
{
	struct outfile *list = NULL;
	char path[PATH_MAX];
	u64 last = 0;
	int ret;

	snprintf(path, sizeof(path), "%s/" PRODUCED_LIST, spool->path);
	ret = outfile_open(path, NULL, &list, err);
	if (ret)
		return ret;
	vec_for_each(file, &spool->files) {
		if (!file->gone && file->name.sequence != last) {
			last = file->name.sequence;
			fprintf(outfile_stream(list), "%" PRIu64 "\n", last);
		}
	}
	ret = outfile_commit(list, err);
	outfile_free(list);
	return ret;
}

int spool_update(struct spool *spool, const char *processed_list, u64 max_windows, u64 max_bytes,
		 struct ktally_error *err)
{
	int ret;

	pthread_mutex_lock(&spool->lock);
	ret = spool_scan(spool, err);
	/*
	 * Save the sequence number first. The newest file may be pushed and removed at once, and a
	 * restart would then use its number again.
	 */
	if (!ret && (spool_save_state(spool) || fdatasync(spool->state)))
		ret = error_errno(err, "cannot write in %s", spool->path);
	spool_remove_processed(spool, processed_list);
	spool_evict(spool, max_windows, max_bytes);
	spool_tidy_journal(spool);
	if (!ret)
		ret = spool_list_produced(spool, err);
	pthread_mutex_unlock(&spool->lock);
	return ret;
}

struct spool_stats spool_get_stats(struct spool *spool)
{
	struct spool_stats stats;

	pthread_mutex_lock(&spool->lock);
	stats = spool_count(spool);
	pthread_mutex_unlock(&spool->lock);
	return stats;
}

/* NULL if the file is not one that the exporter has yet to finish. */
static const struct progress *
spool_unfinished(const struct spool *spool, const struct spool_file *file, enum exporter exporter)
{
	static const struct progress not_begun;
	const struct progress *progress;

	if (file->kind != SPOOL_WAITING || file->gone || !(spool->exporters & 1U << exporter))
		return NULL;
	progress = journal_get(&spool->journal, exporter, file->name.sequence) ?: &not_begun;
	return progress->finished ? NULL : progress;
}

/* Renames or removes a waiting window, if all exporters have finished it. */
static bool spool_retire(struct spool *spool, struct spool_file *file)
{
	enum spool_kind kind = SPOOL_PUSHED;
	char from[NAME_SIZE], to[NAME_SIZE];

	if (!spool->exporters || file->kind != SPOOL_WAITING || file->gone)
		return false;
	for (enum exporter i = 0; i < EXPORTER_COUNT; i++) {
		const struct progress *progress =
			journal_get(&spool->journal, i, file->name.sequence);

		if (spool_unfinished(spool, file, i))
			return false;
		if (progress && progress->refused)
			kind = SPOOL_REFUSED;
	}
	if (kind == SPOOL_PUSHED && !spool->keep) {
		spool_remove_file(spool, file);
		return true;
	}
	file->gone = renameat(spool->folder, file_name(&file->name, file->kind, from),
			      spool->folder, file_name(&file->name, kind, to)) != 0;
	file->kind = kind;
	/* Someone may rename it back, and it must then be sent whole, also after a restart. */
	spool->journal.stale |= kind == SPOOL_REFUSED;
	return true;
}

void spool_set_exporters(struct spool *spool, u32 exporters, bool keep)
{
	pthread_mutex_lock(&spool->lock);
	spool->exporters = exporters;
	spool->keep = keep;
	vec_for_each(file, &spool->files)
		spool_retire(spool, file);
	spool_tidy_journal(spool);
	pthread_mutex_unlock(&spool->lock);
}

static u64 start_time(const struct spool_name *name)
{
	struct tm date = { 0 };

	return strptime(name->start, START_FORMAT, &date) ? (u64)timegm(&date) * NS_PER_SEC : 0;
}

struct spool_backlog spool_get_backlog(struct spool *spool, enum exporter exporter)
{
	struct spool_backlog backlog = { 0 };

	pthread_mutex_lock(&spool->lock);
	vec_for_each(file, &spool->files) {
		const struct progress *progress = spool_unfinished(spool, file, exporter);

		if (!progress)
			continue;
		if (!backlog.oldest)
			backlog.oldest = start_time(&file->name);
		/* If all of a window is held, the exporter is making no headway. */
		if (progress->held && progress_has_any(progress))
			backlog.held++;
		else
			backlog.windows++;
	}
	pthread_mutex_unlock(&spool->lock);
	return backlog;
}

static bool is_busy(const struct spool_wish *wish, u64 sequence)
{
	for (size_t i = 0; i < wish->busy_count; i++) {
		if (wish->busy[i] == sequence)
			return true;
	}
	return false;
}

bool spool_next_job(struct spool *spool, const struct spool_wish *wish, struct spool_job *job)
{
	const struct progress *chosen = NULL;
	u32 fewest = UINT32_MAX;
	bool found;

	pthread_mutex_lock(&spool->lock);
	vec_for_each(file, &spool->files) {
		const struct progress *progress = spool_unfinished(spool, file, wish->exporter);
		u32 turns = wish->held ? file->name.sequence <= wish->after
				       : file->failures[wish->exporter] / FAILURES_PER_TURN;

		if (progress && progress->held == wish->held && turns < fewest &&
		    !is_busy(wish, file->name.sequence)) {
			fewest = turns;
			chosen = progress;
			job->name = file->name;
		}
	}
	job->exporter = wish->exporter;
	found = chosen && !progress_copy(&job->progress, chosen);
	pthread_mutex_unlock(&spool->lock);
	return found;
}

/* NULL if the window has been evicted meanwhile, or the spool has moved. */
static struct spool_file *spool_find_job(const struct spool *spool, const struct spool_job *job)
{
	struct spool_file *file = spool_find(spool, job->name.sequence, SPOOL_WAITING);

	return file && file->name.tag == job->name.tag ? file : NULL;
}

void spool_note_progress(struct spool *spool, const struct spool_job *job)
{
	struct spool_file *file;

	pthread_mutex_lock(&spool->lock);
	file = spool_find_job(spool, job);
	if (file) {
		journal_set(&spool->journal, job->exporter, job->name.sequence, &job->progress);
		if (spool_retire(spool, file))
			spool_tidy_journal(spool);
		else
			journal_save(&spool->journal, spool->folder, job->exporter,
				     job->name.sequence);
	}
	pthread_mutex_unlock(&spool->lock);
}

void spool_note_failure(struct spool *spool, const struct spool_job *job)
{
	struct spool_file *file;

	pthread_mutex_lock(&spool->lock);
	file = spool_find_job(spool, job);
	if (file)
		file->failures[job->exporter]++;
	pthread_mutex_unlock(&spool->lock);
}

void spool_note_missing(struct spool *spool, const struct spool_job *job)
{
	struct spool_file *file;

	pthread_mutex_lock(&spool->lock);
	file = spool_find_job(spool, job);
	if (file)
		file->gone = true;
	pthread_mutex_unlock(&spool->lock);
}
