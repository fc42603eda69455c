#include "agent/spool.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/files.h"
#include "agent/spool_state.h"
#include "base/outfile.h"
#include "base/text.h"

#define STATE_FILE ".ktally-agent"
/*
 * The state file is one sector, rewritten in place. So a crash never leaves it half written, and
 * saving it needs no space on a full disk.
 */
#define STATE_SIZE 512
#define PRODUCED_LIST "perfprofd_produced.txt"
/* Keeps sequence numbers within the ten digits by which file names sort. */
#define MAX_LISTED 999999999
#define MAX_OLD_PARTS 1000000

#define SWAP(a, b)                                                                                 \
	({                                                                                         \
		__typeof__(a) swapped_ = (a);                                                      \
		(a) = (b);                                                                         \
		(b) = swapped_;                                                                    \
	})

static int spool_scan_entry(struct spool *spool, const char *entry, spool_files *found)
{
	struct spool_file file = { 0 };
	const struct spool_file *known;
	struct stat status;

	if (!spool_name_parse(spool->key, entry, &file.name, &file.kind))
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
	spool_files found = { 0 };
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
	vec_sort(&found, spool_file_compare);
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
	return spool_name_make(spool->key, spool->next_sequence, start_ns);
}

const char *spool_path(struct spool *spool, const struct spool_name *name, enum spool_kind kind,
		       char path[static PATH_MAX])
{
	char text[SPOOL_NAME_SIZE];

	pthread_mutex_lock(&spool->lock);
	snprintf(path, PATH_MAX, "%s/%s", spool->path, spool_name_text(name, kind, text));
	pthread_mutex_unlock(&spool->lock);
	return path;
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
