/*
 * Getting the very file that a process mapped. By the time we look, the process may have called
 * exec or gone, and the path may lead elsewhere, so every candidate has to prove itself.
 */
#include <inttypes.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/statfs.h>
#include <sys/sysmacros.h>

#include "base/clock.h"
#include "symbols/elf_file.h"
#include "symbols/jit.h"
#include "symbols/native.h"

#define DELETED " (deleted)"
/* overlayfs may put the number of a file's layer in the top bits of its inode. */
#define LAYER_INODE_MASK ((UINT64_C(1) << 48) - 1)

static const struct build_id no_build_id;

/* The places to look, in order. Each recent root follows as one more. */
enum place {
	PLACE_MAPPING,
	PLACE_PROCESS_ROOT,
	PLACE_EXECUTABLE,
	PLACE_OWN_ROOT,
	PLACE_RECENT_ROOTS,
};

struct request {
	struct binary_store *store;
	const char *path;
	struct file_user user;
	struct binary_key key; /* the build-id, or else the device and inode */
	s64 mapped_ns;	       /* 0 if unknown */
	int problem;
};

const char *path_without_remark(const char *path, char buffer[PATH_MAX])
{
	size_t size = strlen(path), bare = size - strlen(DELETED);

	if (size <= strlen(DELETED) || size >= PATH_MAX || strcmp(path + bare, DELETED) != 0)
		return path;
	memcpy(buffer, path, bare);
	buffer[bare] = '\0';
	return buffer;
}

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

static bool own_mapping_has_inode(const void *address, u64 device, u64 inode)
{
	FILE *maps = fopen("/proc/thread-self/maps", "re");
	char *line = NULL, wanted[64];
	bool same = false;
	size_t size = 0;

	if (!maps)
		return false;
	snprintf(wanted, sizeof(wanted), " 00000000 %02x:%02x %" PRIu64 " ", major(device),
		 minor(device), inode);
	while (getline(&line, &size, maps) > 0) {
		if (strtoull(line, NULL, 16) == (uintptr_t)address) {
			same = strstr(line, wanted) == strchr(line, ' ') + strlen(" r--p");
			break;
		}
	}
	free(line);
	fclose(maps);
	return same;
}

static bool is_on_overlay(int fd)
{
	struct statfs system;

	return !fstatfs(fd, &system) && system.f_type == OVERLAYFS_SUPER_MAGIC;
}

/*
 * On overlayfs and btrfs, stat and the kernel's list of mappings disagree: so map it and look. Some
 * kernels report the layer's disk in perf's records only, and nothing else tells which that is.
 */
bool live_file_has_inode(int fd, const struct stat *status, u64 device, u64 inode)
{
	void *page;
	bool same;

	if (status->st_dev == device && status->st_ino == inode)
		return true;
	if (major(device) && !((status->st_ino ^ inode) & LAYER_INODE_MASK) && is_on_overlay(fd))
		return true;
	page = mmap(NULL, 1, PROT_READ, MAP_PRIVATE, fd, 0);
	if (page == MAP_FAILED)
		return false;
	same = own_mapping_has_inode(page, device, inode);
	munmap(page, 1);
	return same;
}

/* Overwritten, or a new file that has been given the old one's inode. */
static bool written_since_mapping(const struct request *request, size_t place,
				  const struct stat *status)
{
	s64 changed = timespec_ns(status->st_ctim), written = timespec_ns(status->st_mtim);

	/* A time in the future comes from another clock, and deleting a file changes its time too.
	 */
	if (!request->mapped_ns || changed <= request->mapped_ns || !status->st_nlink ||
	    changed > (s64)clock_ns(CLOCK_REALTIME))
		return false;
	return place != PLACE_MAPPING || written > request->mapped_ns;
}

/* What the process itself leads to needs no device to prove it. */
static bool has_inode_at_a_glance(const struct request *request, size_t place,
				  const struct stat *status)
{
	u64 device = request->key.numbers[0], inode = request->key.numbers[1];

	if (place <= PLACE_PROCESS_ROOT)
		return !inode || !((status->st_ino ^ inode) & LAYER_INODE_MASK);
	return status->st_dev == device && status->st_ino == inode;
}

static bool proves_itself(const struct request *request, size_t place, int fd,
			  const struct stat *status, const struct build_id *build_id)
{
	if (request->key.build_id.size)
		return build_id_matches(&request->key.build_id, build_id);
	return !written_since_mapping(request, place, status) &&
	       (has_inode_at_a_glance(request, place, status) ||
		live_file_has_inode(fd, status, request->key.numbers[0], request->key.numbers[1]));
}

/*
 * Containers from one image share a binary, so the device counts only where no build-id does.
 * Whoever copies a build-id cannot also copy the time of the inode's last change.
 */
static struct binary_key file_key(const struct stat *status, const struct build_id *build_id)
{
	return (struct binary_key){
		.type = KEY_FILE,
		.build_id = *build_id,
		.numbers = { build_id->size ? 0 : status->st_dev, status->st_ino,
			     (u64)status->st_size, (u64)timespec_ns(status->st_mtim),
			     (u64)timespec_ns(status->st_ctim) },
	};
}

static void note_user(struct native *native, const struct file_user *user)
{
	vec_for_each(known, &native->users) {
		if (known->root == user->root) {
			/* The first process of a container tends to be the last as well. */
			if (known->pid != user->pid && root_id_of(known->pid) != known->root)
				*known = *user;
			return;
		}
	}
	if (native->users.count == MAX_USERS)
		native->users.count--;
	(void)vec_push(&native->users, *user);
}

/* Finds or makes the binary of a file that has proved itself, and takes the descriptor. */
static struct native *admit(struct request *request, int fd, const struct stat *status,
			    const struct build_id *build_id)
{
	struct binary_key shared = file_key(status, build_id),
			  exact = file_key(status, &no_build_id);
	struct native *native = store_find(request->store, &shared, request->path);

	if (!native)
		native = native_new(request->store, SOURCE_OPENED, &shared, request->path);
	if (native && native->fd < 0) {
		native->users.count = 0;
		native_adopt(native, fd, status);
	} else {
		file_close(&fd);
	}
	return native && store_index(&native->binary, &exact) ? native : NULL;
}

/* The usual case: a file that is open already, which takes no more than its status to tell. */
static struct native *recognize(const struct request *request, size_t place,
				const struct stat *status)
{
	struct binary_key key = file_key(status, &no_build_id);
	struct native *native = store_find(request->store, &key, request->path);

	if (!native || native->fd < 0)
		return NULL;
	if (request->key.build_id.size)
		return build_id_matches(&request->key.build_id, &native->binary.build_id) ? native
											  : NULL;
	return !written_since_mapping(request, place, status) &&
			       has_inode_at_a_glance(request, place, status)
		       ? native
		       : NULL;
}

static struct native *open_candidate(struct request *request, size_t place, int found,
				     const struct stat *status)
{
	int fd = file_open_found(found);
	struct build_id build_id;
	bool is_elf;

	if (fd < 0) {
		request->problem = fd;
		return NULL;
	}
	is_elf = elf_file_identify(fd, &build_id);
	if (is_elf && proves_itself(request, place, fd, status, &build_id))
		return admit(request, fd, status, &build_id);
	if (place != PLACE_EXECUTABLE && request->problem == -ENOENT)
		request->problem = is_elf ? FILE_DIFFERENT : FILE_DAMAGED;
	file_close(&fd);
	return NULL;
}

static struct native *search(struct request *request)
{
	request->problem = -ENOENT;
	for (size_t place = 0; place < place_count(request->store); place++) {
		struct stat status;
		int found = find_at(request->store, place, request->path, &request->user, &status);
		struct native *native;

		if (found < 0) {
			if (found == -EMFILE || found == -ENFILE ||
			    (request->problem == -ENOENT &&
			     (place == PLACE_PROCESS_ROOT || place == PLACE_OWN_ROOT)))
				request->problem = found;
			continue;
		}
		native = recognize(request, place, &status);
		if (!native)
			native = open_candidate(request, place, found, &status);
		file_close(&found);
		if (native) {
			note_user(native, &request->user);
			return native;
		}
	}
	return NULL;
}

/* The file cannot be found now, but it may have been opened for another process. */
static u64 recall_or_miss(struct request *request)
{
	struct native *native = store_find(request->store, &request->key, request->path);

	if (native && (native->source == SOURCE_MISSED || request->key.build_id.size ||
		       (native->fd >= 0 && native_is_intact(native))))
		return native->binary.id;
	native = native_new(request->store, SOURCE_MISSED, &request->key, request->path);
	if (!native)
		return 0;
	native->missed_for = request->problem;
	return vec_push(&native->users, request->user) ? 0 : native->binary.id;
}

static u64 open_file(struct binary_store *store, u32 pid, const struct mmap_event *mmap, u64 time)
{
	char buffer[PATH_MAX];
	struct request request = {
		.store = store,
		.path = path_without_remark(mmap->path, buffer),
		.user = { .pid = pid, .start = mmap->start, .end = mmap->start + mmap->size },
		.key = { .type = KEY_MAPPED, .build_id = mmap->build_id },
	};
	struct native *native;

	if (!mmap->build_id.size) {
		request.key.numbers[0] = makedev(mmap->major, mmap->minor);
		request.key.numbers[1] = mmap->inode;
		if (time)
			request.mapped_ns =
				(s64)(time - clock_ns(CLOCK_MONOTONIC) + clock_ns(CLOCK_REALTIME));
	}
	store_make_room(store, false);
	native = search(&request);
	if (!native && (request.problem == -EMFILE || request.problem == -ENFILE)) {
		store_make_room(store, true);
		native = search(&request);
	}
	if (native)
		return store_index(&native->binary, &request.key);
	/* Some compilers map their code twice, through memory that has a name. */
	if (!mmap->build_id.size && path_is_shared_memory(request.path))
		return jit_open(store, pid);
	return recall_or_miss(&request);
}

int live_open_vdso(void)
{
	const Elf64_Ehdr *image = (const void *)getauxval(AT_SYSINFO_EHDR); // NOLINT(*-int-to-ptr)

	if (!image)
		return -ENOENT;
	return file_from_memory(image,
				image->e_shoff + (size_t)image->e_shnum * image->e_shentsize);
}

/* All 64-bit processes have the vDSO that we have. */
static u64 open_vdso(struct binary_store *store, const struct mmap_event *mmap)
{
	struct binary_key key = { .type = KEY_VDSO };
	struct native *native;

	if (mmap->start <= UINT32_MAX)
		return store_empty_binary(store, mmap->path);
	native = store_find(store, &key, mmap->path);
	if (native)
		return native->binary.id;
	native = native_new(store, SOURCE_VDSO, &key, mmap->path);
	if (!native)
		return 0;
	elf_file_identify(native_file(native), &native->binary.build_id);
	return native->binary.id;
}

u64 binary_store_open_at(struct binary_store *store, u32 pid, const struct mmap_event *mmap,
			 u64 time)
{
	if (!*mmap->path || path_is_anonymous(mmap->path))
		return jit_open(store, pid);
	if (!strcmp(mmap->path, "[vdso]"))
		return open_vdso(store, mmap);
	if (*mmap->path == '[')
		return store_empty_binary(store, mmap->path);
	return open_file(store, pid, mmap, time);
}

u64 binary_store_open(struct binary_store *store, u32 pid, const struct mmap_event *mmap)
{
	return binary_store_open_at(store, pid, mmap, 0);
}

static int open_if_same(const struct native *native, int found, const struct stat *status)
{
	const struct build_id *wanted = &native->binary.build_id;
	struct build_id build_id;
	int fd;

	if ((u64)status->st_size != native->size ||
	    (!wanted->size &&
	     (status->st_dev != native->device || status->st_ino != native->inode ||
	      timespec_ns(status->st_mtim) != native->modified_ns)))
		return FILE_DIFFERENT;
	fd = file_open_found(found);
	if (fd < 0 || !wanted->size ||
	    (elf_file_identify(fd, &build_id) && build_id_matches(wanted, &build_id)))
		return fd;
	file_close(&fd);
	return FILE_DIFFERENT;
}

static int reopen_by(struct native *native, struct file_user user, size_t places,
		     struct stat *status)
{
	int problem = -ENOENT;
	u64 root = user.root;

	for (size_t place = 0; place < places; place++) {
		int found =
			find_at(native->binary.store, place, native->binary.path, &user, status);
		int fd = found < 0 ? found : open_if_same(native, found, status);

		file_close(&found);
		if (fd >= 0)
			return fd;
		if (fd == -EMFILE || (fd == FILE_DIFFERENT && place == PLACE_OWN_ROOT))
			problem = fd;
		user.root = root;
	}
	return problem;
}

int live_reopen(struct native *native, struct stat *status)
{
	int fd = -ENOENT;

	for (size_t i = 0; i < native->users.count && fd < 0; i++)
		fd = reopen_by(native, native->users.items[i], PLACE_RECENT_ROOTS, status);
	return fd;
}

void live_leave_stale_mount(struct native *native)
{
	struct file_user *users = native->users.items;
	struct stat status;

	if (native->users.count < 2 || native->fd < 0 || root_id_of(users->pid) == users->root)
		return;
	while (native->users.count > 1) {
		struct file_user user = users[--native->users.count];
		int fd = reopen_by(native, user, PLACE_OWN_ROOT, &status);

		if (fd >= 0) {
			native->binary.kind->shed(&native->binary, SHED_DESCRIPTORS);
			native_adopt(native, fd, &status);
			users[0] = user;
			return;
		}
	}
}

int live_root(struct native *native)
{
	struct roots *roots = &native->binary.store->roots;
	u64 id;

	vec_for_each(user, &native->users) {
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
