#include <stdlib.h>

#include "formats/otlp/otlp.h"
#include "views.h"

/* Whatever is read can be written, and read again. */
static int read_and_rewrite(struct input *input, struct profile **profile, struct ktally_error *err)
{
	struct profile *copy = NULL;
	struct input *again = NULL;
	int ret = otlp_read(input, profile, err);
	char *data;
	size_t size;
	FILE *out;

	if (ret)
		return ret;
	out = open_memstream(&data, &size);
	if (!out || otlp_write(*profile, NULL, out, NULL) || fclose(out) ||
	    input_from_memory(data, size, "the copy", &again, NULL) ||
	    otlp_read(again, &copy, NULL))
		abort();
	profile_free(copy);
	input_free(again);
	free(data);
	return 0;
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	otlp_sniff(data, size);
	read_and_view(data, size, read_and_rewrite);
	return 0;
}
