/*
 * Writes a pprof file for each process of a recording.
 *
 *     cc split.c $(pkg-config --cflags --libs ktally) -o split
 *     ./split perf.data
 */
#include <inttypes.h>
#include <ktally/ktally.h>
#include <stdio.h>

static int save(const struct ktally_profile *profile, size_t number)
{
	char name[64];
	FILE *file;
	size_t written;

	snprintf(name, sizeof(name), "%zu.pb.gz", number);
	file = fopen(name, "wb");
	written = file ? fwrite(profile->data, 1, profile->size, file) : 0;
	if (!file || fclose(file) || written != profile->size) {
		perror(name);
		return 1;
	}
	printf("%s pid %" PRIu32 " from %" PRIu64 " to %" PRIu64 "\n", name, profile->pid,
	       profile->first_time_ns, profile->last_time_ns);
	return 0;
}

int main(int argc, char **argv)
{
	struct ktally_options options = {
		.size = sizeof(options),
		.labels = KTALLY_LABEL_TID | KTALLY_LABEL_THREAD_COMM,
		.flags = KTALLY_SPLIT | KTALLY_GZIP,
	};
	struct ktally_profiles *profiles;
	struct ktally_error err;
	int status = 0;

	if (argc != 2) {
		fputs("Usage: split RECORDING\n", stderr);
		return 2;
	}
	if (ktally_convert_file(argv[1], &options, &profiles, &err)) {
		fprintf(stderr, "%s\n", err.message);
		return 1;
	}
	for (size_t i = 0; !status && i < ktally_profiles_count(profiles); i++)
		status = save(ktally_profiles_get(profiles, i), i + 1);
	ktally_profiles_free(profiles);
	return status;
}
