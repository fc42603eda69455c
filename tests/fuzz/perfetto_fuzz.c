#include "formats/perfetto/reader.h"
#include "formats/pprof.h"

/* Writing a profile follows each of its ids. */
static void check_entry(const struct profile_entry *entry, u32 pid)
{
	FILE *out = fopen("/dev/null", "we");

	if (!out || (pid && entry->pid != pid) || entry->first_time > entry->last_time ||
	    pprof_write(entry->profile, out, false, NULL))
		abort();
	fclose(out);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	static const u64 timestamps[] = { 1000, 10502 };
	/* The size picks the options, so that every input is a plain trace. */
	const struct perfetto_read_options options = {
		.split = size & 1,
		.annotate_frames = size & 2,
		.has_kind = size % 5 == 0,
		.kind = size % 3,
		.pid = size % 7 == 0 ? 40 : 0,
		.timestamps = timestamps,
		.timestamp_count = size % 11 == 0 ? ARRAY_SIZE(timestamps) : 0,
	};
	struct profile_list list = { 0 };
	struct ktally_error err = { 0 };
	struct input *input;

	perfetto_sniff(data, size);
	if (input_from_memory(data, size, "the input", &input, &err))
		abort();
	if (perfetto_read(input, &options, &list, &err)) {
		if (!*err.message)
			abort();
	} else {
		if (!list.entries.count || (!options.split && list.entries.count > 1))
			abort();
		vec_for_each(entry, &list.entries)
			check_entry(entry, options.pid);
	}
	profile_list_free(&list);
	input_free(input);
	return 0;
}
