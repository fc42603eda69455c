#include "formats/pprof.h"
#include "views.h"

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	read_and_view(data, size, pprof_read);
	return 0;
}
