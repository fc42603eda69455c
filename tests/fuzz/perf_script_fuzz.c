#include "formats/foreign.h"
#include "formats/perf_script/reader.h"
#include "profile/labels.h"
#include "views.h"

static int read_script(struct input *input, struct profile **profile, struct ktally_error *err)
{
	struct perf_script_options options = { .labels = LABEL_BIT(LABEL_COUNT) - 1 };

	return perf_script_read(input, &options, profile, err);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	foreign_binary_format(data, size);
	foreign_text_format(data, size);
	perf_script_sniff(data, size);
	read_and_view(data, size, read_script);
	return 0;
}
