/* Names addresses all over an ELF file: symbol tables, stubs, MiniDebugInfo, DWARF and Go's table.
 */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "binaries/file.h"
#include "store/symbolize.h"

#define ADDRESSES 48

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	struct binary_store *store = binary_store_new(
		&(struct binary_store_options){ .symfs = "/", .no_debuginfod = true });
	struct profile *profile = profile_new();
	int fd = file_from_memory(data, size);
	char path[32];
	struct profile_mapping mapping = { .limit = size };
	struct profile_frame frame = { 0 };

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	mapping.binary = binary_store_refer(store, 1, &(struct mmap_event){ .path = path });
	frame.mapping = profile_add_mapping(profile, &mapping);
	/* The seeds have their code near the start. */
	for (frame.address = 0x200; frame.address < 0x200 + ADDRESSES * 29; frame.address += 29)
		profile_add_frame(profile, &frame);
	if (symbolize_profile(store, profile, NULL))
		abort();
	profile_free(profile);
	binary_store_free(store);
	close(fd);
	return 0;
}
