/* Looks for a function and a static probe in a file that a container may have made. */
#include <unistd.h>

#include "binaries/file.h"
#include "symbols/probe_sites.h"

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	int fd = file_from_memory(data, size);
	Elf *elf = elf_file_begin(fd);
	probe_sites functions = { 0 }, probes = { 0 };
	struct ktally_error err;

	if (elf && !probe_sites_of_function(elf, fd, "shop::Cart::add", &functions, &err) &&
	    !functions.count)
		abort();
	if (elf && !probe_sites_of_usdt(elf, "shop:sale", &probes, &err) && !probes.count)
		abort();
	vec_free(&functions);
	vec_free(&probes);
	elf_end(elf);
	close(fd);
	return 0;
}
