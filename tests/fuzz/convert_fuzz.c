/* A recording's whole way: detection, tracker, unwinder, builder, names and writers. */
#include <stdlib.h>

#include "formats/perfprofd.h"
#include "formats/pprof.h"
#include "io/load.h"

static void write_profiles(const u8 *data, size_t size, struct binary_store *store, FILE *out)
{
	/* The input's size picks the options. Seeds have sizes that are multiples of 8. */
	size_t choice = size / 8;
	struct load_options options = {
		.build.labels = choice & 1 ? LABEL_BIT(LABEL_COUNT) - 1 : 0,
		.build.split = choice & 2,
		.build.data_address_frames = (choice & 12) == 12,
	};
	struct load_result result = { 0 };
	struct ktally_error err;

	if (!load_buffer(data, size, &options, store, &result, &err)) {
		vec_for_each(entry, &result.list.entries) {
			if (pprof_write(entry->profile, out, false, &err))
				abort();
		}
	}
	profile_list_free(&result.list);
}

static void write_summary(const u8 *data, size_t size, struct binary_store *store, FILE *out)
{
	struct perfprofd_writer *writer = perfprofd_writer_new(out, store, NULL);
	struct event_sink sink = perfprofd_writer_sink(writer);
	struct input *input;

	if (!writer || input_from_memory(data, size, "the input", &input, NULL))
		abort();
	perf_read(input, &(struct perf_read_options){ .store = store }, &sink, NULL);
	input_free(input);
	perfprofd_writer_free(writer);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	struct binary_store_options options = { .no_lines = true, .no_debuginfod = true };
	struct binary_store *store = binary_store_new(&options);
	FILE *out = fopen("/dev/null", "we");

	if (!store || !out)
		abort();
	write_profiles(data, size, store, out);
	write_summary(data, size, store, out);
	binary_store_free(store);
	fclose(out);
	return 0;
}
