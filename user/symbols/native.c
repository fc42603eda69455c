#include "symbols/native.h"

#include "symbols/debug_file.h"
#include "symbols/elf_file.h"
#include "symbols/elf_names.h"

static bool is_passing(int code)
{
	return code == -EMFILE || code == -ENFILE || code == -ENOMEM || code == -EAGAIN;
}

void native_adopt(struct native *native, int fd, const struct stat *status)
{
	store_close(native->binary.store, &native->fd);
	native->fd = store_keep(native->binary.store, fd);
	native->problem = 0;
	native->device = status->st_dev;
	native->inode = status->st_ino;
	native->size = (u64)status->st_size;
	native->modified_ns = timespec_ns(status->st_mtim);
}

bool native_is_intact(struct native *native)
{
	struct build_id build_id;
	struct stat status;

	if (fstat(native->fd, &status) || (u64)status.st_size != native->size)
		return false;
	if (timespec_ns(status.st_mtim) == native->modified_ns)
		return true;
	return elf_file_identify(native->fd, &build_id) &&
	       build_id_matches(&native->binary.build_id, &build_id);
}

static int open_file(struct native *native, struct stat *status)
{
	int fd;

	switch (native->source) {
	case SOURCE_OPENED:
		return live_reopen(native, status);
	case SOURCE_VDSO:
		fd = live_open_vdso();
		if (fd >= 0)
			fstat(fd, status);
		return fd;
	default:
		return recorded_open(native, status);
	}
}

int native_file(struct native *native)
{
	struct stat status = { 0 };
	int fd;

	if (native->problem)
		return native->problem;
	if (native->fd >= 0)
		return native_is_intact(native) ? native->fd : FILE_CHANGED;
	fd = open_file(native, &status);
	if (fd >= 0)
		native_adopt(native, fd, &status);
	else if (!is_passing(fd))
		native->problem = fd;
	return fd;
}

static u64 version_of(int fd)
{
	struct stat status;

	if (fd < 0 || fstat(fd, &status))
		return 0;
	return (u64)timespec_ns(status.st_mtim) ^ (u64)status.st_size << 32;
}

bool native_debug_file_is_intact(const struct native *native)
{
	return native->debug_fd < 0 || version_of(native->debug_fd) == native->debug_version;
}

int native_debug_file(struct native *native)
{
	struct binary_store *store = native->binary.store;

	if (native->debug_fd < 0 && !native->no_debug_file) {
		int fd = native_file(native);

		native->debug_fd =
			store_keep(store, debug_file_open(&native->binary, fd, live_root(native)));
		native->no_debug_file = native->debug_fd < 0 && !is_passing(fd);
		native->debug_version = version_of(native->debug_fd);
	}
	return native->debug_fd;
}

static int native_descriptor(struct binary *binary, bool debug)
{
	struct native *native = (struct native *)binary;

	return debug ? native_debug_file(native) : native_file(native);
}

/* Another process may have brought us the file that this one's could not. */
static struct native *best_copy(struct binary *binary)
{
	struct native *native = (struct native *)binary, *later = NULL;

	if (native->source == SOURCE_MISSED)
		later = store_find(binary->store, &native->key, binary->path);
	return later ? later : native;
}

static int native_begin(struct binary *binary)
{
	struct native *native = best_copy(binary);

	if (!native->names)
		native->names = elf_names_new(native);
	return native->names ? 0 : -ENOMEM;
}

static int native_find(struct binary *binary, const struct profile_mapping *mapping, u64 address,
		       struct source_lines *lines)
{
	return elf_names_find(best_copy(binary)->names, mapping, address, lines);
}

static bool native_end(struct binary *binary)
{
	struct native *native = best_copy(binary);
	bool sound = elf_names_end(native->names);

	if (!sound)
		binary->kind->shed(&native->binary, SHED_TABLES);
	return sound;
}

static size_t native_memory(const struct binary *binary)
{
	return elf_names_memory(((const struct native *)binary)->names);
}

static void native_shed(struct binary *binary, enum shed what)
{
	struct native *native = (struct native *)binary;

	switch (what) {
	case SHED_DWARF:
		elf_names_close_dwarf(native->names);
		break;
	case SHED_DESCRIPTORS:
		store_close(binary->store, &native->fd);
		/* fall through */
	case SHED_TABLES:
		elf_names_free(native->names);
		native->names = NULL;
		store_close(binary->store, &native->debug_fd);
		break;
	case SHED_STALE_MOUNTS:
		live_leave_stale_mount(native);
		break;
	}
}

static bool native_is_irreplaceable(const struct binary *binary)
{
	const struct native *native = (const struct native *)binary;
	struct stat status;

	return native->fd >= 0 && !fstat(native->fd, &status) && !status.st_nlink;
}

static void native_destroy(struct binary *binary)
{
	native_shed(binary, SHED_DESCRIPTORS);
	vec_free(&((struct native *)binary)->users);
}

struct native *native_new(struct binary_store *store, enum native_source source,
			  const struct binary_key *key, const char *path)
{
	static const struct binary_kind kind = {
		.begin = native_begin,
		.find = native_find,
		.end = native_end,
		.file = native_descriptor,
		.memory = native_memory,
		.shed = native_shed,
		.is_irreplaceable = native_is_irreplaceable,
		.destroy = native_destroy,
	};
	struct native *native = store_add(store, &kind, sizeof(*native), path, &key->build_id);

	if (!native)
		return NULL;
	native->source = source;
	native->key = *key;
	native->fd = native->debug_fd = -1;
	return store_index(&native->binary, key) ? native : NULL;
}
