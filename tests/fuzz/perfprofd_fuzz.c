#include "formats/perfprofd_read.h"
#include "views.h"

static int read_summary(struct input *input, struct profile **profile, struct ktally_error *err)
{
	return perfprofd_read(input, NULL, profile, err);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	perfprofd_sniff(data, size);
	read_and_view(data, size, read_summary);
	return 0;
}
