/* Choosing the kind of binary for a mapping in a recording. */
#include <string.h>
#include <sys/sysmacros.h>

#include "runtimes/kinds.h"
#include "store/generated.h"
#include "store/kernel_binary.h"
#include "store/mapped.h"
#include "store/recorded.h"
#include "symbols/kernel.h"

bool path_holds_generated_code(const char *path)
{
	u32 pid;

	return path_is_anonymous(path) || path_is_shared_memory(path) ||
	       runtime_claims_path(path, &pid);
}

bool path_dates_generated_code(const char *path)
{
	char buffer[PATH_MAX];

	return runtime_claims_file(path_without_remark(path, buffer));
}

static u64 id_of(const struct binary *binary)
{
	return binary ? binary->id : 0;
}

u64 binary_store_refer_at(struct binary_store *store, u32 pid, const struct mmap_event *mmap,
			  u64 time)
{
	struct binary_key key = { .type = KEY_RECORDED, .build_id = mmap->build_id };
	char buffer[PATH_MAX];
	const char *path = path_without_remark(mmap->path, buffer);
	bool vdso = !strcmp(path, "[vdso]");

	if (pid == KERNEL_PID || !strncmp(path, KERNEL_NAME, strlen(KERNEL_NAME)))
		return kernel_refer(store, mmap);
	if (!key.build_id.size && path_holds_generated_code(path)) {
		runtime_claims_path(path, &pid);
		return generated_refer(store, pid);
	}
	if (!key.build_id.size && runtime_claims_file(path))
		return generated_add_file(store, generated_refer(store, pid), mmap);
	if (!key.build_id.size && !vdso && (!*path || *path == '['))
		return store_empty_binary(store, path);
	if (!key.build_id.size) {
		key.numbers[0] = makedev(mmap->major, mmap->minor);
		key.numbers[1] = mmap->inode;
	}
	/* A 32-bit process has another vDSO, but a recording may give both the same build-id. */
	if (vdso && mmap->start && mmap->start <= UINT32_MAX)
		return store_empty_binary(store, path);
	return id_of(recorded_refer(store, key, path, time));
}

u64 binary_store_refer(struct binary_store *store, u32 pid, const struct mmap_event *mmap)
{
	return binary_store_refer_at(store, pid, mmap, 0);
}

u64 binary_store_refer_linked(struct binary_store *store, const char *path,
			      const struct build_id *build_id)
{
	struct binary_key key = { .type = KEY_LINKED, .build_id = *build_id };

	return id_of(recorded_refer(store, key, path, 0));
}
