/*
 * Getting the very file that a process mapped. By the time we look, the process may have called
 * exec or gone, and the path may lead elsewhere, so every candidate has to prove itself.
 */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/sysmacros.h>

#include "base/clock.h"
#include "store/generated.h"
#include "store/mapped.h"
#include "store/native.h"

#define MAX_USERS 8

/* The places to look, in order. Each recent root follows as one more. */
enum place {
	PLACE_MAPPING,
	PLACE_PROCESS_ROOT,
	PLACE_EXECUTABLE,
	PLACE_OWN_ROOT,
	PLACE_RECENT_ROOTS,
};

/* A process that mapped the file, and so a way to open it again. */
struct file_user {
	u64 root, start, end;
	u32 pid;
};

struct live_file {
	struct native native;
	u64 device, inode;
	struct file_stamp first_seen;
	VEC(struct file_user) users; /* one for each root; the first gave the descriptor */
};

/* A file that could not be had when it was mapped. */
struct missed_file {
	struct native native;
	s64 mapped_ns;
};

/* The search for one mapping's file. */
struct search {
	struct binary_store *store;
	const char *path;
	struct file_user user;
	u64 device, inode;
	s64 mapped_ns; /* wall-clock time; 0 if unknown */
	int problem;
};

/* Finds a candidate, and notes in `user` which root it is in. */
static int find_at(struct binary_store *store, size_t place, const char *path,
		   struct file_user *user, struct stat *status)
{
	char link[80];
	int root;

	switch (place) {
	case PLACE_MAPPING:
		snprintf(link, sizeof(link), "/proc/%u/map_files/%" PRIx64 "-%" PRIx64, user->pid,
			 user->start, user->end);
		roots_of_process(&store->roots, user->pid, &user->root);
		return file_find(OWN_ROOT, link, status);
	case PLACE_PROCESS_ROOT:
		root = roots_find(&store->roots, user->root);
		return root < 0 ? root : file_find(root, path, status);
	case PLACE_EXECUTABLE:
		snprintf(link, sizeof(link), "/proc/%u/exe", user->pid);
		return file_find(OWN_ROOT, link, status);
	case PLACE_OWN_ROOT:
		user->root = root_id_of(0);
		return file_find(OWN_ROOT, path, status);
	default:
		user->root = store->roots.recent[place - PLACE_RECENT_ROOTS].id;
		return file_find(store->roots.recent[place - PLACE_RECENT_ROOTS].fd, path, status);
	}
}

static size_t place_count(const struct binary_store *store)
{
	return PLACE_RECENT_ROOTS + store->roots.count;
}

/*
 * Containers from one image see the same file on different devices, and should share its binary.
 * An inode's number, size and times to the nanosecond tell it apart well enough without the device.
 * Times in whole seconds do not, since images often have the same made-up time for every file.
 */
static u64 telling_device(const struct stat *status)
{
	return status->st_ctim.tv_nsec ? 0 : status->st_dev;
}

/* The server has the last word, when it checks the stamp. This only sorts out the hopeless. */
static int open_if_same(const struct live_file *file, int found, const struct stat *status)
{
	const struct file_stamp *stamp = &file->native.stamp;
	bool same_inode =
		status->st_ino == file->inode &&
		timespec_ns(status->st_mtim) == stamp->modified_ns &&
		(status->st_dev == file->device ||
		 (!telling_device(status) && timespec_ns(status->st_ctim) == stamp->changed_ns));

	if ((u64)status->st_size != stamp->size ||
	    (!same_inode && stamp->digest_kind != DIGEST_CONCLUSIVE))
		return FILE_DIFFERENT;
	return file_open_found(found);
}

static int reopen_by(struct live_file *file, struct file_user user, size_t places)
{
	struct binary *binary = &file->native.binary;
	int problem = -ENOENT;
	u64 root = user.root;

	for (size_t place = 0; place < places; place++) {
		struct stat status;
		int found = find_at(binary->store, place, binary->path, &user, &status);
		int fd = found < 0 ? found : open_if_same(file, found, &status);

		file_close(&found);
		if (fd >= 0)
			return fd;
		if (fd == -EMFILE || (fd == FILE_DIFFERENT && place == PLACE_OWN_ROOT))
			problem = fd;
		user.root = root;
	}
	return problem;
}

static int live_reopen(struct native *native)
{
	struct live_file *file = (struct live_file *)native;
	int fd = -ENOENT;

	for (size_t i = 0; i < file->users.count && fd < 0; i++)
		fd = reopen_by(file, file->users.items[i], PLACE_RECENT_ROOTS);
	return fd;
}

/* An open file keeps its container's mount busy. So take one from a container that still runs. */
static void live_leave_stale_mount(struct native *native)
{
	struct live_file *file = (struct live_file *)native;
	struct file_user *users = file->users.items;

	if (file->users.count < 2 || native->fd < 0 || root_id_of(users->pid) == users->root)
		return;
	while (file->users.count > 1) {
		struct file_user user = users[--file->users.count];
		int fd = reopen_by(file, user, PLACE_OWN_ROOT);

		if (fd >= 0) {
			native_adopt(native, fd);
			users[0] = user;
			return;
		}
	}
}

static int live_root(struct native *native)
{
	struct roots *roots = &native->binary.store->roots;
	u64 id;

	vec_for_each(user, &((struct live_file *)native)->users) {
		int root = roots_find(roots, user->root);

		if (user->root == root_id_of(0))
			break;
		if (root >= 0)
			return root;
		root = roots_of_process(roots, user->pid, &id);
		if (root >= 0 && id == user->root)
			return root;
	}
	return OWN_ROOT;
}

static void live_destroy(struct native *native)
{
	vec_free(&((struct live_file *)native)->users);
}

static const struct native_source live_source = {
	.open = live_reopen,
	.root = live_root,
	.leave_stale_mount = live_leave_stale_mount,
	.destroy = live_destroy,
	.learns_build_id = true,
};

/*
 * Whether the file has been overwritten since it was mapped, or is a new one with the old one's
 * inode. The ctime tells, because nobody can set it back. But it also moves when a file is renamed
 * or deleted, so the mtime has to do for a file that is deleted, or is known to have `moved`.
 */
static bool written_since(s64 mapped_ns, const struct file_stamp *stamp, bool moved)
{
	/* A time in the future comes from another machine's clock, and says nothing. */
	if (!mapped_ns || stamp->changed_ns <= mapped_ns ||
	    stamp->changed_ns > (s64)clock_ns(CLOCK_REALTIME))
		return false;
	return (!moved && stamp->links) || stamp->modified_ns > mapped_ns;
}

/* What the process itself leads to needs no device to prove it. */
static bool has_inode_at_a_glance(const struct search *search, size_t place,
				  const struct stat *status)
{
	if (place <= PLACE_PROCESS_ROOT)
		return !search->inode || !((status->st_ino ^ search->inode) & LAYER_INODE_MASK);
	return status->st_dev == search->device && status->st_ino == search->inode;
}

static struct binary_key file_key(const struct stat *status)
{
	return (struct binary_key){
		.type = KEY_FILE,
		.numbers = { telling_device(status), status->st_ino, (u64)status->st_size,
			     (u64)timespec_ns(status->st_mtim), (u64)timespec_ns(status->st_ctim) },
	};
}

static struct binary_key mapped_key(const struct search *search)
{
	return (struct binary_key){ .type = KEY_MAPPED,
				    .numbers = { search->device, search->inode } };
}

static void note_user(struct live_file *file, const struct file_user *user)
{
	vec_for_each(known, &file->users) {
		if (known->root == user->root) {
			/* The first process of a container tends to be the last as well. */
			if (known->pid != user->pid && root_id_of(known->pid) != known->root)
				*known = *user;
			return;
		}
	}
	if (file->users.count == MAX_USERS)
		file->users.count--;
	(void)vec_push(&file->users, *user);
}

/* Finds or makes the binary of a file that has proved itself, and takes the descriptor. */
static struct live_file *admit(struct search *search, int fd, const struct stat *status)
{
	struct binary_key key = file_key(status);
	struct live_file *file = store_find(search->store, &key, search->path);

	if (!file) {
		file = native_new(search->store, &live_source, sizeof(*file), &key, search->path);
		if (file)
			file->first_seen = file->native.stamp = file_stamp_from(status);
	}
	if (!file || file->native.fd >= 0) {
		file_close(&fd);
		return file;
	}
	file->device = status->st_dev;
	file->inode = status->st_ino;
	file->users.count = 0;
	native_adopt(&file->native, fd);
	native_identify(&file->native);
	return file;
}

static bool has_elf_magic(int fd)
{
	char magic[SELFMAG];

	return file_read(fd, magic, sizeof(magic), 0) && !memcmp(magic, ELFMAG, SELFMAG);
}

/* Whether the file behind the mapping has another link, or is no longer at its path. */
static bool has_moved(const struct search *search, const struct stat *status)
{
	struct file_user user = search->user;
	struct stat at_path;
	int found = find_at(search->store, PLACE_PROCESS_ROOT, search->path, &user, &at_path);
	bool stayed = found >= 0 && at_path.st_ino == status->st_ino;

	file_close(&found);
	return !stayed || status->st_nlink > 1;
}

static bool is_rewritten(const struct search *search, size_t place, const struct stat *status)
{
	struct file_stamp stamp = file_stamp_from(status);

	return written_since(search->mapped_ns, &stamp, false) &&
	       written_since(search->mapped_ns, &stamp,
			     place == PLACE_MAPPING && has_moved(search, status));
}

static struct live_file *try_candidate(struct search *search, size_t place, int found,
				       const struct stat *status)
{
	bool rewritten = is_rewritten(search, place, status);
	bool glance = has_inode_at_a_glance(search, place, status), is_elf;
	struct binary_key key = file_key(status);
	struct live_file *file = store_find(search->store, &key, search->path);
	int fd;

	/* The usual case is a file that is open already, which its status is enough to tell. */
	if (file && file->native.fd >= 0 && glance && !rewritten)
		return file;
	fd = file_open_found(found);
	if (fd < 0) {
		search->problem = fd;
		return NULL;
	}
	is_elf = has_elf_magic(fd);
	if (is_elf && !rewritten &&
	    (glance || file_has_mapped_inode(fd, status, search->device, search->inode)))
		return admit(search, fd, status);
	if (place != PLACE_EXECUTABLE && search->problem == -ENOENT)
		search->problem = is_elf ? FILE_DIFFERENT : FILE_DAMAGED;
	file_close(&fd);
	return NULL;
}

static struct live_file *try_all_places(struct search *search)
{
	search->problem = -ENOENT;
	for (size_t place = 0; place < place_count(search->store); place++) {
		struct stat status;
		int found = find_at(search->store, place, search->path, &search->user, &status);
		struct live_file *file;

		if (found < 0) {
			if (found == -EMFILE || found == -ENFILE ||
			    (search->problem == -ENOENT &&
			     (place == PLACE_PROCESS_ROOT || place == PLACE_OWN_ROOT)))
				search->problem = found;
			continue;
		}
		file = try_candidate(search, place, found, &status);
		file_close(&found);
		if (file) {
			note_user(file, &search->user);
			return file;
		}
	}
	return NULL;
}

/* Whether a binary that was opened for another process is what this inode held at `mapped_ns`. */
static bool was_there_at(const struct native *native, s64 mapped_ns)
{
	return native->source == &live_source &&
	       !written_since(mapped_ns, &((struct live_file *)native)->first_seen, false);
}

static struct native *missed_stand_in(struct native *native)
{
	struct native *later = store_find(native->binary.store, &native->key, native->binary.path);

	return later && was_there_at(later, ((struct missed_file *)native)->mapped_ns) ? later
										       : NULL;
}

static const struct native_source missed_source = { .stand_in = missed_stand_in };

/* An open descriptor keeps the inode from being given to another file, but not from being written.
 */
static bool is_held_unwritten(const struct live_file *file)
{
	struct stat status;

	return file->native.fd >= 0 && !fstat(file->native.fd, &status) &&
	       (u64)status.st_size == file->first_seen.size &&
	       timespec_ns(status.st_mtim) == file->first_seen.modified_ns;
}

/* The file cannot be found now, but it may have been opened for another process. */
static u64 recall_or_miss(struct search *search)
{
	struct binary_key key = mapped_key(search);
	struct native *known = store_find(search->store, &key, search->path);
	struct missed_file *missed;

	if (known &&
	    (known->source == &missed_source || (was_there_at(known, search->mapped_ns) &&
						 is_held_unwritten((struct live_file *)known))))
		return known->binary.id;
	missed = native_new(search->store, &missed_source, sizeof(*missed), &key, search->path);
	if (!missed)
		return 0;
	missed->native.problem = search->problem;
	missed->mapped_ns = search->mapped_ns;
	return missed->native.binary.id;
}

static u64 open_file(struct binary_store *store, u32 pid, const struct mmap_event *mmap, u64 time)
{
	char buffer[PATH_MAX];
	struct search search = {
		.store = store,
		.path = path_without_remark(mmap->path, buffer),
		.user = { .pid = pid, .start = mmap->start, .end = mmap->start + mmap->size },
		.device = makedev(mmap->major, mmap->minor),
		.inode = mmap->inode,
	};
	struct binary_key key = mapped_key(&search);
	struct live_file *file;

	if (time)
		search.mapped_ns =
			(s64)(time - clock_ns(CLOCK_MONOTONIC) + clock_ns(CLOCK_REALTIME));
	store_make_room(store, false);
	file = try_all_places(&search);
	if (!file && (search.problem == -EMFILE || search.problem == -ENFILE)) {
		store_make_room(store, true);
		file = try_all_places(&search);
	}
	if (file)
		return store_index(&file->native.binary, &key);
	/* Some compilers map their code twice, through memory that has a name. */
	if (path_is_shared_memory(search.path))
		return generated_open(store, pid);
	return recall_or_miss(&search);
}

static int open_own_vdso(struct native *native)
{
	int fd = vdso_open();

	native_stamp_afresh(native, fd);
	return fd;
}

/* All 64-bit processes have the vDSO that we have. */
static u64 open_vdso(struct binary_store *store, const struct mmap_event *mmap)
{
	static const struct native_source source = { .open = open_own_vdso,
						     .learns_build_id = true };
	struct binary_key key = { .type = KEY_VDSO };
	struct native *native;

	if (mmap->start <= UINT32_MAX)
		return store_empty_binary(store, mmap->path);
	native = store_find(store, &key, mmap->path);
	if (native)
		return native->binary.id;
	native = native_new(store, &source, sizeof(*native), &key, mmap->path);
	if (!native)
		return 0;
	native_identify(native);
	return native->binary.id;
}

u64 binary_store_open_at(struct binary_store *store, u32 pid, const struct mmap_event *mmap,
			 u64 time)
{
	if (!*mmap->path || path_is_anonymous(mmap->path))
		return generated_open(store, pid);
	if (!strcmp(mmap->path, "[vdso]"))
		return open_vdso(store, mmap);
	if (*mmap->path == '[')
		return store_empty_binary(store, mmap->path);
	if (path_dates_generated_code(mmap->path))
		return generated_add_file(store, generated_open(store, pid), mmap);
	return open_file(store, pid, mmap, time);
}

u64 binary_store_open(struct binary_store *store, u32 pid, const struct mmap_event *mmap)
{
	return binary_store_open_at(store, pid, mmap, 0);
}
